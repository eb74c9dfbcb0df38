"""The histogram of scores that a check keeps in `details["scores"]`, from which any threshold's figures follow."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal, NamedTuple, Self

from trigpoint.core.measurement import Group
from trigpoint.core.record import CheckRecord
from trigpoint.core.shape import Shape

_FEWEST_STEPS = 60


class ScoreCounts(Shape):
    """The rows of one group that have one label, in each bin."""

    by: tuple[str, ...] = ()
    """The attribute, or none for all the rows."""
    group: Group = ()
    """Its value, null where a row has none."""
    label: Literal[0, 1] | None = None
    """1 for the positive class; null for the rows with no label."""
    counts: tuple[int, ...]
    """The number of rows in each bin."""
    weights: tuple[float, ...] | None = None
    """With sample weights, their sum in each bin. Rates are taken from these."""
    squares: tuple[float, ...] | None = None
    """With sample weights, the sum of their squares in each bin, for the effective sample size."""
    design_effect: float | None = None
    """With clusters, how many of the whole group's rows tell as much of its scores as one independent row."""

    @property
    def amounts(self) -> tuple[float, ...]:
        """The weights if there are any, and otherwise the counts."""
        return self.counts if self.weights is None else self.weights


class Confusion(NamedTuple):
    """Rows, or their weights. `unselected` and `selected` are those that have no label."""

    tn: float
    fp: float
    fn: float
    tp: float
    unselected: float
    selected: float


class ScoreHistogram(Shape):
    """Scores by attribute, group and label. A group and label with no rows has no entry."""

    edges: tuple[float, ...]
    """Rising. Bin i holds the scores from edges[i] up to, and not including, edges[i + 1]; the last has no upper end.
    No score is below the first edge. So bins i and later hold exactly the rows for which score >= edges[i].
    The edges are round numbers, and the check's own thresholds."""
    groups: tuple[ScoreCounts, ...]
    """First all the rows, then each sensitive attribute's groups."""
    probabilities: bool
    """Whether every score is between 0 and 1."""
    positive_is_favourable: bool = True
    """Whether a person wants a high score."""

    @classmethod
    def of(cls, check: CheckRecord | None) -> Self | None:
        """The histogram in a check's details, if it has one."""
        stored = None if check is None else check.details.get("scores")
        return None if stored is None else cls.model_validate(stored)

    def confusion(self, threshold: float, by: tuple[str, ...] = (), group: Group = ()) -> Confusion:
        """A group's rows when those with score >= threshold are selected. The threshold must be an edge."""
        at = bisect_left(self.edges, threshold)
        if at > 0 and self.edges[at : at + 1] != (threshold,):
            raise ValueError(f"{threshold} is not an edge of the histogram")
        amounts = {each.label: each.amounts for each in self.groups if (each.by, each.group) == (by, group)}
        parts = [amounts.get(label, ()) for label in (0, 1, None)]
        return Confusion(*(sum(side) for part in parts for side in (part[:at], part[at:])))

    def effective_size(self, by: tuple[str, ...] = (), group: Group = ()) -> float:
        """How many independent rows of equal weight would tell as much of a group's scores; 0 for an unknown group."""
        parts = [each for each in self.groups if (each.by, each.group) == (by, group)]
        squares = sum(sum(each.squares or each.counts) for each in parts)
        if not squares:
            return 0.0
        return sum(self.totals(by, group)) ** 2 / squares / (parts[0].design_effect or 1.0)

    def totals(self, by: tuple[str, ...] = (), group: Group = ()) -> list[float]:
        """A group's rows, or their weights, in each bin whatever their label; empty for an unknown group."""
        parts = [each.amounts for each in self.groups if (each.by, each.group) == (by, group)]
        return [sum(column) for column in zip(*parts, strict=True)]


def round_edges(
    lowest: float, low: float, high: float, *, whole: bool, also: Iterable[float] = ()
) -> tuple[float, ...]:
    """60 to 150 steps of 1, 2 or 5 times a power of ten from `low` to `high`, after an edge at or below `lowest`.

    Each edge is the float that its decimal reads as, so a threshold typed as 0.67 meets its edge exactly.
    """
    span = Decimal(repr(high)) - Decimal(repr(low)) or abs(Decimal(repr(high))) or Decimal(1)
    power = Decimal(1).scaleb((span / _FEWEST_STEPS).adjusted())
    step = max(power * digit for digit in (1, 2, 5) if power * digit <= span / _FEWEST_STEPS)
    if whole:
        step = max(step, Decimal(1))
    first, start, last = (math.floor(Decimal(repr(value)) / step) for value in (lowest, low, high))
    edges = {float(step * index) for index in (first, *range(start, last + 2))}
    return tuple(sorted(edges.union(also)))
