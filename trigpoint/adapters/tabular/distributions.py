"""Scores in bins: the histogram that the record keeps, the calibration gap, and drift from the baseline."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.sampling import Clusters, Sampling
from trigpoint.adapters.tabular.splits import Split, split_name
from trigpoint.core import estimates
from trigpoint.core.intervals import Z95
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.core.scores import ScoreCounts, ScoreHistogram, round_edges
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table
from trigpoint.stats.binning import bins_of

BINS = 10
_LABELS: dict[int, Any] = {0: 0, 1: 1, NONE: None}


def binned(table: Table, cuts: Sequence[float], splits: Sequence[Split]) -> Iterator[NDArray[np.float64]]:
    """For each split, by group, label (0, 1, none) and bin: the rows, their weight and its squares.

    Each cut starts a bin, and the first bin is of the scores below them all.
    """
    entries, width = table.entries, len(cuts) + 1
    assert entries.output is not None
    stratum, bins = entries.stratum, bins_of(entries.output, cuts)
    amounts: list[NDArray[np.float64] | None] = [None]
    if entries.weight is not None:
        amounts += [entries.weight, entries.weight**2]
    if (cells := len(table.strata) * width) < len(stratum):
        # The rows are gone through once, and the splits add up what each stratum has in each bin.
        cell = stratum.astype(np.intp) * width + bins
        amounts = [np.bincount(cell, each, cells).astype(np.float64) for each in amounts]
        stratum, bins = np.divmod(np.arange(cells, dtype=np.int32), width)
    sides = np.array([list(_LABELS).index(stratum.label) for stratum in table.strata], dtype=np.int32)
    for split in splits:
        index = ((split.member.astype(np.int32) * 3 + sides) * width)[stratum] + bins
        sums = [np.bincount(index, each, len(split.groups) * 3 * width) for each in amounts]
        if entries.weight is None:
            sums *= 3
        yield np.stack(sums, axis=-1).reshape(-1, 3, width, 3).astype(np.float64)


def histogram(
    sampling: Sampling, splits: Sequence[Split], ordered: NDArray[np.float64], also: list[float]
) -> ScoreHistogram:
    """`ordered` holds the scores, rising. The steps span all but the outermost thousandths, which may be outliers."""
    table = sampling.table
    lowest, highest = float(ordered[0]), float(ordered[-1])
    tail = len(ordered) // 1000
    low, high = float(ordered[tail]), float(ordered[-1 - tail])
    if highest - lowest < 2 * (high - low) or low == high:
        low, high = lowest, highest
    probabilities = lowest >= 0 and highest <= 1
    if probabilities and high - low > 0.3:
        low, high = 0.0, 0.99
    edges = round_edges(lowest, low, high, whole=not probabilities and bool((ordered % 1 == 0).all()), also=also)
    single = [split for split in splits if len(split.by) < 2]
    groups = []
    for split, by_group in zip(single, binned(table, edges[1:], single), strict=True):
        effects = _score_effects(sampling, split, ordered)
        for group, by_label, effect in zip(split.groups, by_group, effects, strict=True):
            for label, sums in zip(_LABELS.values(), by_label, strict=True):
                if sums.any():
                    bins = _by_bin(table, sums)
                    groups.append(ScoreCounts(by=split.by, group=group, label=label, design_effect=effect, **bins))
    return ScoreHistogram(
        edges=edges,
        groups=tuple(groups),
        probabilities=probabilities,
        positive_is_favourable=table.classes.positive_is_favourable,
    )


def _score_effects(sampling: Sampling, split: Split, ordered: NDArray[np.float64]) -> Sequence[float | None]:
    """Each group's design effect: the larger of those for where its scores rank, and for how far from the middle."""
    clusters, scores = sampling.clusters(split), sampling.table.entries.output
    if clusters is None or scores is None:
        return [None] * len(split.groups)
    percentiles = ordered[np.linspace(0, len(ordered) - 1, 101).astype(int)]
    ranks = np.searchsorted(percentiles, scores) / 100 - 0.5
    place, distance = (clusters.effects(values, sampling.weights) for values in (ranks, np.abs(ranks)))
    return list(np.maximum(place, distance).tolist())


def _by_bin(table: Table, sums: NDArray[np.float64]) -> dict[str, Any]:
    counts, weights, squares = sums.T
    if table.entries.weight is None:
        return {"counts": counts.astype(int).tolist()}
    return {"counts": counts.astype(int).tolist(), "weights": weights.tolist(), "squares": squares.tolist()}


def calibration_gaps(
    check: str, sampling: Sampling, splits: Sequence[Split], span: tuple[float, float]
) -> Iterator[Measurement]:
    """One for each split, over bins of equal width within `span`."""
    cuts = [span[0] + (span[1] - span[0]) * step / BINS for step in range(1, BINS)]
    for split, sums in zip(splits, binned(sampling.table, cuts, splits), strict=True):
        subject = Subject(check=check, metric="calibration_gap", by=split.by)
        known = [None not in group for group in split.groups]
        effects = np.ones(len(known))
        if clusters := sampling.clusters(split):
            effects = _calibration_effects(sampling, split, clusters, cuts, sums[:, :2, :, 1])
        yield _calibration_gap(subject, sums[known, :2], effects[known])


def _calibration_effects(
    sampling: Sampling, split: Split, clusters: Clusters, cuts: Sequence[float], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each group's design effect, of a label less its bin's rate. `weights` go by group, label and bin."""
    table = sampling.table
    entries = table.entries
    assert entries.output is not None
    labels = np.array([stratum.label for stratum in table.strata])[entries.stratum]
    totals = weights.sum(axis=1)
    rates = weights[:, 1] / np.where(totals > 0, totals, 1)
    residuals = (labels == 1) - rates[split.member[entries.stratum], np.searchsorted(cuts, entries.output, "right")]
    labelled = sampling.weights * (labels != NONE)
    spreads = clusters.of_ratios(clusters.sums(labelled * residuals), clusters.sums(labelled))
    overlap = np.array([1 + spread.clustering.shared for spread in spreads])
    effects: NDArray[np.float64] = clusters.effects(residuals, labelled) * overlap
    return effects


def _calibration_gap(subject: Subject, sums: NDArray[np.float64], effects: NDArray[np.float64]) -> Measurement:
    """The largest, over pairs of groups, of the mean absolute difference of their positive rates in shared bins.

    The gap is the largest of the 2^10 signed means of a pair's differences, so its lower bound is corrected for all of
    them and for the pairs. Noise alone lifts a mean of absolute values, and an uncorrected bound would call it real.
    """
    n = int(sums[..., 0].sum())
    weight, squares = sums[..., 1].sum(axis=1), sums[..., 2].sum(axis=1)
    rate = sums[:, 1, :, 1] / np.where(weight > 0, weight, 1)
    size = weight**2 / np.where(squares > 0, squares, 1)
    smoothed = (rate * size + 1) / (size + 2)
    variance = smoothed * (1 - smoothed) / (size + 2) * effects[:, None]
    pairs = _pairs_that_share_a_bin(weight > 0)
    if not pairs:
        return estimates.undefined(subject, "no score bin holds labelled rows of two groups", better="lower", n=n)
    strict = NormalDist().inv_cdf(1 - 0.025 / 2**BINS / pairs)
    largest = np.zeros(3)
    for first in range(len(sums) - 1):
        rest = slice(first + 1, None)
        shared = (weight[first] + weight[rest]) * ((weight[first] > 0) & (weight[rest] > 0))
        total = shared.sum(axis=1, keepdims=True)
        shares = shared / np.where(total > 0, total, 1)
        gaps = (shares * np.abs(rate[first] - rate[rest])).sum(axis=1)
        errors = np.sqrt((shares**2 * (variance[first] + variance[rest])).sum(axis=1))
        # A pair that shares no bin has a gap and an error of 0, and so raises none of the three.
        largest = np.maximum(largest, [gaps.max(), (gaps - strict * errors).max(), (gaps + Z95 * errors).max()])
    gap, low, high = largest.tolist()
    return Measurement(**dict(subject), value=gap, n=n, ci=(low, min(1.0, high)), better="lower", certain=low > 0)


def _pairs_that_share_a_bin(held: NDArray[np.bool_]) -> int:
    """`held` says, by group and bin, whether there are rows. Groups that hold the same bins are counted together."""
    patterns, groups = np.unique(held[held.any(axis=1)], axis=0, return_counts=True)
    overlap = patterns @ patterns.T
    return int(groups @ overlap @ groups - groups.sum()) // 2


def stability(
    check: str, table: Table, splits: Sequence[Split], own: ScoreHistogram, baseline: ScoreHistogram | None
) -> Iterator[Measurement]:
    """The population stability index, over the bins that part the baseline's scores most nearly into tenths."""
    single = [split for split in splits if len(split.by) < 2]
    starts: list[int] = []
    cuts: list[float] = []
    if baseline is not None:
        starts = _tenths(baseline.totals())
        cuts = [baseline.edges[start] for start in starts]
    for split, by_group in zip(single, binned(table, cuts, single), strict=True):
        for group, sums in zip(split.groups, by_group.sum(axis=1), strict=True):
            subject = Subject(check=check, metric="psi", by=split.by, group=group)
            new = _Binned(sums[:, 1], int(sums[:, 0].sum()), own.effective_size(split.by, group))
            yield _group_stability(subject, new, baseline, starts)


class _Binned(NamedTuple):
    """A group's weight in each bin, its rows, and their effective number."""

    weights: NDArray[np.float64]
    rows: int
    size: float

    @property
    def shares(self) -> NDArray[np.float64]:
        """A bin that is empty counts as half a row, or the index would be infinite."""
        return np.where(self.weights > 0, self.weights / self.weights.sum(), 0.5 / self.rows)


def _group_stability(subject: Subject, new: _Binned, baseline: ScoreHistogram | None, starts: list[int]) -> Measurement:
    n = new.rows
    if not new.weights.any():
        return estimates.undefined(subject, "every weight is 0", better="lower", n=n)
    if baseline is None:
        return estimates.undefined(subject, "there is no baseline with scores", better="lower", n=n)
    spellings = {split_name(counts.by): counts.by for counts in baseline.groups}
    by = spellings.get(split_name(subject.by), subject.by)
    before = baseline.totals(by, subject.group)
    if not any(before):
        return estimates.undefined(subject, "the baseline lacks this group", better="lower", n=n)
    rows = sum(sum(each.counts) for each in baseline.groups if (each.by, each.group) == (by, subject.group))
    old = np.array([part.sum() for part in np.split(np.array(before), starts)])
    return _psi(subject, _Binned(old, rows, baseline.effective_size(by, subject.group)), new)


def _tenths(totals: Sequence[float]) -> list[int]:
    """The indices of the edges that start the second tenth and the later ones."""
    below = np.concatenate([[0], np.cumsum(totals)[:-1]]) / sum(totals)
    nearest = {int(np.abs(below - step / BINS).argmin()) for step in range(1, BINS)}
    # With one value in most rows, a shift shows only at the edges on each side of it.
    crowded = int(np.argmax(totals))
    if totals[crowded] > sum(totals) / 2:
        nearest |= {crowded, crowded + 1}
    return sorted(start for start in nearest if 0 <= start < len(totals))


def _psi(subject: Subject, before: _Binned, after: _Binned) -> Measurement:
    held = (before.weights > 0) | (after.weights > 0)
    old, new = before.shares[held], after.shares[held]
    value = float(((new - old) * np.log(new / old)).sum())
    if value <= 1e-20:
        value = 0.0
    # The index's root is about a distance, which sampling moves by the root of a chi-square at most.
    from scipy.special import chdtri

    slack = math.sqrt(float(chdtri(max(1, len(old) - 1), 0.05)) * (1 / before.size + 1 / after.size))
    ci = (max(0.0, math.sqrt(value) - slack) ** 2, (math.sqrt(value) + slack) ** 2)
    return Measurement(**dict(subject), value=value, n=after.rows, ci=ci, better="lower")
