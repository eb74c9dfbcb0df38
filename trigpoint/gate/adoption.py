"""Whether the standing baseline lets a run become the new one without anyone having seen the result."""

from trigpoint.core.decision import EXIT_CODES, Finding, RuleResult
from trigpoint.core.policy import Action
from trigpoint.core.record import Record

_OF_MEASURING_AGAIN = ("incomparable", "check-dropped", "repeated-rows")
"""The notices that follow from measuring the baseline's own revision under a changed plan."""


def holds_back(baseline: Record, as_release: Record, as_baseline: Record) -> bool:
    """`as_release` is the run as the standing baseline judged it, and `as_baseline` as its own plan alone did.

    What only the new plan objects to holds nothing back: a baseline may breach its own floors. Nor does a change of
    plan hold back the baseline's own revision, though any sign that the model behind that name got worse does.
    """
    gate = as_release.gate
    if gate.failed:
        return True
    excused = {notice.id for notice in as_baseline.gate.notices}
    if as_release.model == baseline.model:
        excused |= {notice.id for notice in gate.notices if notice.code in _OF_MEASURING_AGAIN}
    if any(_stops(notice.raised) and notice.id not in excused for notice in gate.notices):
        return True
    return any(
        _stops(finding.raised) and _counts(baseline, as_release, rule, finding)
        for rule in gate.rules
        if _stops(rule.raised)
        for finding in rule.findings
    )


def _stops(raised: Action | None) -> bool:
    return raised is not None and EXIT_CODES[raised] != 0


def _counts(baseline: Record, record: Record, rule: RuleResult, finding: Finding) -> bool:
    is_standing = any(standing.id == rule.id for standing in baseline.policy)
    is_own_revision = record.model == baseline.model
    if finding.verdict == "no-evidence":
        return is_standing and not is_own_revision
    if finding.bound != "max_regression" and not is_standing:
        return False
    then, now = baseline.checks.get(rule.check), record.checks[rule.check]
    same_outputs = then is not None and now.outputs is not None and then.outputs == now.outputs
    return not (is_own_revision and same_outputs)
