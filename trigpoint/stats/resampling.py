"""A seeded paired bootstrap, for figures that are neither a rate nor a mean but a curve of one: F1, RMSE, perplexity.

Only its standard error is used. Its percentiles would be noise where corrected tests are decided, and have no width
when no item moved.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trigpoint.core.intervals import FEW_ITEMS, Bounds, SampleEstimate, student, unseen
from trigpoint.core.measurement import Basis
from trigpoint.stats.bounds import Vector
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.pairing import Moves, Pairs

RESAMPLES = 500
_BUCKETS = 250
"""More items than this are dealt at random into so many buckets, which are resampled whole."""
_CURVES: dict[str, Callable[[Vector], Vector]] = {
    "f1": lambda share: 2 * share / (1 + share),
    "root_mean_square": np.sqrt,
    "perplexity": lambda mean: np.exp(-mean),
}


class _Units(NamedTuple):
    """What is resampled. Each row of `sums` is a unit's old numerator and denominator, then its new ones."""

    sums: Vector
    copies: Vector
    size: float
    moved: float


class Resampled(Contrast):
    method = "paired bootstrap"
    paired = True

    def __init__(
        self, old: SampleEstimate, new: SampleEstimate, error: float, units: _Units, unseen_step: float
    ) -> None:
        super().__init__(old, new)
        self._error = error
        self._size = units.size
        self._unseen_step = unseen_step
        self._freedom = 1 / (1 / (min(units.size, float(units.copies.sum())) - 1) + 1 / (RESAMPLES - 1))
        self.least_p = 0.5**units.moved

    def bounds(self, z: float) -> Bounds:
        half = math.hypot(student(self._freedom, z) * self._error, self._unseen_step * unseen(self._size, z))
        return self.delta - half, self.delta + half

    def p_moved(self, sign: int) -> float:
        return max(super().p_moved(sign), self.least_p)


def of_moves(moves: Moves, basis: Basis) -> Contrast | None:
    """Items that made the same move are drawn together, so the cost does not grow with the table."""
    counted = {move: sums for move, sums in moves.items() if sums[1] and set(move) & set(basis.among)}
    if not counted:
        return None
    # A row for each move: whether it was in the numerator and the denominator, then whether it is now.
    flags = np.array([[state in part for state in move for part in (basis.hits, basis.among)] for move in counted])
    items, weight, square = np.array(list(counted.values())).T
    moved = float(items[(flags[:, :2] != flags[:, 2:]).any(axis=1)].sum())
    units = _Units(flags * (square / weight)[:, None], weight**2 / square, weight.sum() ** 2 / square.sum(), moved)
    return _resampled(units, basis, lambda value: 1.0)


def of_pairs(pairs: Pairs | None, basis: Basis) -> Contrast | None:
    """For a curve of a mean. None if there are too few items, or too many resamples are undefined."""
    if pairs is None:
        return None
    count = len(pairs.old)
    weights = np.ones(count) if pairs.weights is None else pairs.weights
    if not weights.any():
        return None
    power = 2 if basis.statistic == "root_mean_square" else 1
    bucket = np.arange(count)
    if count > _BUCKETS:
        bucket = np.random.default_rng(0).integers(_BUCKETS, size=count)
    old, total, new = (np.bincount(bucket, part * weights) for part in (pairs.old**power, 1.0, pairs.new**power))
    moved = int(np.count_nonzero(pairs.old != pairs.new))
    size = float(pairs.effective_size)
    units = _Units(np.column_stack([old, total, new, total]), np.ones(len(total)), size, moved)
    doubt = 1.0 if size < FEW_ITEMS else 1 - moved / count
    return _resampled(units, basis, lambda value: doubt * (value or 1.0))


def _resampled(units: _Units, basis: Basis, unseen_step: Callable[[float], float]) -> Contrast | None:
    draws = round(float(units.copies.sum()))
    if min(units.size, draws) < 2:
        return None
    counts = np.random.default_rng(0).multinomial(draws, units.copies / units.copies.sum(), RESAMPLES)
    totals = np.vstack([units.copies, counts]) @ units.sums  # the sample itself, then each resample
    curve = _CURVES[basis.statistic]
    with np.errstate(all="ignore"):
        old, new = curve(totals[:, 0] / totals[:, 1]), curve(totals[:, 2] / totals[:, 3])
        known = np.isfinite(new - old)
        if not known[0] or known.sum() < RESAMPLES / 2:
            return None
        variances = [float(part[known].var()) * draws / (draws - 1) for part in (old, new, new - old)]
    if not math.isfinite(sum(variances)):
        return None
    before = SampleEstimate(float(old[0]), units.size, variances[0])
    after = SampleEstimate(float(new[0]), units.size, variances[1])
    return Resampled(before, after, math.sqrt(variances[2]), units, unseen_step(before.value))
