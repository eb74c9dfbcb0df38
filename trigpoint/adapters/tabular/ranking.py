"""How well one group's scores separate and match its labels: AUC, KS, and observed against expected."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.influences import AMPLE_ROWS
from trigpoint.core import estimates
from trigpoint.core.estimates import PLACEMENT
from trigpoint.core.intervals import Z95
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.stats.auc import auc_interval
from trigpoint.stats.clusters import ClusterSpread, clustered_mean, kish, ratio_influence, unbiased

Floats = NDArray[np.float64]
_NO_VARIANCE = 1e-24


@dataclass(frozen=True)
class Parts:
    """Each row's cluster among its group's, and for each of those whether it reaches into another group."""

    of_row: NDArray[np.intp]
    shared: NDArray[np.bool_]

    def sums(self, by_row: Floats) -> Floats:
        return np.bincount(self.of_row, by_row, len(self.shared)).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Ranked:
    """A group's labelled rows, by rising score. `weight` is None without sample weights."""

    score: Floats
    positive: NDArray[np.bool_]
    weight: Floats | None
    parts: Parts | None = None

    @cached_property
    def _cells(self) -> NDArray[np.intp]:
        """Each row's place among the distinct scores. Those of the positives follow all those of the negatives."""
        cells = self._is_new.astype(np.intp)
        cells[0] = 0
        np.cumsum(cells, out=cells)
        cells += self.positive * np.int32(len(self.distinct))
        return cells

    @cached_property
    def _is_new(self) -> NDArray[np.bool_]:
        return np.concatenate([[True], self.score[1:] != self.score[:-1]])

    @cached_property
    def distinct(self) -> Floats:
        """Each score once."""
        return self.score if self._is_new.all() else self.score[self._is_new]

    def spread_out(self, negatives: Floats, positives: Floats) -> Floats:
        """For each row, its weight times its label's value at its score. The values are by distinct score."""
        values = np.concatenate([negatives, positives])[self._cells]
        return values if self.weight is None else values * self.weight

    @cached_property
    def sides(self) -> list[tuple[Floats, Floats]]:
        """For the negatives, then the positives: the weight at each distinct score, and its sum of squares."""
        sums = squares = self._by_cell(self.weight)
        if self.weight is not None:
            squares = self._by_cell(self.weight**2)
        return list(zip(sums, squares, strict=True))

    def _by_cell(self, by_row: Floats | None) -> Floats:
        return np.bincount(self._cells, by_row, 2 * len(self.distinct)).astype(np.float64, copy=False).reshape(2, -1)


def dot(*vectors: Floats) -> float:
    """The sum of their products. Unlike `@` it wakes no BLAS threads, which would spin for longer than this takes."""
    return float(np.einsum(",".join("i" * len(vectors)), *vectors))


class Separation(NamedTuple):
    """A group's AUC and KS, and what pairs the AUC: the influence of each row if asked for, and of each cluster."""

    auc: Measurement
    ks: Measurement
    by_row: Floats | None = None
    by_cluster: Floats | None = None


def separation(auc: Subject, ks: Subject, rows: Ranked, *, pairs: bool = False) -> Separation:
    """The area under the ROC curve, and the Kolmogorov-Smirnov distance between the two labels' scores."""
    n = len(rows.score)
    sides = rows.sides if n else []
    totals = [float(weights.sum()) for weights, _ in sides]
    if not n or not all(totals):
        reason = "it takes rows with each label" if n else "no row has a label"
        no_auc, no_ks = (estimates.undefined(subject, reason, better="higher", n=n) for subject in (auc, ks))
        return Separation(no_auc, no_ks)
    shares = [weights / total for (weights, _), total in zip(sides, totals, strict=True)]
    sizes = [total**2 / float(squares.sum()) for (_, squares), total in zip(sides, totals, strict=True)]
    up_to = [np.cumsum(share) for share in shares]
    distance = min(1.0, float(np.abs(up_to[0] - up_to[1]).max()))

    # DeLong's placement values: the share of the other label that each score outranks, with ties as a half.
    placements = [1 - up_to[1] + shares[1] / 2, up_to[0] - shares[0] / 2]
    area = min(1.0, dot(shares[1], placements[1]))
    influences = [
        (placed - area) * (unbiased(size) / total)
        for placed, total, size in zip(placements, totals, sizes, strict=True)
    ]
    variance = sum(dot(squares, each, each) for (_, squares), each in zip(sides, influences, strict=True))
    by_row = rows.spread_out(*influences) if pairs or rows.parts else None

    effective_n = None if rows.weight is None else sum(sizes)
    figure = Measurement(**dict(auc), value=area, n=n, effective_n=effective_n, better="higher", basis=PLACEMENT)
    if by_row is None or rows.parts is None:
        return Separation(_auc(figure, variance, sizes, 1.0), _ks(ks, figure, distance, sizes), by_row)
    spread, effect = _of_clusters(rows, rows.parts, by_row, variance, sizes)
    clustered = {"effective_n": max(1.0, spread.clustering.size), "clustering": spread.clustering}
    figure = figure.model_copy(update=clustered)
    found = _auc(figure, variance, sizes, effect, spread.variance)
    return Separation(found, _ks(ks, figure, distance, [size / effect for size in sizes]), by_row, spread.influence)


def _of_clusters(
    rows: Ranked, parts: Parts, influence: Floats, variance: float, sizes: list[float]
) -> tuple[ClusterSpread, float]:
    """The AUC's spread over clusters and its design effect, which rest on the label with the fewer clusters."""
    weights = np.ones(len(rows.score)) if rows.weight is None else rows.weight
    masses = [parts.sums(weights * chosen) for chosen in (~rows.positive, rows.positive)]
    counts = [kish(mass) for mass in masses]
    mass = masses[0] / masses[0].sum() + masses[1] / masses[1].sum()
    spread = ClusterSpread.of(parts.sums(influence), mass, parts.shared, min(counts))
    rows_per_cluster = max(size / count for size, count in zip(sizes, counts, strict=True))
    return spread, spread.effect(variance if variance > _NO_VARIANCE else 0.0, rows_per_cluster * min(counts))


def _auc(figure: Measurement, variance: float, sizes: list[float], effect: float, robust: float = 0.0) -> Measurement:
    """With its interval. `variance` is DeLong's for independent rows, and `robust` that from the clusters."""
    if figure.value is None or min(sizes) < 2:
        return figure
    area = figure.value
    negatives, positives = (size / effect for size in sizes)
    low, high = auc_interval(area, max(variance * effect, robust), negatives, positives)
    variance = max(variance, robust)
    if min(negatives, positives) < AMPLE_ROWS or variance <= _NO_VARIANCE:
        # Gaps and unpaired tests go by the variance, so it has to span the interval where DeLong's falls short.
        variance = max(variance, (max(area - low, high - area) / Z95) ** 2)
    return figure.model_copy(update={"kind": "mean", "variance": variance, "ci": (low, high)})


def _ks(subject: Subject, auc: Measurement, distance: float, sizes: list[float]) -> Measurement:
    # The Dvoretzky-Kiefer-Wolfowitz band of each label's distribution, at 97.5% each.
    slack = sum(math.sqrt(math.log(2 / 0.025) / (2 * size)) for size in sizes)
    band = (max(0.0, distance - slack), min(1.0, distance + slack))
    # A largest distance is biased upwards in a small group. The variance that spans the band allows for that in gaps.
    variance = (slack / Z95) ** 2
    apart = estimates.estimate(subject, distance, variance, auc.n or 0, better="higher", effective_n=auc.effective_n)
    return apart.model_copy(update={"ci": band, "clustering": auc.clustering})


def observed_to_expected(subject: Subject, rows: Ranked, *, probabilities: bool) -> Measurement:
    """The positive labels, over the number that the scores expect."""
    n = len(rows.score)
    if not n:
        return estimates.undefined(subject, "no row has a label", better=1.0, n=n)
    if not probabilities:
        return estimates.undefined(subject, "the scores are not between 0 and 1", better=1.0, n=n)
    scores = rows.distinct
    (negatives, negative_squares), (positives, positive_squares) = rows.sides
    expected = dot(negatives + positives, scores)
    if not expected:
        return estimates.undefined(subject, "the scores expect no positive row", better=1.0, n=n)
    ratio = float(positives.sum()) / expected
    scaled = ratio * scores
    observed = dot(negative_squares, scaled, scaled) + dot(positive_squares, (1 - scaled) ** 2)
    # This is the variance if the scores were calibrated, and holds when few rows or none are positive.
    calibrated = dot(negative_squares + positive_squares, scores, 1 - scores)
    variance = max(observed, calibrated) / expected**2
    effective_n = None if rows.weight is None else float(rows.weight.sum() ** 2 / (rows.weight**2).sum())
    figure = estimates.estimate(subject, ratio, variance, n, better=1.0, effective_n=effective_n)
    if parts := rows.parts:
        weights = np.ones(n) if rows.weight is None else rows.weight
        influence = ratio_influence(parts.sums(weights * rows.positive), parts.sums(weights * rows.score))
        figure = clustered_mean(figure, ClusterSpread.of(influence, parts.sums(weights), parts.shared))
    if figure.ci is None:
        return figure
    low, high = figure.ci
    return figure.model_copy(update={"ci": (max(0.0, low or 0.0), high)})
