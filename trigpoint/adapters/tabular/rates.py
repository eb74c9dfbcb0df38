"""The figures that follow from counts of decisions and labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trigpoint.adapters.tabular.definitions import LABELLED, POSITIVE, RATES, STATES, UNLABELLED, group_metrics
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split
from trigpoint.adapters.tabular.tallies import Amount, StateCounts, Tallies, amounts
from trigpoint.core import estimates
from trigpoint.core.measurement import Basis, Better, Formula, Group, Measurement, Subject
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table
from trigpoint.stats.formulas import Derivation

_NEED_BOTH_DECISIONS = ("base_rate", "accuracy", "tpr", "fpr", "fnr", "tnr", "f1")
_NEED_THE_OTHER = {"positive": ("npv", "for"), "negative": ("ppv", "fdr")}
"""By the decision that alone has labels."""
_FOR_ALL_CLASSES = ("count", "label_coverage", "accuracy")
CORRECT = Basis(series="correct", hits=("pass",), among=("fail", "pass"))


@dataclass(frozen=True)
class Rates:
    """Turns one check's tallies into measurements."""

    check: str
    settings: FairnessSettings

    def of(self, tallies: Tallies) -> Iterator[Measurement]:
        """Everything for one class and split. What is the same for every class is left to `for_all_classes`."""
        metrics = [name for name in group_metrics(self.settings) if not (tallies.of and name in _FOR_ALL_CLASSES)]
        positives = StateCounts(sum((tally.sums for tally in tallies.groups.values()), np.zeros(1))).of(*POSITIVE)
        found: dict[str, dict[Group, Measurement]] = {}
        for metric in metrics:
            subjects = [
                Subject(check=self.check, metric=metric, by=tallies.by, group=group, of=tallies.of)
                for group in tallies.groups
            ]
            groups = zip(subjects, tallies.groups.values(), strict=True)
            if metric == "count":
                figures = [estimates.count(subject, tally.of(*STATES).n) for subject, tally in groups]
            elif metric in RATES:
                rate = RATES[metric]
                basis = Basis(series=tallies.series, hits=self._states(rate.hits), among=self._states(rate.among))
                figures = [self._named_rate(subject, tally, basis) for subject, tally in groups]
            elif metric == "ppr":
                figures = [self._share_of_positives(subject, tally, positives) for subject, tally in groups]
            elif metric == "f1":
                figures = [self._f1(subject, tally, tallies.series) for subject, tally in groups]
            elif metric == "balanced_accuracy":
                derivation = Derivation(Formula(op="mean", metrics=("tpr", "tnr")), found)
                figures = [derivation.figure(subject, better="higher") for subject in subjects]
            else:
                continue
            found[metric] = dict(zip(tallies.groups, figures, strict=True))
        for group in tallies.groups:
            yield from (by_group[group] for by_group in found.values())

    def for_all_classes(self, table: Table, splits: Sequence[Split]) -> Iterator[Measurement]:
        """With several classes or none: the count, the share with a label, and the share in the right class."""
        cells = amounts(table)
        labels = np.array([stratum.label for stratum in table.strata])
        everything = cells.sum(axis=1)
        labelled = np.where((labels != NONE)[:, None], everything, 0.0)
        decided_rightly = labels[:, None] == np.arange(cells.shape[1])
        right = np.where(decided_rightly, cells[..., 1], 0.0).sum(axis=1)
        metrics = [name for name in group_metrics(self.settings) if name in _FOR_ALL_CLASSES]
        coverage = Basis(series="labelled", hits=("labelled",), among=("unlabelled", "labelled"))
        for split in splits:
            sums = (split.sums(part).tolist() for part in (everything, labelled, right))
            for group, rows, known, hits in zip(split.groups, *sums, strict=True):
                whole, judged = Amount(round(rows[0]), *rows[1:]), Amount(round(known[0]), *known[1:])
                for metric in metrics:
                    subject = Subject(check=self.check, metric=metric, by=split.by, group=group)
                    if metric == "count":
                        yield estimates.count(subject, whole.n)
                    elif metric == "accuracy":
                        yield self._rate(subject, hits, judged, "higher", CORRECT, "no row has a label")
                    else:
                        yield self._rate(subject, judged.weight, whole, "higher", coverage, "there are no rows")

    def _states(self, states: tuple[str, ...]) -> tuple[str, ...]:
        """Those that this check's rows can be in."""
        if self.settings.label is None:
            return tuple(state for state in states if state in UNLABELLED)
        if self.settings.unlabelled == "keep":
            return states
        return tuple(state for state in states if state in LABELLED)

    def _share_of_positives(self, subject: Subject, tally: StateCounts, positives: Amount) -> Measurement:
        if tally.one_sided:
            return estimates.undefined(subject, tally.one_sided)
        empty = "no row was predicted positive"
        return self._rate(subject, tally.of(*POSITIVE).weight, positives, None, estimates.SHARE_OF_ALL, empty)

    def _named_rate(self, subject: Subject, tally: StateCounts, basis: Basis) -> Measurement:
        rate = RATES[subject.metric]
        if reason := _untold(subject.metric, tally):
            return estimates.rate(subject, 0, 0, better=rate.better, basis=basis, empty=reason)
        return self._rate(subject, tally.of(*rate.hits).weight, tally.of(*rate.among), rate.better, basis, rate.empty)

    def _rate(
        self, subject: Subject, hits: float, among: Amount, better: Better, basis: Basis, empty: str
    ) -> Measurement:
        weighted = self.settings.weight is not None
        weighting = {"weight": among.weight, "effective_n": among.effective_n} if weighted else {}
        if among.n:
            empty = "every weight is 0"
        return estimates.rate(subject, hits, among.n, better=better, basis=basis, empty=empty, **weighting)

    def _f1(self, subject: Subject, tally: StateCounts, series: str) -> Measurement:
        """F1 is 2J / (1 + J), where J is the share of true positives among the rows that are not true negatives."""
        among = tally.of("fp", "fn", "tp")
        if tally.selective or not among.weight:
            reason = tally.selective or "no row has a positive label or was predicted positive"
            return estimates.undefined(subject, reason, better="higher")
        share, size = tally.of("tp").weight / among.weight, among.effective_n
        # Two successes and two failures are added, or a perfect score in a small group would have no variance.
        smoothed = (share * size + 2) / (size + 4)
        low, high = estimates.wilson(share, size)
        return Measurement(
            **vars(subject),
            value=2 * share / (1 + share),
            n=among.n,
            ci=(2 * low / (1 + low), 2 * high / (1 + high)),
            better="higher",
            kind="mean",
            variance=4 / (1 + smoothed) ** 4 * smoothed * (1 - smoothed) / (size + 4),
            effective_n=None if self.settings.weight is None else size,
            basis=Basis(series=series, hits=("tp",), among=("fp", "fn", "tp"), statistic="f1"),
        )


def _untold(metric: str, tally: StateCounts) -> str | None:
    """Why selective labels leave this rate undefined, if they do."""
    if metric == "selection_rate":
        return tally.one_sided
    if tally.labelled_decision and metric in (*_NEED_BOTH_DECISIONS, *_NEED_THE_OTHER[tally.labelled_decision]):
        return tally.selective
    return None
