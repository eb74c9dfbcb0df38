"""The change of a rate or mean, item by item. Items that did not move add no noise, which is where the power is."""

import math

import numpy as np

from trigpoint.core.intervals import FEW_ITEMS, Bounds, SampleEstimate, exact_bounds, student, unseen
from trigpoint.core.measurement import Basis, Measurement
from trigpoint.stats import resampling
from trigpoint.stats.contrasts import Contrast, same_value
from trigpoint.stats.pairing import Moves, Pairing, Pairs
from trigpoint.stats.significance import sign_test


class PairedRate(Contrast):
    """A rate over the same items in both runs. With sample weights, the counts are effective ones."""

    method = "McNemar's exact test, paired MOVER interval"
    paired = True

    def __init__(self, old: SampleEstimate, new: SampleEstimate, rises: float, falls: float, size: float) -> None:
        super().__init__(old, new)
        self.rises, self.falls, self.size = rises, falls, size
        self.delta = (rises - falls) / size
        self.least_p = 0.5 ** (rises + falls)

    def bounds(self, z: float) -> Bounds:
        return self.bounds_with(1.0, z)

    def bounds_with(self, times: float, z: float) -> Bounds:
        up, down, size = min(1.0, self.rises / self.size), min(1.0, self.falls / self.size), self.size * times
        (up_low, up_high), (down_low, down_high) = exact_bounds(up, size, z), exact_bounds(down, size, z)
        # An item that rose cannot also have fallen, so the two shares are correlated.
        tie = 2 * min(1.0, math.sqrt(up * down / ((1 - up) * (1 - down)))) if 0 < up < 1 and 0 < down < 1 else 0.0

        def reach(one: float, two: float) -> float:
            return math.sqrt(one * one + two * two + tie * one * two)

        return (
            max(-1.0, self.delta - reach(up - up_low, down_high - down)),
            min(1.0, self.delta + reach(up_high - up, down - down_low)),
        )

    def p_moved(self, sign: int) -> float:
        return sign_test(self.rises, self.falls) if sign > 0 else sign_test(self.falls, self.rises)


class MovingRate(Contrast):
    """A rate such as PPV, whose items enter and leave the denominator with the model's decisions."""

    method = "paired delta method for a moving denominator"
    paired = True

    def __init__(self, old: SampleEstimate, new: SampleEstimate, variance: float, moved: float) -> None:
        super().__init__(old, new)
        self._error, self._size = math.sqrt(variance), min(old.size, new.size)
        self.least_p = 0.5**moved

    def bounds(self, z: float) -> Bounds:
        # The second term is for moves too rare to have been seen. Without it, no move at all would mean no doubt.
        half = math.hypot(z * self._error, unseen(self._size, z))
        return max(-1.0, self.delta - half), min(1.0, self.delta + half)

    def p_moved(self, sign: int) -> float:
        return max(super().p_moved(sign), self.least_p)


class PairedMean(Contrast):
    method = "paired t test and interval"
    paired = True

    def __init__(self, old: SampleEstimate, new: SampleEstimate, pairs: Pairs) -> None:
        super().__init__(old, new)
        steps, weights = pairs.new - pairs.old, pairs.weights
        self._size = len(steps) if weights is None else float(weights.sum() ** 2 / (weights @ weights))
        self._rises, self._falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
        moved, largest = self._rises + self._falls, float(max(steps.max(), -steps.min()))
        self._one_step = int(np.count_nonzero(np.abs(steps) >= largest * (1 - 1e-9))) == moved
        self.least_p = 0.5**moved
        steps -= np.average(steps, weights=weights)
        steps *= 1 / len(steps) if weights is None else weights / weights.sum()
        self.error = math.sqrt(float(steps @ steps) * self._size / (self._size - 1))
        # Scores that are mostly tied, or few, understate what an item outside the sample could do.
        doubt = 1.0 if self._size < FEW_ITEMS or self.error <= 1e-12 * largest else 1 - moved / len(steps)
        low, high = min(pairs.old.min(), pairs.new.min()), max(pairs.old.max(), pairs.new.max())
        scale = 1.0 if low >= 0 and high <= 1 else max(largest, float(pairs.old.std())) or abs(old.value)
        self._unseen_step = doubt * scale

    def bounds(self, z: float) -> Bounds:
        half = max(student(self._size - 1, z) * self.error, self._unseen_step * unseen(self._size, z))
        return self.delta - half, self.delta + half

    def p_moved(self, sign: int) -> float:
        from scipy.special import stdtr

        if self._one_step:
            return sign_test(self._rises, self._falls) if sign > 0 else sign_test(self._falls, self._rises)
        return max(float(stdtr(self._size - 1, -sign * self.delta / self.error)) if self.error else 1.0, self.least_p)


def paired(old: Measurement, new: Measurement, pairing: Pairing, *, grown: bool = False) -> Contrast | None:
    """None unless the outcomes give back the measured values, since a test of anything else would mislead.

    If `grown`, the newer value is taken over the older items alone.
    """
    before, after, basis = SampleEstimate.of(old), SampleEstimate.of(new), old.basis
    if old.value is None or new.value is None or basis is None or basis != new.basis:
        return None
    contrast = None
    if basis.among and pairing.binary:
        moves = pairing.moves(old.by, old.group)
        contrast = _of_rates(moves, basis) if basis.statistic == "mean" else resampling.of_moves(moves, basis)
    elif basis.statistic != "mean":
        contrast = resampling.of_pairs(pairing.pairs(old.by, old.group), basis)
    elif before is not None and after is not None:
        contrast = _of_means(pairing.pairs(old.by, old.group), before, after)
    if contrast is None or not same_value(contrast.old.value, old.value):
        return None
    return contrast if grown or same_value(contrast.new.value, new.value) else None


def _of_rates(moves: Moves, basis: Basis) -> Contrast | None:
    hits, among = basis.hits, basis.among
    old_hits = old_total = old_square = new_hits = new_total = new_square = 0.0
    rises = falls = moved_square = moved = crossed = 0.0
    for (was, now), (items, weight, square) in moves.items():
        if was in among:
            old_hits, old_total, old_square = old_hits + weight * (was in hits), old_total + weight, old_square + square
        if now in among:
            new_hits, new_total, new_square = new_hits + weight * (now in hits), new_total + weight, new_square + square
        if (was in among) != (now in among):
            crossed += items
        elif was in among and (was in hits) != (now in hits):
            rises, falls = rises + weight * (now in hits), falls + weight * (was in hits)
            moved, moved_square = moved + items, moved_square + square
    if not old_total or not new_total:
        return None
    old = SampleEstimate(min(1.0, old_hits / old_total), old_total**2 / old_square)
    new = SampleEstimate(min(1.0, new_hits / new_total), new_total**2 / new_square)
    if not crossed:
        # If the items that moved are the heavy ones, they stand for fewer independent items than Kish's size says.
        unit = max(old_square / old_total, moved_square / (rises + falls) if rises + falls else 0.0)
        return PairedRate(old, new, rises / unit, falls / unit, old_total / unit)

    def pull(state: str, estimate: SampleEstimate, total: float) -> float:
        return ((state in hits) - estimate.value) / total if state in among else 0.0

    variance = sum(
        square * (pull(now, new, new_total) - pull(was, old, old_total)) ** 2
        for (was, now), (_, _, square) in moves.items()
    )
    return MovingRate(old, new, variance, moved + crossed)


def _of_means(pairs: Pairs | None, old: SampleEstimate, new: SampleEstimate) -> Contrast | None:
    if pairs is None or len(pairs.old) < 2:
        return None
    if (weights := pairs.weights) is not None and weights.sum() ** 2 <= 1.5 * (weights @ weights):
        return None
    before, after = (float(np.average(values, weights=weights)) for values in (pairs.old, pairs.new))
    if not math.isfinite(before + after):
        return None
    return PairedMean(old._replace(value=before), new._replace(value=after), pairs)
