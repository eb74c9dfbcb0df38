"""What each rule can tell with this much data, worked out before it is relied on.

The figures come from the gate's own bounds, taken on a release that changes nothing, and a normal approximation.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import Field

from trigpoint.core.budget import Budget, budget_of
from trigpoint.core.intervals import Z95, Z_ONE_SIDED, SampleEstimate, as_bounds, tail_of, z_of
from trigpoint.core.measurement import Better, Formula, Group, Measurement
from trigpoint.core.policy import Bound, Rule, Statistics
from trigpoint.core.record import Record
from trigpoint.core.shape import Shape
from trigpoint.core.wording import subject_words
from trigpoint.diff.pair import MeasurementIndex
from trigpoint.gate.findings import PASS_LEVEL, bounds_of, exceeds, worse_sign
from trigpoint.gate.lasting import single_level, span_level
from trigpoint.gate.monitored import Monitored
from trigpoint.gate.sample_size import is_limited_by_baseline
from trigpoint.gate.selection import Selected, is_too_small, select
from trigpoint.gate.spans import has_spans
from trigpoint.stats.contrasts import Contrast, unpaired
from trigpoint.stats.direction import direction
from trigpoint.stats.disparities import Disparity, DisparityChange, DisparityContrast
from trigpoint.stats.formulas import Operands, count_different_items, defined_operands, estimates_of
from trigpoint.stats.paired import PairedRate
from trigpoint.stats.stored_intervals import unpaired_figures
from trigpoint.stats.worsening import Worsening

POWER = 0.8
CHURN = 0.02
"""The share of paired yes/no outcomes that a harmless release is assumed to flip, half each way."""
CORRELATION = 0.9
"""How closely a harmless release's paired scores are assumed to follow the baseline's."""
LASTING_FOR = (3, 12)
"""The numbers of windows, besides one, after which the detectable worsening is given."""
_Z_POWER = z_of(1 - POWER)


class _Sizes(NamedTuple):
    """As multiples of the items at hand."""

    baseline: float
    window: float


class _Index(MeasurementIndex):
    """Also keeps the harmless changes that serve all the groups of a split."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        super().__init__(measurements)
        self.changes: dict[Hashable, DisparityChange | None] = {}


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
    limited_by_baseline: bool = False
    """Whether the baseline is so small that an unchanged figure passes in no later window, however large."""
    detectable_after: dict[int, float | None] = Field(default_factory=dict)
    """Where windows are pooled: by their number, `detectable` for a worsening that has lasted that long."""


class RulePower(Shape):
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


def power_of_rules(
    rules: Sequence[Rule],
    statistics: Statistics,
    measurements: Iterable[Measurement],
    *,
    paired: Collection[str],
    rolling: Mapping[str, Monitored] | None = None,
) -> list[RulePower]:
    """Rules on a check that has no measurement here are left out, since nothing can be told of them yet."""
    index = _Index(measurements)
    measured = {key.check for key in index.measurements}
    by_id = {rule.id: rule for rule in rules if rule.check in measured}
    judged = {
        rule_id: [selected for selected in select(rule, index) if _is_judged(rule, selected.measurement)]
        for rule_id, rule in by_id.items()
    }
    regression_rules = [rule_id for rule_id, rule in by_id.items() if rule.max_regression is not None]
    family = {selected.measurement.key for rule_id in regression_rules for selected in judged[rule_id]}
    share = 1 / max(1, len(family))
    fixed = Monitored((Budget(statistics.alpha, statistics.windows),), pooled=False)

    plans = []
    for rule_id, rule in by_id.items():
        same_items = rule.check in paired
        for bound in bounds_of(rule):
            if bound == "max_regression":
                prospects = [
                    _over_windows(rule, each, index, (rolling or {}).get(rule.check, fixed), share, same_items)
                    for each in judged[rule_id]
                ]
            elif bound == "max_new_failures":
                prospects = [_of_new_failures(rule, each.measurement, same_items) for each in judged[rule_id]]
            else:
                prospects = [_of_limit(rule, bound, each.measurement, same_items) for each in judged[rule_id]]
            plans.append(
                RulePower(
                    id=rule_id,
                    check=rule.check,
                    subject=subject_words(rule.metric, rule.by, rule.group, rule.of),
                    bound=bound,
                    limit=getattr(rule, bound),
                    paired=same_items,
                    prospects=tuple(prospects),
                )
            )
    return plans


def paired_checks(record: Record) -> set[str]:
    """The checks that later windows will be compared with item by item."""
    return {name for name, check in record.checks.items() if "outcomes" in check.artifacts and not check.rolling}


def power_of_baseline(record: Record) -> list[RulePower]:
    """What the record's own rules will be able to tell, once it is the baseline."""
    rolling = {
        name: Monitored.under((budget_of(record, name),), panel=check.panel)
        for name, check in record.checks.items()
        if check.rolling
    }
    return power_of_rules(
        record.policy, record.statistics, record.measurements, paired=paired_checks(record), rolling=rolling
    )


def _is_judged(rule: Rule, measurement: Measurement) -> bool:
    formula = measurement.formula
    is_reference = formula is not None and measurement.group and measurement.group == formula.reference
    return measurement.value is not None and not is_too_small(rule, measurement) and not is_reference


def _prospect(measurement: Measurement, detectable: float, undecided: float, *, decidable: bool) -> Prospect:
    possible = math.isfinite(detectable) and detectable <= _room_to_worsen(measurement)
    return Prospect(
        group=measurement.group,
        of=measurement.of,
        n=measurement.n,
        detectable=detectable if possible else None,
        undecided=undecided,
        decidable=decidable,
    )


def _room_to_worsen(measurement: Measurement) -> float:
    if measurement.kind != "rate":
        return math.inf
    value = measurement.value or 0.0
    room_below_and_above = (value, 1 - value)
    return max(room_below_and_above[end] for end in _worse_ends(direction(measurement)))


def _worse_ends(better: Better) -> tuple[int, ...]:
    """Towards which ends of an interval a figure gets worse: 0 is the lower end, and 1 the upper."""
    if better == "higher":
        return (0,)
    if better == "lower":
        return (1,)
    return (0, 1)


def _of_limit(rule: Rule, bound: Bound, measurement: Measurement, same_items: bool) -> Prospect:
    """For a floor or a ceiling. `outward` is how far the interval reaches towards a breach, and `inward` away."""
    value = measurement.value or 0.0
    limit = getattr(rule, bound)
    sign = worse_sign(bound)
    margin = sign * (limit - value)
    below, above = (abs(end - value) for end in as_bounds(measurement.ci))
    outward, inward = (below, above) if bound == "floor" else (above, below)

    error = 0.0
    if not same_items and measurement.ci is not None:
        error = (below + above) / (2 * Z95)
    detectable = 0.0 if margin < 0 else margin + _Z_POWER * error
    if rule.decide == "value" or measurement.kind == "count":
        return _prospect(measurement, detectable, 0.0, decidable=True)

    if error and math.isfinite(error):
        undecided = tail_of((margin - outward) / error) - tail_of((margin + inward) / error)
    elif -inward <= margin < outward:
        undecided = 1.0
    else:
        undecided = 0.0
    decidable = undecided < 0.5 or _could_clear(measurement, sign, limit, outward)
    return _prospect(measurement, detectable, undecided, decidable=decidable)


def _could_clear(measurement: Measurement, sign: int, limit: float, outward: float) -> bool:
    """Whether the best that the figure can be would clear the bound with its whole interval."""
    if measurement.kind == "rate":
        room = limit if sign > 0 else 1 - limit
        return room >= Z95**2 / (measurement.size + Z95**2)  # the width of Wilson's interval at 0 or 1
    if measurement.formula is not None and measurement.formula.op != "mean":
        return outward <= sign * (limit - measurement.formula.parity)
    return math.isfinite(outward)


def _of_new_failures(rule: Rule, measurement: Measurement, same_items: bool) -> Prospect:
    """It takes pairs, and then catches one item more than it allows, however few there are."""
    if not same_items or measurement.basis is None:
        return _prospect(measurement, math.inf, 1.0, decidable=False)
    one_too_many = ((rule.max_new_failures or 0) + 1) / (measurement.n or 1)
    can_be_breached = not exceeds(one_too_many, _room_to_worsen(measurement))
    return _prospect(measurement, one_too_many, float(not can_be_breached), decidable=can_be_breached)


def _over_windows(
    rule: Rule, selected: Selected, index: _Index, check: Monitored, share: float, same_items: bool
) -> Prospect:
    """Each window is taken to be as large as this one, and so is the baseline if there is none yet."""
    figure = selected.measurement
    baseline = (check.baseline_sizes.get(figure.key) or figure.n or 1) / (figure.n or 1)
    pooled = check.pooled and has_spans(figure, index)
    level = share * single_level(check.budgets, pooled=pooled)
    alone = _of_regression(rule, selected, index, level, same_items, _Sizes(baseline, 1))
    if not pooled:
        return alone
    after = {1: alone.detectable}
    for windows in LASTING_FOR:
        length = min(windows, max(budget.windows for budget in check.budgets))
        level = span_level(check.budgets, share, length, 1 / baseline)
        after[windows] = _of_regression(rule, selected, index, level, False, _Sizes(baseline, length)).detectable
    return alone.model_copy(update={"detectable_after": after})


def _of_regression(
    rule: Rule, selected: Selected, index: _Index, alpha: float, same_items: bool, sizes: _Sizes
) -> Prospect:
    measurement = selected.measurement
    tolerance = rule.max_regression or 0.0
    usual = _harmless_release(selected, index, same_items, CHURN, sizes)
    quietest = _harmless_release(selected, index, same_items, 0.0, sizes)
    if usual is None or quietest is None:
        return _prospect(measurement, tolerance, 1.0, decidable=False)

    better = direction(measurement)
    ends = _worse_ends(better)
    z_to_raise = z_of(alpha / len(ends))
    width_to_pass = max(abs(usual.bounds(Z_ONE_SIDED)[end]) for end in ends)
    width_to_raise = max(abs(usual.bounds(z_to_raise)[end]) for end in ends)
    if not math.isfinite(width_to_raise):
        return _prospect(measurement, math.inf, 1.0, decidable=False)

    if isinstance(usual, PairedRate):
        error = math.sqrt(usual.rises + usual.falls) / usual.size
        detectable = _paired_detectable(usual, tolerance, z_to_raise)
    else:
        error = width_to_pass / Z_ONE_SIDED
        detectable = max(tolerance, width_to_raise) + _Z_POWER * error

    slack = tolerance - width_to_pass
    if error:
        undecided = min(1.0, len(ends) * tail_of(slack / error))
    elif slack < 0:
        undecided = 1.0
    else:
        undecided = 0.0
    decidable = exceeds(PASS_LEVEL, Worsening(quietest, better).p_within(tolerance))
    prospect = _prospect(measurement, detectable, undecided, decidable=decidable)
    limited = not same_items and is_limited_by_baseline(Worsening(quietest, better), tolerance)
    return prospect.model_copy(update={"limited_by_baseline": limited})


def _paired_detectable(usual: PairedRate, tolerance: float, z: float) -> float:
    """A paired regression brings its own noise, since each item that falls is one more discordant pair."""
    falls = tolerance * usual.size + 1
    for _ in range(30):
        spread = math.sqrt(usual.rises + usual.falls + falls)
        falls = max(tolerance * usual.size, z * spread + 1) + _Z_POWER * spread
    return falls / usual.size


def _harmless_release(
    selected: Selected, index: _Index, same_items: bool, churn: float, sizes: _Sizes
) -> Contrast | None:
    """The contrast that a release would give if it left the figure where it is."""
    measurement = selected.measurement
    formula = measurement.formula
    if formula is None:
        estimate = SampleEstimate.of(measurement)
        if estimate is None:
            return unpaired_figures(measurement, measurement)
        return _no_move(estimate, churn, sizes, paired=same_items and measurement.basis is not None)

    key = measurement.key
    candidates = index.operands(key, selected.without)
    # Each group's ratio to the highest rests on all the groups, so working it out for each anew would be quadratic.
    if formula.op == "ratio_to_highest" and sizes.baseline == 1:
        shared = (key.check, key.by, key.of, formula, selected.without, churn, sizes, same_items)
        if shared not in index.changes:
            index.changes[shared] = _harmless_change(formula, candidates, None, same_items, churn, sizes)
        change = index.changes[shared]
    else:
        change = _harmless_change(formula, candidates, measurement.group, same_items, churn, sizes)
    if change is None or measurement.value is None:
        return None
    return DisparityContrast(change, measurement.group, measurement.value, measurement.value)


def _harmless_change(
    formula: Formula, candidates: Operands, only: Group | None, same_items: bool, churn: float, sizes: _Sizes
) -> DisparityChange | None:
    """Of a formula's figures, or that of the group `only`."""
    operands = defined_operands(formula, candidates, only)
    estimates = estimates_of(formula, operands)
    if not estimates:
        return None
    steps = {}
    for key, estimate in estimates.items():
        has_outcomes = bool(operands[key].basis or operands[key].formula)
        if step := _no_move(estimate, churn, sizes, paired=same_items and has_outcomes):
            steps[key] = step
    independent = count_different_items(formula, candidates)
    sides = ({key: _with_more_items(each, times) for key, each in estimates.items()} for times in sizes)
    old, new = (Disparity(formula, side, independent=independent, only=only) for side in sides)
    return DisparityChange(old, new, steps)


def _no_move(estimate: SampleEstimate, churn: float, sizes: _Sizes, *, paired: bool) -> Contrast | None:
    if paired:
        if estimate.variance is None:
            flips = min(churn / 2, estimate.value, 1 - estimate.value) * estimate.size
            return PairedRate(estimate, estimate, flips, flips, estimate.size)
        estimate = estimate._replace(variance=estimate.variance * (1 - CORRELATION) * churn / CHURN)
    return unpaired(_with_more_items(estimate, sizes.baseline), _with_more_items(estimate, sizes.window))


def _with_more_items(estimate: SampleEstimate, times: float) -> SampleEstimate:
    variance = None if estimate.variance is None else estimate.variance / times
    return estimate._replace(size=max(1.0, estimate.size * times), variance=variance)
