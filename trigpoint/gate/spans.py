"""One figure over each span of windows that ends now, set against the baseline's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from trigpoint.core.intervals import as_interval
from trigpoint.core.measurement import Group, Key, Measurement
from trigpoint.core.spans import Span
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate.pool import PastWindow
from trigpoint.gate.selection import taken_without
from trigpoint.gate.thresholds import LOW_WHEN_FEW
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.direction import direction, worsened_by
from trigpoint.stats.disparities import OperandKey
from trigpoint.stats.formulas import defined_operands, derive
from trigpoint.stats.spans import can_be_pooled, running_figures
from trigpoint.stats.stored_intervals import unpaired_figures
from trigpoint.stats.worsening import Worsening

Pooled = dict[Key, Measurement]
"""A figure and all that it is worked out from, over one span."""


def counted_parts(figure: Measurement, index: MeasurementIndex) -> list[Measurement]:
    """The figures behind it that are counted from items, or itself if it has no formula."""
    if figure.formula is None:
        return [figure]
    return [part for operand in _operands(figure, index) for part in counted_parts(operand, index)]


def _operands(figure: Measurement, index: MeasurementIndex) -> list[Measurement]:
    if figure.formula is None:
        return []
    return list(defined_operands(figure.formula, index.operands(figure.key), figure.group).values())


def has_spans(figure: Measurement, index: MeasurementIndex) -> bool:
    """Whether earlier windows can add to this figure."""
    return any(can_be_pooled(part) and part.metric not in LOW_WHEN_FEW for part in counted_parts(figure, index))


def running(figure: Measurement, index: MeasurementIndex, older: Sequence[PastWindow]) -> list[Pooled]:
    """For the newest window alone, then with each older one too. A formula is applied to its pooled operands."""
    key = figure.key
    if figure.formula is None:
        return [{key: each} for each in running_figures(figure, (past.figures.get(key) for past in older))]
    operands = _operands(figure, index)
    spans: list[Pooled] = [{} for _ in range(len(older) + 1)]
    for operand in operands:
        for pooled, more in zip(spans, running(operand, index, older), strict=True):
            pooled.update(more)
    for pooled in spans:
        by_metric: dict[str, dict[Group, Measurement]] = {metric: {} for metric in figure.formula.metrics}
        for operand in operands:
            by_metric[operand.metric][operand.group] = pooled[operand.key]
        pooled[key] = derive(figure, figure.formula, by_metric, better=figure.better)
    return spans


@dataclass(eq=False)
class SpanChange:
    """From the baseline's figure to the one that is pooled over the record's window and the `older` ones."""

    pair: RecordPair
    old: Measurement
    new: Measurement
    parts: Pooled
    without: frozenset[OperandKey]
    older: Sequence[PastWindow]

    @property
    def length(self) -> int:
        return len(self.older) + 1

    @property
    def amount(self) -> float:
        """By how much it is worse."""
        return worsened_by(self.old.value or 0.0, self.new.value or 0.0, direction(self.new))

    @property
    def strength(self) -> float:
        """In proportion to the worsening in standard errors. It is greatest for the span in which a harm began."""
        return self.amount / math.sqrt(1 / max(1, self.new.n or 0) + 1 / max(1, self.old.n or 0))

    @property
    def revisions(self) -> list[str]:
        """Oldest first."""
        return list(dict.fromkeys([*(past.revision for past in reversed(self.older)), self.pair.new.model.revision]))

    @cached_property
    def worsening(self) -> Worsening | None:
        """None if the figure has no confidence interval."""
        contrast = self._contrast()
        return None if contrast is None else Worsening(contrast, direction(self.new))

    def _contrast(self) -> Contrast | None:
        if self.new.formula is None:
            return unpaired_figures(self.old, self.new)
        pair, key = self.pair, self.new.key
        in_baseline = pair.before.measurements[key]
        before = running(in_baseline, pair.before, ())[0]
        sides = (
            record.model_copy(update={"checks": {key.check: record.checks[key.check]}, "measurements": tuple(figures)})
            for record, figures in ((pair.old, before.values()), (pair.new, self.parts.values()))
        )
        old, new = sides
        return RecordPair(old, new, {}, {}).derived_contrast(self.old, self.new, self.without)

    def stored(self) -> Span:
        """As a finding keeps it."""
        splits = {(key.check, key.by) for key in self.parts}
        metrics = {key.metric for key in self.parts}
        windows = [self.pair.after.measurements, *(past.figures for past in self.older)]
        sizes = (
            figure.n
            for figures in windows
            for key, figure in figures.items()
            if figure.n and key.metric in metrics and (key.check, key.by) in splits
        )
        return Span(
            since=self.older[-1].window,
            windows=self.length,
            value=self.new.value,
            n=self.new.n,
            delta=(self.new.value or 0.0) - (self.old.value or 0.0),
            ci=self.worsening and as_interval(self.worsening.contrast.interval()),
            fewest=min(sizes, default=None),
        )


def span_changes(
    key: Key, pair: RecordPair, older: Sequence[PastWindow], without: frozenset[OperandKey] = frozenset()
) -> Iterator[SpanChange]:
    """Shortest first, from the record's window alone. A span to which its first window adds nothing is left out."""
    old = taken_without(pair.before.measurements[key], pair.before, without)
    shorter = 0
    for reach, parts in enumerate(running(pair.after.measurements[key], pair.after, older)):
        new = parts[key]
        if without:
            new = taken_without(new, MeasurementIndex(parts.values()), without)
        items = sum(part.n or 0 for part in parts.values())
        if new.value is not None and items > shorter:
            yield SpanChange(pair, old, new, parts, without, older[:reach])
        shorter = items
