"""Reviews, waivers, gates and redactions. Each is a new event: nothing rewrites a past decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from pydantic_core import from_json

from trigpoint.core.approvals import Review, Waiver
from trigpoint.core.decision import Gate, RuleResult
from trigpoint.core.errors import InputError, suggest
from trigpoint.core.record import Record
from trigpoint.core.wording import subject_words
from trigpoint.registry.log.bodies import ExperimentBody, GateBody, RedactionBody, ReviewBody, WaiverBody
from trigpoint.registry.log.events import VerifiedEvent
from trigpoint.registry.log.records import named_artifacts, start_of
from trigpoint.registry.reading import (
    approvals_in,
    baselines_in,
    chosen_model,
    corrections_in,
    locate,
    of_kind,
    parsed,
    redacted_in,
)
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage.files import delete_artifact
from trigpoint.registry.store import Registry, stated
from trigpoint.system.identity import actor, now
from trigpoint.views.decision import Gated, decision_at, reviewable


@dataclass(frozen=True)
class Waived:
    """A waiver that has just been logged."""

    waiver: Waiver
    rule: str
    """The rule in words."""
    no_evidence: bool
    """Whether the rule had nothing to judge when last applied, which no waiver lifts."""


@dataclass(frozen=True)
class Redacted:
    """An artifact that has been deleted, and the ids of the records that named it."""

    sha256: str
    records: list[str]
    baselines: list[str]
    """The models whose baseline has lost the artifact."""


@dataclass(frozen=True)
class _ArtifactUse:
    """One place where a record or an experiment names an artifact."""

    event: VerifiedEvent
    name: str
    sha256: str


def gate_again(registry: Registry, reference: str | None, model: str | None) -> Gated:
    """Apply today's reviews and waivers to a stored record, and log the outcome."""
    registry.check_signer()
    with registry.writing(admin=False) as (log, key):
        event = locate(log, registry.folder, reference, model)
        record = parsed(event, log.record_bytes(event))
        events = log.events(record.model.id)
        if correction := corrections_in(events).get(record.id):
            raise InputError(
                f"Record {record.id[:12]} has been superseded, so it can no longer release anything. "
                f"Gate its correction: `trigpoint gate {correction[:12]}`."
            )
        adopted = {baseline.record for baseline in of_kind(events, "baseline")}
        if record.as_baseline and not record.gate.failed and record.id not in adopted:
            raise InputError(
                f"Record {record.id[:12]} was judged as a new baseline but never became one, so no baseline has "
                f"judged it. Run it again, or adopt it: `trigpoint baseline {record.id[:12]} --reason TEXT`."
            )
        gate = decision_at(record, approvals_in(events), now())
        applied = {rule.id: rule.approval for rule in gate.rules if rule.approval}
        applied |= {notice.id: notice.approval for notice in gate.notices if notice.approval}
        with log.appending(key) as appender:
            body = GateBody(digest=event.record_digest, decision=gate.decision, approvals=applied)
            appender.add(record.model.id, body, record.id)
    for later in reversed(of_kind(events[event.number :], "run-started", "record")):
        run = start_of(later)
        if not run.candidate:
            return Gated(record, gate, run, later_finished=later.kind == "record")
    return Gated(record, gate, None, later_finished=False)


def review_findings(
    registry: Registry,
    reference: str | None,
    model: str | None,
    *,
    findings: Sequence[str] | None,
    outcome: Literal["accepted", "rejected"],
    reviewer: str | None,
    reason: str,
) -> tuple[list[Review], Gate]:
    """Close findings by id: with none named, the only open one; with `findings=None`, all that are open."""
    reviewer = (reviewer or "").strip() or actor()
    reason = stated(reason)
    with registry.writing(admin=True) as (log, key):
        event = locate(log, registry.folder, reference, model)
        record = parsed(event, log.record_bytes(event))
        closed = approvals_in(log.decisions(record.model.id)).of_record(record.id)
        chosen = _chosen_findings(record, findings, set(closed))
        with log.appending(key) as appender:
            for finding in chosen:
                body = ReviewBody(
                    digest=event.record_digest, finding=finding, outcome=outcome, reviewer=reviewer, reason=reason
                )
                appender.add(record.model.id, body, record.id)
        approvals = approvals_in(log.decisions(record.model.id))
    return list(approvals.reviews[-len(chosen) :]), decision_at(record, approvals, now())


def _chosen_findings(record: Record, named: Sequence[str] | None, closed: set[str]) -> list[str]:
    known = reviewable(record)
    name = f"Record {record.id[:12]}"
    if not known:
        message = f"{name} has no open-review finding; its decision was {record.gate.decision}."
        if record.gate.decision == "block-release":
            message += " A blocked release needs a fix, or `trigpoint waive`."
        raise InputError(message)
    listing = "".join(f"\n  {finding}  {words}" for finding, words in known.items())
    if not named:
        still_open = [finding for finding in known if finding not in closed]
        if not still_open:
            raise InputError(f"{name} has been reviewed. To decide anew, name the finding with --finding:{listing}")
        if named is not None and len(still_open) > 1:
            raise InputError(f"{name} has several findings. Name one with --finding, or give --all:{listing}")
        return still_open
    chosen = []
    for given in named:
        matches = [finding for finding in known if given and finding.startswith(given)]
        if given in known:
            matches = [given]
        if len(matches) != 1:
            raise InputError(f'{name} has no single open-review finding "{given}". It has:{listing}')
        chosen += matches
    return list(dict.fromkeys(chosen))


def expiry(given: str) -> str:
    """A date (good through that day, UTC), a moment, or a number of days such as 30d."""
    today = datetime.fromisoformat(now())
    try:
        if days := re.fullmatch(r"(\d+)d", given):
            moment = today + timedelta(days=int(days[1]))
        elif re.fullmatch(r"\d{4}-?\d\d-?\d\d", given):
            moment = datetime.combine(date.fromisoformat(given) + timedelta(days=1), datetime.min.time(), UTC)
        else:
            moment = datetime.fromisoformat(given)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f'--expires "{given}" is not understood. Write it as 2031-03-31, 2031-03-31T12:00Z or 30d.'
        ) from None
    if moment.replace(microsecond=0) <= today:
        raise InputError(f'--expires "{given}" has passed already; it is now {now()}. Give a later time.')
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def waive_rule(registry: Registry, rule: str, model: str | None, *, reason: str, expires: str | None) -> Waived:
    """Lift a rule until `expires`. None withdraws the waiver, by logging one that ends now."""
    reason = stated(reason)
    until = now() if expires is None else expiry(expires)
    with registry.writing(admin=True) as (log, key):
        model = chosen_model(log.models(), registry.folder, model)
        found = _rule(log, model, rule)
        if expires is None and found.id not in approvals_in(log.decisions(model)).in_force(until):
            raise InputError(f'Rule {found.id} of "{model}" has no waiver in force, so there is none to withdraw.')
        with log.appending(key) as appender:
            appender.add(model, WaiverBody(rule=found.id, reason=reason, expires=until))
        waiver = approvals_in(log.decisions(model)).waivers[-1]
    return Waived(waiver, _rule_words(found), found.verdict == "no-evidence")


def _rule_words(rule: RuleResult) -> str:
    return f"{rule.check}: {subject_words(rule.metric, rule.by, rule.group, rule.of)}"


def _rule(log: Log, model: str, given: str) -> RuleResult:
    """The rule whose id begins so, as it was last applied to the model."""
    records = of_kind(log.events(model), "record")
    matches: dict[str, RuleResult] = {}
    for event, content in log.contents(records[::-1]):
        for rule in _rules_beginning(event, content, given):
            matches.setdefault(rule.id, rule)
        if given in matches:  # a whole id, so older records cannot make it ambiguous
            break
    if len(matches) == 1:
        return next(iter(matches.values()))
    rules = parsed(records[-1], log.record_bytes(records[-1])).gate.rules
    listing = "".join(f"\n  {rule.id}  {_rule_words(rule)} ({rule.verdict})" for rule in rules) or " none"
    raise InputError(f'"{given}" is not the id of one rule of "{model}". The rules of its last record are:{listing}')


def _rules_beginning(event: VerifiedEvent, content: bytes, prefix: str) -> list[RuleResult]:
    # Searching the bytes is many times quicker than parsing them.
    if not prefix or not prefix.isascii() or prefix.encode() not in content:
        return []
    return [rule for rule in parsed(event, content).gate.rules if rule.id.startswith(prefix)]


def redact_artifact(registry: Registry, given: str, reference: str | None, model: str | None, reason: str) -> Redacted:
    """Delete an artifact, named by its digest or by its name in a record. The log keeps the digest."""
    reason = stated(reason)
    with registry.writing(admin=True) as (log, key):
        events = log.events(None)
        uses = _uses(log, events, _digest_prefix(log, given, reference, model))
        if len({use.sha256 for use in uses}) != 1:
            raise InputError(
                f'"{given}" is not the digest of one artifact. `trigpoint query "FROM artifacts"` lists them.'
            )
        sha256 = uses[0].sha256
        if any(use.name.endswith("/lock") for use in uses):
            raise InputError(f"{sha256[:12]} is a tool's lock. It holds no personal data, and later windows need it.")
        owners = sorted({str(use.event.model) for use in uses})
        if unredacted := [owner for owner in owners if sha256 not in redacted_in(log.decisions(owner))]:
            with log.appending(key) as appender:
                for owner in unredacted:
                    appender.add(owner, RedactionBody(sha256=sha256, reason=reason))
        # Logged first: a kill in between leaves a file to delete again, never a gap without a reason.
        delete_artifact(registry.folder, sha256)
    records = sorted({use.event.record for use in uses if use.event.record})
    baselines = [str(owner) for owner, event in baselines_in(events).items() if event.record in records]
    return Redacted(sha256, records, sorted(baselines))


def _digest_prefix(log: Log, given: str, reference: str | None, model: str | None) -> str:
    if re.fullmatch("[0-9a-f]{8,64}", given):
        return given
    if reference is None:
        raise InputError(f'Deleting cannot be undone, so say whose "{given}" with --record, or give its digest.')
    event = locate(log, log.folder, reference, model)
    named = named_artifacts(from_json(log.record_bytes(event)))
    if given not in named:
        raise InputError(f'Record {str(event.record)[:12]} has no artifact "{given}". {suggest(given, named)}')
    return named[given].sha256


def _uses(log: Log, events: Sequence[VerifiedEvent], prefix: str) -> list[_ArtifactUse]:
    """Every use of the artifacts whose digests begin so. The query tables are not signed, so records are read."""
    named = [(event, event.body_as(ExperimentBody).artifacts) for event in of_kind(events, "experiment")]
    for event, content in log.contents(of_kind(events, "record")):
        if prefix.encode() in content:  # many times quicker than parsing
            named.append((event, named_artifacts(from_json(content))))
    return [
        _ArtifactUse(event, name, artifact.sha256)
        for event, artifacts in named
        for name, artifact in artifacts.items()
        if artifact.sha256.startswith(prefix)
    ]
