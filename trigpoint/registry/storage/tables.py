"""The query tables. Every row follows from one event, so `verify` can check them and they can be rebuilt."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json, to_json

from trigpoint.registry.log.events import EXPERIMENT_LINKS, Event, Logged, named_artifacts
from trigpoint.registry.storage.database import Connection

TableRow = tuple[Any, ...]
_EVENTS_AT_ONCE = 50


def _columns(text: str) -> dict[str, str]:
    """NAME or NAME:TYPE, where the type defaults to text."""
    return {name: kind or "VARCHAR" for name, _, kind in (column.partition(":") for column in text.split())}


_OF_RECORD = "seq:BIGINT record_id model revision window_label"
_SUBJECT = "check_name metric attribute group_name qualifiers"
_SIGNED = "logged_at:TIMESTAMP author key_id"
TABLES = {
    "events": _columns(f"seq:BIGINT kind model model_seq:BIGINT record_id {_SIGNED} body"),
    "records": _columns(
        f"{_OF_RECORD} started_at:TIMESTAMP created_at:TIMESTAMP actor via candidate:BOOLEAN imported:BOOLEAN decision "
        "undecided:BIGINT baseline_id changed:VARCHAR[] supersedes supersedes_reason trigpoint_version digest"
    ),
    "checks": _columns(f"{_OF_RECORD} check_name tool tool_version lock_digest status failure fingerprint rationale"),
    "measurements": _columns(
        f"{_OF_RECORD} {_SUBJECT} value:DOUBLE n:BIGINT ci_low:DOUBLE ci_high:DOUBLE undefined_reason "
        "delta:DOUBLE change"
    ),
    "rules": _columns(
        f"{_OF_RECORD} rule_id {_SUBJECT} floor:DOUBLE ceiling:DOUBLE max_regression:DOUBLE on_breach origin verdict "
        "raised approval"
    ),
    "artifacts": _columns("seq:BIGINT record_id model artifact sha256 bytes:BIGINT transcript:BOOLEAN"),
    "baselines": _columns(f"seq:BIGINT model record_id reason breaches_floors:BOOLEAN {_SIGNED}"),
    "waivers": _columns(f"seq:BIGINT model rule_id reason expires_at:TIMESTAMP {_SIGNED}"),
    "reviews": _columns(f"seq:BIGINT model record_id finding_id outcome reviewer reason {_SIGNED}"),
    "experiments": _columns(f"seq:BIGINT model record_id rule_id method new_revision {_SIGNED}"),
}


def create_tables(connection: Connection) -> None:
    for table, columns in TABLES.items():
        definition = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        connection.execute(f"CREATE TABLE registry.main.{table} ({definition})")


def insert(connection: Connection, rows: Iterable[tuple[str, TableRow]]) -> None:
    by_table: dict[str, list[dict[str, Any]]] = {}
    for table, row in rows:
        by_table.setdefault(table, []).append(dict(zip(TABLES[table], row, strict=True)))
    for table, objects in by_table.items():
        # One JSON parameter is many times quicker to bind than the values themselves.
        connection.execute(
            f"INSERT INTO registry.main.{table} SELECT entry.* "
            f"FROM (SELECT unnest(from_json_strict(?, '{json.dumps([TABLES[table]])}')) AS entry)",
            [to_json(objects).decode()],
        )


def derive(connection: Connection, events: Sequence[Logged], body: Callable[[Event], bytes]) -> None:
    """Fill empty tables from the events."""
    for first in range(0, len(events), _EVENTS_AT_ONCE):
        rows: list[tuple[str, TableRow]] = []
        for event in (logged.event for logged in events[first : first + _EVENTS_AT_ONCE]):
            rows += rows_of(event, from_json(body(event)) if event.kind == "record" else None)
        insert(connection, rows)


def rows_of(event: Event, document: dict[str, Any] | None = None) -> Iterator[tuple[str, TableRow]]:
    """The rows of an event. They come from the stored JSON, which no later version of a model can change."""
    body, signed = event.body, (_moment(event.time), event.author, event.key)
    yield "events", (event.seq, event.kind, event.model, event.number, event.record, *signed, to_json(body).decode())
    if event.kind == "baseline":
        yield "baselines", (event.seq, event.model, event.record, body["reason"], body["breaches_floors"], *signed)
    elif event.kind == "waiver":
        yield "waivers", (event.seq, event.model, body["rule"], body["reason"], _moment(body["expires"]), *signed)
    elif event.kind == "review":
        review = (body["finding"], body["outcome"], body["reviewer"], body["reason"])
        yield "reviews", (event.seq, event.model, event.record, *review, *signed)
    elif event.kind == "experiment":
        about = (body["experiment"].get(name) for name in EXPERIMENT_LINKS)
        yield "experiments", (event.seq, event.model, event.record, *about, *signed)
        yield from _artifact_rows(event, body)
    elif document is not None:
        yield from _record_rows(event, document)
        yield from _artifact_rows(event, document)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _subject(about: dict[str, Any]) -> TableRow:
    return (
        about["check"],
        about["metric"],
        ", ".join(about["by"]) or None,
        ", ".join(["(no value)" if value is None else value for value in about["group"]]) if about["group"] else None,
        ", ".join([f"{name}={value}" for name, value in about["of"].items()]) if about["of"] else None,
    )


def _key(about: dict[str, Any]) -> TableRow:
    return (about["check"], about["metric"], tuple(about["by"]), tuple(about["group"]), *about["of"].items())


def _artifact_rows(event: Event, document: dict[str, Any]) -> Iterator[tuple[str, TableRow]]:
    for name, artifact in named_artifacts(document).items():
        file = (artifact["sha256"], artifact["size"], artifact["transcript"])
        yield "artifacts", (event.seq, event.record, event.model, name, *file)


def _record_rows(event: Event, record: dict[str, Any]) -> Iterator[tuple[str, TableRow]]:
    whose = (event.seq, record["id"], record["model"]["id"], record["model"]["revision"], record["window"])
    diff, corrects, gate = record["diff"] or {}, record["supersedes"] or {}, record["gate"]
    when = (_moment(record["started_at"]), _moment(record["created_at"]))
    how = (record["trigger"]["actor"], record["trigger"]["via"], record["candidate"], event.body["imported"])
    outcome = (gate["decision"], gate["undecided"], diff.get("baseline"), diff.get("changed", []))
    origin = (corrects.get("record"), corrects.get("reason"), record["trigpoint"], event.body["digest"])
    yield "records", (*whose, *when, *how, *outcome, *origin)
    for name, check in record["checks"].items():
        tool = (check["tool"], check["version"], check["artifacts"].get("lock", {}).get("sha256"))
        found = (check["status"], check["error"], (check["fingerprint"] or {}).get("digest"), check["rationale"])
        yield "checks", (*whose, name, *tool, *found)
    moves = {_key(move): (move["delta"], move["change"]) for move in diff.get("metrics", ())}
    for figure in record["measurements"]:
        value = (figure["value"], figure["n"], *(figure["ci"] or (None, None)), figure["reason"])
        yield "measurements", (*whose, *_subject(figure), *value, *moves.get(_key(figure), (None, None)))
    for rule in gate["rules"]:
        fields = ("floor", "ceiling", "max_regression", "action", "origin", "verdict", "raised", "approval")
        yield "rules", (*whose, rule["id"], *_subject(rule), *(rule[field] for field in fields))
