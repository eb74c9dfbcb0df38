"""One bound of a rule judged on one measurement, and put in words."""

import math
from collections.abc import Callable
from typing import Any, Literal

from trigpoint.core.decision import Finding, strongest_action
from trigpoint.core.intervals import Z_ONE_SIDED, as_interval, z_of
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


def bounds_of(rule: Rule) -> list[Bound]:
    every: tuple[Bound, ...] = ("floor", "ceiling", "max_regression")
    return [bound for bound in every if getattr(rule, bound) is not None]


def exceeds(value: float, bound: float) -> bool:
    """0.6 / 0.75 is a hair under 0.8 in floating point, and is no breach of the four-fifths rule."""
    return value - bound > 1e-12 * max(abs(value), abs(bound))


def _finding(measurement: Measurement, bound: Bound, said: str, **fields: Any) -> Finding:
    subject = subject_words(measurement.metric, measurement.by, measurement.group, measurement.of)
    facts = {"group": measurement.group, "of": measurement.of, "value": measurement.value, "n": measurement.n}
    return Finding(bound=bound, message=f"{subject[0].upper()}{subject[1:]} {said}.", **facts | fields)


def undecided(
    rule: Rule, measurement: Measurement, bound: Bound, said: str, *, suspect: bool = False, **fields: Any
) -> Finding:
    raised = strongest_action(rule.on_inconclusive, _MILDER[rule.action] if suspect else None)
    return _finding(measurement, bound, said, verdict="inconclusive", suspect=suspect, raised=raised, **fields)


def not_judged(rule: Rule, measurement: Measurement, bound: Bound) -> Finding:
    said = (
        f"is not judged: it rests on {plural(measurement.n or 0, 'sample')}, under the rule's min_n of {rule.min_n:,}"
    )
    return _finding(measurement, bound, said, verdict="not-judged")


def undefined(rule: Rule, measurement: Measurement, bound: Bound) -> Finding:
    return undecided(rule, measurement, bound, f"is undefined, because {(measurement.reason or '').rstrip('.')}")


def lost(rule: Rule, old: Measurement, new: Measurement | None, bound: Bound) -> Finding:
    now = "is no longer measured" if new is None else f"is now undefined, because {(new.reason or '').rstrip('.')}"
    said = f"was {number(old.value)} in the baseline and {now}"
    return undecided(rule, old, bound, said, suspect=True, value=None, n=new.n if new else 0, old=old.value)


def no_evidence(rule: Rule, bound: Bound, why: str, *, raised: Action | None) -> Finding:
    subject = subject_words(rule.metric, rule.by, rule.group, rule.of)
    message = f'The {bound} on {subject} in "{rule.check}" has nothing to judge: {why}.'
    return Finding(group=rule.group, of=rule.of, bound=bound, verdict="no-evidence", raised=raised, message=message)


def judge_level(rule: Rule, measurement: Measurement, bound: Bound, value: float, note: str = "") -> Finding:
    limit, ci = getattr(rule, bound), measurement.ci
    low, high = ci or (None, None)
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    sign, worst, best = (-1, low, high) if bound == "floor" else (1, high, low)
    past = exceeds(sign * value, sign * limit)
    certain = past and math.isfinite(best) and exceeds(sign * best, sign * limit)
    clear = not past and math.isfinite(worst) and not exceeds(sign * worst, sign * limit)
    exact = measurement.kind == "count"
    shown, line = numbers_apart(value, limit) if past else (number(value), number(limit))
    side = "within" if bound == "ceiling" and not past else "above" if (bound == "floor") != past else "below"
    said = f"is {shown}{note}, {'at' if not past and shown == line else side} the {bound} of {line}"
    spread = f"{interval_words(ci)} on {plural(measurement.n or 0, 'sample')}"
    if rule.decide == "interval" and not (certain or clear or exact):
        if ci is None:
            said, needed = f"{said}, but it has no interval to decide by", None
        else:
            reach = abs((best if past else worst) - value)
            needed = _needed(measurement.n, lambda times: reach / math.sqrt(times) < abs(value - limit))
            said += f", but its interval ({spread}) leaves that undecided{_would_settle(needed)}"
        raised = strongest_action(rule.on_inconclusive, "investigate" if past else None)
        fields = {"verdict": "inconclusive", "raised": raised, "suspect": past, "needed_n": needed}
        return _finding(measurement, bound, said, ci=ci, **fields)
    if not past:
        return _finding(measurement, bound, said, ci=ci, verdict="pass")
    if not (certain or exact):
        said += f"; that is not certain, as {'it has no interval' if ci is None else f'its interval is {spread}'}"
    return _finding(measurement, bound, said, ci=ci, verdict="breach", raised=rule.action, certain=certain or exact)


def judge_unchanged(new: Measurement) -> Finding:
    said = f"is unchanged at {number(new.value)}: the outputs are the baseline's"
    return _finding(new, "max_regression", said, verdict="pass", old=new.value, delta=0.0)


def judge_untested(rule: Rule, new: Measurement, before: float, after: float) -> Finding:
    """With no interval, chance can be neither blamed nor ruled out."""
    past = exceeds(worsened_by(before, after, direction(new)), rule.max_regression or 0.0)
    said = (
        f"{_moved(before, after)}, {'beyond' if past else 'within'} the tolerance of {number(rule.max_regression)}, "
        "but it has no interval to tell that from chance"
    )
    return undecided(rule, new, "max_regression", said, suspect=past, old=before, delta=after - before)


def judge_regression(
    rule: Rule, new: Measurement, worsening: Worsening, *, p_beyond: float, p_worse: float, alpha: float, note: str = ""
) -> Finding:
    """`p_beyond` and `p_worse` are corrected, and speak of the tolerance and of zero."""
    contrast, tolerance, limit = worsening.contrast, rule.max_regression or 0.0, number(rule.max_regression)
    ci = as_interval(contrast.interval())
    facts: dict[str, Any] = {"value": contrast.new.value, "old": contrast.old.value, "delta": contrast.delta}
    facts |= {"ci": ci, "paired": contrast.paired}
    moved = _moved(contrast.old.value, contrast.new.value) + note
    past = exceeds(worsening.amount, tolerance)
    if past and p_beyond <= alpha:
        said = f"{moved}, which is worse than the tolerance of {limit} by more than chance can explain"
        return _finding(new, "max_regression", said, verdict="breach", raised=rule.action, certain=True, **facts)
    if not past and worsening.p_within(tolerance) <= PASS_LEVEL:
        return _finding(new, "max_regression", f"{moved}, within the tolerance of {limit}", verdict="pass", **facts)
    needed = _needed(new.n, lambda times: _settles(worsening, tolerance, times, alpha))
    suspect = past and p_worse <= alpha
    said = f"{moved}, but {plural(new.n or 0, 'sample')} cannot show whether it is within the tolerance of {limit}"
    if suspect:
        said = f"{moved}, a real worsening that is probably, but not certainly, beyond the tolerance of {limit}"
    return undecided(
        rule, new, "max_regression", said + _would_settle(needed), suspect=suspect, needed_n=needed, **facts
    )


def _moved(old: float, new: float) -> str:
    if abs(new - old) <= 1e-12:
        return f"stayed at {number(new)}"
    before, after = numbers_apart(old, new)
    return f"{'rose' if new > old else 'fell'} from {before} to {after}"


def _settles(worsening: Worsening, tolerance: float, times: float, alpha: float) -> bool:
    contrast, past = worsening.contrast, worsening.amount > tolerance
    ends = contrast.bounds_with(times, z_of(alpha / 2) if past else Z_ONE_SIDED)
    amounts = [worsened_by(contrast.old.value, contrast.old.value + end, worsening.better) for end in ends]
    return min(amounts) > tolerance if past else max(amounts) <= tolerance


def _needed(n: int | None, settles: Callable[[float], bool]) -> int | None:
    """About how many samples would decide it if the estimate held; None beyond 10,000 times as many."""
    low, high = 1.1, 10_000.0
    if not n or not settles(high):
        return None
    while high > 1.05 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if settles(middle) else (middle, high)
    step = 10 ** max(0, math.floor(math.log10(n * high)) - 1)
    return int(math.ceil(n * high / step) * step)


def _would_settle(needed: int | None) -> str:
    return "" if needed is None else f"; about {needed:,} samples would settle it"
