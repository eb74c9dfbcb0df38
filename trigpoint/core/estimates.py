"""Rates and means as measurements, with their intervals."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from trigpoint.core.intervals import Z95, SampleEstimate, student
from trigpoint.core.measurement import Basis, Better, Measurement, Subject
from trigpoint.core.outcomes import PASS_FAIL

SHARE_OF_ALL = Basis(series="positive decisions", hits=("in the group",), among=("in the group", "elsewhere"))
"""The basis of each group's share of one total. Such shares are not independent: what one gains, another loses."""


def wilson(value: float, size: float, z: float = Z95) -> tuple[float, float]:
    centre = (value + z * z / (2 * size)) / (1 + z * z / size)
    half = z * math.sqrt(value * (1 - value) / size + z * z / (4 * size * size)) / (1 + z * z / size)
    return (0.0 if value == 0 else max(0.0, centre - half), 1.0 if value == 1 else min(1.0, centre + half))


def passes(series: str) -> Basis:
    """The basis of a plain pass rate or accuracy."""
    return Basis(series=series, hits=("pass",), among=PASS_FAIL)


def rate(
    subject: Subject,
    hits: float,
    n: int,
    *,
    better: Better,
    basis: Basis | None = None,
    weight: float | None = None,
    effective_n: float | None = None,
    empty: str = "there are no items to count",
) -> Measurement:
    """`hits` of `n` items, with Wilson's interval. With sample weights, `hits` is out of `weight`."""
    total = n if weight is None else weight
    value = min(1.0, hits / total) if total else None
    return Measurement(
        **dict(subject),
        value=value,
        reason=empty if value is None else None,
        n=n,
        ci=None if value is None else wilson(value, effective_n or n),
        better=better,
        kind="rate",
        basis=basis,
        weight=weight,
        effective_n=effective_n,
    )


def estimate(
    subject: Subject,
    value: float,
    spread: float | None,
    n: int,
    *,
    better: Better,
    basis: Basis | None = None,
    weight: float | None = None,
    effective_n: float | None = None,
) -> Measurement:
    """A figure whose sampling variance is `spread`, with Student's interval; with no variance, a plain value."""
    size = effective_n or n
    half = None if spread is None or size < 2 else student(size - 1, Z95) * math.sqrt(spread)
    ci = None if half is None else (value - half, value + half)
    if half is not None and half <= 1e-12 * abs(value):
        # Items that all agree do not make a figure certain. A mean of exactly 1 is taken for a score at its top.
        low, high = SampleEstimate(value, size, 0.0).bounds(Z95)
        ci = (low, 1.0 if value == 1 else high)
    return Measurement(
        **dict(subject),
        value=value,
        n=n,
        ci=ci,
        better=better,
        kind="value" if half is None else "mean",
        variance=None if half is None else spread,
        basis=basis,
        weight=weight,
        effective_n=effective_n,
    )


def mean(subject: Subject, values: Sequence[float], *, better: Better, basis: Basis | None = None) -> Measurement:
    if not values:
        return undefined(subject, "there are no items to average", better=better)
    spread = variance(values) / len(values) if len(values) > 1 else None
    return estimate(subject, fmean(values), spread, len(values), better=better, basis=basis)


def count(subject: Subject, n: int) -> Measurement:
    return Measurement(**dict(subject), value=n, n=n, kind="count")


def undefined(subject: Subject, reason: str, *, better: Better = None, n: int = 0) -> Measurement:
    return Measurement(**dict(subject), value=None, reason=reason, n=n, better=better)
