"""A mean's move, judged against the baseline's spread alone.

A few wild predictions widen their own interval until no test sees them. They cannot widen the baseline's.
"""

import math

from trigpoint.core.intervals import FEW_ITEMS, tail_of
from trigpoint.core.measurement import Measurement
from trigpoint.diff.pair import RecordPair
from trigpoint.gate.thresholds import SPREAD_SHARE, gross_harm, level, runs_from_0_to_1
from trigpoint.stats.direction import direction, worsened_by


def is_beyond_spread(old: Measurement, new: Measurement, pair: RecordPair, tolerance: float, tests: int) -> bool:
    """Whether it worsened by the tolerance and a gross harm more, which the baseline's spread cannot explain."""
    if old.value is None or new.value is None or old.variance is None or not new.size:
        return False
    if old.size < FEW_ITEMS or (runs_from_0_to_1(old) and runs_from_0_to_1(new)):
        return False
    excess = worsened_by(old.value, new.value, direction(new)) - tolerance
    if excess <= gross_harm(old):
        return False

    variance = old.variance * (1 + old.size / new.size)
    if pair.comparability[new.check].same_items and variance:
        p = tail_of(excess / math.sqrt(variance))
    else:
        p = variance / (variance + excess**2)  # Cantelli's bound: new items may come from a heavy tail
    return p <= level(pair, new.check, SPREAD_SHARE, tests)
