"""Puts many values into a few bins."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trigpoint.stats.bounds import Vector

_CHUNK = 1 << 16
"""So many values fit the processor's cache."""
_FEW_CUTS = 128
"""Up to here, comparing a value with every cut is quicker than a search, whose branches cannot be predicted."""


def bins_of(values: Vector, cuts: ArrayLike) -> NDArray[np.integer]:
    """For each value, how many of the rising `cuts` it reaches. No value may be NaN."""
    cuts = np.asarray(cuts, dtype=np.float64)
    if len(cuts) > _FEW_CUTS:
        return np.searchsorted(cuts, values, side="right")
    bins = np.zeros(len(values), dtype=np.uint8)
    for start in range(0, len(values), _CHUNK):
        chunk, counts = values[start : start + _CHUNK], bins[start : start + _CHUNK]
        for cut in cuts:
            counts += (chunk >= cut).view(np.uint8)
    return bins
