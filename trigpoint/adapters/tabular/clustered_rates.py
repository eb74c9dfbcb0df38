"""Widens the intervals of a table's rates by their design effects, where its rows come in clusters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.definitions import POSITIVE, STATES
from trigpoint.adapters.tabular.sampling import Clusters, Sampling
from trigpoint.adapters.tabular.splits import Split
from trigpoint.adapters.tabular.tallies import positive_classes, series_name
from trigpoint.core.estimates import SHARE_OF_ALL
from trigpoint.core.measurement import Group, Measurement
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table
from trigpoint.stats.bounds import Vector
from trigpoint.stats.clusters import ClusterSpread, clustered_f1, clustered_rate, kish, ratio_influence
from trigpoint.stats.formulas import derive

_States = tuple[Sequence[str], NDArray[np.intp]]
"""The names of some states, and each row's index in them."""


def with_design_effects(
    figures: Sequence[Measurement], sampling: Sampling, splits: Sequence[Split], task: str
) -> list[Measurement]:
    """The same figures in the same order. They are those that `Rates` gives."""
    if sampling.table.entries.cluster is None:
        return list(figures)
    sets: dict[tuple[str, tuple[str, ...]], dict[str, dict[Group, Measurement]]] = defaultdict(dict)
    for figure in figures:
        if figure.basis:
            series = series_name(figure.of) if figure.basis == SHARE_OF_ALL else figure.basis.series
            sets[series, figure.by].setdefault(figure.metric, {})[figure.group] = figure

    found = {figure.key: figure for figure in figures}
    for series, (names, state) in _row_states(sampling.table, task):
        for split in splits:
            if (metrics := sets.get((series, split.by))) and (clusters := sampling.clusters(split)):
                cells = np.bincount(
                    clusters.part * len(names) + state, sampling.weights, len(clusters.cluster) * len(names)
                )
                weights = dict(zip(names, cells.reshape(-1, len(names)).T.astype(np.float64), strict=True))
                for by_group in metrics.values():
                    found |= {each.key: each for each in _widened(by_group, weights, sampling, split, clusters)}

    for key, figure in found.items():
        if figure.formula:
            operands = {name: {key.group: found[key._replace(metric=name)]} for name in figure.formula.metrics}
            found[key] = derive(figure, figure.formula, operands, better=figure.better)
    return list(found.values())


def _row_states(table: Table, task: str) -> Iterator[tuple[str, _States]]:
    """For each series that a rate's basis can name."""
    entries = table.entries
    labels = np.array([stratum.label for stratum in table.strata])[entries.stratum]
    known = labels != NONE
    decision = np.full(len(labels), NONE) if entries.decision is None else entries.decision
    if task != "binary":
        yield "labelled", (("unlabelled", "labelled"), known.astype(np.intp))
    if task == "multiclass":
        yield "correct", (("unlabelled", "fail", "pass"), np.where(known, 1 + (decision == labels), 0))
    if task != "regression":
        for of, positive in positive_classes(table, task):
            # The state under a positive decision follows that under a negative one.
            unselected = np.where(labels == positive, STATES.index("fn"), STATES.index("tn"))
            unselected[~known] = STATES.index("unselected")
            yield series_name(of), (STATES, unselected + (decision == positive))


def _widened(
    by_group: dict[Group, Measurement], weights: dict[str, Vector], sampling: Sampling, split: Split, clusters: Clusters
) -> Iterator[Measurement]:
    """One metric in each group. `weights` has each part's weight in each state."""
    first = next(iter(by_group.values()))
    basis = first.basis
    assert basis is not None

    def total(states: Sequence[str]) -> Vector:
        return sum((weights[state] for state in states), np.zeros(len(clusters.cluster)))

    if basis == SHARE_OF_ALL:
        spreads = list(_of_shares(total(POSITIVE), clusters))
    else:
        spreads = clusters.of_ratios(total(basis.hits), total(basis.among))
        influences = [spread.influence for spread in spreads]
        if basis.statistic == "f1":
            values = [by_group[group].value if group in by_group else None for group in split.groups]
            slopes = [(2 - (value or 0.0)) ** 2 / 2 for value in values]  # of F1 against J
            influences = [influence * slope for influence, slope in zip(influences, slopes, strict=True)]
        sampling.keep_clusters(first, split, influences)

    widen = clustered_f1 if basis.statistic == "f1" else clustered_rate
    for group, spread in zip(split.groups, spreads, strict=True):
        if group in by_group:
            yield widen(by_group[group], spread)


def _of_shares(positives: Vector, clusters: Clusters) -> Iterator[ClusterSpread]:
    """A group's share of all the positive decisions rests on every cluster, and not on its own alone."""
    whole = np.bincount(clusters.cluster, positives).astype(np.float64)
    size, nowhere = kish(whole), np.zeros(len(whole), dtype=np.bool_)
    for span in clusters.spans:
        own = np.zeros(len(whole))
        own[clusters.cluster[span]] = positives[span]
        yield ClusterSpread.of(ratio_influence(own, whole), whole, nowhere, size)
