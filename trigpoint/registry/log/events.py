"""The log's events. Their bytes are signed and hashed as stored, and never made again from a model.

A storage or a bundle gives `UnverifiedEvent`s. Only `trust` turns one into a `VerifiedEvent`, and whatever decides
anything takes that type alone.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar, get_args

from pydantic import ValidationError

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.shape import Shape, canonical
from trigpoint.registry.log.merkle import leaf_hash

FORMAT = 2
"""Raised by any change that an older Trigpoint would misread, such as a new kind of event."""

Kind = Literal[
    "registry-created",
    "key-admitted",
    "key-revoked",
    "format-raised",
    "run-started",
    "record",
    "gate",
    "experiment",
    "baseline",
    "waiver",
    "review",
    "redaction",
    "deployment",
    "retirement",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
KEY_KINDS: tuple[Kind, ...] = ("registry-created", "key-admitted", "key-revoked", "format-raised")
"""The events about the registry as a whole, which belong to no model."""
DECISION_KINDS: tuple[Kind, ...] = ("baseline", "waiver", "review", "redaction", "deployment", "retirement")

EVENT_PREFIX = b"trigpoint event\n"


class Body(Shape):
    """What an event says. `bodies` has a shape for each kind."""

    kind: ClassVar[Kind]


BodyT = TypeVar("BodyT", bound=Body)
T = TypeVar("T")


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
    """What happened, as it was signed. Read it with `body_as`."""

    @property
    def name(self) -> str:
        about = f" {self.record}" if self.record else ""
        return f"event {self.seq} ({self.kind}{about})"

    @property
    def record_digest(self) -> str:
        """The digest of the record that it is about, whatever its kind. Empty if it names none."""
        return str(self.body.get("digest") or "")

    def body_as(self, shape: type[BodyT]) -> BodyT:
        """EvidenceError if the body does not have that shape: a key holder can sign anything."""
        try:
            return shape.model_validate(self.body)
        except ValidationError as error:
            raise self.malformed(error) from None

    def malformed(self, error: Exception) -> EvidenceError:
        """The error for a body or a record that could not be read. A missing field is named."""
        if isinstance(error, ValidationError) and (fault := error.errors()[0])["type"] == "missing":
            error = KeyError(fault["loc"][-1])
        cause = str(error).splitlines()[0]
        return EvidenceError(f"{self.name} is signed but malformed ({type(error).__name__}: {cause}).")


@dataclass(frozen=True)
class UnverifiedEvent:
    """An event's bytes as they are stored, which anyone with the files could have changed."""

    seq: int
    data: bytes
    signature: bytes

    @cached_property
    def leaf(self) -> bytes:
        return leaf_hash(self.data)

    @cached_property
    def claim(self) -> Event:
        """What the bytes say."""
        try:
            return Event.model_validate_json(self.data)
        except ValidationError:
            raise EvidenceError(f"event {self.seq} was changed: it can no longer be read as an event.") from None


class VerifiedEvent(Event):
    """An event that an admitted key vouches for, by its own signature or by the checkpoint's."""

    stored: UnverifiedEvent
    """The bytes that it was read from."""


def newer_format(what: object, found: object) -> InputError:
    return InputError(
        f"{what} has format {found}, and this Trigpoint reads up to format {FORMAT}. It was left untouched. "
        "Upgrade Trigpoint to open it."
    )


def encoded(document: Any) -> bytes:
    """Canonical JSON, or an InputError for what has none."""
    return encoded_by(canonical, document)


def encoded_by(write: Callable[[Any], T], document: Any) -> T:
    """The same, by another writer of canonical JSON."""
    try:
        return write(document)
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
