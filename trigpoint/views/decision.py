"""The one place where a record's judgement meets the waivers and reviews over it."""

from dataclasses import dataclass

from trigpoint.core.approvals import Approvals
from trigpoint.core.decision import WORST_FIRST, Gate, RuleResult, strongest_action
from trigpoint.core.record import Record, RunStart
from trigpoint.gate.approvals import apply_approvals
from trigpoint.registry.interface import Reader
from trigpoint.system.identity import now


@dataclass(frozen=True)
class Gated:
    """A stored record, and its decision today."""

    record: Record
    gate: Gate
    later: RunStart | None
    """The model's last run, if it came after this record and is no candidate."""
    later_finished: bool


def decision_at(record: Record, approvals: Approvals, moment: str) -> Gate:
    """The record's judgement, under the reviews of it and the waivers that hold at that moment."""
    return apply_approvals(judgement_of(record), approvals, record.id, moment)


def decision_today(reader: Reader, record: Record) -> Gate:
    """The record's judgement, under the approvals that the log holds now."""
    return decision_at(record, reader.approvals(record.model.id), now())


def with_decision(record: Record, approvals: Approvals) -> Record:
    """A record that has just been judged, ready to be stored with the decision that its run ends on."""
    decision = decision_at(record, approvals, now())
    if decision == record.gate:
        return record
    return record.model_copy(update={"judgement": record.gate, "gate": decision})


def judgement_of(record: Record) -> Gate:
    """What the rules and notices raised, before any waiver or review."""
    if record.judgement is not None:
        return record.judgement
    if not any(rule.approval for rule in record.gate.rules):
        return record.gate
    # A record of release 0.1.0 holds only the waived gate. Its findings are untouched, and say what was lifted.
    rules = map(_from_findings, record.gate.rules)
    return Gate.of(rules, record.gate.notices, record.gate.failed, record.gate.skipped)


def reviewable(record: Record) -> dict[str, str]:
    """What raises `open-review` before any approval, in words, by the id that a review names."""
    judgement = judgement_of(record)
    words = {}
    for rule in judgement.rules:
        if rule.raised == "open-review":
            raising = (finding.message for finding in rule.findings if finding.raised == rule.raised)
            words[rule.id] = next(raising, rule.metric)
    return words | {notice.id: notice.message for notice in judgement.notices if notice.raised == "open-review"}


def _from_findings(rule: RuleResult) -> RuleResult:
    if rule.approval is None:
        return rule
    found = {finding.verdict for finding in rule.findings}
    verdict = next((verdict for verdict in WORST_FIRST if verdict in found), "no-evidence")
    raised = strongest_action(*(finding.raised for finding in rule.findings)) if rule.findings else rule.action
    return rule.model_copy(update={"verdict": verdict, "raised": raised, "approval": None})
