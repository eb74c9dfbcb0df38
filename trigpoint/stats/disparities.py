"""Bounds for the figures that set groups against each other, and for their change between two records.

Each such figure combines terms, and each term relates two groups, which are independent. A gap is the largest of its
terms, so its estimate is biased upwards and a bootstrap of it never covers zero. Here the bound that claims a
disparity is corrected for the number of terms. The bound that limits it needs no correction: the truly largest term
is one fixed term, whichever it is.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.intervals import Bounds, SampleEstimate
from trigpoint.core.measurement import Formula, Group
from trigpoint.stats.bounds import IntervalArray, Vector, minus, over, shared_among
from trigpoint.stats.contrasts import Contrast

OperandKey = tuple[str, Group]
"""An operand's metric, and a group."""
Mask = NDArray[np.bool_]

EXTREMES = ("gap", "min_ratio", "ratio_to_highest")
_ALL_PAIRS_UP_TO = 150
"""With more operands than this, a gap's bounds come from its highest and lowest alone, in linear time."""


class TermLayout(NamedTuple):
    """A figure per row and a term per column, each term naming its two operands by their place."""

    rows: list[Group]
    left: NDArray[np.intp]
    right: NDArray[np.intp]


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
        return TermLayout(rows, *np.broadcast_arrays(own[:, :1], np.flatnonzero(highest)))
    if formula.op == "mean":
        return TermLayout(rows, own, own)
    return TermLayout(rows, *np.broadcast_arrays(own, [place[name, formula.reference] for name in formula.metrics]))


def _intervals(values: Sequence[float], bounds: Sequence[Bounds]) -> IntervalArray:
    return IntervalArray(np.array(values), *np.array(bounds).T)


def _by_row(rows: Sequence[Group], intervals: IntervalArray) -> dict[Group, Bounds]:
    low = np.where(np.isnan(intervals.low), -np.inf, intervals.low)
    high = np.where(np.isnan(intervals.high), np.inf, intervals.high)
    return dict(zip(rows, zip(low.tolist(), high.tolist(), strict=True), strict=True))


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

    `independent` says that the formula's metrics count different items, as TPR and FPR do. `operands`, `terms`,
    `figures` and `bounds` each take a z, and are cached.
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
        self.operands: Callable[[float], IntervalArray] = cache(self._operands)
        self.terms: Callable[[float], IntervalArray] = cache(self._terms)
        self.figures: Callable[[float], IntervalArray] = cache(self._figures)
        self.bounds: Callable[[float], dict[Group, Bounds]] = cache(
            lambda z: _by_row(self.layout.rows, self.figures(z))
        )

    def _operands(self, z: float) -> IntervalArray:
        estimates = self.estimates.values()
        return _intervals([estimate.value for estimate in estimates], [estimate.bounds(z) for estimate in estimates])

    def _terms(self, z: float) -> IntervalArray:
        left, right = self.operands(z).take(self.layout.left), self.operands(z).take(self.layout.right)
        if self.formula.op == "mean":
            return left
        terms = over(left, right) if self.ratio else minus(left, right)
        return self.with_self_terms_at(terms, self.formula.parity)

    def with_self_terms_at(self, terms: IntervalArray, value: float) -> IntervalArray:
        """A group against itself is at parity beyond doubt."""
        same = self.layout.left == self.layout.right
        if not same.any():
            return terms
        return IntervalArray(*(np.where(same, value, part) for part in terms))

    def upright(self, intervals: IntervalArray) -> IntervalArray:
        """Turned so that the figure is the largest of its terms."""
        return intervals.negated() if self.ratio else intervals

    def could_be_largest(self, z: float) -> NDArray[np.bool_]:
        """For each term, whether its upper bound reaches the lower bound of its figure."""
        terms, figures = self.upright(self.terms(z)), self.upright(self.figures(z))
        surely_smaller: NDArray[np.bool_] = terms.high < figures.low[:, None]
        return ~surely_smaller

    def _figures(self, z: float) -> IntervalArray:
        if self.formula.op not in EXTREMES:
            return _averaged(self.terms(z), independent=self.independent)
        if self.crowded:
            return self._envelope(z)
        count = self.layout.left.shape[1]
        claims = count / 2
        if self.formula.op == "ratio_to_highest":
            claims = min(count, len(self.estimates) - 1)
        plain = self.upright(self.terms(z))
        strict = self.upright(self.terms(shared_among(z, claims)))
        parity = -self.formula.parity  # upright, as the terms are
        value, low, high = (
            np.fmax.reduce(part, axis=1, initial=parity) for part in (plain.value, strict.low, plain.high)
        )
        return self.upright(IntervalArray(value, low, high))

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
        self._rows = set(old.layout.rows).intersection(new.layout.rows)
        self.bounds: Callable[[float], dict[Group, Bounds]] = cache(self._bounds)

    def has(self, row: Group) -> bool:
        """Whether both records have this group's figure."""
        return row in self._rows

    def _bounds(self, z: float) -> dict[Group, Bounds]:
        rows = self.new.layout.rows
        with np.errstate(all="ignore"):
            if not self.aligned:
                rows = [row for row in rows if self.has(row)]
                old, new = (
                    side.figures(z).take(np.array([side.layout.rows.index(row) for row in rows], dtype=np.intp))
                    for side in (self.old, self.new)
                )
                return _by_row(rows, self._between(old, new))
            if self.new.formula.op in EXTREMES:
                return _by_row(rows, self._extreme(shared_among(z, 2)))
            return _by_row(rows, _averaged(self._terms(z), independent=self.new.independent))

    def _between(self, old: IntervalArray, new: IntervalArray) -> IntervalArray:
        if self.any_paired:
            return IntervalArray(new.value - old.value, new.low - old.high, new.high - old.low)
        return minus(new, old)

    def _terms(self, z: float) -> IntervalArray:
        steps = self._steps.values()
        layout = self.new.layout
        moves = _intervals([step.delta for step in steps], [step.bounds(z) for step in steps])
        if self.new.formula.complement:
            moves = moves.negated()
        left, right = moves.take(layout.left), moves.take(layout.right)
        if self.new.formula.op == "mean":
            return left
        if not self.new.ratio:
            return self.new.with_self_terms_at(minus(left, right), 0.0)
        # a'/b' - a/b is (da - (a/b) db) / b', in which the moves da and db keep the precision that pairing gave them.
        was = self.old.terms(z)
        base = self.new.operands(z).take(layout.right)
        top = minus(left, right.times(was.value))
        old_ratio_error = np.maximum(was.high - was.value, was.value - was.low)
        doubt = np.where(right.value == 0, 0.0, np.abs(right.value) * old_ratio_error)
        ends = np.array([end / part for end in (top.low - doubt, top.high + doubt) for part in (base.low, base.high)])
        known = (base.low * base.high > 0) & ~np.isnan(ends).any(axis=0)
        low = np.where(known, ends.min(axis=0), -np.inf)
        high = np.where(known, ends.max(axis=0), np.inf)
        return self.new.with_self_terms_at(IntervalArray(top.value / base.value, low, high), 0.0)

    def _extreme(self, z: float) -> IntervalArray:
        """The tighter of two bounds, each at half the error: from the figure's two values, and from its terms' moves.

        The largest term rose by at least as much as the term that was largest, and by at most as much as the one that
        is now. Which those are is unknown, so every term that could be either is allowed for.
        """
        upright = self.new.upright
        old, new = upright(self.old.figures(z)), upright(self.new.figures(z))
        moves = upright(self._terms(z))
        low: Vector = np.where(self.old.could_be_largest(z), moves.low, np.inf).min(axis=1)
        high: Vector = np.where(self.new.could_be_largest(z), moves.high, -np.inf).max(axis=1)
        change = self._between(old, new)
        low = np.minimum(change.value, np.fmax(low, change.low))
        high = np.maximum(change.value, np.fmin(high, change.high))
        return upright(IntervalArray(change.value, low, high))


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
        return self._change.bounds(z)[self._row]
