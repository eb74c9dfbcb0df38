"""Bounds for the figures that set groups against each other, and for their change between two records.

Each such figure combines terms, and each term relates two groups, which are independent. A gap is the largest of its
terms, so its estimate is biased upwards and a bootstrap of it never covers zero. Here the bound that claims a
disparity is corrected for the number of terms. The bound that limits it needs no correction: the truly largest term
is one fixed term, whichever it is.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.intervals import Bounds, SampleEstimate
from trigpoint.core.measurement import Formula, Group
from trigpoint.stats.bounds import IntervalArray, Vector, minus, over, shared_among
from trigpoint.stats.caching import cached_method
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.ratio_moves import Operands, RivalSearch, ratio_moves

OperandKey = tuple[str, Group]
"""An operand's metric, and a group."""
Mask = NDArray[np.bool_]

EXTREMES = ("gap", "min_ratio", "ratio_to_highest")
_ALL_PAIRS_UP_TO = 150
"""With more operands than this, a gap's bounds come from its highest and lowest alone, in linear time."""
_TERMS_AT_ONCE = 1 << 14
"""Where each group has a term for every other, the figures are worked out a few at a time, in little memory."""
_ALL_RIVALS_UP_TO = 400
"""With more rivals than this, those that bound the change of a ratio to the highest are found by a search."""
_SEARCHES_AT_ONCE = 128


class TermLayout(NamedTuple):
    """A figure per row and a term per column, each term naming its two operands by their place.

    `left` and `right` broadcast against each other.
    """

    rows: list[Group]
    left: NDArray[np.intp]
    right: NDArray[np.intp]

    @property
    def rows_at_once(self) -> int:
        return max(1, _TERMS_AT_ONCE // max(1, self.right.shape[1]))

    def part(self, rows: slice) -> "TermLayout":
        """Of these figures alone."""
        same_in_every_row = len(self.right) == 1
        return TermLayout(self.rows[rows], self.left[rows], self.right if same_in_every_row else self.right[rows])

    def parts(self) -> list["TermLayout"]:
        step = self.rows_at_once
        return [self.part(slice(first, first + step)) for first in range(0, max(1, len(self.rows)), step)]


def _sides(formula: Formula, estimates: Mapping[OperandKey, SampleEstimate]) -> tuple[Mask, Mask]:
    """Which operands may stand as the lowest in a figure across groups, and which as the highest."""
    yardsticks = np.array([estimate.can_be_yardstick for estimate in estimates.values()], dtype=np.bool_)
    everyone = np.ones_like(yardsticks)
    if formula.yardstick == "lowest":
        return yardsticks, everyone
    return everyone, yardsticks


def _lay_out(formula: Formula, estimates: Mapping[OperandKey, SampleEstimate], only: Group | None) -> TermLayout:
    operands = list(estimates)
    lowest, highest = _sides(formula, estimates)
    place = {operand: index for index, operand in enumerate(operands)}
    if formula.op in ("gap", "min_ratio"):
        metric = np.array([formula.metrics.index(name) for name, _ in operands])
        rivals = (metric[:, None] == metric) & ~np.eye(len(operands), dtype=np.bool_)
        left, right = np.nonzero(rivals & lowest[:, None] & highest)
        return TermLayout([()], left[None], right[None])
    groups = dict.fromkeys(group for _, group in operands) if only is None else [only]
    rows = [group for group in groups if all((name, group) in place for name in formula.metrics)]
    shape = len(rows), len(formula.metrics)
    own = np.array([place[name, group] for group in rows for name in formula.metrics], dtype=np.intp).reshape(shape)
    if formula.op == "ratio_to_highest":
        return TermLayout(rows, own[:, :1], np.flatnonzero(highest)[None])
    if formula.op == "mean":
        return TermLayout(rows, own, own)
    return TermLayout(rows, *np.broadcast_arrays(own, [place[name, formula.reference] for name in formula.metrics]))


def _contenders(operands: IntervalArray) -> Mask:
    """Which of these operands, none below zero, can give some group the least of its ratios or of their bounds.

    A ratio and each of its bounds fall as the operand below the line and one of its bounds rise. So an operand is out
    if two others are as high in both. It takes two, since no group is set against itself.
    """
    contends = np.zeros(len(operands.value), dtype=np.bool_)
    for bound in (operands.low, operands.high):
        rest = np.lexsort((-bound, -operands.value))
        for _ in range(2):
            highest_before = np.maximum.accumulate(np.append(-np.inf, bound[rest]))[:-1]
            unbeaten = bound[rest] > highest_before
            contends[rest[unbeaten]] = True
            rest = rest[~unbeaten]
    return contends


def _intervals(values: Sequence[float], bounds: Sequence[Bounds]) -> IntervalArray:
    return IntervalArray(np.array(values), *np.array(bounds).T)


def _by_row(rows: Sequence[Group], intervals: IntervalArray) -> dict[Group, Bounds]:
    low = np.where(np.isnan(intervals.low), -np.inf, intervals.low)
    high = np.where(np.isnan(intervals.high), np.inf, intervals.high)
    return dict(zip(rows, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def _with_self_terms_at(value: float, layout: TermLayout, terms: IntervalArray) -> IntervalArray:
    """A group against itself is at parity beyond doubt."""
    same = layout.left == layout.right
    if not same.any():
        return terms
    return IntervalArray(*(np.where(same, value, part) for part in terms))


def _averaged(terms: IntervalArray, *, independent: bool) -> IntervalArray:
    if terms.value.shape[1] == 1:
        return IntervalArray(terms.value[:, 0], terms.low[:, 0], terms.high[:, 0])
    value = terms.value.mean(axis=1)
    order = 2 if independent else 1  # independent errors add in quadrature, and others in full
    below, above = (
        np.linalg.norm(end - terms.value, order, axis=1) / terms.value.shape[1] for end in (terms.low, terms.high)
    )
    return IntervalArray(value, value - below, value + above)


class Disparity:
    """One formula over one record's groups: the bounds of each figure that it gives, or of the group `only`.

    `independent` says that the formula's metrics count different items, as TPR and FPR do.
    """

    def __init__(
        self,
        formula: Formula,
        estimates: Mapping[OperandKey, SampleEstimate],
        *,
        independent: bool,
        only: Group | None = None,
    ) -> None:
        self.formula = formula
        self.estimates = estimates
        self.independent = independent
        self.ratio = formula.is_ratio
        self.crowded = formula.op in ("gap", "min_ratio") and len(estimates) > _ALL_PAIRS_UP_TO
        if self.crowded:
            no_terms = np.zeros((1, 0), dtype=np.intp)
            self.layout = TermLayout([()], no_terms, no_terms)
        else:
            self.layout = _lay_out(formula, estimates, only)

    @cached_method
    def bounds(self, z: float) -> dict[Group, Bounds]:
        return _by_row(self.layout.rows, self.figures(z))

    @cached_method
    def operands(self, z: float) -> IntervalArray:
        estimates = self.estimates.values()
        return _intervals([estimate.value for estimate in estimates], [estimate.bounds(z) for estimate in estimates])

    def terms(self, layout: TermLayout, z: float) -> IntervalArray:
        left, right = self.operands(z).take(layout.left), self.operands(z).take(layout.right)
        if self.formula.op == "mean":
            return left
        terms = over(left, right) if self.ratio else minus(left, right)
        return _with_self_terms_at(self.formula.parity, layout, terms)

    def upright(self, intervals: IntervalArray) -> IntervalArray:
        """Turned so that the figure is the largest of its terms."""
        return intervals.negated() if self.ratio else intervals

    @cached_method
    def figures(self, z: float) -> IntervalArray:
        if self.formula.op not in EXTREMES:
            return _averaged(self.terms(self.layout, z), independent=self.independent)
        if self.crowded:
            return self._envelope(z)
        count = self.layout.right.shape[1]
        claims = count / 2
        if self.formula.op == "ratio_to_highest":
            claims = min(count, len(self.estimates) - 1)
        plain, strict = self._largest(z), self._largest(shared_among(z, claims))
        return self.upright(IntervalArray(plain.value, strict.low, plain.high))

    def _largest(self, z: float) -> IntervalArray:
        """For each figure, upright: the largest of its terms, of their lower bounds and of their upper bounds."""
        layout = self.layout
        if self.formula.op == "ratio_to_highest" and (self.operands(z).low >= 0).all():
            rivals = layout.right[0]
            layout = layout._replace(right=rivals[_contenders(self.operands(z).take(rivals))][None])
        parity = -self.formula.parity  # upright, as the terms are
        largest = [
            [np.fmax.reduce(each, axis=1, initial=parity) for each in self.upright(self.terms(part, z))]
            for part in layout.parts()
        ]
        return IntervalArray(*np.concatenate(largest, axis=1))

    def _envelope(self, z: float) -> IntervalArray:
        """A gap or a lowest-to-highest ratio, from the extremes of its operands' bounds."""
        plain, strict = self.operands(shared_among(z, 2)), self.operands(shared_among(z, len(self.estimates)))
        lowest, highest = _sides(self.formula, self.estimates)
        figures = []
        for name in self.formula.metrics:
            own = np.array([metric == name for metric, _ in self.estimates])
            upper, lower = own & highest, own & lowest
            top = np.array([part[upper].max() for part in (plain.value, strict.low, plain.high)])
            bottom = np.array([part[lower].min() for part in (plain.value, strict.high, plain.low)])
            with np.errstate(all="ignore"):
                if self.ratio:
                    figures.append(-np.where(top > 0, bottom / top, np.inf))
                else:
                    figures.append(top - bottom)
        return self.upright(IntervalArray(*np.max(figures, axis=0, initial=-self.formula.parity)[:, None]))


class DisparityChange:
    """One formula in two records. `steps` holds each operand's own contrast, where both records have it."""

    def __init__(self, old: Disparity, new: Disparity, steps: Mapping[OperandKey, Contrast]) -> None:
        self.old, self.new = old, new
        self._steps = steps
        same_operands = list(old.estimates) == list(new.estimates) == list(steps)
        self.aligned = same_operands and np.array_equal(old.layout.right, new.layout.right) and not new.crowded
        self.any_paired = any(step.paired for step in steps.values())
        self.paired = self.aligned and all(step.paired for step in steps.values())
        self._old_places = {row: place for place, row in enumerate(old.layout.rows)}
        self._places = {row: place for place, row in enumerate(new.layout.rows) if row in self._old_places}
        self._has_many_rivals = new.formula.op == "ratio_to_highest" and new.layout.right.size > _ALL_RIVALS_UP_TO

    def has(self, row: Group) -> bool:
        """Whether both records have this group's figure."""
        return row in self._places

    def bounds(self, row: Group, z: float) -> Bounds:
        """Of the change in this group's figure."""
        if not self.aligned:
            return self._unaligned(z)[row]
        place = self._places[row]
        return self._part(place - place % self._rows_at_once(z), z)[row]

    @cached_method
    def _rows_at_once(self, z: float) -> int:
        if self._has_many_rivals and self._search(shared_among(z, 2)):
            return _SEARCHES_AT_ONCE
        return self.new.layout.rows_at_once

    @cached_method
    def _search(self, z: float) -> RivalSearch | None:
        if not self._has_many_rivals:
            return None
        operands = Operands(self.old.operands(z), self.new.operands(z), self._moves(z))
        return RivalSearch(operands, self.new.layout.right[0]) if operands.can_be_searched else None

    @cached_method
    def _unaligned(self, z: float) -> dict[Group, Bounds]:
        rows = list(self._places)
        with np.errstate(all="ignore"):
            old = self.old.figures(z).take(np.array([self._old_places[row] for row in rows], dtype=np.intp))
            new = self.new.figures(z).take(np.array([self._places[row] for row in rows], dtype=np.intp))
            return _by_row(rows, self._between(old, new))

    @cached_method
    def _part(self, first: int, z: float) -> dict[Group, Bounds]:
        rows = slice(first, first + self._rows_at_once(z))
        layout = self.new.layout.part(rows)
        with np.errstate(all="ignore"):
            if self.new.formula.op in EXTREMES:
                return _by_row(layout.rows, self._extreme(rows, shared_among(z, 2)))
            moves = self._terms(layout, z)
            return _by_row(layout.rows, _averaged(moves, independent=self.new.independent))

    def _between(self, old: IntervalArray, new: IntervalArray) -> IntervalArray:
        if self.any_paired:
            return IntervalArray(new.value - old.value, new.low - old.high, new.high - old.low)
        return minus(new, old)

    @cached_method
    def _moves(self, z: float) -> IntervalArray:
        steps = self._steps.values()
        moves = _intervals([step.delta for step in steps], [step.bounds(z) for step in steps])
        return moves.negated() if self.new.formula.complement else moves

    def _terms(self, layout: TermLayout, z: float, was: IntervalArray | None = None) -> IntervalArray:
        """How each term moved. `was` holds the older terms, if the caller has them already."""
        moves = self._moves(z)
        left, right = moves.take(layout.left), moves.take(layout.right)
        if self.new.formula.op == "mean":
            return left
        if not self.new.ratio:
            return _with_self_terms_at(0.0, layout, minus(left, right))
        was = was or self.old.terms(layout, z)
        base = self.new.operands(z).take(layout.right)
        return _with_self_terms_at(0.0, layout, ratio_moves(was, left, right, base))

    def _extreme(self, rows: slice, z: float) -> IntervalArray:
        """The tighter of two bounds, each at half the error: from the figure's two values, and from its terms' moves.

        The largest term rose by at least as much as the term that was largest, and by at most as much as the one that
        is now. Which those are is unknown, so every term that could be either is allowed for.
        """
        upright = self.new.upright
        old, new = (upright(IntervalArray(*(each[rows] for each in side.figures(z)))) for side in (self.old, self.new))
        change = self._between(old, new)
        if search := self._search(z):
            groups = self.new.layout.left[rows, 0]
            low = -search.rise(groups, -old.low, enough=-change.low)
            high = search.fall(groups, -new.low, enough=change.high)
        else:
            low, high = self._furthest_terms(rows, z, old, new)
        low = np.minimum(change.value, np.fmax(low, change.low))
        high = np.maximum(change.value, np.fmin(high, change.high))
        return upright(IntervalArray(change.value, low, high))

    def _furthest_terms(self, rows: slice, z: float, old: IntervalArray, new: IntervalArray) -> tuple[Vector, Vector]:
        """The bounds of the moves of the terms that could be the largest. The figures `old` and `new` are upright."""
        upright = self.new.upright
        layout = self.new.layout.part(rows)
        was = self.old.terms(self.old.layout.part(rows), z)
        moves = upright(self._terms(layout, z, was))
        # A term cannot be the largest if its upper bound is under the lower bound of its figure.
        was_smaller = upright(was).high < old.low[:, None]
        is_smaller = upright(self.new.terms(layout, z)).high < new.low[:, None]
        low = np.where(was_smaller, np.inf, moves.low).min(axis=1)
        high = np.where(is_smaller, -np.inf, moves.high).max(axis=1)
        return low, high


class _Figure(NamedTuple):
    value: float
    disparity: Disparity
    row: Group

    def bounds(self, z: float) -> Bounds:
        return self.disparity.bounds(z)[self.row]


class DisparityContrast(Contrast):
    """One figure of a `DisparityChange`."""

    def __init__(self, change: DisparityChange, row: Group, old: float, new: float) -> None:
        super().__init__(_Figure(old, change.old, row), _Figure(new, change.new, row))
        self._change = change
        self._row = row
        self.paired = change.paired
        extreme = change.new.formula.op in EXTREMES
        self.method = "simultaneous bounds over the groups" if extreme else "MOVER bounds from the groups' changes"

    def bounds(self, z: float) -> Bounds:
        return self._change.bounds(self._row, z)
