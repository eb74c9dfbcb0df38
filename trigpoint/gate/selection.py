"""Which measurements a rule speaks of."""

from collections.abc import Iterator
from dataclasses import dataclass

from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.policy import Rule
from trigpoint.diff.pair import MeasurementIndex
from trigpoint.stats.disparities import EXTREMES, Party
from trigpoint.stats.formulas import derive, parties_of


@dataclass(frozen=True)
class Selected:
    """A measurement that a rule judges. Under `min_n`, a figure across groups is taken `without` the small ones."""

    measurement: Measurement
    without: frozenset[Party] = frozenset()


def select(rule: Rule, sheet: MeasurementIndex) -> Iterator[Selected]:
    for measurement in named_by(rule, sheet):
        without: frozenset[Party] = frozenset()
        if rule.min_n and measurement.formula and measurement.formula.op in EXTREMES:
            parties = parties_of(measurement.formula, sheet.operands(measurement.key))
            without = frozenset(party for party, each in parties.items() if (each.n or 0) < rule.min_n)
        if any(group == measurement.group for _, group in without):
            without = frozenset()
        yield Selected(taken_without(measurement, sheet, without), without)


def named_by(rule: Rule, sheet: MeasurementIndex) -> list[Measurement]:
    """The overall value; or with `by` the across-group figure, or else every group."""
    found = [
        measurement
        for measurement in sheet.of_metric(rule.check, rule.metric)
        if sorted(measurement.by) == sorted(rule.by) and rule.of.items() <= measurement.of.items()
    ]
    if rule.group:
        wanted = dict(zip(rule.by, rule.group, strict=True))
        return [each for each in found if each.group and dict(zip(each.by, each.group, strict=True)) == wanted]
    return [each for each in found if not each.group] or [each for each in found if not _outside(each)]


def _outside(measurement: Measurement) -> bool:
    """Rows without a group are no party to a comparison between groups."""
    return None in measurement.group and measurement.formula is not None and measurement.formula.op != "mean"


def taken_without(measurement: Measurement, sheet: MeasurementIndex, without: frozenset[Party]) -> Measurement:
    if not without or measurement.formula is None:
        return measurement
    operands = sheet.operands(measurement.key, without)
    return derive(measurement, measurement.formula, operands, better=measurement.better)


def operands_across(measurement: Measurement, sheet: MeasurementIndex) -> dict[Key, Measurement]:
    """The per-group measurements behind a figure across groups; none for any other."""
    if measurement.formula is None or measurement.group:
        return {}
    return {each.key: each for each in parties_of(measurement.formula, sheet.operands(measurement.key)).values()}
