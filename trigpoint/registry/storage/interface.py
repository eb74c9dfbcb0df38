"""What a registry needs of the place that keeps its log.

A storage is not trusted. It hands out `UnverifiedEvent`s, and its lookups are hints: `signed_log.Log` holds both
against the signed checkpoint. It changes the log in one way only, by adding a whole `Commit` after the last event.
The query tables follow from the events, so they may be a cache that is kept elsewhere.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from trigpoint.registry.log.appending import Commit
from trigpoint.registry.log.events import KINDS, Kind, UnverifiedEvent, VerifiedEvent
from trigpoint.registry.log.trust import Tip
from trigpoint.registry.storage.tables import TableRow

RecordReader = Callable[[VerifiedEvent], bytes]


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


class StoredLog(Protocol):
    """The log as it was when it was opened, with this writer's own commits. Events come oldest first."""

    def tip(self) -> Tip:
        """EvidenceError if there is none that can be read."""

    def extent(self) -> tuple[int, int | None]:
        """The number of events, and the place of the last."""

    def events(self, model: str | None = None, kinds: Sequence[Kind] = KINDS) -> list[UnverifiedEvent]:
        """One model's events of these kinds, or the whole log's."""

    def events_about(self, record: str) -> list[UnverifiedEvent]: ...

    def first_signed_by(self, key_id: str) -> UnverifiedEvent | None: ...

    def owners(self, prefix: str) -> dict[str, str]:
        """The model of each record whose id begins so."""

    def models(self) -> set[str]:
        """The models that have a record."""

    def records(self, places: Sequence[int]) -> Iterator[bytes | None]:
        """The record that is stored with each of these events, in their order, fetched a few at a time."""

    def append(self, commit: Commit) -> None:
        """All of it is durable on return, or none of it is stored."""

    def batch(self, first: int, most: int, *, rows: bool) -> EventBatch:
        """Events from place `first` on, as many as fit in memory. A gap is followed by an event, so it is seen."""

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
    """Where the artifacts, the readable copies and the spool are."""

    def exists(self) -> bool: ...

    def change_stamp(self) -> object:
        """A cheap value that differs once the log has been written to."""

    def reading(self, *, low_memory: bool = False) -> AbstractContextManager[StoredLog]: ...

    def writing(self, begin: Callable[[], Commit] | None = None) -> AbstractContextManager[StoredLog]:
        """No other writer's commit comes between its reads and its appends. If there is no log, `begin` starts one."""

    def query(self, sql: str, seconds: float) -> QueryResult:
        """Run a user's SELECT on the query tables."""
