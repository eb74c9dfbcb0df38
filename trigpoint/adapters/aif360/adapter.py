"""The host half: AIF360's metrics under its own names, each group against the reference, following `favourable`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trigpoint.adapters.aif360.indices import AMPLIFICATION, BETWEEN, ENTROPIES, ODDS, SMOOTHED, Indices
from trigpoint.adapters.interface import Context, MetricSpec, Worker
from trigpoint.adapters.tabular.agreement import confirm, weighted_cells
from trigpoint.adapters.tabular.base import Reduced, TabularAdapter
from trigpoint.adapters.tabular.catalogue import LABELLED, RATES, DisparitySpec, group_metrics
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.tallies import Tallies, Tally
from trigpoint.core.errors import SettingError
from trigpoint.core.measurement import Group, Key, Measurement
from trigpoint.datasets.values import folded

SCRIPT = Path(__file__).with_name("worker.py")
MAX_EXPANDED = 20_000


def _own(settings: FairnessSettings, favourable: bool) -> list[DisparitySpec]:
    selected = ("selection_rate" if settings.decides else "base_rate",)
    tpr, fpr, fnr = ("tpr", "fpr", "fnr") if favourable else ("tnr", "fnr", "fpr")
    found = [
        DisparitySpec("statistical_parity_difference", "difference", selected, not favourable),
        DisparitySpec("disparate_impact", "ratio", selected, not favourable),
        DisparitySpec("aif360_equal_opportunity_difference", "difference", (tpr,)),
        DisparitySpec("average_odds_difference", "difference", (tpr, fpr)),
        DisparitySpec("false_positive_rate_difference", "difference", (fpr,)),
        DisparitySpec("false_negative_rate_difference", "difference", (fnr,)),
        DisparitySpec("error_rate_difference", "difference", ("accuracy",), complement=True),
    ]
    # One class among several has no accuracy of its own.
    present = set(group_metrics(settings)) - ({"accuracy"} if settings.task == "multiclass" else set())
    return [disparity for disparity in found if set(disparity.metrics) <= present]


class Aif360(TabularAdapter):
    name = "aif360"
    summary = "Bias in labels and decisions, each group against a reference"
    licence = "Apache-2.0"
    homepage = "https://github.com/Trusted-AI/AIF360"
    script = SCRIPT

    def disparities(self, settings: FairnessSettings, positive_is_favourable: bool) -> list[DisparitySpec]:
        return [*super().disparities(settings, positive_is_favourable), *_own(settings, positive_is_favourable)]

    def specs(self, settings: FairnessSettings) -> dict[str, MetricSpec]:
        if settings.task == "regression" or (settings.label is None and not settings.decides):
            raise SettingError(
                "aif360 measures labels and decisions, not amounts or scores alone. Use fairlearn.", "tool"
            )
        if settings.reference == "lowest":
            raise SettingError("aif360 compares with one privileged group. Name it, or use fairlearn.", "reference")
        specs, grouped = super().specs(settings), frozenset(settings.splits[1:])
        if settings.label is not None and grouped:
            specs[SMOOTHED] = MetricSpec(grouped, across=True)
        if settings.label is not None and settings.decides:
            specs |= dict.fromkeys(ENTROPIES, MetricSpec(frozenset([()])))
            if grouped:
                specs |= dict.fromkeys((BETWEEN, AMPLIFICATION), MetricSpec(grouped, across=True))
                specs |= dict.fromkeys(ODDS, MetricSpec(grouped))
        return specs

    def _figures(
        self, settings: FairnessSettings, indices: Iterable[Indices], references: Mapping[str, Group]
    ) -> Iterator[Measurement]:
        for each in indices if settings.label is not None else ():
            if each.tallies.by:
                yield each.differential_fairness(SMOOTHED)
            if settings.decides and each.tallies.by:
                yield each.differential_fairness(AMPLIFICATION)
                yield each.between_groups()
                yield from each.odds(references.get(_name(each.tallies), ()))
            elif settings.decides:
                yield from each.entropies()

    def consult(self, reduced: Reduced, context: Context, worker: Worker) -> Iterable[Measurement]:
        settings, favourable = reduced.settings, reduced.positive_is_favourable
        indices = [Indices(context.check, tallies, favourable) for tallies in reduced.tallies]
        figures = list(self._figures(settings, indices, reduced.references))
        # AIF360's entropy indices ignore weights, so they get whole rows: these, or fewer in the same proportions.
        expanded = [Indices(context.check, _whole_rows(tallies), favourable) for tallies in reduced.tallies]
        unweighted = (*ENTROPIES, BETWEEN)
        expected = [each for each in self._figures(settings, expanded, {}) if each.metric in unweighted]
        expected += [each for each in figures if each.metric not in unweighted]
        expected += [each for each in reduced.counted.measurements if each.of or settings.task == "binary"]
        frames = [
            _frame(tallies, rows.tallies, reduced) for tallies, rows in zip(reduced.tallies, expanded, strict=True)
        ]
        request = {"frames": frames, "favourable": int(favourable), "decides": settings.decides}
        values = dict(_values(context.check, reduced.tallies, worker.run(SCRIPT, request).get("frames", [])))
        names = [*RATES, *(each.name for each in _own(settings, favourable)), *(each.metric for each in figures)]
        confirm(self.name, expected, values, [name for name in names if name != "label_coverage"])
        return figures


def _name(tallies: Tallies) -> str:
    return " x ".join(map(folded, tallies.by))


def _whole_rows(tallies: Tallies) -> Tallies:
    rows = sum(tally.of(*LABELLED).n for tally in tallies.groups.values())
    weight = sum(tally.of(*LABELLED).weight for tally in tallies.groups.values())
    scale = min(rows, MAX_EXPANDED) / (weight or 1)
    scaled = {group: np.ceil(tally.sums[:, [1, 1, 1]] * scale) for group, tally in tallies.groups.items()}
    return replace(tallies, groups={group: Tally(sums) for group, sums in scaled.items()})


def _frame(tallies: Tallies, whole: Tallies, reduced: Reduced) -> dict[str, Any]:
    groups, reference = list(tallies.groups), reduced.references.get(_name(tallies))
    return {
        "all": weighted_cells(tallies, labelled=False),
        "labelled": weighted_cells(tallies, labelled=True),
        "whole": weighted_cells(whole, labelled=True),
        "known": [index for index, group in enumerate(groups) if None not in group],
        "reference": groups.index(reference) if reference is not None and reference in groups else None,
    }


def _values(check: str, tallies: Sequence[Tallies], results: Sequence[Any]) -> Iterator[tuple[Key, float | None]]:
    for each, result in zip(tallies, results, strict=False):
        groups = {str(index): group for index, group in enumerate(each.groups)} | {"across": ()}
        for index, figures in result.items():
            for metric, value in figures.items():
                yield Key(check, metric, each.by, groups[index], tuple(each.of.items())), value


ADAPTER = Aif360()
