"""Reading stored evidence. A registry and a bundle differ only in where the verified events come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

from pydantic import ValidationError

from trigpoint.core.baselines import as_judged_by, composed
from trigpoint.core.errors import EvidenceError, InputError, suggest
from trigpoint.core.ledger import Ledger, in_window_order
from trigpoint.core.policy import Stage
from trigpoint.core.record import EarlierCheck, Record, RunStart
from trigpoint.registry.interface import Entry
from trigpoint.registry.ledgers import ledger_of, runs_in
from trigpoint.registry.log.bodies import BaselineBody, RecordBody, RedactionBody
from trigpoint.registry.log.events import DECISION_KINDS, Kind, VerifiedEvent
from trigpoint.registry.log.records import checked_record, record_name, start_of
from trigpoint.registry.log.trust import Keyring

_RECORDS_AT_ONCE = 20
_in_use: WeakValueDictionary[str, Record] = WeakValueDictionary()
"""By digest, the records that `loaded` gave and that something still holds."""


class EventSource(Protocol):
    """Gives events oldest first, and raises EvidenceError unless they are those that the checkpoint signs."""

    def models(self) -> list[str]:
        """The models that have a record."""

    def owners(self, prefix: str) -> dict[str, str]:
        """The model of each record whose id begins so. It only says whose events to look in."""

    def key_events(self) -> list[VerifiedEvent]: ...

    def events(self, model: str | None) -> list[VerifiedEvent]:
        """One model's events, or every model's."""

    def decisions(self, model: str | None) -> list[VerifiedEvent]:
        """Only the events of `DECISION_KINDS`, which is quicker."""

    def record_bytes(self, event: VerifiedEvent) -> bytes:
        """A record, held against the digest in its event."""


class Excerpt:
    """An `EventSource` of events that have been verified already: a bundle's, or none."""

    def __init__(
        self, events: Iterable[VerifiedEvent] = (), read: Callable[[VerifiedEvent], bytes | None] = lambda _: None
    ) -> None:
        self._events = list(events)
        self._read = read

    def models(self) -> list[str]:
        return sorted(set(self.owners("").values()))

    def owners(self, prefix: str) -> dict[str, str]:
        records = of_kind(self._events, "record")
        return {str(event.record): str(event.model) for event in records if str(event.record).startswith(prefix)}

    def key_events(self) -> list[VerifiedEvent]:
        return [event for event in self._events if event.model is None]

    def events(self, model: str | None) -> list[VerifiedEvent]:
        return [event for event in self._events if event.model is not None and model in (None, event.model)]

    def decisions(self, model: str | None) -> list[VerifiedEvent]:
        return of_kind(self.events(model), *DECISION_KINDS)

    def record_bytes(self, event: VerifiedEvent) -> bytes:
        return checked_record(event, self._read(event))


def whole_log(source: EventSource) -> list[VerifiedEvent]:
    """The events about keys and those of every model, oldest first."""
    return sorted([*source.key_events(), *source.events(None)], key=lambda event: event.seq)


def of_kind(events: Iterable[VerifiedEvent], *kinds: Kind) -> list[VerifiedEvent]:
    return [event for event in events if event.kind in kinds]


def parsed(event: VerifiedEvent, content: bytes) -> Record:
    """InputError if a later version wrote the record in a way that this one cannot read."""
    try:
        return Record.model_validate_json(content)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            f"{record_name(event)} has a `{place}` that this version cannot read. Upgrade Trigpoint to open it."
        ) from None


def loaded(source: EventSource, event: VerifiedEvent) -> Record:
    """The bytes are checked each time, but a record that is still in use is not parsed again."""
    content = source.record_bytes(event)
    record = _in_use.get(event.record_digest)
    if record is None:
        record = _in_use[event.record_digest] = parsed(event, content)
    return record


def ledger_in(source: EventSource, model: str, until: str | None = None) -> Ledger:
    """With `until`, of the events that had been logged by then."""
    events = [event for event in source.events(model) if until is None or event.time <= until]
    keyring = Keyring(event.stored for event in source.key_events())
    return ledger_of(model, events, keyring, partial(loaded, source))


def baseline_in(source: EventSource, model: str, stage: Stage | None = None) -> Record | None:
    """The baselines of the model's checks, or of one stage's, as one record."""
    events = source.events(model)
    accepted = of_kind(events, "baseline")
    if not accepted:
        return None

    @cache
    def record_of(record: str | None) -> Record:
        event = record_event(events, record)
        if not any((each.record, each.record_digest) == (record, event.record_digest) for each in accepted):
            raise EvidenceError(f"{record_name(event)} is not the record that was accepted as the baseline.")
        return loaded(source, event)

    kept = accepted[-1].body_as(BaselineBody).kept
    return composed(record_of(accepted[-1].record), {name: record_of(each) for name, each in kept.items()}, stage)


def redacted_in(events: Sequence[VerifiedEvent]) -> set[str]:
    """The digests of the artifacts that these events redact."""
    return {event.body_as(RedactionBody).sha256 for event in of_kind(events, "redaction")}


def standing_baselines(events: Sequence[VerifiedEvent]) -> set[str | None]:
    """The ids of the records that are some check's baseline now."""
    last = {event.model: event for event in of_kind(events, "baseline")}.values()
    return {record for event in last for record in (event.record, *event.body_as(BaselineBody).kept.values())}


def corrections_in(events: Sequence[VerifiedEvent]) -> dict[str | None, str | None]:
    """For each record that was superseded, the id of its latest correction."""
    return {event.body_as(RecordBody).supersedes: event.record for event in of_kind(events, "record")}


def latest_by_window(events: Sequence[VerifiedEvent]) -> dict[tuple[str, str], VerifiedEvent]:
    """The last record of each model and window, candidates aside."""
    runs = [(start_of(event), event) for event in of_kind(events, "record")]
    return {(run.model.id, run.window): event for run, event in runs if not run.candidate}


def locate(source: EventSource, place: Path, reference: str | None, model: str | None) -> VerifiedEvent:
    """The event of the record that a user means: by id, by MODEL@WINDOW, or else the model's latest."""
    if reference is not None and "@" not in reference:
        return _by_id(source, place, reference, model)
    models = source.models()
    if not models:
        raise InputError(f"{place} has no record yet. Make one with `trigpoint run`.")
    window = None
    if reference is not None:
        # A model's name and a window's may both hold an @.
        named = [name for name in models if reference.startswith(f"{name}@") and model in (None, name)]
        if not named and model is not None:
            raise InputError(f'"{reference}" is not a record of "{model}". Leave out --model.')
        model = max(named, key=len, default=reference.rpartition("@")[0])
        window = reference[len(model) + 1 :]
    model = chosen_model(models, place, model)
    events = source.events(model)
    runs = [run for run in runs_in(events) if run.finished]
    matches = [run for run in runs if window in (None, run.window)]
    if not matches:
        windows = [run.window for run in reversed(runs)]
        raise InputError(f'"{model}" has no window "{window}" in {place}. {suggest(str(window), windows)}')
    if released := in_window_order(run for run in matches if not run.candidate):
        return record_event(events, released[-1].id)
    candidate = matches[-1]
    raise InputError(
        f'"{reference or model}" has only candidate runs, which are never the latest. '
        f"Name one by its id, such as {candidate.id[:12]}."
    )


def chosen_model(models: Sequence[str], place: Path, model: str | None) -> str:
    """The model that the user named, or the only one that there is."""
    if model is None and len(models) != 1:
        raise InputError(f"{place} has {len(models)} models, so say which with --model. {suggest('', models)}")
    if model is not None and model not in models:
        raise InputError(f'{place} has no record of a model "{model}". {suggest(model, models)}')
    return models[0] if model is None else model


def _by_id(source: EventSource, place: Path, reference: str, model: str | None) -> VerifiedEvent:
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
    return record_event(source.events(owner), record)


def record_event(events: Sequence[VerifiedEvent], record: str | None) -> VerifiedEvent:
    """The event that logged this record; EvidenceError if there is none."""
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
            content = source.record_bytes(event)
        return parsed(event, content)

    def loader(self, model: str) -> Callable[[str], Record]:
        events = self._events(model)

        def load(record: str) -> Record:
            event = record_event(events, record)
            with self.source() as source:
                content = source.record_bytes(event)
            return parsed(event, content)

        return load

    def _events(self, model: str | None) -> list[VerifiedEvent]:
        with self.source() as source:
            return source.events(model)

    def history(self, model: str | None = None) -> list[Entry]:
        events = self._events(model)
        current = standing_baselines(events)
        ever_accepted = {event.record for event in of_kind(events, "baseline")}
        corrections = corrections_in(events)
        bodies = [event.body_as(RecordBody) for event in of_kind(events, "record")]
        return [
            Entry(
                **dict(body.start),
                created_at=body.created_at,
                decision=body.decision,
                imported=body.imported,
                baseline=body.start.id in current,
                was_baseline=body.start.id in ever_accepted,
                superseded_by=corrections.get(body.start.id),
            )
            for body in bodies
        ]

    def records(self, model: str, last: int | None = None) -> Iterator[Record]:
        events = of_kind(self._events(model), "record")
        if last:
            events = events[-last:]
        return (parsed(event, content) for event, content in self.contents(events))

    def contents(self, events: Sequence[VerifiedEvent]) -> Iterator[tuple[VerifiedEvent, bytes]]:
        """Each record's bytes. The log is closed between batches, so that a slow caller holds up no writer."""
        for first in range(0, len(events), _RECORDS_AT_ONCE):
            with self.source() as source:
                batch = [(event, source.record_bytes(event)) for event in events[first : first + _RECORDS_AT_ONCE]]
            yield from batch

    def baseline(self, model: str, stage: Stage | None = None) -> Record | None:
        with self.source() as source:
            return baseline_in(source, model, stage)

    def baseline_then(self, record: Record) -> Record | None:
        if record.diff is None:
            return None
        others = {other: self.find(other) for other in set(record.baselines.values())}
        by_check = {name: others[other] for name, other in record.baselines.items()}
        return as_judged_by(self.find(record.diff.baseline), by_check)

    def earlier(self, model: str) -> list[EarlierCheck]:
        bodies = [event.body_as(RecordBody) for event in of_kind(self._events(model), "record")]
        return [
            EarlierCheck(
                record=body.start.id,
                window=body.start.window,
                revision=body.start.model.revision,
                candidate=body.start.candidate,
                check=name,
                fingerprint=check.fingerprint,
                outputs=check.outputs,
                sketch=body.sketches.get(name),
                model_files=body.model_files,
            )
            for body in bodies
            for name, check in body.checks.items()
        ]

    def latest_time(self, model: str) -> str | None:
        return max((event.time for event in self._events(model)), default=None)

    def unfinished(self, model: str | None = None) -> list[RunStart]:
        """The runs that started and have no record: abandoned, killed or still going."""
        events = self._events(model)
        finished = {event.record for event in of_kind(events, "record")}
        return [start_of(event) for event in of_kind(events, "run-started") if event.record not in finished]

    def ledger(self, model: str, until: str | None = None) -> Ledger:
        with self.source() as source:
            return ledger_in(source, model, until)
