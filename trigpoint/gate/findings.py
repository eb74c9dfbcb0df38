"""One bound of a rule judged on one measurement, and put in words."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from trigpoint.core.decision import Finding, strongest_action
from trigpoint.core.intervals import Z_ONE_SIDED, as_bounds, as_interval, z_of
from trigpoint.core.measurement import Measurement
from trigpoint.core.policy import Action, Rule
from trigpoint.core.wording import interval_words, number, numbers_apart, plural, subject_words
from trigpoint.stats.worsening import Worsening, direction, worsened_by

Bound = Literal["floor", "ceiling", "max_regression"]

PASS_LEVEL = 0.05
"""A regression rule passes on its one-sided 95% bound, whatever the plan's alpha."""
_MILDER: dict[Action, Action] = {
    "block-release": "open-review",
    "open-review": "investigate",
    "investigate": "investigate",
}


@dataclass(frozen=True, eq=False)
class Regression:
    """A change that a `max_regression` will judge, once the tests of the whole policy have been corrected together."""

    rule: Rule
    measurement: Measurement
    worsening: Worsening
    note: str
    """Follows the values in the finding's message."""

    @property
    def tolerance(self) -> float:
        return self.rule.max_regression or 0.0


def bounds_of(rule: Rule) -> list[Bound]:
    """The bounds that the rule sets."""
    return [bound for bound in get_args(Bound) if getattr(rule, bound) is not None]


def worse_sign(bound: Bound) -> int:
    """-1 for a floor and 1 for a ceiling. With values multiplied by it, a floor is judged as a ceiling is."""
    return -1 if bound == "floor" else 1


def reason_of(measurement: Measurement) -> str:
    """Why it is undefined, as a clause."""
    return (measurement.reason or "").rstrip(".")


def exceeds(value: float, bound: float) -> bool:
    """0.6 / 0.75 is a hair under 0.8 in floating point, and is no breach of the four-fifths rule."""
    return value - bound > 1e-12 * max(abs(value), abs(bound))


def _finding(measurement: Measurement, bound: Bound, predicate: str, **fields: Any) -> Finding:
    """The message is the measurement's name followed by `predicate`."""
    subject = subject_words(measurement.metric, measurement.by, measurement.group, measurement.of)
    facts = {"group": measurement.group, "of": measurement.of, "value": measurement.value, "n": measurement.n}
    return Finding(bound=bound, message=f"{subject[0].upper()}{subject[1:]} {predicate}.", **facts | fields)


def undecided(
    rule: Rule, measurement: Measurement, bound: Bound, predicate: str, *, suspect: bool = False, **fields: Any
) -> Finding:
    """An inconclusive finding. If `suspect`, it raises at least the next milder action than the rule's."""
    raised = rule.on_inconclusive
    if suspect:
        raised = strongest_action(raised, _MILDER[rule.action])
    return _finding(measurement, bound, predicate, verdict="inconclusive", suspect=suspect, raised=raised, **fields)


def not_judged(rule: Rule, measurement: Measurement, bound: Bound) -> Finding:
    """For a measurement under the rule's `min_n`."""
    predicate = f"is not judged: it rests on {_samples(measurement)}, under the rule's min_n of {rule.min_n:,}"
    return _finding(measurement, bound, predicate, verdict="not-judged")


def undefined(rule: Rule, measurement: Measurement, bound: Bound) -> Finding:
    """For one undefined measurement, among others that the rule can judge."""
    return undecided(rule, measurement, bound, f"is undefined, because {reason_of(measurement)}")


def lost(rule: Rule, old: Measurement, new: Measurement | None, bound: Bound) -> Finding:
    """For a measurement of the baseline that is now missing or undefined."""
    now = "is no longer measured" if new is None else f"is now undefined, because {reason_of(new)}"
    n = 0 if new is None else new.n
    predicate = f"was {number(old.value)} in the baseline and {now}"
    return undecided(rule, old, bound, predicate, suspect=True, value=None, n=n, old=old.value)


def no_evidence(rule: Rule, bound: Bound, why: str, *, raised: Action | None) -> Finding:
    """For a bound that has nothing at all to judge."""
    subject = subject_words(rule.metric, rule.by, rule.group, rule.of)
    message = f'The {bound} on {subject} in "{rule.check}" has nothing to judge: {why}.'
    return Finding(group=rule.group, of=rule.of, bound=bound, verdict="no-evidence", raised=raised, message=message)


def judge_limit(rule: Rule, measurement: Measurement, bound: Bound, value: float, note: str) -> Finding:
    """A floor or a ceiling, on a measurement whose `value` is defined."""
    limit = getattr(rule, bound)
    sign = worse_sign(bound)
    low, high = as_bounds(measurement.ci)
    worst, best = (low, high) if bound == "floor" else (high, low)

    breached = exceeds(sign * value, sign * limit)
    if measurement.kind == "count":
        certain = True
    elif breached:
        certain = math.isfinite(best) and exceeds(sign * best, sign * limit)
    else:
        certain = math.isfinite(worst) and not exceeds(sign * worst, sign * limit)

    predicate = _against_limit(value, limit, bound, note, breached=breached)
    if rule.decide == "interval" and not certain:
        end_across_limit = best if breached else worst
        return _left_open(rule, measurement, bound, predicate, value, end_across_limit, breached=breached)
    if not breached:
        return _finding(measurement, bound, predicate, ci=measurement.ci, verdict="pass")
    if not certain and measurement.ci is None:
        predicate += "; that is not certain, as it has no interval"
    elif not certain:
        predicate += f"; that is not certain, as its interval is {_interval_on_samples(measurement)}"
    return _finding(
        measurement, bound, predicate, ci=measurement.ci, verdict="breach", raised=rule.action, certain=certain
    )


def _against_limit(value: float, limit: float, bound: Bound, note: str, *, breached: bool) -> str:
    """Such as "is 0.790, below the floor of 0.800"."""
    if breached:
        value_words, limit_words = numbers_apart(value, limit)
        side = "below" if bound == "floor" else "above"
    else:
        value_words, limit_words = number(value), number(limit)
        side = "above" if bound == "floor" else "within"
        if value_words == limit_words:
            side = "at"
    return f"is {value_words}{note}, {side} the {bound} of {limit_words}"


def _left_open(
    rule: Rule, measurement: Measurement, bound: Bound, predicate: str, value: float, end: float, *, breached: bool
) -> Finding:
    """Under `decide: interval`, for an interval whose `end` lies on the other side of the limit from the value."""
    needed = None
    if measurement.ci is None:
        predicate += ", but it has no interval to decide by"
    else:
        margin = abs(value - getattr(rule, bound))
        needed = _samples_needed(measurement.n, lambda times: abs(end - value) / math.sqrt(times) < margin)
        predicate += f", but its interval ({_interval_on_samples(measurement)}) leaves that undecided"
        predicate += _would_settle(needed)
    raised = rule.on_inconclusive
    if breached:
        raised = strongest_action(raised, "investigate")
    fields = {"ci": measurement.ci, "raised": raised, "suspect": breached, "needed_n": needed}
    return _finding(measurement, bound, predicate, verdict="inconclusive", **fields)


def judge_unchanged(new: Measurement) -> Finding:
    """The baseline's own outputs cannot be a regression, however few they are."""
    predicate = f"is unchanged at {number(new.value)}: the outputs are the baseline's"
    return _finding(new, "max_regression", predicate, verdict="pass", old=new.value, delta=0.0)


def judge_untested(rule: Rule, new: Measurement, before: float, after: float) -> Finding:
    """With no interval, chance can be neither blamed nor ruled out."""
    looks_beyond = exceeds(worsened_by(before, after, direction(new)), rule.max_regression or 0.0)
    side = "beyond" if looks_beyond else "within"
    predicate = (
        f"{_moved(before, after)}, {side} the tolerance of {number(rule.max_regression)}, "
        "but it has no interval to tell that from chance"
    )
    return undecided(rule, new, "max_regression", predicate, suspect=looks_beyond, old=before, delta=after - before)


def judge_regression(regression: Regression, *, p_beyond: float, p_worse: float, alpha: float) -> Finding:
    """The p-values are corrected ones: `p_beyond` of a worsening beyond the tolerance, and `p_worse` of any."""
    rule, new = regression.rule, regression.measurement
    worsening = regression.worsening
    contrast = worsening.contrast
    facts: dict[str, Any] = {
        "value": contrast.new.value,
        "old": contrast.old.value,
        "delta": contrast.delta,
        "ci": as_interval(contrast.interval()),
        "paired": contrast.paired,
    }
    moved = _moved(contrast.old.value, contrast.new.value) + regression.note
    the_tolerance = f"the tolerance of {number(rule.max_regression)}"

    looks_beyond = exceeds(worsening.amount, regression.tolerance)
    if looks_beyond and p_beyond <= alpha:
        predicate = f"{moved}, which is worse than {the_tolerance} by more than chance can explain"
        return _finding(new, "max_regression", predicate, verdict="breach", raised=rule.action, certain=True, **facts)
    if not looks_beyond and worsening.p_within(regression.tolerance) <= PASS_LEVEL:
        return _finding(new, "max_regression", f"{moved}, within {the_tolerance}", verdict="pass", **facts)

    suspect = looks_beyond and p_worse <= alpha
    if suspect:
        predicate = f"{moved}, a real worsening that is probably, but not certainly, beyond {the_tolerance}"
    else:
        predicate = f"{moved}, but {_samples(new)} cannot show whether it is within {the_tolerance}"
    needed = _samples_needed(new.n, lambda times: _is_decided_with(times, worsening, regression.tolerance, alpha))
    predicate += _would_settle(needed)
    return undecided(rule, new, "max_regression", predicate, suspect=suspect, needed_n=needed, **facts)


def _is_decided_with(times: float, worsening: Worsening, tolerance: float, alpha: float) -> bool:
    """Whether so many times the items, moving in the same proportions, would give a breach or a pass."""
    old = worsening.contrast.old.value

    def worsening_bounds(z: float) -> list[float]:
        return [worsened_by(old, old + end, worsening.better) for end in worsening.contrast.bounds_with(times, z)]

    if worsening.amount > tolerance:
        return min(worsening_bounds(z_of(alpha / 2))) > tolerance
    return max(worsening_bounds(Z_ONE_SIDED)) <= tolerance


def _samples_needed(n: int | None, is_decided_with: Callable[[float], bool]) -> int | None:
    """About how many samples would decide it if the estimate held; None beyond 10,000 times as many."""
    too_few, enough = 1.1, 10_000.0
    if not n or not is_decided_with(enough):
        return None
    while enough > 1.05 * too_few:
        middle = math.sqrt(too_few * enough)
        if is_decided_with(middle):
            enough = middle
        else:
            too_few = middle
    step = 10 ** max(0, math.floor(math.log10(n * enough)) - 1)  # round up to two significant digits
    return int(math.ceil(n * enough / step) * step)


def _moved(old: float, new: float) -> str:
    if abs(new - old) <= 1e-12:
        return f"stayed at {number(new)}"
    before, after = numbers_apart(old, new)
    verb = "rose" if new > old else "fell"
    return f"{verb} from {before} to {after}"


def _samples(measurement: Measurement) -> str:
    return plural(measurement.n or 0, "sample")


def _interval_on_samples(measurement: Measurement) -> str:
    return f"{interval_words(measurement.ci)} on {_samples(measurement)}"


def _would_settle(needed: int | None) -> str:
    return "" if needed is None else f"; about {needed:,} samples would settle it"
