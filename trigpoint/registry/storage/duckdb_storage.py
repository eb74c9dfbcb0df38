"""A log and its query tables in one DuckDB file."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.registry.log.appending import Commit, NewEvent
from trigpoint.registry.log.events import (
    FORMAT,
    KINDS,
    Event,
    Kind,
    UnverifiedEvent,
    VerifiedEvent,
    encoded,
    newer_format,
)
from trigpoint.registry.log.merkle import Frontier
from trigpoint.registry.log.trust import Checkpoint, Head, Tip
from trigpoint.registry.storage import database, duckdb_tables
from trigpoint.registry.storage.database import FILE, Connection
from trigpoint.registry.storage.folder_files import FolderFiles
from trigpoint.registry.storage.interface import (
    EventBatch,
    QueryResult,
    RecordReader,
    StoredEvent,
    StoredFiles,
    StoredLog,
)
from trigpoint.registry.storage.marks import ServiceMark, parsed_mark
from trigpoint.registry.storage.modes import file_mode, make_folder, set_mode, write_file
from trigpoint.registry.storage.tables import TABLES, TableRow, rows_of
from trigpoint.registry.storage.transcripts import ignore_spool
from trigpoint.system.files import sync_folder

_SCHEMA = f"""
CREATE SCHEMA registry.log;
CREATE TABLE registry.log.format AS SELECT {FORMAT} AS format;
CREATE TABLE registry.log.events
    (seq BIGINT, kind VARCHAR, model VARCHAR, record_id VARCHAR, event VARCHAR, signature BLOB);
CREATE TABLE registry.log.bodies (seq BIGINT, body BLOB);
CREATE TABLE registry.log.checkpoint (signed VARCHAR, frontier VARCHAR, heads VARCHAR);
"""
_MARK = "registry.not-in-service"
_RECORDS_AT_ONCE = 50
_BATCH_BYTES = 2 << 20
"""Of compressed records, which grow about a hundredfold as Python objects."""


class DuckDBStorage:
    """An `interface.Storage` in a folder whose file locks work."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: StoredFiles = FolderFiles(folder)

    def exists(self) -> bool:
        return (self.folder / FILE).is_file()

    def change_stamp(self) -> object:
        """A writer that was killed leaves its commit in the journal alone."""
        written = []
        for name in (FILE, f"{FILE}.wal"):
            with suppress(FileNotFoundError):
                written.append((self.folder / name).stat().st_mtime_ns)
        return tuple(written)

    @contextmanager
    def reading(self, *, low_memory: bool = False) -> Iterator[StoredLog]:
        memory = "256MB" if low_memory else "512MB"
        with database.reading_log(self.folder, memory) as connection:
            yield DuckDBLog(self.folder, connection)

    @contextmanager
    def writing(self, begin: Callable[[], Commit] | None = None) -> Iterator[StoredLog]:
        with database.explained(self.folder):
            if begin and not self.exists():
                make_folder(self.folder, self.folder / "artifacts")
            with database.turn(self.folder, write=True):
                if begin and not self.exists():
                    self._create(begin())
                with database.attached(self.folder, database.in_memory("4GB"), write=True) as connection:
                    yield DuckDBLog(self.folder, connection)

    def mark(self) -> ServiceMark | None:
        with database.explained(self.folder):
            try:
                return parsed_mark((self.folder / _MARK).read_bytes())
            except FileNotFoundError:
                return None

    def set_mark(self, mark: ServiceMark | None) -> None:
        with database.explained(self.folder):
            make_folder(self.folder, self.folder)
            with database.turn(self.folder, write=True):
                if mark:
                    write_file(self.folder, self.folder / _MARK, mark.model_dump_json().encode())
                else:
                    (self.folder / _MARK).unlink(missing_ok=True)

    def check_unused(self) -> None:
        """`writing` does that, under its lock."""

    def uncached(self) -> "DuckDBStorage":
        return self

    def audit(self, checkpoint: Checkpoint, artifacts: set[str]) -> list[str]:
        return []

    def query(self, sql: str, seconds: float) -> QueryResult:
        """Run a user's SELECT on the query tables."""
        with database.reading(self.folder, duckdb_tables.query_connection()) as connection:
            duckdb_tables.show_as_today(connection, DuckDBLog(self.folder, connection).format)
            return duckdb_tables.select(connection, sql, seconds)

    def _create(self, first: Commit) -> None:
        """Make the database under another name first, so that a kill leaves no half-made registry."""
        folder = self.folder
        if any(folder.glob("records/*/*.json")) or (folder / f"{FILE}.wal").exists():
            raise InputError(
                f"{folder} has a registry's files but no {FILE}. Restore that file, or choose another folder."
            )
        draft = folder / f".{FILE}.partial"
        for leftover in folder.glob(f"{draft.name}*"):
            leftover.unlink()
        with database.in_memory("512MB") as connection:
            database.attach(connection, draft, write=True)
            set_mode(draft, file_mode(folder))
            connection.execute(_SCHEMA)
            duckdb_tables.create(connection)
            DuckDBLog(folder, connection).append(first)
            connection.execute("CHECKPOINT registry")
        ignore_spool(folder)
        draft.replace(folder / FILE)
        sync_folder(folder)


class DuckDBLog:
    """An `interface.LogWithTables` on a connection that has the file attached as `registry`."""

    def __init__(self, folder: Path, connection: Connection) -> None:
        self._folder = folder
        self._connection = connection
        self.files: StoredFiles = FolderFiles(folder)

    def _sql(self, statement: str, *parameters: object) -> list[TableRow]:
        return self._connection.execute(statement, parameters).fetchall()

    @property
    def format(self) -> int:
        return int(self._sql("SELECT coalesce(max(format), 1) FROM registry.log.format")[0][0])

    def _where(self, condition: str, *parameters: object) -> list[UnverifiedEvent]:
        sql = f"SELECT seq, encode(event), signature FROM registry.log.events WHERE {condition} ORDER BY seq"
        return [_event(*row) for row in self._sql(sql, *parameters)]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.begin()
        try:
            yield
        except BaseException:
            self._connection.rollback()
            raise
        self._connection.commit()

    def tip(self) -> Tip:
        try:
            ((signed, hashes, heads),) = self._sql("SELECT signed, frontier, heads FROM registry.log.checkpoint")
            if (found := json.loads(signed)["format"]) > FORMAT:
                raise newer_format(self._folder, found)
            checkpoint = Checkpoint.model_validate_json(signed)
            frontier = Frontier(checkpoint.size, map(bytes.fromhex, json.loads(hashes)))
            return Tip(checkpoint, frontier, {head.model: head for head in map(Head.model_validate, json.loads(heads))})
        except (ValueError, TypeError, KeyError):
            raise EvidenceError("the checkpoint is missing or was changed: it can no longer be read.") from None

    def extent(self) -> tuple[int, int | None]:
        return self._sql("SELECT count(*), max(seq) FROM registry.log.events")[0]

    def events(self, model: str | None = None, kinds: Sequence[Kind] = KINDS) -> list[UnverifiedEvent]:
        condition = f"kind IN ({', '.join(map(repr, kinds))})"
        if model is None:
            return self._where(condition)
        return self._where(f"{condition} AND model = ?", model)

    def events_about(self, record: str, model: str) -> list[UnverifiedEvent]:
        return self._where("record_id = ?", record)

    def first_signed_by(self, key_id: str) -> UnverifiedEvent | None:
        found = self._where("seq = (SELECT min(seq) FROM registry.main.events WHERE key_id = ?)", key_id)
        return next(iter(found), None)

    def owners(self, prefix: str) -> dict[str, str]:
        sql = "SELECT record_id, model FROM registry.log.events WHERE kind = 'record' AND starts_with(record_id, ?)"
        return dict(self._sql(sql, prefix))

    def models(self) -> set[str]:
        return {model for (model,) in self._sql("SELECT DISTINCT model FROM registry.log.events WHERE kind = 'record'")}

    def records(self, events: Sequence[Event]) -> Iterator[bytes | None]:
        places = [event.seq for event in events]
        for first in range(0, len(places), _RECORDS_AT_ONCE):
            wanted = places[first : first + _RECORDS_AT_ONCE]
            sql = f"SELECT seq, body FROM registry.log.bodies WHERE seq IN ({', '.join('?' for _ in wanted)})"
            compressed: dict[int, bytes | None] = dict(self._sql(sql, *wanted))
            yield from (_inflated(compressed, seq) for seq in wanted)

    def append(self, commit: Commit) -> None:
        events = iter(commit.events)
        with self._transaction():
            if self.format < FORMAT:  # in this transaction, so that a kill leaves the one format or the other
                duckdb_tables.migrate(self._connection)
                self._sql("UPDATE registry.log.format SET format = ?", FORMAT)
            while some := list(islice(events, 2 * _RECORDS_AT_ONCE)):
                self._insert(some)
            self._sql("DELETE FROM registry.log.checkpoint")
            self._sql(
                "INSERT INTO registry.log.checkpoint VALUES (?, ?, ?)",
                encoded(commit.tip.checkpoint.to_json()).decode(),
                json.dumps([node.hex() for node in commit.tip.frontier.hashes]),
                json.dumps([head.to_json() for head in commit.tip.heads.values()]),
            )

    def _insert(self, events: Sequence[NewEvent]) -> None:
        stored: list[TableRow] = []
        bodies: list[TableRow] = []
        for new in events:
            event = new.event.claim
            stored.append(
                (event.seq, event.kind, event.model, event.record, new.event.data.decode(), new.event.signature)
            )
            if new.content is not None:
                bodies.append((event.seq, zlib.compress(new.content)))
        self._insert_into("events", stored)
        self._insert_into("bodies", bodies)
        rows = chain.from_iterable(rows_of(new.event.claim, new.document) for new in events)
        duckdb_tables.insert(self._connection, rows)

    def _insert_into(self, table: str, rows: Sequence[TableRow]) -> None:
        if rows:
            marks = f"({', '.join('?' * len(rows[0]))})"
            values = ", ".join([marks] * len(rows))
            self._sql(f"INSERT INTO registry.log.{table} VALUES {values}", *chain.from_iterable(rows))

    def batch(self, first: int, most: int, *, rows: bool) -> EventBatch:
        end = self._batch_end(first, first + most)
        within = f"WHERE seq >= {first} AND seq < {end}"
        columns = "seq, encode(event), signature, kind, model, record_id"
        found = self._sql(f"SELECT {columns} FROM registry.log.events {within} ORDER BY seq")
        last = not self._sql(f"SELECT 1 FROM registry.log.events WHERE seq >= {end} LIMIT 1")
        if not last and (not found or found[-1][0] < end - 1):
            found.append((end, b"", b"", None, None, None))  # so that the gap is reported in its turn
        compressed: dict[int, bytes | None] = dict(self._sql(f"SELECT seq, body FROM registry.log.bodies {within}"))
        rows_by_seq: dict[int, dict[str, list[TableRow]]] = defaultdict(dict)
        if rows:
            stored_format = self.format
            for table in TABLES:
                for row in self._sql(f"FROM {duckdb_tables.as_today(table, stored_format)} {within}"):
                    rows_by_seq[row[0]].setdefault(table, []).append(row)
        events = [
            StoredEvent(
                _event(seq, data, signature), tuple(filed), partial(_inflated, compressed, seq), rows_by_seq[seq]
            )
            for seq, data, signature, *filed in found
        ]
        return EventBatch(events, last)

    def _batch_end(self, first: int, end: int) -> int:
        sizes = "SELECT seq, octet_length(body) FROM registry.log.bodies WHERE seq >= ? AND seq < ? ORDER BY seq"
        total = 0
        for seq, size in self._sql(sizes, first, end):
            total += size or 0
            if total > _BATCH_BYTES:
                return int(seq) + 1
        return end

    def record_count(self) -> int:
        return int(self._sql("SELECT count(*) FROM registry.log.bodies")[0][0])

    def row_count(self, table: str) -> int:
        return int(self._sql(f"SELECT count(*) FROM {duckdb_tables.as_today(table, self.format)}")[0][0])

    def table_fault(self) -> str | None:
        return duckdb_tables.fault(self._connection, self.format)

    def rebuild_tables(self, events: Sequence[VerifiedEvent], read: RecordReader) -> None:
        with self._transaction():
            duckdb_tables.drop(self._connection)
            duckdb_tables.derive(self._connection, events, read, self.format)


def _event(seq: int, data: bytes | None, signature: bytes | None) -> UnverifiedEvent:
    return UnverifiedEvent(seq, data or b"", signature or b"")


def _inflated(compressed: dict[int, bytes | None], seq: int) -> bytes | None:
    """A record that does not inflate is given back as empty, which then fails its digest."""
    if seq not in compressed:
        return None
    try:
        return zlib.decompress(compressed[seq] or b"")
    except zlib.error:
        return b""
