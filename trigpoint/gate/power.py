"""What each rule can tell with this much data, worked out before it is relied on.

The figures come from the gate's own bounds, taken on a release that changes nothing, and a normal approximation.
"""

import math
from collections.abc import Collection, Iterable, Sequence

from pydantic import Field

from trigpoint.core.intervals import Z95, Z_ONE_SIDED, Level, tail_of, z_of
from trigpoint.core.measurement import Group, Measurement
from trigpoint.core.policy import Rule, Statistics
from trigpoint.core.record import Record
from trigpoint.core.shape import Shape
from trigpoint.core.wording import subject_words
from trigpoint.diff.pair import MeasurementIndex
from trigpoint.gate.findings import PASS_LEVEL, Bound, bounds_of, exceeds
from trigpoint.gate.selection import Selected, select
from trigpoint.stats.contrasts import Contrast, unpaired
from trigpoint.stats.disparities import Disparity, DisparityChange, DisparityContrast
from trigpoint.stats.formulas import count_different_items, levels_of, parties_of
from trigpoint.stats.paired import PairedRate
from trigpoint.stats.worsening import Worsening, direction

POWER = 0.8
CHURN = 0.02
"""The share of paired yes/no outcomes that a harmless release is assumed to flip, half each way."""
CORRELATION = 0.9
"""How closely a harmless release's paired scores are assumed to follow the baseline's."""
_Z_POWER = z_of(1 - POWER)


class Prospect(Shape):
    """What a bound can tell of one measurement."""

    group: Group = ()
    of: dict[str, str] = Field(default_factory=dict)
    n: int | None = None
    detectable: float | None = None
    """The smallest worsening that raises an action four times in five; null if none would, 0 if one is raised now."""
    undecided: float
    """The chance of `inconclusive` if nothing changed."""
    decidable: bool
    """Whether a release can pass at all, other than by repeating the baseline's outputs or improving on them."""


class RulePlan(Shape):
    """One bound of a rule."""

    id: str
    check: str
    subject: str
    """What the rule is about, in words."""
    bound: Bound
    limit: float
    paired: bool
    prospects: tuple[Prospect, ...]
    """One for each measurement that would be judged; with none, the rule has nothing to judge."""


def plan_rules(
    rules: Sequence[Rule], statistics: Statistics, measurements: Iterable[Measurement], *, paired: Collection[str]
) -> list[RulePlan]:
    """Rules on a check that has no measurement here are left out, since nothing can be told of them yet."""
    sheet = MeasurementIndex(measurements)
    measured = {key.check for key in sheet.measurements}
    judged = {
        rule.id: (rule, [each for each in select(rule, sheet) if _is_judged(rule, each.measurement)])
        for rule in rules
        if rule.check in measured
    }
    family = {
        each.measurement.key for rule, found in judged.values() if rule.max_regression is not None for each in found
    }
    level = statistics.alpha / statistics.windows / max(1, len(family))
    return [
        RulePlan(
            id=rule.id,
            check=rule.check,
            subject=subject_words(rule.metric, rule.by, rule.group, rule.of),
            bound=bound,
            limit=getattr(rule, bound),
            paired=rule.check in paired,
            prospects=tuple(
                _of_regression(rule, each, sheet, level, rule.check in paired)
                if bound == "max_regression"
                else _of_level(rule, bound, each.measurement, rule.check in paired)
                for each in found
            ),
        )
        for rule, found in judged.values()
        for bound in bounds_of(rule)
    ]


def paired_checks(record: Record) -> set[str]:
    """The checks that later windows will be compared with item by item."""
    return {name for name, check in record.checks.items() if "outcomes" in check.artifacts and not check.rolling}


def plan_baseline(record: Record) -> list[RulePlan]:
    return plan_rules(record.policy, record.statistics, record.measurements, paired=paired_checks(record))


def _is_judged(rule: Rule, measurement: Measurement) -> bool:
    is_reference = (
        measurement.formula is not None and measurement.group and measurement.group == measurement.formula.reference
    )
    large = measurement.n is None or measurement.n >= (rule.min_n or 0)
    return measurement.value is not None and large and not is_reference


def _prospect(measurement: Measurement, detectable: float, undecided: float, *, decidable: bool) -> Prospect:
    value, better = measurement.value or 0.0, direction(measurement)
    room = {"higher": value, "lower": 1 - value}.get(str(better), max(value, 1 - value))
    possible = math.isfinite(detectable) and (measurement.kind != "rate" or detectable <= room)
    return Prospect(
        group=measurement.group,
        of=measurement.of,
        n=measurement.n,
        detectable=detectable if possible else None,
        undecided=undecided,
        decidable=decidable,
    )


def _of_level(rule: Rule, bound: Bound, measurement: Measurement, same_items: bool) -> Prospect:
    value, limit, sign = measurement.value or 0.0, getattr(rule, bound), 1 if bound == "ceiling" else -1
    margin = sign * (limit - value)
    low, high = (math.inf if end is None else abs(end - value) for end in measurement.ci or (None, None))
    outward, inward = (high, low) if sign > 0 else (low, high)
    error = 0.0 if same_items or measurement.ci is None else (low + high) / (2 * Z95)
    detectable = 0.0 if margin < 0 else margin + _Z_POWER * error
    if rule.decide == "value" or measurement.kind == "count":
        return _prospect(measurement, detectable, 0.0, decidable=True)
    if error and math.isfinite(error):
        undecided = tail_of((margin - outward) / error) - tail_of((margin + inward) / error)
    else:
        undecided = float(-inward <= margin < outward)
    return _prospect(
        measurement, detectable, undecided, decidable=undecided < 0.5 or _could_clear(measurement, sign, limit, outward)
    )


def _could_clear(measurement: Measurement, sign: int, limit: float, reach: float) -> bool:
    """Whether the best that the figure can be would clear the bound with its whole interval."""
    if measurement.kind == "rate":
        return (limit if sign > 0 else 1 - limit) >= Z95**2 / (measurement.size + Z95**2)
    if measurement.formula is not None and measurement.formula.op != "mean":
        parity = 0.0 if measurement.formula.op in ("gap", "difference") else 1.0
        return reach <= sign * (limit - parity)
    return math.isfinite(reach)


def _of_regression(rule: Rule, selected: Selected, sheet: MeasurementIndex, level: float, same_items: bool) -> Prospect:
    measurement, tolerance = selected.measurement, rule.max_regression or 0.0
    usual, best = (_no_change(selected, sheet, same_items, churn) for churn in (CHURN, 0.0))
    if usual is None or best is None:
        return _prospect(measurement, tolerance, 1.0, decidable=False)
    better = direction(measurement)
    ends = {"higher": (0,), "lower": (1,)}.get(str(better), (0, 1))

    def reach(z: float) -> float:
        return max(abs(usual.bounds(z)[end]) for end in ends)

    z = z_of(level / len(ends))
    error = reach(Z_ONE_SIDED) / Z_ONE_SIDED
    if not math.isfinite(reach(z)):
        return _prospect(measurement, math.inf, 1.0, decidable=False)
    detectable = max(tolerance, reach(z)) + _Z_POWER * error
    if isinstance(usual, PairedRate):
        detectable, error = _paired_detectable(usual, tolerance, z), math.sqrt(usual.rises + usual.falls) / usual.size
    slack = tolerance - reach(Z_ONE_SIDED)
    undecided = min(1.0, len(ends) * tail_of(slack / error)) if error else float(slack < 0)
    decidable = exceeds(PASS_LEVEL, Worsening(best, better).p_within(tolerance))
    return _prospect(measurement, detectable, undecided, decidable=decidable)


def _paired_detectable(usual: PairedRate, tolerance: float, z: float) -> float:
    """A paired regression brings its own noise, since each item that falls is one more discordant pair."""
    falls = tolerance * usual.size + 1
    for _ in range(30):
        spread = math.sqrt(usual.rises + usual.falls + falls)
        falls = max(tolerance * usual.size, z * spread + 1) + _Z_POWER * spread
    return falls / usual.size


def _no_change(selected: Selected, sheet: MeasurementIndex, same_items: bool, churn: float) -> Contrast | None:
    measurement, formula = selected.measurement, selected.measurement.formula
    if formula is None:
        level = Level.of(measurement)
        return level and _step(level, same_items and measurement.basis is not None, churn)
    operands = sheet.operands(measurement.key, selected.without)
    parties = parties_of(formula, operands, measurement.group)
    if not (levels := levels_of(formula, parties)) or measurement.value is None:
        return None
    steps = {
        party: step
        for party, level in levels.items()
        if (step := _step(level, same_items and bool(parties[party].basis or parties[party].formula), churn))
    }
    side = Disparity(formula, levels, independent=count_different_items(formula, operands), only=measurement.group)
    return DisparityContrast(
        DisparityChange(side, side, steps), measurement.group, measurement.value, measurement.value
    )


def _step(level: Level, same_items: bool, churn: float) -> Contrast | None:
    if same_items and level.variance is None:
        flips = min(churn / 2, level.value, 1 - level.value) * level.size
        return PairedRate(level, level, flips, flips, level.size)
    if same_items and level.variance is not None:
        level = level._replace(variance=level.variance * (1 - CORRELATION) * churn / CHURN)
    return unpaired(level, level)
