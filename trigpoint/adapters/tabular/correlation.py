"""Matthews' correlation of labels and decisions, from the four counts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from trigpoint.adapters.tabular.definitions import LABELLED, RATES
from trigpoint.adapters.tabular.influences import INFLUENCE, size_by_rarer_label, with_influence, within
from trigpoint.adapters.tabular.sampling import Sampling
from trigpoint.adapters.tabular.splits import Split
from trigpoint.adapters.tabular.tallies import StateCounts, Tallies, positive_classes, series_name
from trigpoint.core import estimates
from trigpoint.core.intervals import Z95
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.datasets.classes import NONE
from trigpoint.stats.bounds import Vector

_MARGINS = ("tpr", "fpr", "ppv", "npv")
"""The rates whose denominators are the four margins of the table."""


def correlations(
    check: str, task: str, sampling: Sampling, splits: Sequence[Split], by_split: Sequence[Tallies]
) -> Iterator[Measurement]:
    """`mcc` for each class that counts as positive, split and group."""
    table = sampling.table
    entries = table.entries
    positives = {series_name(of): index for of, index in positive_classes(table, task)}
    named = {split.by: split for split in splits}
    labels = np.array([stratum.label for stratum in table.strata])
    for tallies in by_split:
        found = [
            _correlation(Subject(check=check, metric="mcc", by=tallies.by, group=group, of=tallies.of), tally)
            for group, tally in tallies.groups.items()
        ]
        figures = [figure for figure, _ in found]
        if sampling.pairs or entries.cluster is not None:
            split, positive = named[tallies.by], positives[tallies.series]
            by_group = np.array([slope for _, slope in found]).reshape(-1, 2, 2)
            by_decision = by_group[split.member, (labels == positive).astype(int)] * (labels != NONE)[:, None]
            influence = by_decision.ravel()[2 * entries.stratum + (entries.decision == positive)]
            if entries.weight is not None:
                influence *= entries.weight
            figures = with_influence(figures, sampling, split, influence)
        yield from (within(figure, (-1.0, 1.0)) for figure in figures)


def _correlation(subject: Subject, tally: StateCounts) -> tuple[Measurement, Vector]:
    """Also how far a unit of weight in each state moves it."""
    rows = tally.of(*LABELLED)
    empty = [RATES[name].empty for name in _MARGINS if not tally.of(*RATES[name].among).weight]
    if reason := tally.selective or next(iter(empty), None):
        return estimates.undefined(subject, reason, better="higher", n=rows.n), np.zeros(4)
    weights = np.array(tally.weights(*LABELLED))
    value, slopes = _with_slopes(weights)

    # A row is added to each count, or a table with an empty cell would look certain.
    unit = rows.squares / rows.weight
    smoothed, smoothed_slopes = _with_slopes(weights + unit)
    squares = np.array([tally.of(state).squares for state in LABELLED])
    variance = float((squares + unit**2) @ smoothed_slopes**2)
    half = Z95 * math.sqrt(variance) / (1 - smoothed**2)  # on Fisher's z scale
    low, high = (math.tanh(math.atanh(smoothed) + step) for step in (-half, half))

    rarer = min(tally.of(*RATES[name].among).effective_n for name in ("tpr", "fpr"))
    size = size_by_rarer_label(rows.effective_n, rarer)
    figure = Measurement(
        **dict(subject),
        value=value,
        n=rows.n,
        ci=(min(low, value), max(high, value)),
        better="higher",
        kind="mean",
        variance=variance,
        effective_n=None if size == rows.n else size,
        basis=INFLUENCE,
    )
    return figure, slopes


def _with_slopes(weights: Vector) -> tuple[float, Vector]:
    tn, fp, fn, tp = weights.tolist()
    by_label = np.array([tn + fp, tn + fp, fn + tp, fn + tp])
    by_decision = np.array([tn + fn, fp + tp, tn + fn, fp + tp])
    scale = math.sqrt((tn + fp) * (fn + tp)) * math.sqrt((tn + fn) * (fp + tp))
    value = max(-1.0, min(1.0, (tp * tn - fp * fn) / scale))
    return value, np.array([tp, -fn, -fp, tn]) / scale - value / 2 * (1 / by_label + 1 / by_decision)
