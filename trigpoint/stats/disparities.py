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

EXTREMES = ("gap", "min_ratio", "ratio_to_highest")
_ALL_PAIRS_UP_TO = 150
"""With more operands than this, a gap's bounds come from its highest and lowest alone, in linear time."""


class TermLayout(NamedTuple):
    """A figure per row and a term per column, each term naming its two parties by their place."""

    rows: list[Group]
    left: NDArray[np.intp]
    right: NDArray[np.intp]


def _lay_out(formula: Formula, parties: Sequence[OperandKey], only: Group | None) -> TermLayout:
    place = {party: index for index, party in enumerate(parties)}
    if formula.op in ("gap", "min_ratio"):
        metric = np.array([formula.metrics.index(name) for name, _ in parties])
        left, right = np.nonzero((metric[:, None] == metric) & ~np.eye(len(parties), dtype=np.bool_))
        return TermLayout([()], left[None], right[None])
    groups = dict.fromkeys(group for _, group in parties) if only is None else [only]
    rows = [group for group in groups if all((name, group) in place for name in formula.metrics)]
    shape = len(rows), len(formula.metrics)
    own = np.array([place[name, group] for group in rows for name in formula.metrics], dtype=np.intp).reshape(shape)
    if formula.op == "ratio_to_highest":
        return TermLayout(rows, *np.broadcast_arrays(own[:, :1], np.arange(len(parties))))
    if formula.op == "mean":
        return TermLayout(rows, own, own)
    return TermLayout(rows, *np.broadcast_arrays(own, [place[name, formula.reference] for name in formula.metrics]))


def _spans(values: Sequence[float], bounds: Sequence[Bounds]) -> IntervalArray:
    return IntervalArray(np.array(values), *np.array(bounds).T)


def _listed(rows: Sequence[Group], spans: IntervalArray) -> dict[Group, Bounds]:
    low, high = np.where(np.isnan(spans.low), -np.inf, spans.low), np.where(np.isnan(spans.high), np.inf, spans.high)
    return dict(zip(rows, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def _averaged(terms: IntervalArray, *, independent: bool) -> IntervalArray:
    if terms.value.shape[1] == 1:
        return IntervalArray(terms.value[:, 0], terms.low[:, 0], terms.high[:, 0])
    value, order = terms.value.mean(axis=1), 2 if independent else 1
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
        self.formula, self.estimates, self.independent = formula, estimates, independent
        self.ratio = formula.op in ("ratio", "min_ratio", "ratio_to_highest")
        self.crowded = formula.op in ("gap", "min_ratio") and len(estimates) > _ALL_PAIRS_UP_TO
        nothing = np.zeros((1, 0), dtype=np.intp)
        self.layout = TermLayout([()], nothing, nothing) if self.crowded else _lay_out(formula, list(estimates), only)
        self.operands: Callable[[float], IntervalArray] = cache(self._operands)
        self.terms: Callable[[float], IntervalArray] = cache(self._terms)
        self.spans: Callable[[float], IntervalArray] = cache(self._spans)
        self.bounds: Callable[[float], dict[Group, Bounds]] = cache(lambda z: _listed(self.layout.rows, self.spans(z)))

    def _operands(self, z: float) -> IntervalArray:
        estimates = self.estimates.values()
        return _spans([estimate.value for estimate in estimates], [estimate.bounds(z) for estimate in estimates])

    def _terms(self, z: float) -> IntervalArray:
        left, right = self.operands(z).take(self.layout.left), self.operands(z).take(self.layout.right)
        if self.formula.op == "mean":
            return left
        terms = over(left, right) if self.ratio else minus(left, right)
        return self.settle(terms, float(self.ratio))

    def settle(self, terms: IntervalArray, value: float) -> IntervalArray:
        """A group against itself is at parity beyond doubt."""
        same = self.layout.left == self.layout.right
        return IntervalArray(*(np.where(same, value, part) for part in terms)) if same.any() else terms

    def upright(self, spans: IntervalArray) -> IntervalArray:
        """Turned so that the figure is the largest of its terms."""
        return spans.negated() if self.ratio else spans

    def could_be_largest(self, z: float) -> NDArray[np.bool_]:
        """For each term, whether its upper bound reaches the lower bound of its figure."""
        terms, figures = self.upright(self.terms(z)), self.upright(self.spans(z))
        surely_smaller: NDArray[np.bool_] = terms.high < figures.low[:, None]
        return ~surely_smaller

    def _spans(self, z: float) -> IntervalArray:
        if self.formula.op not in EXTREMES:
            return _averaged(self.terms(z), independent=self.independent)
        if self.crowded:
            return self._envelope(z)
        count = self.layout.left.shape[1]
        claims = count - 1 if self.formula.op == "ratio_to_highest" else count / 2
        plain, strict = self.upright(self.terms(z)), self.upright(self.terms(shared_among(z, claims)))
        parity = -float(self.ratio)
        value, low, high = (
            np.fmax.reduce(part, axis=1, initial=parity) for part in (plain.value, strict.low, plain.high)
        )
        return self.upright(IntervalArray(value, low, high))

    def _envelope(self, z: float) -> IntervalArray:
        plain, strict = self.operands(shared_among(z, 2)), self.operands(shared_among(z, len(self.estimates)))
        figures = []
        for name in self.formula.metrics:
            own = np.flatnonzero([metric == name for metric, _ in self.estimates])
            loose, sure = plain.take(own), strict.take(own)
            top = np.array([loose.value.max(), sure.low.max(), loose.high.max()])
            bottom = np.array([loose.value.min(), sure.high.min(), loose.low.min()])
            with np.errstate(all="ignore"):
                figures.append(-np.where(top > 0, bottom / top, np.inf) if self.ratio else top - bottom)
        return self.upright(IntervalArray(*np.max(figures, axis=0, initial=-float(self.ratio))[:, None]))


class DisparityChange:
    """One formula in two records. `steps` holds each operand's own contrast, where both records have it."""

    def __init__(self, old: Disparity, new: Disparity, steps: Mapping[OperandKey, Contrast]) -> None:
        self.old, self.new, self._steps = old, new, steps
        self.aligned = list(old.estimates) == list(new.estimates) == list(steps) and not new.crowded
        self.any_paired = any(step.paired for step in steps.values())
        self.paired = self.aligned and all(step.paired for step in steps.values())
        self._rows = set(old.layout.rows).intersection(new.layout.rows)
        self.bounds: Callable[[float], dict[Group, Bounds]] = cache(self._bounds)

    def has(self, row: Group) -> bool:
        return row in self._rows

    def _bounds(self, z: float) -> dict[Group, Bounds]:
        rows = self.new.layout.rows
        with np.errstate(all="ignore"):
            if not self.aligned:
                rows = [row for row in rows if self.has(row)]
                old, new = (
                    side.spans(z).take(np.array([side.layout.rows.index(row) for row in rows], dtype=np.intp))
                    for side in (self.old, self.new)
                )
                return _listed(rows, self._between(old, new))
            if self.new.formula.op in EXTREMES:
                return _listed(rows, self._extreme(shared_among(z, 2)))
            return _listed(rows, _averaged(self._terms(z), independent=self.new.independent))

    def _between(self, old: IntervalArray, new: IntervalArray) -> IntervalArray:
        if self.any_paired:
            return IntervalArray(new.value - old.value, new.low - old.high, new.high - old.low)
        return minus(new, old)

    def _terms(self, z: float) -> IntervalArray:
        steps, layout = self._steps.values(), self.new.layout
        moves = _spans([step.delta for step in steps], [step.bounds(z) for step in steps])
        moves = moves.negated() if self.new.formula.complement else moves
        left, right = moves.take(layout.left), moves.take(layout.right)
        if self.new.formula.op == "mean":
            return left
        if not self.new.ratio:
            return self.new.settle(minus(left, right), 0.0)
        # a'/b' - a/b is (da - (a/b) db) / b', in which the moves da and db keep the precision that pairing gave them.
        was, base = self.old.terms(z), self.new.operands(z).take(layout.right)
        top = minus(left, right.times(was.value))
        doubt = np.where(
            right.value == 0, 0.0, np.abs(right.value) * np.maximum(was.high - was.value, was.value - was.low)
        )
        ends = np.array([end / part for end in (top.low - doubt, top.high + doubt) for part in (base.low, base.high)])
        known = (base.low * base.high > 0) & ~np.isnan(ends).any(axis=0)
        low, high = np.where(known, ends.min(axis=0), -np.inf), np.where(known, ends.max(axis=0), np.inf)
        return self.new.settle(IntervalArray(top.value / base.value, low, high), 0.0)

    def _extreme(self, z: float) -> IntervalArray:
        """The tighter of two bounds, each at half the error: from the figure's two estimates, and from its terms' moves.

        The largest term rose by at least as much as the term that was largest, and by at most as much as the one that
        is now. Which those are is unknown, so every term that could be either is allowed for.
        """
        upright = self.new.upright
        old, new = upright(self.old.spans(z)), upright(self.new.spans(z))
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
        self._change, self._row, self.paired = change, row, change.paired
        extreme = change.new.formula.op in EXTREMES
        self.method = "simultaneous bounds over the groups" if extreme else "MOVER bounds from the groups' changes"

    def bounds(self, z: float) -> Bounds:
        return self._change.bounds(z)[self._row]
