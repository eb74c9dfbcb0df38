"""Whether the standing baseline lets a run become the new one without anyone having seen the result."""

from trigpoint.core.decision import EXIT_CODES, Finding, RuleResult
from trigpoint.core.intervals import SampleEstimate
from trigpoint.core.policy import AGAINST_BASELINE, Action, Rule
from trigpoint.core.record import CheckRecord, Record
from trigpoint.diff.pair import MeasurementIndex
from trigpoint.diff.renaming import under_new_names
from trigpoint.gate.selection import named_by, operands_across
from trigpoint.stats.contrasts import unpaired
from trigpoint.stats.direction import direction, worsened_by
from trigpoint.stats.worsening import Worsening

_OF_MEASURING_AGAIN = ("incomparable", "check-dropped", "repeated-rows", "rows-changed")
"""The notices that follow from measuring the baseline's own revision under a changed plan."""


def holds_back(baseline: Record, as_release: Record) -> bool:
    """`as_release` is the run as the standing baseline judged it.

    A floor that only the new plan has holds nothing back, since a baseline may breach its own floors. Nor does a change
    of plan hold back the baseline's own revision, though any sign that the model behind that name got worse does.
    """
    baseline = under_new_names(baseline, as_release)
    gate = as_release.gate
    if gate.failed:
        return True
    excused = _OF_MEASURING_AGAIN if as_release.model == baseline.model else ()
    if any(_stops(notice.raised) and notice.code not in excused for notice in gate.notices):
        return True
    if _swaps_a_check(baseline, as_release) or any(_is_unseen(baseline, as_release, rule) for rule in baseline.policy):
        return True
    if any(_looks_worse(baseline, as_release, rule) for rule in baseline.policy):
        return True
    return any(
        _stops(finding.raised) and _counts(baseline, as_release, rule, finding)
        for rule in gate.rules
        if _stops(rule.raised)
        for finding in rule.findings
    )


def _swaps_a_check(baseline: Record, record: Record) -> bool:
    """Whether a check went, and one with other outputs came. Under a new name, no figure shows a worse model."""
    gone = [check for name, check in baseline.checks.items() if name not in (*record.checks, *record.out_of_stage)]
    came = [check for name, check in record.checks.items() if name not in baseline.checks]
    return bool(came) and any(not any(has_same_outputs(then, now) for now in came) for then in gone)


def _is_unseen(baseline: Record, record: Record, rule: Rule) -> bool:
    """Whether a regression rule lost its figures in a check whose outputs may be another model's."""
    then, now = baseline.checks.get(rule.check), record.checks.get(rule.check)
    if not rule.compares or then is None or now is None or has_same_outputs(then, now):
        return False
    return bool(named_by(rule, MeasurementIndex.of(baseline))) and not named_by(rule, MeasurementIndex.of(record))


def has_same_outputs(then: CheckRecord, now: CheckRecord) -> bool:
    outputs = now.common.outputs if now.common else now.outputs
    return outputs is not None and then.outputs == outputs


def _looks_worse(baseline: Record, record: Record, rule: Rule) -> bool:
    """Whether a figure that cannot be compared has fallen past a regression rule all the same.

    Other data or settings may explain that, but so may another model under the old name, so a person must look.
    """
    if not rule.compares or record.diff is None:
        return False
    incomparable = {change.key for change in record.diff.metrics if change.change == "incomparable"}
    before, after = MeasurementIndex.of(baseline), MeasurementIndex.of(record)
    parts = {part.key: part for named in named_by(rule, after) for part in operands_across(named, after) or [named]}
    alpha = baseline.statistics.alpha / max(1, len(parts))
    for key, new in parts.items():
        old = before.measurements.get(key)
        if key not in incomparable or old is None or old.value is None or new.value is None:
            continue
        if worsened_by(old.value, new.value, direction(new)) <= (rule.max_regression or 0.0):
            continue
        then, now = SampleEstimate.of(old), SampleEstimate.of(new)
        contrast = unpaired(then, now) if then and now else None
        if contrast is None or Worsening(contrast, direction(new)).p_over(0.0) <= alpha:
            return True
    return False


def _stops(raised: Action | None) -> bool:
    return raised is not None and EXIT_CODES[raised] != 0


def _counts(baseline: Record, record: Record, rule: RuleResult, finding: Finding) -> bool:
    is_standing = any(standing.id == rule.id for standing in baseline.policy)
    is_own_revision = record.model == baseline.model
    if finding.verdict == "no-evidence":
        return is_standing and not is_own_revision
    if finding.bound not in AGAINST_BASELINE and not is_standing:
        return False
    then, now = baseline.checks.get(rule.check), record.checks[rule.check]
    return not (is_own_revision and then is not None and has_same_outputs(then, now))
