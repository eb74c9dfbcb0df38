"""A change seen as a worsening: which way is bad depends on the metric."""

import math
from dataclasses import dataclass

from trigpoint.core.intervals import Z95
from trigpoint.core.measurement import Better
from trigpoint.stats.bounds import bounds_of_change, cautious_end
from trigpoint.stats.contrasts import Contrast, p_from_bounds
from trigpoint.stats.direction import worsened_by

_WORSE_SIGN = {"higher": -1, "lower": 1}
"""By the better direction, the sign of a move for the worse."""


@dataclass(frozen=True)
class Worsening:
    """The two claims that a regression rule can make of a contrast, each as a p-value.

    The distance from a target grows by more than `m` exactly when, upwards or downwards, both the move and the sum
    of the old and new offsets from the target are more than `m`.
    """

    contrast: Contrast
    better: Better

    @property
    def amount(self) -> float:
        return worsened_by(self.contrast.old.value, self.contrast.new.value, self.better)

    def p_over(self, margin: float) -> float:
        """For the claim that it worsened by more than `margin`."""
        beyond = self.contrast.p_beyond
        if isinstance(self.better, str):
            return beyond(_WORSE_SIGN[self.better], margin)
        if self.better is None:
            return min(1.0, 2 * min(beyond(sign, margin) for sign in (1, -1)))
        p = min(max(beyond(sign, margin), self._p_offsets(sign, margin, self.better)) for sign in (1, -1))
        return min(1.0, p * self._sides(self.better))

    def p_within(self, margin: float) -> float:
        """For the claim that it worsened by less than `margin`."""
        beyond = self.contrast.p_beyond
        if isinstance(self.better, str):
            return beyond(-_WORSE_SIGN[self.better], -margin)
        if self.better is None:
            return max(beyond(sign, -margin) for sign in (1, -1))
        p = max(min(beyond(sign, -margin), self._p_offsets(sign, -margin, self.better)) for sign in (1, -1))
        # The distance cannot grow by more than the figure moved, whichever side of the target it was on.
        return min(p * self._sides(self.better), max(beyond(sign, -margin) for sign in (1, -1)))

    def _sides(self, target: float) -> int:
        """On how many sides of the target the older figure may truly have been."""
        low, high = self.contrast.old.bounds(Z95)
        return 2 if low <= target <= high else 1

    def _p_offsets(self, sign: int, margin: float, target: float) -> float:
        """For the claim that the two offsets from the target, summed and times `sign`, exceed `margin`."""
        old, new = self.contrast.old, self.contrast.new

        def excess_at(z: float) -> float:
            old_low, old_high = old.bounds(z)
            new_low, new_high = new.bounds(z)
            if self.contrast.paired:
                total = (old_low + new_low, old_high + new_high)
            else:
                total = bounds_of_change(-old.value, (-old_high, -old_low), new.value, (new_low, new_high))
            excess = sign * (cautious_end(sign, total) - 2 * target) - margin
            return -math.inf if math.isnan(excess) else excess

        return p_from_bounds(sign * (old.value + new.value - 2 * target) - margin, excess_at)
