"""Which measurements a rule speaks of."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from trigpoint.core.measurement import Formula, Key, Measurement
from trigpoint.core.policy import Rule
from trigpoint.diff.pair import MeasurementIndex
from trigpoint.stats.disparities import EXTREMES, OperandKey
from trigpoint.stats.formulas import defined_operands


@dataclass(frozen=True)
class Selected:
    """A measurement that a rule judges. Under `min_n`, a figure across groups is taken `without` the small ones."""

    measurement: Measurement
    without: frozenset[OperandKey] = frozenset()


def select(rule: Rule, index: MeasurementIndex) -> Iterator[Selected]:
    """The measurements that a rule names, each as the rule takes it."""
    splits: dict[Hashable, _WithoutSmallGroups] = {}
    for measurement in named_by(rule, index):
        key, formula = measurement.key, measurement.formula
        if not rule.min_n or formula is None or formula.op not in EXTREMES:
            yield Selected(measurement)
            continue
        split = (key.by, key.of, formula)
        if split not in splits:
            splits[split] = _WithoutSmallGroups(formula, key, index, rule.min_n)
        yield splits[split].select(measurement)


def is_too_small(rule: Rule, measurement: Measurement) -> bool:
    """Whether the rule's `min_n` keeps it from judging this measurement."""
    return rule.min_n is not None and measurement.n is not None and measurement.n < rule.min_n


class _WithoutSmallGroups:
    """A formula's operands with fewer than `min_n` items, found once for all the figures of `key`'s split."""

    def __init__(self, formula: Formula, key: Key, index: MeasurementIndex, min_n: int) -> None:
        operands = defined_operands(formula, index.operands(key))
        self._small = frozenset(name for name, operand in operands.items() if (operand.n or 0) < min_n)
        self._small_groups = {group for _, group in self._small}
        self._index = index

    def select(self, measurement: Measurement) -> Selected:
        # A small group's own figure cannot be taken without that group.
        if not self._small or measurement.group in self._small_groups:
            return Selected(measurement)
        return Selected(taken_without(measurement, self._index, self._small), self._small)


def named_by(rule: Rule, index: MeasurementIndex) -> list[Measurement]:
    """The overall value; or with `by` the across-group figure, or else every group."""
    found = [
        measurement
        for measurement in index.of_metric(rule.check, rule.metric)
        if sorted(measurement.by) == sorted(rule.by) and measurement.is_selected_by(rule.of)
    ]
    if rule.group:
        wanted = dict(zip(rule.by, rule.group, strict=True))
        return [each for each in found if each.group and dict(zip(each.by, each.group, strict=True)) == wanted]
    ungrouped = [each for each in found if not each.group]
    return ungrouped or [each for each in found if not _compares_no_group(each)]


def judged_by(rule: Rule, index: MeasurementIndex) -> Iterator[Measurement]:
    """The defined figures that the rule judges, and the groups behind those that are taken across groups."""
    for named in named_by(rule, index):
        for figure in (named, *operands_across(named, index)):
            if figure.value is not None and not is_too_small(rule, figure):
                yield figure


def _compares_no_group(measurement: Measurement) -> bool:
    """Rows without a group take no part in a comparison between groups."""
    return None in measurement.group and measurement.formula is not None and measurement.formula.op != "mean"


def taken_without(measurement: Measurement, index: MeasurementIndex, without: frozenset[OperandKey]) -> Measurement:
    """The figure worked out again, with some of its operands left out."""
    if not without or measurement.formula is None:
        return measurement
    derivation = index.derivation(measurement.key, measurement.formula, without)
    return derivation.figure(measurement, better=measurement.better)


def operands_across(measurement: Measurement, index: MeasurementIndex) -> list[Measurement]:
    """The per-group measurements behind a figure across groups; none for any other."""
    if measurement.formula is None or measurement.group:
        return []
    return list(defined_operands(measurement.formula, index.operands(measurement.key)).values())
