"""Reading stored evidence. A registry and a bundle differ only in where the events come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from trigpoint.core.approvals import Approvals, Review, Waiver
from trigpoint.core.errors import EvidenceError, InputError, suggest
from trigpoint.core.record import EarlierCheck, Record, RunStart
from trigpoint.registry.interface import Entry
from trigpoint.registry.log.events import KINDS, Event, Kind, Logged, checked_body, record_name, start_of

_RECORDS_AT_ONCE = 20


class EventSource(Protocol):
    def models(self) -> list[str]:
        """The models that have a record."""

    def owners(self, prefix: str) -> dict[str, str]:
        """The model of each record whose id begins so."""

    def events(self, model: str | None, kinds: Sequence[Kind] = KINDS) -> list[Logged]:
        """One model's events, or every model's, taken on trust."""

    def proven(self, model: str, *, decisions: bool = False) -> list[Logged]:
        """A model's events, or only its decisions, held against the signed checkpoint."""

    def body(self, event: Event) -> bytes:
        """A record's bytes, held against its event."""


class Excerpt:
    """Events that have been verified already: a bundle's, or none."""

    def __init__(self, events: Iterable[Logged] = (), read: Callable[[Event], bytes | None] = lambda _: None) -> None:
        self._events = list(events)
        self._read = read

    def models(self) -> list[str]:
        return sorted(set(self.owners("").values()))

    def owners(self, prefix: str) -> dict[str, str]:
        records = of_kind(self._events, "record")
        return {str(event.record): str(event.model) for event in records if str(event.record).startswith(prefix)}

    def events(self, model: str | None, kinds: Sequence[Kind] = KINDS) -> list[Logged]:
        return [logged for logged in self._events if logged.event.kind in kinds and model in (None, logged.event.model)]

    def proven(self, model: str, *, decisions: bool = False) -> list[Logged]:
        return self.events(model)

    def body(self, event: Event) -> bytes:
        return checked_body(event, self._read(event))


def of_kind(events: Iterable[Logged], kind: Kind) -> list[Event]:
    return [logged.event for logged in events if logged.event.kind == kind]


def parsed(event: Event, body: bytes) -> Record:
    try:
        return Record.model_validate_json(body)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            f"{record_name(event)} has a `{place}` that this version cannot read. Upgrade Trigpoint to open it."
        ) from None


def approvals_in(events: Sequence[Logged]) -> Approvals:
    def signed(event: Event) -> dict[str, object]:
        return event.body | {"model": event.model, "record": event.record, "author": event.author, "time": event.time}

    return Approvals(
        waivers=tuple(Waiver.model_validate(signed(event)) for event in of_kind(events, "waiver")),
        reviews=tuple(Review.model_validate(signed(event)) for event in of_kind(events, "review")),
    )


def withheld_in(events: Sequence[Logged]) -> set[str]:
    return {event.body["sha256"] for event in of_kind(events, "redaction")}


def locate(source: EventSource, place: Path, reference: str | None, model: str | None) -> Event:
    """The event of the record that a user means."""
    if reference is not None and "@" not in reference:
        return _by_id(source, place, reference, model)
    models, window = source.models(), None
    if not models:
        raise InputError(f"{place} has no record yet. Make one with `trigpoint run`.")
    if reference is not None:
        # A model's name and a window's may both hold an @.
        named = [name for name in models if reference.startswith(f"{name}@") and model in (None, name)]
        if not named and model is not None:
            raise InputError(f'"{reference}" is not a record of "{model}". Leave out --model.')
        model = max(named, key=len, default=reference.rpartition("@")[0])
        window = reference[len(model) + 1 :]
    model = chosen_model(models, place, model)
    runs: list[tuple[Event, dict[str, Any]]] = [
        (event, event.body["start"]) for event in of_kind(source.proven(model), "record")
    ]
    matches = [(event, start) for event, start in runs if window in (None, start["window"])]
    if not matches:
        windows = [start["window"] for _, start in reversed(runs)]
        raise InputError(f'"{model}" has no window "{window}" in {place}. {suggest(str(window), windows)}')
    if released := [event for event, start in matches if not start["candidate"]]:
        return released[-1]
    raise InputError(
        f'"{reference or model}" has only candidate runs, which are never the latest. '
        f"Name one by its id, such as {matches[-1][1]['id'][:12]}."
    )


def chosen_model(models: Sequence[str], place: Path, model: str | None) -> str:
    if model is None and len(models) != 1:
        raise InputError(f"{place} has {len(models)} models, so say which with --model. {suggest('', models)}")
    if model is not None and model not in models:
        raise InputError(f'{place} has no record of a model "{model}". {suggest(model, models)}')
    return models[0] if model is None else model


def _by_id(source: EventSource, place: Path, reference: str, model: str | None) -> Event:
    known = source.owners(reference.lower()) if reference and reference.isascii() else {}
    owners = {record: owner for record, owner in known.items() if model in (None, owner)}
    if not owners:
        whose = f' of "{model}"' if model else ""
        raise InputError(
            f'{place} has no record "{reference}"{whose}. Give an id, its first characters or MODEL@WINDOW; '
            "`trigpoint history` lists them."
        )
    if len(owners) > 1:
        some = ", ".join(record[:12] for record in list(owners)[:5])
        raise InputError(f'"{reference}" begins {len(owners)} ids, such as {some}. Give more of the id.')
    ((record, owner),) = owners.items()
    return record_event(source.proven(owner), record)


def record_event(events: Sequence[Logged], record: str | None) -> Event:
    for event in of_kind(events, "record"):
        if event.record == record:
            return event
    raise EvidenceError(f"record {record} is named on the log, but its own event is missing.")


class Reading(ABC):
    """The methods of `interface.Reader` that need only events and records."""

    path: Path

    @abstractmethod
    def source(self) -> AbstractContextManager[EventSource]: ...

    def models(self) -> list[str]:
        with self.source() as source:
            return source.models()

    def find(self, reference: str | None = None, model: str | None = None) -> Record:
        with self.source() as source:
            event = locate(source, self.path, reference, model)
            body = source.body(event)
        return parsed(event, body)

    def history(self, model: str | None = None) -> list[Entry]:
        with self.source() as source:
            events = source.events(model, ("record", "baseline"))
        records, accepted = of_kind(events, "record"), of_kind(events, "baseline")
        current, ever = {event.model: event.record for event in accepted}, {event.record for event in accepted}
        corrections = {event.body["supersedes"]: event.record for event in records}
        return [
            Entry(
                **dict(start_of(event)),
                created_at=event.body["created_at"],
                decision=event.body["decision"],
                imported=event.body["imported"],
                baseline=current.get(event.model) == event.record,
                was_baseline=event.record in ever,
                superseded_by=corrections.get(event.record),
            )
            for event in records
        ]

    def records(self, model: str, last: int | None = None) -> Iterator[Record]:
        with self.source() as source:
            events = of_kind(source.proven(model), "record")[-(last or 0) :]
        return (parsed(event, body) for event, body in self.bodies(events))

    def bodies(self, events: Sequence[Event]) -> Iterator[tuple[Event, bytes]]:
        for first in range(0, len(events), _RECORDS_AT_ONCE):
            with self.source() as source:
                bodies = [(event, source.body(event)) for event in events[first : first + _RECORDS_AT_ONCE]]
            yield from bodies

    def baseline(self, model: str) -> Record | None:
        with self.source() as source:
            events = source.proven(model)
            if not (accepted := of_kind(events, "baseline")):
                return None
            event = record_event(events, accepted[-1].record)
            if event.body["digest"] != accepted[-1].body["digest"]:
                raise EvidenceError(f"{record_name(event)} is not the record that was accepted as the baseline.")
            body = source.body(event)
        return parsed(event, body)

    def earlier(self, model: str) -> list[EarlierCheck]:
        with self.source() as source:
            events = of_kind(source.proven(model), "record")
        return [
            EarlierCheck(
                record=run.id,
                window=run.window,
                revision=run.model.revision,
                candidate=run.candidate,
                check=name,
                **seen,
            )
            for event, run in zip(events, map(start_of, events), strict=True)
            for name, seen in event.body["checks"].items()
        ]

    def unfinished(self, model: str | None = None) -> list[RunStart]:
        """The runs that started and have no record: abandoned, killed or still going."""
        with self.source() as source:
            events = source.events(model, ("run-started", "record"))
        finished = {event.record for event in of_kind(events, "record")}
        return [start_of(event) for event in of_kind(events, "run-started") if event.record not in finished]

    def approvals(self, model: str) -> Approvals:
        with self.source() as source:
            return approvals_in(source.proven(model, decisions=True))
