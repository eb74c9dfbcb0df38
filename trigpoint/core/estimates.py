"""Rates and means as measurements, with their intervals."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Literal

from trigpoint.core.intervals import Z95, SampleEstimate, student
from trigpoint.core.measurement import Basis, Better, Measurement, Subject
from trigpoint.core.outcomes import PASS_FAIL

SHARE_OF_ALL = Basis(series="positive decisions", hits=("in the group",), among=("in the group", "elsewhere"))
"""The basis of each group's share of one total. Such shares are not independent: what one gains, another loses."""
PLACEMENT = Basis(series="placement")
"""The basis of an AUC, which is the mean of one label's placement values among the other label's scores."""


def wilson(value: float, size: float, z: float = Z95) -> tuple[float, float]:
    """Wilson's score interval of a rate."""
    centre = (value + z * z / (2 * size)) / (1 + z * z / size)
    half = z * math.sqrt(value * (1 - value) / size + z * z / (4 * size * size)) / (1 + z * z / size)
    low = 0.0 if value == 0 else max(0.0, centre - half)
    high = 1.0 if value == 1 else min(1.0, centre + half)
    return low, high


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
    value = ci = reason = None
    if total:
        value = min(1.0, hits / total)
        ci = wilson(value, effective_n or n)
    else:
        reason = empty
    return Measurement(
        **vars(subject),
        value=value,
        reason=reason,
        n=n,
        ci=ci,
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
    kind: Literal["value", "mean"] = "value"
    ci = sampling_variance = None
    if spread is not None and size >= 2:
        kind = "mean"
        ci = student_interval(value, spread, size)
        sampling_variance = spread
    return Measurement(
        **vars(subject),
        value=value,
        n=n,
        ci=ci,
        better=better,
        kind=kind,
        variance=sampling_variance,
        basis=basis,
        weight=weight,
        effective_n=effective_n,
    )


def student_interval(value: float, spread: float, size: float) -> tuple[float, float]:
    """Of a figure whose sampling variance is `spread`."""
    half = student(size - 1, Z95) * math.sqrt(spread)
    if half <= 1e-12 * abs(value):
        # Items that all agree do not make a figure certain. A mean of exactly 1 is taken for a score at its top.
        low, high = SampleEstimate(value, size, 0.0).bounds(Z95)
        if value == 1:
            high = 1.0
        return low, high
    return value - half, value + half


def mean(subject: Subject, values: Sequence[float], *, better: Better, basis: Basis | None = None) -> Measurement:
    """The mean of the items' scores, with Student's interval."""
    if not values:
        return undefined(subject, "there are no items to average", better=better)
    spread = variance(values) / len(values) if len(values) > 1 else None
    return estimate(subject, fmean(values), spread, len(values), better=better, basis=basis)


def count(subject: Subject, n: int) -> Measurement:
    """A number of items, which is exact and has no interval."""
    return Measurement(**vars(subject), value=n, n=n, kind="count")


def undefined(subject: Subject, reason: str, *, better: Better = None, n: int = 0) -> Measurement:
    """A figure with no value. `reason` follows "it is undefined, because"."""
    return Measurement(**vars(subject), value=None, reason=reason, n=n, better=better)
