"""Confidence bounds of one rate or mean.

A bound is asked for by `z`: each end is wrong with the chance that a standard normal variable exceeds `z`.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple, Self

from trigpoint.core.measurement import Interval, Measurement

Bounds = tuple[float, float]
FEW_ITEMS = 10
"""Under this many items, a sample's variance says too little about the items that it missed."""


def tail_of(z: float) -> float:
    """The chance that a standard normal variable exceeds `z`."""
    return 0.5 * math.erfc(z / math.sqrt(2))


def z_of(tail: float) -> float:
    """The inverse of `tail_of`."""
    return -NormalDist().inv_cdf(tail)


Z95 = NormalDist().inv_cdf(0.975)
Z_ONE_SIDED = NormalDist().inv_cdf(0.95)


def as_interval(bounds: Bounds) -> Interval:
    """The stored form of bounds, in which an unbounded end is None."""
    return _stored_end(bounds[0]), _stored_end(bounds[1])


def _stored_end(end: float) -> float | None:
    if not math.isfinite(end):
        return None
    return end + 0.0  # a negated zero would print as -0.000


def as_bounds(interval: Interval | None) -> Bounds:
    """The inverse of `as_interval`. With no interval, both ends are infinite."""
    low, high = interval or (None, None)
    if low is None:
        low = -math.inf
    if high is None:
        high = math.inf
    return low, high


def _exact_low(hits: float, size: float, z: float) -> float:
    from scipy.special import betaincinv

    return float(betaincinv(hits, size - hits + 1, tail_of(z))) if hits > 0 else 0.0


@lru_cache(maxsize=1 << 16)
def exact_bounds(value: float, size: float, z: float) -> Bounds:
    """Clopper-Pearson. Wilson's bounds are too short far out in the tails, where corrected tests are decided."""
    hits = round(value * size, 6)
    misses = round(size - hits, 6)
    return min(value, _exact_low(hits, size, z)), max(value, 1 - _exact_low(misses, size, z))


@lru_cache(maxsize=1 << 12)
def student(freedom: float, z: float) -> float:
    """The quantile of Student's t that has the same tail as `z`."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail_of(z)))


def unseen(size: float, z: float) -> float:
    """The largest share of items that a sample of this size could have missed altogether."""
    return -math.expm1(math.log(tail_of(z)) / size)


class SampleEstimate(NamedTuple):
    """A rate (which has no `variance`) or a mean, as one record has it."""

    value: float
    size: float
    variance: float | None = None
    can_be_yardstick: bool = True

    @classmethod
    def of(cls, measurement: Measurement, *, complement: bool = False) -> Self | None:
        """None for a figure that has no confidence interval."""
        value, size = measurement.value, measurement.size
        if value is None or size <= 0:
            return None
        if complement:
            value = 1 - value
        if measurement.kind == "rate" or (measurement.formula and measurement.effective_n):
            return cls(value, size)
        if measurement.kind == "mean" and measurement.variance is not None and size >= 2:
            return cls(value, size, measurement.variance)
        return None

    @property
    def doubtful(self) -> bool:
        """Whether a mean's variance cannot be taken at its word."""
        return self.size < FEW_ITEMS or (self.variance or 0.0) <= (1e-12 * self.value) ** 2

    def bounds(self, z: float) -> Bounds:
        """Exact for a rate. Student's for a mean, widened where its variance is doubtful."""
        if self.variance is None:
            return exact_bounds(self.value, self.size, z)
        if self.size < 2:
            return -math.inf, math.inf
        half = student(self.size - 1, z) * math.sqrt(self.variance)
        if self.doubtful:
            half = max(half, max(1.0, abs(self.value)) * unseen(self.size, z))
        return self.value - half, self.value + half
