"""Verifies a registry, and names the first thing that is wrong. The steps, in order:

1. The file holds the documented tables, and nothing that could change what a query says.
2. Each event is in its place, signed by a key with the authority, and follows from the tree before it.
3. Each record has the digest that its event holds, and each query row follows from its event.
4. The checkpoint is signed, and is that of these events. No table has rows beyond them.
5. The auditor's key vouches for the log, and the log extends the auditor's checkpoint.
6. Each artifact has its digest, or was redacted. A transcript that git left out of a clone is reported as absent.
7. Each file under records/ is its window's latest record.
8. In a bucket, which has no tables and no readable copies, each object is what the events make it.

The log is read in batches with the database closed between them, so memory stays flat and runs can still write.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trigpoint.core.errors import EvidenceError
from trigpoint.core.progress import Progress, silent
from trigpoint.registry.log.events import UnverifiedEvent, VerifiedEvent
from trigpoint.registry.log.merkle import Frontier
from trigpoint.registry.log.records import checked_record, record_name
from trigpoint.registry.log.trust import Checkpoint, Head
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage import readable_copies, spool
from trigpoint.registry.storage.files import copy_path
from trigpoint.registry.storage.interface import EventBatch, LogWithTables, Storage, StoredLog
from trigpoint.registry.storage.tables import TABLES, TableRow, rows_of
from trigpoint.registry.verify.examination import Examination, Examined, Expectation, Withheld, well_formed
from trigpoint.system.pace import Pace

_BATCH_EVENTS = 400
_COUNTED = "events verified"
_NOT_CLONED = "a transcript that is absent and was not checked. git leaves transcripts out: verify the original too"
_REBUILD = "`trigpoint verify --rebuild` makes the query tables and records/ again from the log."


@dataclass
class _Copy:
    """What is known of one file under records/."""

    record: str
    name: str
    holds: str | None
    """The id of the record that the file was last seen to hold."""


def verify_registry(
    storage: Storage, expected: Expectation | None = None, *, derived: bool = True, progress: Progress = silent
) -> Examined:
    """Without `derived`, the query tables and records/ are left out, as before they are rebuilt."""
    storage = storage.uncached()
    walk = _Walk(storage, expected or Expectation(), derived, progress)
    try:
        while True:
            with storage.reading(low_memory=True) as stored:
                batch = walk.read(stored)
                if batch.last:
                    # No writer can come between the last events and the files that they describe.
                    walk.check(batch)
                    return walk.finish(stored)
            walk.check(batch)
            walk.check_artifacts(final=False)
    except EvidenceError as error:
        return walk.examination.failed(error)


class _Walk:
    def __init__(self, storage: Storage, expected: Expectation, derived: bool, progress: Progress) -> None:
        self.storage = storage
        self.pace = Pace(progress, _COUNTED, 0)
        self.folder = storage.folder
        self.derived = derived
        self.examination = Examination(expected)
        self.frontier = Frontier()
        self.heads: dict[str | None, Head] = {}
        self.root_then: bytes | None = None
        self.row_counts: Counter[str] = Counter()
        self.copies: dict[Path, _Copy] = {}
        self.intact: set[str] = set()
        self.absent: list[Withheld] = []

    def read(self, stored: StoredLog) -> EventBatch:
        if self.frontier.size == 0:
            tip = stored.tip()  # a newer format, or a lost checkpoint, is the first thing to report
            self.pace.turn_to(_COUNTED, tip.checkpoint.size)
            if not isinstance(stored, LogWithTables):
                self.derived = False
            elif self.derived and (fault := stored.table_fault()):
                raise EvidenceError(f"{fault} {_REBUILD}")
        return stored.batch(self.frontier.size, _BATCH_EVENTS, rows=self.derived)

    def check(self, batch: EventBatch) -> None:
        for stored in batch.events:
            event = self._check_event(stored.event)
            if stored.filed_as != (event.kind, event.model, event.record):
                raise EvidenceError(f"{event.name} was changed: it is filed under another kind, model or record.")
            document = None
            if event.kind == "record":
                document = self.examination.take_record(event, checked_record(event, stored.content()))
                self.examination.check_pooled(event, document)
            self.examination.check_reference(event)
            if self.derived:
                self._check_rows(event, document, stored.rows)
                if document is not None and not document["candidate"]:
                    self._note_copy(event, document)
            self.pace.advance()

    def _check_event(self, stored: UnverifiedEvent) -> VerifiedEvent:
        if stored.seq != self.frontier.size:
            fault = "is missing" if stored.seq > self.frontier.size else "is preceded by a second copy of another"
            raise EvidenceError(f"event {self.frontier.size} {fault}.")
        event = self.examination.take(stored)
        head = self.heads.get(event.model, Head(model=event.model))
        if event.prior != self.frontier.root.hex() or event.number != head.count + 1:
            raise EvidenceError(f"{event.name} was signed after other events than those that now come before it.")
        self.frontier.append(stored.leaf)
        self.heads[event.model] = head.after(stored)
        if (kept := self.examination.expected.kept) and kept.size == self.frontier.size:
            self.root_then = self.frontier.root
        return event

    def _check_rows(
        self, event: VerifiedEvent, document: dict[str, Any] | None, stored: dict[str, list[TableRow]]
    ) -> None:
        expected: dict[str, list[TableRow]] = {}
        with well_formed(event):
            for table, row in rows_of(event, document):
                expected.setdefault(table, []).append(row)
        for table in TABLES:
            wanted = expected.get(table, [])
            found = stored.get(table, [])
            self.row_counts[table] += len(wanted)
            if wanted != found and Counter(map(_comparable, wanted)) != Counter(map(_comparable, found)):
                about = event.name if document is None else record_name(event)
                raise EvidenceError(f"the query table {table} does not agree with the log about {about}. {_REBUILD}")

    def _note_copy(self, event: VerifiedEvent, document: dict[str, Any]) -> None:
        path = copy_path(self.folder, document["model"]["id"], document["window"])
        holds = None
        if readable_copies.holds(path, document):
            holds = document["id"]
        elif path in self.copies:
            holds = self.copies[path].holds
        self.copies[path] = _Copy(document["id"], record_name(event), holds)

    def check_artifacts(self, *, final: bool) -> None:
        """Until the end, an absent file may be one that a later event redacts."""
        files = self.storage.files
        not_cloned = files.left_behind() if final else set()
        found = files.digests({sha256 for _, sha256 in self.examination.artifacts} - self.intact)
        for (model, sha256), (name, transcript) in self.examination.artifacts.items():
            if sha256 in self.intact:
                continue
            if sha256 not in found:
                if not final or (model, sha256) in self.examination.redacted:
                    continue
                if not (transcript and sha256 in not_cloned):
                    raise EvidenceError(f"{name} is missing: {files.place_of(sha256)}.")
                self.absent.append(Withheld(sha256=sha256, model=model, reason=_NOT_CLONED))
            elif found[sha256] == sha256:
                self.intact.add(sha256)
            elif final:
                raise EvidenceError(f"{name} was changed: {files.place_of(sha256)}.")

    def finish(self, stored: StoredLog) -> Examined:
        checkpoint = self._check_checkpoint(stored)
        self.examination.conclude(checkpoint, self.root_then)
        self.check_artifacts(final=True)
        self.examination.secrets.search_plans(self._intact_artifact)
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
        notes += self.storage.audit(checkpoint, self.intact)
        if mark := self.storage.mark():
            notes.append(mark.remark(self.folder))
        return self.examination.passed(
            checkpoint,
            artifacts=len(self.intact),
            whole_history=True,
            withheld=(*redacted, *self.absent),
            notes=tuple(notes),
        )

    def _intact_artifact(self, sha256: str) -> bytes | None:
        return self.storage.files.read(sha256) if sha256 in self.intact else None

    def _check_checkpoint(self, stored: StoredLog) -> Checkpoint:
        checkpoint = stored.tip().checkpoint
        if checkpoint.size > self.frontier.size:
            raise EvidenceError(
                f"event {self.frontier.size} is missing: the checkpoint is of {checkpoint.size} events."
            )
        signed = Log(self.folder, stored).state
        if signed.frontier.hashes != self.frontier.hashes or list(signed.heads.values()) != list(self.heads.values()):
            raise EvidenceError("the checkpoint was signed for other events than these.")
        if isinstance(stored, LogWithTables):
            self._check_counts(stored)
        return checkpoint

    def _check_counts(self, stored: LogWithTables) -> None:
        for table in TABLES:
            if self.derived and stored.row_count(table) != self.row_counts[table]:
                raise EvidenceError(f"the table {table} has rows that no event accounts for.")
        if stored.record_count() != len(self.examination.records):
            raise EvidenceError("the table log.bodies has rows that no event accounts for.")

    def _check_copies(self, waiting: set[str]) -> None:
        for path, copy in self.copies.items():
            forms = readable_copies.stored_forms(path)
            # A writer killed after its commit leaves the older copy, and the record still spooled.
            interrupted = copy.record in waiting and (copy.holds is not None or not forms)
            if copy.holds == copy.record or interrupted:
                continue
            if not forms:
                raise EvidenceError(f"{path} is missing: it should hold {copy.name}. {_REBUILD}")
            raise EvidenceError(f"{' or '.join(map(str, forms))} was changed: it is not {copy.name}. {_REBUILD}")
        for path, plain in readable_copies.all_copies(self.folder).items():
            if plain not in self.copies:
                raise EvidenceError(f"{path} is no record on the log. Move it out of records/.")


def _comparable(row: TableRow) -> TableRow:
    return tuple(tuple(value) if isinstance(value, list) else value for value in row)
