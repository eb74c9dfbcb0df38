"""How the confidence bounds of independent figures combine.

Variances are recovered from the bounds (MOVER; Zou and Donner 2008), which keeps the skew of a small sample where a
standard error would lose it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.intervals import Z95, Bounds, SampleEstimate, student, tail_of, z_of

Vector = NDArray[np.float64]


def shared_among(z: float, claims: float) -> float:
    """The `z` at which so many claims together are wrong no more often than one is at `z` (Bonferroni)."""
    return z if claims <= 1 else z_of(tail_of(z) / claims)


def bounds_of_change(old: float, before: Bounds, new: float, after: Bounds) -> Bounds:
    """Of `new - old`, for independent figures."""
    return (
        new - old - math.hypot(new - after[0], before[1] - old),
        new - old + math.hypot(after[1] - new, old - before[0]),
    )


def difference_interval(first: SampleEstimate, second: SampleEstimate) -> Bounds:
    """The 95% interval of `first - second`: Agresti and Caffo's for rates, Welch's for means."""
    if first.variance is None and second.variance is None and min(first.size, second.size) >= 5:
        one, two = ((estimate.value * estimate.size + 1) / (estimate.size + 2) for estimate in (first, second))
        half = Z95 * math.sqrt(one * (1 - one) / (first.size + 2) + two * (1 - two) / (second.size + 2))
        return max(-1.0, one - two - half), min(1.0, one - two + half)
    return difference_bounds(first, second, Z95)


def difference_bounds(first: SampleEstimate, second: SampleEstimate, z: float) -> Bounds:
    """Of `first - second`: Welch's where both variances can be trusted, and otherwise from the two figures' bounds."""
    if (spread := welch(first, second)) is None:
        return bounds_of_change(second.value, second.bounds(z), first.value, first.bounds(z))
    error, freedom = spread
    half = student(freedom, z) * error
    return first.value - second.value - half, first.value - second.value + half


def cautious_end(sign: int, bounds: Bounds) -> float:
    """The bound that limits a claim of a rise (`sign` 1) or of a fall (-1): the lower one, or the upper one."""
    low, high = bounds
    return high if sign < 0 else low


def welch(first: SampleEstimate, second: SampleEstimate) -> tuple[float, float] | None:
    """The standard error of a difference of means and its degrees of freedom, where both variances can be trusted."""
    if first.variance is None or second.variance is None or first.doubtful or second.doubtful:
        return None
    total = first.variance + second.variance
    shares = (first.variance / total) ** 2 / (first.size - 1) + (second.variance / total) ** 2 / (second.size - 1)
    return math.sqrt(total), 1 / shares


def ratio_interval(top: SampleEstimate, bottom: SampleEstimate) -> Bounds:
    """The 95% interval of `top / bottom`: Katz's for rates, unless a count is too small for its logarithm."""
    if _has_enough_for_katz(top) and _has_enough_for_katz(bottom):
        spread = math.sqrt(sum((1 - rate.value) / (rate.value * rate.size) for rate in (top, bottom)))
        ratio = top.value / bottom.value
        return ratio * math.exp(-Z95 * spread), ratio * math.exp(Z95 * spread)
    numerator, denominator = (IntervalArray(*np.array([part.value, *part.bounds(Z95)])) for part in (top, bottom))
    quotient = over(numerator, denominator)
    return float(quotient.low), float(quotient.high)


def _has_enough_for_katz(rate: SampleEstimate) -> bool:
    hits, misses = rate.value * rate.size, (1 - rate.value) * rate.size
    return rate.variance is None and hits > 2.5 and misses > 4.5


class IntervalArray(NamedTuple):
    """Many figures with their bounds."""

    value: Vector
    low: Vector
    high: Vector

    def take(self, index: NDArray[np.intp]) -> "IntervalArray":
        return IntervalArray(self.value[index], self.low[index], self.high[index])

    def negated(self) -> "IntervalArray":
        return IntervalArray(-self.value, -self.high, -self.low)

    def times(self, factor: Vector) -> "IntervalArray":
        ends = self.low * factor, self.high * factor
        return IntervalArray(self.value * factor, np.minimum(*ends), np.maximum(*ends))


def minus(first: IntervalArray, second: IntervalArray) -> IntervalArray:
    """The differences of independent figures."""
    value = first.value - second.value
    return IntervalArray(
        value,
        value - np.hypot(first.value - first.low, second.high - second.value),
        value + np.hypot(first.high - first.value, second.value - second.low),
    )


def over(top: IntervalArray, bottom: IntervalArray) -> IntervalArray:
    """The ratios `r` for which the bounds of `top - r * bottom` hold zero, as in Fieller's method."""
    if (bottom.value < 0).any():
        sign = np.where(bottom.value < 0, -1.0, 1.0)
        top, bottom = top.times(sign), bottom.times(sign)
    with np.errstate(all="ignore"):
        return IntervalArray(top.value / bottom.value, _least_ratio(top, bottom), -_least_ratio(top.negated(), bottom))


def _least_ratio(top: IntervalArray, bottom: IntervalArray) -> Vector:
    a, b = top.value, bottom.value
    end = np.where(top.low >= 0, bottom.high, bottom.low)
    square = end * (2 * b - end)
    constant = top.low * (2 * a - top.low)
    root = np.sqrt(np.maximum(0.0, (a * b) ** 2 - square * constant))
    # Two forms of one root of a quadratic; each divides by zero where the other is needed.
    least = np.where(top.low > 0, constant / (a * b + root), (a * b - root) / square)
    unbounded = ((top.low < 0) & (end <= 0)) | np.isnan(least)
    least = np.where(unbounded, -np.inf, least)
    return np.where(top.low == 0, 0.0, least)
