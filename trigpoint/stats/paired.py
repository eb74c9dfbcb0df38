"""The change of a rate or mean, item by item. Items that did not move add no noise, which is where the power is."""

import math
from dataclasses import dataclass

import numpy as np

from trigpoint.core.intervals import FEW_ITEMS, Bounds, SampleEstimate, exact_bounds, student, unseen
from trigpoint.core.measurement import Basis, Measurement
from trigpoint.stats import resampling
from trigpoint.stats.contrasts import Contrast, same_value
from trigpoint.stats.pairing import Moves, Pairing, Pairs
from trigpoint.stats.significance import sign_test


def _sign_test_towards(sign: int, rises: float, falls: float) -> float:
    return sign_test(rises, falls) if sign > 0 else sign_test(falls, rises)


class PairedRate(Contrast):
    """A rate over the same items in both runs. With sample weights, the counts are effective ones."""

    method = "McNemar's exact test, paired MOVER interval"
    paired = True

    def __init__(self, old: SampleEstimate, new: SampleEstimate, rises: float, falls: float, size: float) -> None:
        super().__init__(old, new)
        self.rises, self.falls = rises, falls
        self.size = size
        self.delta = (rises - falls) / size
        self.least_p = 0.5 ** (rises + falls)

    def bounds(self, z: float) -> Bounds:
        return self.bounds_with(1.0, z)

    def bounds_with(self, times: float, z: float) -> Bounds:
        up, down = min(1.0, self.rises / self.size), min(1.0, self.falls / self.size)
        up_low, up_high = exact_bounds(up, self.size * times, z)
        down_low, down_high = exact_bounds(down, self.size * times, z)
        # An item that rose cannot also have fallen, so the two shares are correlated.
        correlation = 0.0
        if 0 < up < 1 and 0 < down < 1:
            correlation = min(1.0, math.sqrt(up * down / ((1 - up) * (1 - down))))

        def combined(one: float, two: float) -> float:
            return math.sqrt(one * one + two * two + 2 * correlation * one * two)

        return (
            max(-1.0, self.delta - combined(up - up_low, down_high - down)),
            min(1.0, self.delta + combined(up_high - up, down - down_low)),
        )

    def p_moved(self, sign: int) -> float:
        return _sign_test_towards(sign, self.rises, self.falls)


class MovingRate(Contrast):
    """A rate such as PPV, whose items enter and leave the denominator with the model's decisions."""

    method = "paired delta method for a moving denominator"
    paired = True

    def __init__(self, old: SampleEstimate, new: SampleEstimate, variance: float, moved: float) -> None:
        super().__init__(old, new)
        self._error = math.sqrt(variance)
        self._size = min(old.size, new.size)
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
        steps = pairs.new - pairs.old
        weights = pairs.weights
        self._size = pairs.effective_size
        self._rises, self._falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
        moved = self._rises + self._falls
        largest = float(max(steps.max(), -steps.min()))
        # If every item that moved did so by the same amount, only the signs carry information.
        self._one_step = int(np.count_nonzero(np.abs(steps) >= largest * (1 - 1e-9))) == moved
        self.least_p = 0.5**moved

        steps -= np.average(steps, weights=weights)
        steps *= 1 / len(steps) if weights is None else weights / weights.sum()
        self.error = math.sqrt(float(steps @ steps) * self._size / (self._size - 1))

        # Scores that are mostly tied, or few, understate what an item outside the sample could do.
        doubt = 1 - moved / len(steps)
        if self._size < FEW_ITEMS or self.error <= 1e-12 * largest:
            doubt = 1.0
        if min(pairs.old.min(), pairs.new.min()) >= 0 and max(pairs.old.max(), pairs.new.max()) <= 1:
            scale = 1.0
        else:
            scale = max(largest, float(pairs.old.std())) or abs(old.value)
        self._unseen_step = doubt * scale

    def bounds(self, z: float) -> Bounds:
        half = max(student(self._size - 1, z) * self.error, self._unseen_step * unseen(self._size, z))
        return self.delta - half, self.delta + half

    def p_moved(self, sign: int) -> float:
        from scipy.special import stdtr

        if self._one_step:
            return _sign_test_towards(sign, self._rises, self._falls)
        if not self.error:
            return 1.0
        return max(float(stdtr(self._size - 1, -sign * self.delta / self.error)), self.least_p)


def paired(old: Measurement, new: Measurement, pairing: Pairing, *, grown: bool = False) -> Contrast | None:
    """None unless the outcomes give back the measured values, since a test of anything else would mislead.

    If `grown`, the newer value is taken over the older items alone.
    """
    before, after = SampleEstimate.of(old), SampleEstimate.of(new)
    basis = old.basis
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


@dataclass
class _RateSums:
    """One record's weights: in a rate's numerator, in its denominator, and squared in its denominator."""

    basis: Basis
    hits: float = 0.0
    total: float = 0.0
    square: float = 0.0

    def add(self, state: str, weight: float, square: float) -> None:
        if state in self.basis.among:
            self.total += weight
            self.square += square
            if state in self.basis.hits:
                self.hits += weight

    @property
    def rate(self) -> SampleEstimate:
        return SampleEstimate(min(1.0, self.hits / self.total), self.total**2 / self.square)

    def influence(self, state: str) -> float:
        """How much a unit of weight in this state moves the rate."""
        if state not in self.basis.among:
            return 0.0
        outcome = 1.0 if state in self.basis.hits else 0.0
        return (outcome - self.rate.value) / self.total


def _of_rates(moves: Moves, basis: Basis) -> Contrast | None:
    old, new = _RateSums(basis), _RateSums(basis)
    rises = falls = moved_square = moved = 0.0
    crossed = 0.0  # the items that entered or left the denominator
    for (was, now), (items, weight, square) in moves.items():
        old.add(was, weight, square)
        new.add(now, weight, square)
        if (was in basis.among) != (now in basis.among):
            crossed += items
        elif was in basis.among and (was in basis.hits) != (now in basis.hits):
            moved += items
            moved_square += square
            if now in basis.hits:
                rises += weight
            else:
                falls += weight
    if not old.total or not new.total:
        return None

    if not crossed:
        unit = old.square / old.total  # the weight of one effective item
        if rises + falls:
            # If the items that moved are the heavy ones, they stand for fewer independent items than Kish's size says.
            unit = max(unit, moved_square / (rises + falls))
        return PairedRate(old.rate, new.rate, rises / unit, falls / unit, old.total / unit)

    variance = sum(
        square * (new.influence(now) - old.influence(was)) ** 2 for (was, now), (_, _, square) in moves.items()
    )
    return MovingRate(old.rate, new.rate, variance, moved + crossed)


def _of_means(pairs: Pairs | None, old: SampleEstimate, new: SampleEstimate) -> Contrast | None:
    if pairs is None or len(pairs.old) < 2:
        return None
    if (weights := pairs.weights) is not None and weights.sum() ** 2 <= 1.5 * (weights @ weights):
        return None
    before, after = (float(np.average(values, weights=weights)) for values in (pairs.old, pairs.new))
    if not math.isfinite(before + after):
        return None
    return PairedMean(old._replace(value=before), new._replace(value=after), pairs)
