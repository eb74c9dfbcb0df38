"""The log's events. Their bytes are signed and hashed as stored, and never made again from a model."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from pydantic import ValidationError

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.record import RunStart
from trigpoint.core.shape import Shape, canonical, digest
from trigpoint.registry.log.merkle import leaf_hash

FORMAT = 1
"""Raised by any change that an older Trigpoint would misread, such as a new kind of event."""

Kind = Literal[
    "registry-created",
    "key-admitted",
    "key-revoked",
    "run-started",
    "record",
    "gate",
    "experiment",
    "baseline",
    "waiver",
    "review",
    "redaction",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
KEY_KINDS: tuple[Kind, ...] = ("registry-created", "key-admitted", "key-revoked")
DECISION_KINDS: tuple[Kind, ...] = ("baseline", "waiver", "review", "redaction")
ADMIN_KINDS = KEY_KINDS + DECISION_KINDS
EXPERIMENT_LINKS = ("rule", "method", "revision")
"""What an experiment may say of itself, as text: the rule to be met, the method chosen, the revision made."""

EVENT_PREFIX = b"trigpoint event\n"
_START_FIELDS = ("id", "model", "window", "started_at", "trigger", "candidate")


class Event(Shape):
    """One entry of the log."""

    seq: int
    """Its place in the log, from 0."""
    registry: str | None
    """The registry's id, which is the leaf hash of its first event; null in that event."""
    prior: str
    """The tree's root before this event, so that its signature vouches for all that came earlier."""
    kind: Kind
    model: str | None
    """The model that it is about; null for the events about keys."""
    number: int
    """Its place among that model's events, from 1."""
    record: str | None
    """The id of the record that it is about."""
    time: str
    """When it was logged, by the writer's clock."""
    author: str
    """The writer's name, as claimed."""
    key: str
    """The fingerprint of the key that signed it."""
    body: dict[str, Any]
    """What happened; the fields depend on the kind."""

    @property
    def name(self) -> str:
        about = f" {self.record}" if self.record else ""
        return f"event {self.seq} ({self.kind}{about})"


@dataclass(frozen=True)
class Logged:
    """An event as it is stored."""

    seq: int
    data: bytes
    signature: bytes

    @cached_property
    def leaf(self) -> bytes:
        return leaf_hash(self.data)

    @cached_property
    def event(self) -> Event:
        try:
            return Event.model_validate_json(self.data)
        except ValidationError:
            raise EvidenceError(f"event {self.seq} was changed: it can no longer be read as an event.") from None


def newer_format(what: object, found: object) -> InputError:
    return InputError(
        f"{what} has format {found}, and this Trigpoint reads up to format {FORMAT}. It was left untouched. "
        "Upgrade Trigpoint to open it."
    )


def encoded(document: Any) -> bytes:
    try:
        return canonical(document)
    except ValueError as error:
        raise InputError(f"This cannot go on the log: {error}. Use UTF-8 text and integers under 2^53.") from None


def decoded(content: bytes | str) -> Any:
    """JSON that has one meaning: no key twice, and numbers as the doubles that RFC 8785 takes them for."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(document := dict(pairs)) != len(pairs):
            raise ValueError("a key appears twice")
        return document

    def number(text: str) -> int | float:
        return int(text) if abs(float(text)) < 2**53 else float(text)

    return json.loads(content, object_pairs_hook=unique, parse_int=number)


def summary(document: dict[str, Any]) -> dict[str, Any]:
    """What a record's event repeats of it, so that a history can be read without the records."""
    finished = {name: check for name, check in document["checks"].items() if check["status"] == "ok"}
    return {
        "start": {name: document[name] for name in _START_FIELDS},
        "created_at": document["created_at"],
        "decision": document["gate"]["decision"],
        "supersedes": (document["supersedes"] or {}).get("record"),
        "checks": {name: {key: check[key] for key in ("fingerprint", "outputs")} for name, check in finished.items()},
    }


def start_of(event: Event) -> RunStart:
    """The run of a `run-started` or `record` event."""
    try:
        return RunStart.model_validate(event.body["start"])
    except (KeyError, ValidationError):
        raise EvidenceError(f"{event.name} was changed: it no longer describes a run.") from None


def record_name(event: Event) -> str:
    return f"record {event.record} ({event.model}@{start_of(event).window})"


def checked_body(event: Event, body: bytes | None) -> bytes:
    if body is None:
        raise EvidenceError(f"{record_name(event)} is on the log, but its contents are missing.")
    if digest(body) != event.body.get("digest"):
        raise EvidenceError(f"{record_name(event)} was changed: its contents do not have the digest that was signed.")
    return body


def named_artifacts(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The artifacts of a record or an experiment: its own by name, and its checks' as CHECK/NAME."""
    named = dict(document["artifacts"])
    for check, fields in document.get("checks", {}).items():
        named |= {f"{check}/{name}": artifact for name, artifact in fields["artifacts"].items()}
    return named
