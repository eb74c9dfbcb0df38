"""How the ratio of two groups' figures moved between two records, and how far any of a group's ratios could have."""

from functools import partial
from typing import NamedTuple

import numpy as np

from trigpoint.stats.bounds import IntervalArray, Vector, minus, over
from trigpoint.stats.pruned_search import ItemTree, Places

_SLACK = 1e-6
"""Covers the rounding by which a box's bounds could fall inside those of a rival in it."""


def ratio_moves(was: IntervalArray, above: IntervalArray, below: IntervalArray, base: IntervalArray) -> IntervalArray:
    """`was` are the older ratios, `above` and `below` their operands' moves, and `base` the newer denominators.

    a'/b' - a/b is (da - (a/b) db) / b', in which the moves da and db keep the precision that pairing gave them.
    """
    top = minus(above, below.times(was.value))
    old_ratio_error = np.maximum(was.high - was.value, was.value - was.low)
    doubt = np.where(below.value == 0, 0.0, np.abs(below.value) * old_ratio_error)
    ends = np.array([end / part for end in (top.low - doubt, top.high + doubt) for part in (base.low, base.high)])
    known = (base.low * base.high > 0) & ~np.isnan(ends).any(axis=0)
    low = np.where(known, ends.min(axis=0), -np.inf)
    high = np.where(known, ends.max(axis=0), np.inf)
    return IntervalArray(top.value / base.value, low, high)


class Operands(NamedTuple):
    """Each group's figure in the older record and in the newer, and its move."""

    old: IntervalArray
    new: IntervalArray
    moves: IntervalArray

    @property
    def can_be_searched(self) -> bool:
        """Ratios are monotonic in their operands only if none can be negative."""
        finite = all(np.isfinite(part).all() for intervals in self for part in intervals)
        return bool(finite and (self.old.low >= 0).all() and (self.new.low >= 0).all())


class RivalSearch:
    """The furthest that each group's ratio to any of the `rivals` could have risen, or fallen.

    Only a rival that could give the group its least ratio counts: for a rise in the older record, and for a fall in
    the newer. The answers are those of trying every rival, but rivals that are alike are ruled out together.
    """

    def __init__(self, operands: Operands, rivals: Places) -> None:
        self._operands = operands
        self._rivals = rivals
        old, new, moves = (each.take(rivals) for each in operands)
        # As shares of the rival's older value, so that the parts which cancel in a ratio do not widen a box.
        scale = np.where(old.value > 0, old.value, 1.0)
        shares = np.array([moves.value, moves.value - moves.low, moves.high - moves.value, old.low, old.high]) / scale
        self._tree = ItemTree(np.array([*shares, old.value, old.high, *new]))

    def rise(self, groups: Places, least_ratio_at_most: Vector, enough: Vector) -> Vector:
        """Each argument has a value for each group. A group's search ends at a rise that is `enough`."""
        return self._search(groups, 1, least_ratio_at_most, enough)

    def fall(self, groups: Places, least_ratio_at_most: Vector, enough: Vector) -> Vector:
        """As `rise`; a fall is positive."""
        return self._search(groups, -1, least_ratio_at_most, enough)

    def _search(self, groups: Places, sign: int, least_ratio_at_most: Vector, enough: Vector) -> Vector:
        at_most = np.empty_like(self._operands.old.value)
        at_most[groups] = least_ratio_at_most
        score = partial(self._of_rivals, sign, at_most)
        furthest = self._tree.largest(groups, score, partial(self._of_boxes, sign, at_most), enough)
        # A group's ratio to itself is 1, and does not move.
        could_be_highest = np.isin(groups, self._rivals) & ~(least_ratio_at_most < 1)
        return np.where(could_be_highest, np.maximum(furthest, 0.0), furthest)

    def _of_rivals(self, sign: int, at_most: Vector, groups: Places, items: Places) -> Vector:
        old, new, moves = self._operands
        rivals = self._rivals[items]
        was = over(old.take(groups), old.take(rivals))
        moved = ratio_moves(was, moves.take(groups), moves.take(rivals), new.take(rivals))
        ratios = was if sign > 0 else over(new.take(groups), new.take(rivals))
        cannot_be_least = ratios.low > at_most[groups]
        return np.where(cannot_be_least | (groups == rivals), -np.inf, _end(moved, sign))

    def _of_boxes(self, sign: int, at_most: Vector, groups: Places, least: Vector, greatest: Vector) -> Vector:
        """Each end of a move is convex in the rival's own move, and widens with each of the rival's intervals."""
        old, new, moves = self._operands
        least_move, _, _, least_share, _, least_old, _, _, least_new_low, _ = least
        most_move, most_below, most_above, _, most_share, most_old, most_old_high, most_new, _, most_new_high = greatest

        was = over(old.take(groups), IntervalArray(np.ones_like(least_share), least_share, most_share))
        base = IntervalArray(most_new, least_new_low, most_new_high)
        furthest = np.full(len(groups), -np.inf)
        for move in (least_move, most_move):
            below = IntervalArray(move, move - most_below, move + most_above)
            furthest = np.maximum(furthest, _end(ratio_moves(was, moves.take(groups), below, base), sign))
        furthest = np.where(least_old > 0, furthest + _SLACK * (1 + np.abs(furthest)), np.inf)

        if sign > 0:
            ratios = over(old.take(groups), IntervalArray(most_old, most_old, most_old_high))
        else:
            ratios = over(new.take(groups), base)
        cannot_be_least = ratios.low > at_most[groups] + _SLACK
        return np.where(cannot_be_least, -np.inf, furthest)


def _end(moved: IntervalArray, sign: int) -> Vector:
    return moved.high if sign > 0 else -moved.low
