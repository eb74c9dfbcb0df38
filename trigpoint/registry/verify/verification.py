"""Verifies a registry, and names the first thing that is wrong. The steps, in order:

1. The file holds the documented tables, and nothing that could change what a query says.
2. Each event is in its place, signed by a key with the authority, and follows from the tree before it.
3. Each record has the digest that its event holds, and each query row follows from its event.
4. The checkpoint is signed, and is that of these events. No table has rows beyond them.
5. The auditor's key vouches for the log, and the log extends the auditor's checkpoint.
6. Each artifact has its digest, or was redacted.
7. Each file under records/ is its window's latest record.

The log is read in batches with the database closed between them, so memory stays flat and runs can still write.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trigpoint.core.errors import EvidenceError
from trigpoint.core.shape import canonical
from trigpoint.registry.log.events import Event, Logged, checked_body, decoded, record_name
from trigpoint.registry.log.merkle import Frontier
from trigpoint.registry.log.trust import Checkpoint, Head
from trigpoint.registry.signed_log import Log, inflated
from trigpoint.registry.storage import database, spool
from trigpoint.registry.storage.files import artifact_path, copy_path, readable
from trigpoint.registry.storage.tables import TABLES, TableRow, rows_of
from trigpoint.registry.verify.examination import Examination, Examined, Expectation, well_formed
from trigpoint.system.files import file_digest

_BATCH_EVENTS = 400
_BATCH_BYTES = 2 << 20
"""Of compressed records, which grow about a hundredfold as Python objects."""
_REBUILD = "`trigpoint verify --rebuild` makes the query tables and records/ again from the log."


@dataclass
class _Batch:
    events: list[TableRow]
    bodies: dict[int, bytes]
    rows: dict[str, list[TableRow]]
    last: bool


@dataclass
class _Copy:
    """What is known of one file under records/."""

    record: str
    name: str
    holds: str | None
    """The id of the record that the file was last seen to hold."""


def verify_registry(folder: Path, expected: Expectation | None = None, *, derived: bool = True) -> Examined:
    """Without `derived`, the query tables and records/ are left out, as before they are rebuilt."""
    walk = _Walk(folder, expected or Expectation(), derived)
    try:
        while True:
            with database.reading(folder, database.in_memory("256MB")) as connection:
                log = Log(folder, connection)
                batch = walk.read(log)
                if batch.last:
                    # No writer can come between the last events and the files that they describe.
                    walk.check(batch)
                    return walk.finish(log)
            walk.check(batch)
            walk.check_artifacts(final=False)
    except EvidenceError as error:
        return walk.examination.failed(error)


class _Walk:
    def __init__(self, folder: Path, expected: Expectation, derived: bool) -> None:
        self.folder, self.derived = folder, derived
        self.examination = Examination(expected)
        self.frontier = Frontier()
        self.heads: dict[str | None, Head] = {}
        self.root_then: bytes | None = None
        self.row_counts: Counter[str] = Counter()
        self.copies: dict[Path, _Copy] = {}
        self.intact: set[str] = set()

    def read(self, log: Log) -> _Batch:
        first = self.frontier.size
        if first == 0:
            log.stored_checkpoint()
            if self.derived:
                _check_catalog(log)
        end, total = first + _BATCH_EVENTS, 0
        sizes = "SELECT seq, octet_length(body) FROM registry.log.bodies WHERE seq >= ? AND seq < ? ORDER BY seq"
        for seq, size in log.select(sizes, first, end):
            total += size or 0
            if total > _BATCH_BYTES:
                end = seq + 1
                break
        within = f"WHERE seq >= {first} AND seq < {end}"
        columns = "seq, encode(event), signature, kind, model, record_id"
        events = log.select(f"SELECT {columns} FROM registry.log.events {within} ORDER BY seq")
        bodies = {row[0]: row[1] for row in log.select(f"SELECT seq, body FROM registry.log.bodies {within}")}
        rows = {name: log.select(f"SELECT * FROM registry.main.{name} {within}") for name in TABLES if self.derived}
        last = not log.select(f"SELECT 1 FROM registry.log.events WHERE seq >= {end} LIMIT 1")
        if not last and (not events or events[-1][0] < end - 1):
            events.append((end, b"", b"", None, None, None))  # so that the gap is reported in its turn
        return _Batch(events, bodies, rows, last)

    def check(self, batch: _Batch) -> None:
        stored: dict[int, dict[str, list[TableRow]]] = {}
        for table, rows in batch.rows.items():
            for row in rows:
                stored.setdefault(row[0], {}).setdefault(table, []).append(row)
        for seq, data, signature, *index in batch.events:
            event = self._check_event(Logged(seq, data or b"", signature or b""))
            if index != [event.kind, event.model, event.record]:
                raise EvidenceError(f"{event.name} was changed: it is filed under another kind, model or record.")
            document = None
            if event.kind == "record":
                body = inflated(batch.bodies[seq]) if seq in batch.bodies else None
                document = self.examination.take_record(event, checked_body(event, body))
            self.examination.check_reference(event)
            if self.derived:
                self._check_rows(event, document, stored.get(seq, {}))
                if document is not None and not document["candidate"]:
                    self._note_copy(event, document)

    def _check_event(self, logged: Logged) -> Event:
        if logged.seq != self.frontier.size:
            fault = "is missing" if logged.seq > self.frontier.size else "is preceded by a second copy of another"
            raise EvidenceError(f"event {self.frontier.size} {fault}.")
        event = self.examination.take(logged)
        head = self.heads.get(event.model, Head(model=event.model))
        if event.prior != self.frontier.root.hex() or event.number != head.count + 1:
            raise EvidenceError(f"{event.name} was signed after other events than those that now come before it.")
        self.frontier.append(logged.leaf)
        self.heads[event.model] = head.after(logged)
        if (kept := self.examination.expected.kept) and kept.size == self.frontier.size:
            self.root_then = self.frontier.root
        return event

    def _check_rows(self, event: Event, document: dict[str, Any] | None, stored: dict[str, list[TableRow]]) -> None:
        expected: dict[str, list[TableRow]] = {}
        with well_formed(event):
            for table, row in rows_of(event, document):
                expected.setdefault(table, []).append(row)
        for table in TABLES:
            wanted, found = expected.get(table, []), stored.get(table, [])
            self.row_counts[table] += len(wanted)
            if wanted != found and Counter(map(_comparable, wanted)) != Counter(map(_comparable, found)):
                about = event.name if document is None else record_name(event)
                raise EvidenceError(f"the query table {table} does not agree with the log about {about}. {_REBUILD}")

    def _note_copy(self, event: Event, document: dict[str, Any]) -> None:
        path = copy_path(self.folder, document["model"]["id"], document["window"])
        before = self.copies[path].holds if path in self.copies else None
        holds = document["id"] if _holds(path, document) else before
        self.copies[path] = _Copy(document["id"], record_name(event), holds)

    def check_artifacts(self, *, final: bool) -> None:
        """Until the end, an absent file may be one that a later event redacts."""
        for (model, sha256), (name, _) in self.examination.artifacts.items():
            if sha256 in self.intact:
                continue
            path = artifact_path(self.folder, sha256)
            found = file_digest(path) if path.is_file() else None
            if found == sha256:
                self.intact.add(sha256)
            elif final and (found is not None or (model, sha256) not in self.examination.redacted):
                raise EvidenceError(f"{name} {'was changed' if found else 'is missing'}: {path}.")

    def finish(self, log: Log) -> Examined:
        checkpoint = self._check_checkpoint(log)
        self.examination.conclude(checkpoint, self.root_then)
        self.check_artifacts(final=True)
        waiting = {spool.record_id(path) for path in spool.waiting(self.folder)}
        if self.derived:
            self._check_copies(waiting)
        redacted = self.examination.redacted.values()
        notes = [f"Record {record} is spooled; the next command that writes takes it in." for record in sorted(waiting)]
        notes += [f"{path} was spooled and could not be taken in." for path in spool.refused(self.folder)]
        notes += [
            f"Artifact {sha256} was redacted, but is on the disk. Run `trigpoint redact` on it again."
            for sha256 in sorted({withheld.sha256 for withheld in redacted} & self.intact)
        ]
        return self.examination.passed(
            checkpoint, artifacts=len(self.intact), whole_history=True, withheld=tuple(redacted), notes=tuple(notes)
        )

    def _check_checkpoint(self, log: Log) -> Checkpoint:
        checkpoint, _, heads = log.stored_checkpoint()
        if checkpoint.size > self.frontier.size:
            raise EvidenceError(
                f"event {self.frontier.size} is missing: the checkpoint is of {checkpoint.size} events."
            )
        if log.state.frontier.hashes != self.frontier.hashes or list(heads.values()) != list(self.heads.values()):
            raise EvidenceError("the checkpoint was signed for other events than these.")
        counts = {f"main.{table}": self.row_counts[table] for table in TABLES if self.derived}
        for table, count in (counts | {"log.bodies": len(self.examination.records)}).items():
            if log.select(f"SELECT count(*) FROM registry.{table}") != [(count,)]:
                raise EvidenceError(f"the table {table.removeprefix('main.')} has rows that no event accounts for.")
        return checkpoint

    def _check_copies(self, waiting: set[str]) -> None:
        for path, copy in self.copies.items():
            # A writer killed after its commit leaves the older copy, and the record still spooled.
            interrupted = copy.record in waiting and (copy.holds is not None or not path.exists())
            if copy.holds != copy.record and not interrupted:
                fault = "was changed: it is not" if path.exists() else "is missing: it should hold"
                raise EvidenceError(f"{path} {fault} {copy.name}. {_REBUILD}")
        for path in sorted((self.folder / "records").rglob("*.json")):
            if path not in self.copies and not path.name.startswith("."):
                raise EvidenceError(f"{path} is no record on the log. Move it out of records/.")


def _comparable(row: TableRow) -> TableRow:
    return tuple(tuple(value) if isinstance(value, list) else value for value in row)


def _holds(path: Path, document: dict[str, Any]) -> bool:
    """Line endings and indentation may differ, as after a checkout; no value may."""
    if not path.is_file():
        return False
    content, wanted = path.read_bytes(), readable(document)
    try:
        return content == wanted or (
            document["id"].encode() in content and canonical(decoded(content)) == canonical(decoded(wanted))
        )
    except (ValueError, RecursionError):
        return False


def _check_catalog(log: Log) -> None:
    here = "database_name = 'registry'"
    for (name,) in log.select(f"SELECT function_name FROM duckdb_functions() WHERE {here}"):
        raise EvidenceError(f'the file holds a macro "{name}", which could change what a query says. {_REBUILD}')
    for (name,) in log.select(f"SELECT view_name FROM duckdb_views() WHERE {here}"):
        raise EvidenceError(f'the file holds a view "{name}", which the log does not account for. {_REBUILD}')
    found: dict[str, list[tuple[str, str]]] = {}
    sql = f"SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE {here} AND schema_name = 'main'"
    for table, column, kind in log.select(f"{sql} ORDER BY column_index"):
        found.setdefault(table, []).append((column, kind))
    for table in sorted(found.keys() | TABLES.keys()):
        if found.get(table) != list(TABLES.get(table, {}).items()):
            raise EvidenceError(f"the query table {table} was added, dropped or given other columns. {_REBUILD}")
