"""The change of one rate or mean between two records, with what the data can say about it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Protocol

from trigpoint.core.intervals import Z95, Z_ONE_SIDED, Bounds, SampleEstimate, tail_of
from trigpoint.stats.bounds import cautious_end, difference_bounds, difference_interval, welch
from trigpoint.stats.significance import fisher_test, table_chance

_Z_GRID = (Z_ONE_SIDED, Z95, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 8.0)


class Bounded(Protocol):
    """A value of one record that has bounds."""

    @property
    def value(self) -> float: ...

    def bounds(self, z: float) -> Bounds: ...


def p_from_bounds(excess: float, excess_at: Callable[[float], float]) -> float:
    """The p-value that a figure is above a margin, given by how much it is and by how much its lower bound is.

    Bounds are taken at fixed values of z and interpolated, so that figures which share operands share the work.
    """
    if excess <= 0:
        return 1.0
    if (guess := Z95 * excess / max(excess - excess_at(Z95), 1e-300)) < 1:
        return tail_of(guess)
    reached = 0.0
    for z in _Z_GRID:
        left = excess_at(z)
        if left < 0:
            return tail_of(reached + (z - reached) * excess / (excess - left))
        reached = z
        excess = left
    return tail_of(reached)


class Contrast(ABC):
    """New against old."""

    method: str
    paired = False
    hypothesis: Hashable = None
    """Equal for two contrasts that make one claim, such as those of TPR and FNR."""
    least_p = 0.0
    """The smallest one-sided p-value that these items could have given."""

    def __init__(self, old: Bounded, new: Bounded) -> None:
        self.old, self.new = old, new
        self.delta = new.value - old.value

    @abstractmethod
    def bounds(self, z: float) -> Bounds:
        """Of the delta."""

    def interval(self) -> Bounds:
        """The 95% interval of the delta, as it is reported."""
        return self.bounds(Z95)

    def bounds_with(self, times: float, z: float) -> Bounds:
        """What the bounds would be with so many times the items, moving in the same proportions."""
        low, high = (self.delta + (end - self.delta) / math.sqrt(times) for end in self.bounds(z))
        return low, high

    def p_moved(self, sign: int) -> float:
        """The one-sided p-value of no change, against a rise (`sign` 1) or a fall (-1)."""
        return self._p_by_bounds(sign, 0.0)

    def p_beyond(self, sign: int, margin: float) -> float:
        """The one-sided p-value that `sign * delta` exceeds `margin`."""
        if margin == 0:
            return self.p_moved(sign)
        p = self._p_by_bounds(sign, margin)
        return max(p, self.p_moved(sign)) if margin > 0 else p

    def _p_by_bounds(self, sign: int, margin: float) -> float:
        def excess_at(z: float) -> float:
            return sign * cautious_end(sign, self.bounds(z)) - margin

        return p_from_bounds(sign * self.delta - margin, excess_at)


class UnpairedRate(Contrast):
    method = "Fisher's exact test, Agresti-Caffo interval"
    old: SampleEstimate
    new: SampleEstimate

    def __init__(self, old: SampleEstimate, new: SampleEstimate) -> None:
        super().__init__(old, new)
        self._old, self._new = _hits_and_size(old), _hits_and_size(new)
        old_hits, old_n = self._old
        new_hits, new_n = self._new
        hits = old_hits + new_hits
        most_extreme = (min(hits, new_n), max(0, hits - old_n))  # of the newer hits, given the table's margins
        self.least_p = min(table_chance(extreme, new_n, hits - extreme, old_n) for extreme in most_extreme)

    def bounds(self, z: float) -> Bounds:
        return difference_bounds(self.new, self.old, z)

    def bounds_with(self, times: float, z: float) -> Bounds:
        new, old = (SampleEstimate(each.value, each.size * times) for each in (self.new, self.old))
        return difference_bounds(new, old, z)

    def interval(self) -> Bounds:
        return difference_interval(self.new, self.old)

    def p_moved(self, sign: int) -> float:
        return fisher_test(*self._new, *self._old) if sign > 0 else fisher_test(*self._old, *self._new)


def _hits_and_size(rate: SampleEstimate) -> tuple[int, int]:
    size = round(rate.size)
    return round(rate.value * size), size


class UnpairedMean(Contrast):
    method = "Welch's t test and interval"
    old: SampleEstimate
    new: SampleEstimate

    def bounds(self, z: float) -> Bounds:
        return difference_bounds(self.new, self.old, z)

    def p_moved(self, sign: int) -> float:
        from scipy.special import stdtr

        if (spread := welch(self.new, self.old)) is not None:
            error, freedom = spread
            return float(stdtr(freedom, -sign * self.delta / error))
        # However far apart the samples are, chance sorts their items that way this often.
        old, new = round(self.old.size), round(self.new.size)
        return max(super().p_moved(sign), table_chance(new, new, 0, old))


def unpaired(old: SampleEstimate, new: SampleEstimate) -> Contrast | None:
    """The contrast of two independent samples. None if one figure is a rate and the other a mean."""
    if old.variance is None and new.variance is None:
        return UnpairedRate(old, new)
    if old.variance is not None and new.variance is not None:
        return UnpairedMean(old, new)
    return None


def same_value(first: float, second: float) -> bool:
    """Equal but for the order of a sum, or a tool's single precision."""
    return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9)
