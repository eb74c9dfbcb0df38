"""Reviews, waivers, gates and redactions. Each is a new event: nothing rewrites a past decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from trigpoint.core.approvals import Review, Waiver
from trigpoint.core.decision import Gate, RuleResult
from trigpoint.core.errors import InputError, suggest
from trigpoint.core.record import Record
from trigpoint.core.wording import subject_words
from trigpoint.registry.log.events import start_of
from trigpoint.registry.reading import approvals_in, chosen_model, locate, of_kind, parsed, withheld_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage.files import artifact_path
from trigpoint.registry.store import Registry, stated
from trigpoint.system.files import sync_folder
from trigpoint.system.identity import actor, now
from trigpoint.views.decision import Gated, decision_at, reviewable


@dataclass(frozen=True)
class Waived:
    waiver: Waiver
    rule: str
    """The rule in words."""
    no_evidence: bool
    """Whether the rule had nothing to judge when last applied, which no waiver lifts."""


@dataclass(frozen=True)
class Redacted:
    sha256: str
    records: list[str]
    baselines: list[str]
    """The models whose baseline has lost the artifact."""


def gate_again(registry: Registry, reference: str | None, model: str | None) -> Gated:
    """Apply today's reviews and waivers to a stored record, and log the outcome."""
    with registry.writing(admin=False) as (log, key):
        event = locate(log, registry.folder, reference, model)
        record = parsed(event, log.body(event))
        events = log.proven(record.model.id)
        if corrections := [each for each in of_kind(events, "record") if each.body["supersedes"] == record.id]:
            raise InputError(
                f"Record {record.id[:12]} has been superseded, so it can no longer release anything. "
                f"Gate its correction: `trigpoint gate {str(corrections[-1].record)[:12]}`."
            )
        gate = decision_at(record, approvals_in(events), now())
        applied = {rule.id: rule.approval for rule in gate.rules if rule.approval}
        applied |= {notice.id: notice.approval for notice in gate.notices if notice.approval}
        with log.appending(key) as appender:
            body = {"digest": event.body["digest"], "decision": gate.decision, "approvals": applied}
            appender.add("gate", record.model.id, body, record.id)
    runs = [each.event for each in events[event.number :] if each.event.kind in ("run-started", "record")]
    last = next((run for run in reversed(runs) if not run.body["start"]["candidate"]), None)
    return Gated(record, gate, start_of(last) if last else None, later_finished=bool(last and last.kind == "record"))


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
    said = {"outcome": outcome, "reviewer": (reviewer or "").strip() or actor(), "reason": stated(reason)}
    with registry.writing(admin=True) as (log, key):
        event = locate(log, registry.folder, reference, model)
        record = parsed(event, log.body(event))
        closed = approvals_in(log.proven(record.model.id, decisions=True)).of_record(record.id)
        chosen = _chosen_findings(record, findings, set(closed))
        with log.appending(key) as appender:
            for finding in chosen:
                body = said | {"digest": event.body["digest"], "finding": finding}
                appender.add("review", record.model.id, body, record.id)
        approvals = approvals_in(log.proven(record.model.id, decisions=True))
    return list(approvals.reviews[-len(chosen) :]), decision_at(record, approvals, now())


def _chosen_findings(record: Record, named: Sequence[str] | None, closed: set[str]) -> list[str]:
    known, name = reviewable(record), f"Record {record.id[:12]}"
    if not known:
        way = " A blocked release needs a fix, or `trigpoint waive`." if record.gate.decision == "block-release" else ""
        raise InputError(f"{name} has no open-review finding; its decision was {record.gate.decision}.{way}")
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
        matches = [given] if given in known else [finding for finding in known if given and finding.startswith(given)]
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
    reason, until = stated(reason), now() if expires is None else expiry(expires)
    with registry.writing(admin=True) as (log, key):
        model = chosen_model(log.models(), registry.folder, model)
        found = _rule(log, model, rule)
        if expires is None and found.id not in approvals_in(log.proven(model, decisions=True)).in_force(until):
            raise InputError(f'Rule {found.id} of "{model}" has no waiver in force, so there is none to withdraw.')
        with log.appending(key) as appender:
            appender.add("waiver", model, {"rule": found.id, "reason": reason, "expires": until})
        waiver = approvals_in(log.proven(model, decisions=True)).waivers[-1]
    return Waived(waiver, _rule_words(found), found.verdict == "no-evidence")


def _rule_words(rule: RuleResult) -> str:
    return f"{rule.check}: {subject_words(rule.metric, rule.by, rule.group, rule.of)}"


def _rule(log: Log, model: str, given: str) -> RuleResult:
    """The rule as it was last applied to the model."""
    sql = "SELECT rule_id, max(seq) FROM registry.main.rules WHERE model = ? AND starts_with(rule_id, ?) GROUP BY ALL"
    matches = {row[0]: row[1] for row in log.select(sql, model, given)} if given and given.isascii() else {}
    records = {event.seq: event for event in of_kind(log.proven(model), "record")}
    event = records[max(matches.values()) if len(matches) == 1 else max(records)]
    rules = parsed(event, log.body(event)).gate.rules
    for rule in rules:
        if matches.keys() == {rule.id}:
            return rule
    listing = "".join(f"\n  {rule.id}  {_rule_words(rule)} ({rule.verdict})" for rule in rules) or " none"
    raise InputError(f'"{given}" is not the id of one rule of "{model}". The rules of its last record are:{listing}')


def redact_artifact(registry: Registry, given: str, reference: str | None, model: str | None, reason: str) -> Redacted:
    """Delete an artifact, named by its digest or by its name in a record. The log keeps the digest."""
    reason = stated(reason)
    with registry.writing(admin=True) as (log, key):
        sha256 = _artifact(log, given, reference, model)
        uses = log.select("SELECT model, record_id, artifact FROM registry.main.artifacts WHERE sha256 = ?", sha256)
        if any(name.endswith("/lock") for _, _, name in uses):
            raise InputError(f"{sha256[:12]} is a tool's lock. It holds no personal data, and later windows need it.")
        decisions = {owner: log.proven(owner, decisions=True) for owner in sorted({use[0] for use in uses})}
        if owners := [owner for owner, events in decisions.items() if sha256 not in withheld_in(events)]:
            with log.appending(key) as appender:
                for owner in owners:
                    appender.add("redaction", owner, {"sha256": sha256, "reason": reason})
        # Logged first: a kill in between leaves a file to delete again, never a gap without a reason.
        if (path := artifact_path(registry.folder, sha256)).exists():
            path.unlink()
            sync_folder(path.parent)
    records = sorted({use[1] for use in uses if use[1]})
    current = [event for events in decisions.values() for event in of_kind(events, "baseline")[-1:]]
    return Redacted(sha256, records, [str(event.model) for event in current if event.record in records])


def _artifact(log: Log, given: str, reference: str | None, model: str | None) -> str:
    if re.fullmatch("[0-9a-f]{8,64}", given):
        found = log.select("SELECT DISTINCT sha256 FROM registry.main.artifacts WHERE starts_with(sha256, ?)", given)
        if len(found) != 1:
            raise InputError(
                f'"{given}" is not the digest of one artifact. `trigpoint query "FROM artifacts"` lists them.'
            )
        return str(found[0][0])
    if reference is None:
        raise InputError(f'Deleting cannot be undone, so say whose "{given}" with --record, or give its digest.')
    event = locate(log, log.folder, reference, model)
    rows = log.select("SELECT artifact, sha256 FROM registry.main.artifacts WHERE seq = ?", event.seq)
    named = {row[0]: str(row[1]) for row in rows}
    if given not in named:
        raise InputError(f'Record {str(event.record)[:12]} has no artifact "{given}". {suggest(given, named)}')
    return named[given]
