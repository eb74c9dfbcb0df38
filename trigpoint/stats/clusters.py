"""How much less a figure knows when its items come in clusters: the design effect (Kish 1965).

An item's influence is how far it moves the figure. Clusters are independent where their items are not, so the figure's
variance is the sum over clusters of their squared total influence. Nothing here makes an interval narrower.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trigpoint.core import estimates
from trigpoint.core.intervals import student
from trigpoint.core.measurement import Clustering, Measurement
from trigpoint.stats.bounds import Vector

_TAIL = 2.5
"""The z at which few clusters are allowed for. Corrected tests are decided further out than a 95% interval's ends."""


def kish(weights: Vector) -> float:
    """Kish's effective number of items with these weights."""
    squares = float(weights @ weights)
    if not squares:
        return 0.0
    return float(weights.sum()) ** 2 / squares


def unbiased(size: float) -> float:
    """The factor on influences that makes up for measuring them from the sample's own estimate."""
    size = max(size, 2.0)
    return math.sqrt(size / (size - 1))


def ratio_influence(top: Vector, bottom: Vector) -> Vector:
    """Each unit's influence on the ratio of the two totals."""
    total = float(bottom.sum())
    if not total:
        return np.zeros(len(top))
    return (top - float(top.sum()) / total * bottom) / total


class ClusterSpread(NamedTuple):
    """One figure's clusters, and the influence of each."""

    influence: Vector
    clustering: Clustering

    @classmethod
    def of(cls, influence: Vector, mass: Vector, shared: NDArray[np.bool_], size: float | None = None) -> Self:
        """`mass` is each cluster's weight in the figure, and `shared` marks those that reach into another group."""
        if size is None:
            size = kish(mass)
        part = 0.0
        if shared.any():
            for amounts in (mass**2, influence**2):
                if total := float(amounts.sum()):
                    part = max(part, float(amounts[shared].sum()) / total)
        return cls(influence * unbiased(size), Clustering(size=size, shared=part))

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    def effect(self, independent: float, items: float, events: float = math.inf) -> float:
        """The design effect, given the variance that so many `items` would have if they were independent.

        At worst, each cluster counts as one item. The fewer `events` there are to tell by, the nearer that is taken to
        be: a rate of 1 says nothing of whether misses would come together. Few clusters raise the effect, by the ratio
        of Student's quantile to the normal one.
        """
        size = self.clustering.size
        worst = max(1.0, items / max(size, 1.0))
        if size < 2 or independent <= 0:
            return worst
        effect = max(1.0, self.variance / independent)
        effect += max(0.0, worst - effect) / (events + 1)
        return min(worst, effect * (student(size - 1, _TAIL) / _TAIL) ** 2)

    def of_rate(self, value: float, items: float) -> float:
        """The design effect of a rate over so many items, or effective items."""
        return self.effect(value * (1 - value) / items, items, items * min(value, 1 - value))


def clustered_rate(figure: Measurement, spread: ClusterSpread) -> Measurement:
    """The rate, with Wilson's interval at the size that its design effect leaves."""
    if figure.value is None:
        return figure
    size = figure.size / spread.of_rate(figure.value, figure.size)
    ci = estimates.wilson(figure.value, size)
    return figure.model_copy(update={"effective_n": size, "ci": ci, "clustering": spread.clustering})


def clustered_f1(figure: Measurement, spread: ClusterSpread) -> Measurement:
    """`spread` is that of J, the rate of which F1 is 2J / (1 + J)."""
    if figure.value is None or figure.variance is None:
        return figure
    share = figure.value / (2 - figure.value)
    effect = spread.of_rate(share, figure.size)
    size = figure.size / effect
    ci = tuple(2 * end / (1 + end) for end in estimates.wilson(share, size))
    changes = {"effective_n": size, "variance": figure.variance * effect, "ci": ci, "clustering": spread.clustering}
    return figure.model_copy(update=changes)


def clustered_mean(figure: Measurement, spread: ClusterSpread) -> Measurement:
    """The mean, with its cluster-robust variance and a degree of freedom for each cluster but one."""
    if figure.value is None:
        return figure
    size = max(1.0, min(figure.size, spread.clustering.size))
    changes: dict[str, object] = {"effective_n": size, "clustering": spread.clustering}
    if figure.variance is not None:
        # Under two clusters, the interval is unbounded.
        variance = max(figure.variance, spread.variance)
        changes |= {"variance": variance, "ci": (None, None)}
        if size >= 2:
            changes["ci"] = estimates.student_interval(figure.value, variance, size)
    return figure.model_copy(update=changes)
