"""What a registry needs of the place that keeps its log.

A storage is not trusted. It hands out `UnverifiedEvent`s, and its lookups are hints: `signed_log.Log` holds both
against the signed checkpoint. It changes the log in one way only, by adding a whole `Commit` after the last event.
The query tables follow from the events, so they may be a cache that is kept elsewhere.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.record import Artifact
from trigpoint.registry.log.appending import Commit
from trigpoint.registry.log.events import KINDS, Event, Kind, UnverifiedEvent, VerifiedEvent
from trigpoint.registry.log.trust import Checkpoint, Tip
from trigpoint.registry.storage.marks import ServiceMark
from trigpoint.registry.storage.tables import TableRow

RecordReader = Callable[[VerifiedEvent], bytes]


class Overtaken(TrigpointError):
    """Another writer's commit took this one's place, and nothing of this one is on the log."""


class Unreachable(TrigpointError):
    """The storage does not answer."""


class Unanswered(Unreachable):
    """A commit was sent, and whether it landed is not known."""


class IdTaken(InputError):
    """A run's id that another model has used."""

    def __init__(self, place: object, record: str) -> None:
        super().__init__(f"{place} has a run of another model under the id {record}. Run it again for a new id.")


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[TableRow]


@dataclass(frozen=True)
class StoredEvent:
    """An event, and all that is stored beside it."""

    event: UnverifiedEvent
    filed_as: tuple[str | None, ...]
    """The kind, model and record under which lookups find it."""
    content: Callable[[], bytes | None]
    """Gives its record's bytes, even after the log is closed."""
    rows: dict[str, list[TableRow]]
    """Its rows in each query table."""


@dataclass(frozen=True)
class EventBatch:
    events: list[StoredEvent]
    last: bool
    """Whether no event comes after these."""


class StoredFiles(Protocol):
    """The artifacts, by their SHA-256, and the readable copies of records where a storage has those."""

    def place_of(self, sha256: str) -> str:
        """For a message."""

    def absent(self, digests: Collection[str]) -> set[str]: ...

    def read(self, sha256: str) -> bytes | None:
        """Unchecked."""

    def digests(self, digests: Collection[str]) -> dict[str, str]:
        """The digest that each of these has now. Those that are absent are left out."""

    def expect(self, artifacts: Collection[Artifact]) -> None:
        """Say which are transcripts, before any of them is kept."""

    def keep(self, contents: Mapping[str, bytes]) -> None:
        """One that is there is left as it is."""

    def delete(self, sha256: str) -> None: ...

    def left_behind(self) -> set[str]:
        """The transcripts that git left out of this copy."""

    def write_copy(self, document: dict[str, Any]) -> None:
        """Make a record the readable copy of its window."""


class StoredLog(Protocol):
    """The log as it was when it was opened, with this writer's own commits. Events come oldest first."""

    files: StoredFiles

    def tip(self) -> Tip:
        """EvidenceError if there is none that can be read."""

    def extent(self) -> tuple[int, int | None]:
        """The number of events, and the place of the last."""

    def events(self, model: str | None = None, kinds: Sequence[Kind] = KINDS) -> list[UnverifiedEvent]:
        """One model's events of these kinds, or the whole log's."""

    def events_about(self, record: str, model: str) -> list[UnverifiedEvent]:
        """That model's. Another model's are either given too, or make `append` raise IdTaken."""

    def first_signed_by(self, key_id: str) -> UnverifiedEvent | None: ...

    def owners(self, prefix: str) -> dict[str, str]:
        """The model of each record whose id begins so."""

    def models(self) -> set[str]:
        """The models that have a record."""

    def records(self, events: Sequence[Event]) -> Iterator[bytes | None]:
        """The record that is stored with each of these events, in their order, fetched a few at a time."""

    def append(self, commit: Commit) -> None:
        """All of it is durable on return, or none of it is stored. Overtaken if the log has grown meanwhile."""

    def batch(self, first: int, most: int, *, rows: bool) -> EventBatch:
        """Events from place `first` on, as many as fit in memory. A gap is followed by an event, so it is seen."""


@runtime_checkable
class LogWithTables(StoredLog, Protocol):
    """A log that is stored with its query tables and readable copies, which `verify` must then check too."""

    def record_count(self) -> int:
        """How many records' bytes are stored."""

    def row_count(self, table: str) -> int: ...

    def table_fault(self) -> str | None:
        """In words, anything but their rows by which the query tables differ from the documented ones."""

    def rebuild_tables(self, events: Sequence[VerifiedEvent], read: RecordReader) -> None:
        """Make the query tables again from these events."""


class Storage(Protocol):
    """Holds nothing open between calls. Its failures are raised as `TrigpointError`s."""

    folder: Path
    """The registry's folder, or its bucket's URL."""
    files: StoredFiles

    def exists(self) -> bool: ...

    def change_stamp(self) -> object:
        """A cheap value that differs once the log has been written to."""

    def reading(self, *, low_memory: bool = False) -> AbstractContextManager[StoredLog]: ...

    def writing(self, begin: Callable[[], Commit] | None = None) -> AbstractContextManager[StoredLog]:
        """If there is no log, `begin` starts one.

        No other writer's commit comes between its reads and an append that succeeds: see `racing.retried`.
        """

    def mark(self) -> ServiceMark | None:
        """None for a registry in service. It is never cached."""

    def set_mark(self, mark: ServiceMark | None) -> None:
        """The log need not exist yet."""

    def check_unused(self) -> None:
        """Before a new log is begun: InputError if the place holds what is left of another."""

    def uncached(self) -> "Storage":
        """The same storage, for a verification, which must see what is stored and not what this machine has kept."""

    def audit(self, checkpoint: Checkpoint, artifacts: set[str]) -> list[str]:
        """Check whatever else it stores, once the log and these artifacts are verified. Gives remarks."""
