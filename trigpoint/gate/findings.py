"""One bound of a rule judged on one measurement, and put in words."""

import math
from dataclasses import dataclass
from typing import Any, get_args

from trigpoint.core.decision import Finding, strongest_action
from trigpoint.core.intervals import as_bounds, as_interval
from trigpoint.core.measurement import Measurement
from trigpoint.core.policy import Action, Bound, Rule
from trigpoint.core.wording import capital, interval_words, number, numbers_apart, plural, subject_words
from trigpoint.gate.sample_size import is_decided_with, is_limited_by_baseline, samples_needed
from trigpoint.gate.thresholds import LOW_WHEN_FEW
from trigpoint.stats.direction import direction, worsened_by
from trigpoint.stats.disparities import OperandKey
from trigpoint.stats.worsening import Worsening

PASS_LEVEL = 0.05
"""A regression rule passes on its one-sided 95% bound, whatever the plan's alpha."""


@dataclass(frozen=True, eq=False)
class Regression:
    """A change that a `max_regression` will judge, once the tests of the whole policy have been corrected together."""

    rule: Rule
    measurement: Measurement
    worsening: Worsening
    note: str
    """Follows the values in the finding's message."""
    fixed_overall: bool = False
    """Whether it is an overall figure of the baseline's own items, where a move is a count of what happened."""
    beyond_spread: bool = False
    """Whether it is a gross harm that the baseline's spread cannot explain."""
    without: frozenset[OperandKey] = frozenset()
    """The groups under `min_n` that a figure across groups leaves out."""

    @property
    def tolerance(self) -> float:
        return self.rule.max_regression or 0.0


def bounds_of(rule: Rule) -> list[Bound]:
    """The bounds that the rule sets."""
    return [bound for bound in get_args(Bound) if getattr(rule, bound) is not None]


def worse_sign(bound: Bound) -> int:
    """-1 for a floor and 1 for a ceiling. With values multiplied by it, a floor is judged as a ceiling is."""
    return -1 if bound == "floor" else 1


def subject_of(named: Measurement | Rule) -> str:
    """What is measured, in words."""
    return subject_words(named.metric, named.by, named.group, named.of)


def reason_of(measurement: Measurement) -> str:
    """Why it is undefined, as a clause."""
    return (measurement.reason or "").rstrip(".")


def exceeds(value: float, bound: float) -> bool:
    """0.6 / 0.75 is a hair under 0.8 in floating point, and is no breach of the four-fifths rule."""
    return value - bound > 1e-12 * max(abs(value), abs(bound))


def finding_on(measurement: Measurement, bound: Bound, predicate: str, **fields: Any) -> Finding:
    """The message is the measurement's name followed by `predicate`."""
    subject = subject_of(measurement)
    facts = {"group": measurement.group, "of": measurement.of, "value": measurement.value, "n": measurement.n}
    return Finding(bound=bound, message=f"{capital(subject)} {predicate}.", **facts | fields)


def undecided(
    rule: Rule, measurement: Measurement, bound: Bound, predicate: str, *, suspect: bool = False, **fields: Any
) -> Finding:
    """An inconclusive finding. If `suspect`, it raises the rule's action, but a review in place of a block."""
    raised = rule.on_inconclusive
    if suspect:
        raised = strongest_action(raised, "open-review" if rule.action == "block-release" else rule.action)
    return finding_on(measurement, bound, predicate, verdict="inconclusive", suspect=suspect, raised=raised, **fields)


def not_judged(rule: Rule, measurement: Measurement, bound: Bound) -> Finding:
    """For a measurement under the rule's `min_n`."""
    predicate = f"is not judged: it rests on {_samples(measurement)}, under the rule's min_n of {rule.min_n:,}"
    return finding_on(measurement, bound, predicate, verdict="not-judged")


def undefined(rule: Rule, measurement: Measurement, bound: Bound) -> Finding:
    """For one undefined measurement, among others that the rule can judge."""
    return undecided(rule, measurement, bound, f"is undefined, because {reason_of(measurement)}")


def lost(rule: Rule, old: Measurement, new: Measurement | None, bound: Bound, *, suspect: bool) -> Finding:
    """For a measurement of the baseline that is now missing or undefined. If `suspect`, it opens a review."""
    now = "is no longer measured" if new is None else f"is now undefined, because {reason_of(new)}"
    n = 0 if new is None else new.n
    predicate = f"was {number(old.value)} in the baseline and {now}"
    raised = rule.on_inconclusive
    if suspect:
        raised = strongest_action(raised, "open-review")
    fields = {"value": None, "n": n, "old": old.value, "suspect": suspect, "raised": raised}
    return finding_on(old, bound, predicate, verdict="inconclusive", **fields)


def no_evidence(rule: Rule, bound: Bound, why: str, *, raised: Action | None) -> Finding:
    """For a bound that has nothing at all to judge."""
    subject = subject_of(rule)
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
    by_interval = rule.decide == "interval" or (measurement.metric in LOW_WHEN_FEW and not breached)
    if by_interval and not certain:
        end_across_limit = best if breached else worst
        return _left_open(rule, measurement, bound, predicate, value, end_across_limit, breached=breached)
    if not breached:
        return finding_on(measurement, bound, predicate, ci=measurement.ci, verdict="pass")
    if not certain and measurement.ci is None:
        predicate += "; that is not certain, as it has no interval"
    elif not certain:
        predicate += f"; that is not certain, as its interval is {_interval_on_samples(measurement)}"
    return finding_on(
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
    """Where the interval decides, for an interval whose `end` lies on the other side of the limit from the value."""
    needed = None
    if measurement.ci is None:
        predicate += ", but it has no interval to decide by"
    else:
        margin = abs(value - getattr(rule, bound))
        needed = samples_needed(measurement.n, lambda times: abs(end - value) / math.sqrt(times) < margin)
        predicate += f", but its interval ({_interval_on_samples(measurement)}) leaves that undecided"
        predicate += _would_settle(needed)
    raised = rule.on_inconclusive
    if breached:
        raised = strongest_action(raised, "investigate")
    fields = {"ci": measurement.ci, "raised": raised, "suspect": breached, "needed_n": needed}
    return finding_on(measurement, bound, predicate, verdict="inconclusive", **fields)


def judge_unchanged(new: Measurement) -> Finding:
    """The baseline's own outputs cannot be a regression, however few they are."""
    predicate = f"is unchanged at {number(new.value)}: the outputs are the baseline's"
    return finding_on(new, "max_regression", predicate, verdict="pass", old=new.value, delta=0.0)


def judge_handful(rule: Rule, old: Measurement, new: Measurement) -> Finding:
    """For a tiny group of rolling data, whose figure has no interval that can be trusted."""
    before, after = old.value or 0.0, new.value or 0.0
    predicate = f"{moved_words(before, after)}, but {_samples(new)} against {old.n or 0:,} are too few to compare"
    return undecided(rule, new, "max_regression", predicate, old=before, delta=after - before)


def judge_untested(rule: Rule, new: Measurement, before: float, after: float) -> Finding:
    """With no interval, chance can be neither blamed nor ruled out."""
    looks_beyond = exceeds(worsened_by(before, after, direction(new)), rule.max_regression or 0.0)
    side = "beyond" if looks_beyond else "within"
    predicate = (
        f"{moved_words(before, after)}, {side} the tolerance of {number(rule.max_regression)}, "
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
    moved = moved_words(contrast.old.value, contrast.new.value) + regression.note
    the_tolerance = f"the tolerance of {number(rule.max_regression)}"

    looks_beyond = exceeds(worsening.amount, regression.tolerance)
    if looks_beyond and worsening.better is None:
        moved += _either_way(new)
    if looks_beyond and p_beyond <= alpha:
        predicate = f"{moved}, which is worse than {the_tolerance} by more than chance can explain"
        return finding_on(new, "max_regression", predicate, verdict="breach", raised=rule.action, certain=True, **facts)
    if looks_beyond and regression.beyond_spread:
        predicate = f"{moved}, which is worse than {the_tolerance} by more than the baseline's spread can explain"
        return finding_on(new, "max_regression", predicate, verdict="breach", raised=rule.action, certain=True, **facts)
    if not looks_beyond and worsening.p_within(regression.tolerance) <= PASS_LEVEL:
        return finding_on(new, "max_regression", f"{moved}, within {the_tolerance}", verdict="pass", **facts)

    suspect = looks_beyond and p_worse <= alpha
    if suspect:
        predicate = f"{moved}, a real worsening that is probably, but not certainly, beyond {the_tolerance}"
    elif looks_beyond and regression.fixed_overall:
        suspect = True
        predicate = f"{moved} on the baseline's own items, which is past {the_tolerance}"
    else:
        predicate = f"{moved}, but {_samples(new)} cannot show whether it is within {the_tolerance}"
    needed, advice = _what_would_settle(regression, alpha)
    predicate += advice
    return undecided(rule, new, "max_regression", predicate, suspect=suspect, needed_n=needed, **facts)


def _either_way(measurement: Measurement) -> str:
    """For a figure that has no better direction."""
    if measurement.metric == "mean_score":
        return " (a move either way counts; `values` gives a score its direction)"
    return " (a move either way counts)"


def _what_would_settle(regression: Regression, alpha: float) -> tuple[int | None, str]:
    """The samples that the window would need, and the words that end the finding."""
    worsening, tolerance = regression.worsening, regression.tolerance
    needed = samples_needed(regression.measurement.n, lambda times: is_decided_with(times, worsening, tolerance, alpha))
    could_be_a_breach = needed is not None and worsening.amount > tolerance
    if tolerance and not could_be_a_breach and is_limited_by_baseline(worsening, tolerance):
        return None, "; the baseline's size is the limit, so it takes a larger baseline to settle it"
    if needed is None and not worsening.contrast.paired:
        return None, "; no larger window would settle it against this baseline"
    return needed, _would_settle(needed)


def moved_words(old: float, new: float) -> str:
    """Such as "fell from 0.800 to 0.755"."""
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
