"""How many samples would settle an undecided finding. The baseline is stored, so only the new window can grow."""

import math
from collections.abc import Callable

from trigpoint.core.intervals import Z_ONE_SIDED, Bounds, SampleEstimate, z_of
from trigpoint.stats.bounds import difference_bounds
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.direction import worsened_by
from trigpoint.stats.worsening import Worsening

MOST_TIMES = 10_000.0
"""A window this many times larger stands for one of any size."""


def samples_needed(n: int | None, is_decided_with: Callable[[float], bool]) -> int | None:
    """About how many samples would decide it if the estimate held; None if no number would."""
    too_few, enough = 1.1, MOST_TIMES
    if not n or not is_decided_with(enough):
        return None
    while enough > 1.05 * too_few:
        middle = math.sqrt(too_few * enough)
        if is_decided_with(middle):
            enough = middle
        else:
            too_few = middle
    step = 10 ** max(0, math.floor(math.log10(n * enough)) - 1)  # round up to two significant digits
    return int(math.ceil(n * enough / step) * step)


def is_decided_with(times: float, worsening: Worsening, tolerance: float, alpha: float) -> bool:
    """Whether so many times the items, moving in the same proportions, would give a breach or a pass."""
    old = worsening.contrast.old.value

    def worsening_bounds(z: float) -> list[float]:
        return [worsened_by(old, old + end, worsening.better) for end in _bounds_with(worsening.contrast, times, z)]

    if worsening.amount > tolerance:
        return min(worsening_bounds(z_of(alpha / 2))) > tolerance
    return max(worsening_bounds(Z_ONE_SIDED)) <= tolerance


def is_limited_by_baseline(worsening: Worsening, tolerance: float) -> bool:
    """Whether a figure that has not moved could pass in no window, however large, for the baseline's own error."""
    contrast = worsening.contrast
    if contrast.paired:
        return False
    old = contrast.old.value
    ends = _bounds_with(contrast, MOST_TIMES, Z_ONE_SIDED)
    return max(worsened_by(old, old + end - contrast.delta, worsening.better) for end in ends) > tolerance


def _bounds_with(contrast: Contrast, times: float, z: float) -> Bounds:
    """Paired items are in both records, so more of them means a new baseline too."""
    old, new = contrast.old, contrast.new
    if contrast.paired:
        return contrast.bounds_with(times, z)
    if isinstance(old, SampleEstimate) and isinstance(new, SampleEstimate):
        variance = None if new.variance is None else new.variance / times
        return difference_bounds(new._replace(size=new.size * times, variance=variance), old, z)

    # Of the error of a gap or a ratio, only the newer record's share shrinks.
    (old_low, old_high), (new_low, new_high) = old.bounds(z), new.bounds(z)
    low, high = contrast.bounds(z)
    return (
        contrast.delta + (low - contrast.delta) * _error_left(old_high - old.value, new.value - new_low, times),
        contrast.delta + (high - contrast.delta) * _error_left(old.value - old_low, new_high - new.value, times),
    )


def _error_left(old_error: float, new_error: float, times: float) -> float:
    """The share of the two errors together that is left with so many times the newer items."""
    together = math.hypot(old_error, new_error)
    if not 0 < together < math.inf:
        return 1.0
    return math.hypot(old_error, new_error / math.sqrt(times)) / together
