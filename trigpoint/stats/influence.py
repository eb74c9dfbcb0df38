"""The change of a figure on the same items, from each run's influence series.

For an AUC, an item's influence is its placement value less the area, and this is DeLong's paired test. For clusters,
the series holds their sums, and the contrast only ever widens the one that takes the items to be independent.
"""

import math
from typing import NamedTuple

import numpy as np

from trigpoint.core.estimates import PLACEMENT
from trigpoint.core.intervals import FEW_ITEMS, Z95, Bounds, SampleEstimate, student, unseen
from trigpoint.core.measurement import Measurement
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.pairing import Pairing, Pairs

_AMPLE_FREEDOM = 30
_ROUNDING = 1e-6
"""Influences are stored in single precision."""


class Reach(NamedTuple):
    """A sample of `size` items could have missed some that move by `step`."""

    step: float
    size: float


class PairedInfluence(Contrast):
    """`units` is how many independent things the figure rests on, and `reach` what unseen items could do to it."""

    method = "paired t test and interval"
    paired = True

    def __init__(self, old: SampleEstimate, new: SampleEstimate, pairs: Pairs, units: float, reach: Reach) -> None:
        super().__init__(old, new)
        squares = (pairs.new - pairs.old) ** 2
        variance = float(squares.sum())
        self.least_p = 0.5**units
        self.error = 0.0
        self._freedom = min(units, len(squares)) - 1
        self._doubt = 1.0
        self._reach = reach
        if variance <= _ROUNDING**2 * float(pairs.old @ pairs.old):
            return

        # A variance that a few items make up is itself uncertain (Satterthwaite), and says little of those unseen.
        self.error = math.sqrt(variance)
        unevenness = float(np.square(squares / variance).sum()) - 1 / len(squares)
        if unevenness > 0:
            self._freedom = min(self._freedom, 2 / unevenness)
        if units >= FEW_ITEMS:
            self._doubt = max(0.0, 1 - self._freedom / min(_AMPLE_FREEDOM, len(squares) / 2))

    def bounds(self, z: float) -> Bounds:
        half = max(student(self._freedom, z) * self.error, self._doubt * self._reach.step * unseen(self._reach.size, z))
        return self.delta - half, self.delta + half

    def p_moved(self, sign: int) -> float:
        return max(super().p_moved(sign), self.least_p)


class Clustered(Contrast):
    """The more cautious of two paired contrasts: that of the items, and that of their clusters."""

    paired = True

    def __init__(self, items: Contrast, clusters: Contrast) -> None:
        super().__init__(clusters.old, clusters.new)
        self._parts = items, clusters
        self.method = f"{items.method}, widened for clusters"
        self.least_p = max(items.least_p, clusters.least_p)

    def bounds(self, z: float) -> Bounds:
        lows, highs = zip(*(part.bounds(z) for part in self._parts), strict=True)
        return min(lows), max(highs)

    def p_moved(self, sign: int) -> float:
        return max(part.p_moved(sign) for part in self._parts)


class Stretched(Contrast):
    """A contrast with its variance multiplied, as an operand whose clusters reach into the other operands."""

    def __init__(self, contrast: Contrast, factor: float) -> None:
        super().__init__(contrast.old, contrast.new)
        self._contrast = contrast
        self._factor = factor
        self.method, self.paired = contrast.method, contrast.paired

    def bounds(self, z: float) -> Bounds:
        return self._contrast.bounds_with(1 / self._factor, z)


def by_influence(old: Measurement, new: Measurement, pairing: Pairing | None, *, clustered: bool) -> Contrast | None:
    """None without both runs' series, or with too little in them for a variance."""
    before, after = SampleEstimate.of(old), SampleEstimate.of(new)
    pairs = pairing.pairs(old.by, old.group) if pairing else None
    if before is None or after is None or pairs is None:
        return None
    units = min(before.size, after.size)
    if clustered:
        units = min(each.clustering.size if each.clustering else 0.0 for each in (old, new))
    if min(units, len(pairs.old)) < 2:
        return None
    contrast = PairedInfluence(before, after, pairs, units, _reach(new, before))
    if new.basis == PLACEMENT:
        contrast.method = "DeLong's paired test and interval"
    return contrast


def _reach(figure: Measurement, estimate: SampleEstimate) -> Reach:
    """An AUC rests on its rarer label, so its size is that of a rate with the same variance."""
    value, variance = estimate.value, estimate.variance or 0.0
    if figure.basis == PLACEMENT and variance:
        return Reach(1.0, min(estimate.size, max(value * (1 - value), Z95 * math.sqrt(variance)) / variance))
    scale = math.sqrt(variance * estimate.size) or abs(value)
    if 0 <= value <= 1:
        scale = max(scale, 1.0)
    return Reach(scale, estimate.size)
