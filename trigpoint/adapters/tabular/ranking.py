"""How well one group's scores separate and match its labels: AUC, KS, and observed against expected."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trigpoint.core import estimates
from trigpoint.core.intervals import Z95
from trigpoint.core.measurement import Measurement, Subject

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Ranked:
    """A group's labelled rows, by rising score. `weight` is None without sample weights."""

    score: Floats
    positive: NDArray[np.bool_]
    weight: Floats | None

    def sides(self) -> list[tuple[Floats, Floats]]:
        """For the negatives, then the positives: the weight at each distinct score, and its sum of squares."""
        starts = np.flatnonzero(np.concatenate([[True], self.score[1:] != self.score[:-1]]))
        sides = []
        for chosen in (~self.positive, self.positive):
            weights = chosen.astype(np.float64) if self.weight is None else chosen * self.weight
            sums = np.add.reduceat(weights, starts)
            squares = sums if self.weight is None else np.add.reduceat(weights**2, starts)
            sides.append((sums, squares))
        return sides


def separation(auc: Subject, ks: Subject, rows: Ranked) -> list[Measurement]:
    """The area under the ROC curve, and the Kolmogorov-Smirnov distance between the two labels' scores."""
    n = len(rows.score)
    if not n:
        return [estimates.undefined(subject, "no row has a label", better="higher", n=n) for subject in (auc, ks)]
    sides = rows.sides()
    totals = [float(weights.sum()) for weights, _ in sides]
    if not all(totals):
        reason = "it takes rows with each label"
        return [estimates.undefined(subject, reason, better="higher", n=n) for subject in (auc, ks)]
    shares = [weights / total for (weights, _), total in zip(sides, totals, strict=True)]
    sizes = [total**2 / float(squares.sum()) for (_, squares), total in zip(sides, totals, strict=True)]
    up_to = [np.cumsum(share) for share in shares]
    # DeLong's placement values: the share of the other label that each score outranks, with ties as a half.
    placements = [1 - up_to[1] + shares[1] / 2, up_to[0] - shares[0] / 2]
    area = min(1.0, float(shares[1] @ placements[1]))
    variance = None
    if min(sizes) >= 2:
        variance = sum(
            float(squares @ (placed - area) ** 2) / total**2 * size / (size - 1)
            for (_, squares), placed, total, size in zip(sides, placements, totals, sizes, strict=True)
        )
        # Perfect separation leaves DeLong no variance, though it may be luck; one stray row in the smaller side is not.
        if variance <= 1e-24:
            variance = 1 / (min(sizes) + 1) ** 2
    effective_n = None if rows.weight is None else sum(sizes)
    found = estimates.estimate(auc, area, variance, n, better="higher", effective_n=effective_n)
    distance = min(1.0, float(np.abs(up_to[0] - up_to[1]).max()))
    # The Dvoretzky-Kiefer-Wolfowitz band of each label's distribution, at 97.5% each.
    slack = sum(math.sqrt(math.log(2 / 0.025) / (2 * size)) for size in sizes)
    band = (max(0.0, distance - slack), min(1.0, distance + slack))
    # A largest distance is biased upwards in a small group. The variance that spans the band allows for that in gaps.
    apart = estimates.estimate(ks, distance, (slack / Z95) ** 2, n, better="higher", effective_n=effective_n)
    return [_clipped(found, 1.0), apart.model_copy(update={"ci": band})]


def observed_to_expected(subject: Subject, rows: Ranked, *, probabilities: bool) -> Measurement:
    """The positive labels, over the number that the scores expect."""
    n = len(rows.score)
    weights = np.ones(n) if rows.weight is None else rows.weight
    expected = float(weights @ rows.score)
    if not n:
        return estimates.undefined(subject, "no row has a label", better=1.0, n=n)
    if not probabilities:
        return estimates.undefined(subject, "the scores are not between 0 and 1", better=1.0, n=n)
    if not expected:
        return estimates.undefined(subject, "the scores expect no positive row", better=1.0, n=n)
    ratio = float(weights @ rows.positive) / expected
    # The second is the variance if the scores were calibrated, and holds when few rows or none are positive.
    variances = (weights**2 @ (rows.positive - ratio * rows.score) ** 2, weights**2 @ (rows.score * (1 - rows.score)))
    effective_n = None if rows.weight is None else float(weights.sum() ** 2 / (weights**2).sum())
    variance = float(max(variances)) / expected**2
    return _clipped(estimates.estimate(subject, ratio, variance, n, better=1.0, effective_n=effective_n), math.inf)


def _clipped(figure: Measurement, highest: float) -> Measurement:
    ci = figure.ci and tuple(min(highest, max(0.0, end or 0.0)) for end in figure.ci)
    return figure.model_copy(update={"ci": ci})
