"""Takes spooled records onto the log, each once. Every step can be repeated after a kill."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from trigpoint.core.baselines import left_alone, other_sources
from trigpoint.core.canonical import Written
from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.record import Record
from trigpoint.core.shape import digest
from trigpoint.registry.log.bodies import BaselineBody
from trigpoint.registry.log.keys import SigningKey
from trigpoint.registry.log.records import named_artifacts
from trigpoint.registry.reading import baseline_in, latest_by_window, of_kind, parsed, record_event, redacted_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.interface import IdTaken


class Refused(InputError):
    """A record that can never go on this log."""


class NeedsAdmin(InputError):
    """A record that is to become a baseline, which this writer's key may not log."""


def breaches_floors(record: Record) -> bool:
    """Whether a record breaches a floor or a ceiling of its own plan."""
    findings = [finding for rule in record.gate.rules if rule.origin == "plan" for finding in rule.findings]
    return any(finding.verdict == "breach" and finding.bound in ("floor", "ceiling") for finding in findings)


def baseline_body(log: Log, record: Record, record_digest: str, reason: str) -> BaselineBody:
    """The event that makes a record the baseline, with what it loosens of the one that stands."""
    from trigpoint.gate.loosening import loosened  # slow to load, and most commands adopt nothing

    standing = baseline_in(log, record.model.id)
    kept = left_alone(standing, record)
    return BaselineBody(
        digest=record_digest,
        reason=reason,
        breaches_floors=breaches_floors(record),
        loosened=loosened(standing, record.model_copy(update={"out_of_stage": tuple(kept)})),
        kept=kept,
        approvals=record.approvals,
    )


def take_in(log: Log, key: SigningKey) -> None:
    """Take what earlier writers left behind. One bad file must not stop every later run, so it is set aside."""
    for path in filter(spool.abandoned, spool.waiting(log.folder)):
        try:
            take(log, key, path)
        except NeedsAdmin:
            continue  # the record and its adoption land together, so both wait for an admin's next write
        except FileNotFoundError:
            if path.exists():  # or else another command has taken it, as it can where there is no lock
                raise
        except Refused as error:
            with suppress(FileNotFoundError):
                aside = path.replace(path.with_suffix(".refused"))
                logging.getLogger("trigpoint").warning("%s It was set aside as %s.", error, aside)


def take(log: Log, key: SigningKey, path: Path, own: Written | None = None) -> bool:
    """False if the record was on the log already. `own` is what this writer spooled, which need not be parsed whole."""
    keyring = log.state.keyring
    try:
        spooled = spool.read(path, keyring)
    except EvidenceError as error:
        raise Refused(f"A spooled record cannot be taken in: {error}") from None
    if own and own.content == spooled.record:
        spooled = replace(spooled, record=own.content)  # so that one copy is held
        document = own.document
    else:
        document = from_json(spooled.record)
    is_new = _take(log, key, spooled, document)
    path.unlink(missing_ok=True)
    return is_new


def take_result(log: Log, key: SigningKey, path: Path) -> bool:
    """The same for a spooled record that was saved as a result file."""
    keyring = log.state.keyring
    try:
        spooled = spool.read(path, keyring, result=True)
    except EvidenceError as error:
        raise Refused(f"{path} was not imported: {error} Run it again.") from None
    record = Record.model_validate_json(spooled.record)
    # One key may be admitted to several registries, and the record was judged by the baseline of one.
    if not any(event.record == record.id for event in log.events(record.model.id)):
        raise Refused(f"{path} was not imported: its run did not begin on {log.folder}. Name the run's own registry.")
    return _take(log, key, spooled, from_json(spooled.record))


def _take(log: Log, key: SigningKey, spooled: spool.Spooled, document: dict[str, Any]) -> bool:
    record, model = document["id"], document["model"]["id"]
    # A lookup keeps the cost of an append flat. If it hides a record, `verify` finds that record logged twice.
    earlier = [stored.claim for stored in log.stored.events_about(record, model)]
    if any(event.model != model for event in earlier):
        raise Refused(str(IdTaken(log.folder, record)))
    if any(event.kind == "record" for event in earlier):
        _confirm(log, spooled, document)
        return False
    try:
        _add(log, key, spooled, document)
    except IdTaken as error:
        raise Refused(str(error)) from None
    return True


def _add(log: Log, key: SigningKey, spooled: spool.Spooled, document: dict[str, Any]) -> None:
    record, model = document["id"], document["model"]["id"]
    if document["supersedes"]:
        corrected = document["supersedes"]["record"]
        if all(event.record != corrected for event in of_kind(log.events(model), "record")):
            raise Refused(f'Record {record} supersedes {corrected}, which is no record of "{model}" in {log.folder}.')
    if spooled.released and document["diff"]:
        _check_judged_by_todays_baseline(log, Record.model_validate_json(spooled.record))
    baseline = None
    if spooled.adoption:
        baseline = _adoption_event(log, spooled, spooled.adoption)
        try:
            key = log.writer("admin")
        except InputError as error:
            raise NeedsAdmin(str(error)) from None
    log.files.expect(named_artifacts(document).values())
    _keep_artifacts(log, document, spooled.contents)
    with log.appending(key) as appender:
        appender.add_record(
            spooled.record,
            imported=spooled.imported,
            released=spooled.released,
            author=spooled.author,
            key_id=spooled.key_id,
            document=document,
        )
        if baseline:
            appender.add(model, baseline, record)
    if not document["candidate"]:
        log.files.write_copy(document)


def _check_judged_by_todays_baseline(log: Log, record: Record) -> None:
    """An imported result has no start on the log, by which the gate could tell later that it was overtaken."""
    standing = baseline_in(log, record.model.id, record.stage)
    judged_by = (record.diff and record.diff.baseline, record.baselines)
    if standing and judged_by != (standing.id, other_sources(standing)):
        raise Refused(
            f'The baseline of "{record.model.id}" changed while record {record.id} was imported, so it was not logged. '
            "Import it again."
        )


def _adoption_event(log: Log, spooled: spool.Spooled, adoption: spool.Adoption) -> BaselineBody:
    record = Record.model_validate_json(spooled.record)
    if log.state.keyring.keys[spooled.key_id].role != "admin":
        raise Refused(
            f"Record {record.id} asks to be a baseline, but no admin's key signed it. Ask an admin to run it."
        )
    standing = baseline_in(log, record.model.id, record.stage)
    if adoption.replaces != (standing and standing.id):
        raise Refused(
            f'The baseline of "{record.model.id}" changed while record {record.id} was measured, so it was not logged. '
            "Run it again, with --resume to reuse its checks."
        )
    return baseline_body(log, record, digest(spooled.record), adoption.reason)


def _confirm(log: Log, spooled: spool.Spooled, document: dict[str, Any]) -> None:
    """Hold that the log has this very record, and write the copy that a killed writer may have left out."""
    events = log.events(document["model"]["id"])
    event = record_event(events, document["id"])
    content = log.record_bytes(event)
    # Another version may have written the same record with more or fewer defaults.
    if content != spooled.record and parsed(event, content) != Record.model_validate_json(spooled.record):
        raise Refused(f"{log.folder} has a different record under the id {event.record}. Run it again for a new id.")
    if any(latest is event for latest in latest_by_window(events).values()):
        log.files.write_copy(from_json(content))


def _keep_artifacts(log: Log, document: dict[str, Any], contents: dict[str, bytes]) -> None:
    names = {artifact.sha256: name for name, artifact in named_artifacts(document).items()}
    absent = log.files.absent(names)
    if not absent:
        return
    # What was redacted stays deleted, even when a later run makes the same bytes.
    needed = absent - redacted_in(log.decisions(document["model"]["id"]))
    if lacking := needed - contents.keys():
        raise Refused(f'Record {document["id"]} came without its artifact "{names[min(lacking)]}". Run it again.')
    log.files.keep({sha256: contents[sha256] for sha256 in needed})
