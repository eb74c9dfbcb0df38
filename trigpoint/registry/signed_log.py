"""The log inside an open database: reading it against its checkpoint, and appending to it."""

import base64
import json
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.shape import digest
from trigpoint.registry.log.events import (
    DECISION_KINDS,
    EVENT_PREFIX,
    FORMAT,
    KEY_KINDS,
    KINDS,
    Event,
    Kind,
    Logged,
    checked_body,
    encoded,
    newer_format,
    summary,
)
from trigpoint.registry.log.keys import SigningKey, held_keys, signing_key
from trigpoint.registry.log.merkle import Frontier
from trigpoint.registry.log.trust import Checkpoint, Head, Keyring, KeyRole, tree_of
from trigpoint.registry.storage import database, tables
from trigpoint.system.files import sync_folder
from trigpoint.system.identity import actor, now

_SCHEMA = f"""
CREATE SCHEMA registry.log;
CREATE TABLE registry.log.format AS SELECT {FORMAT} AS format;
CREATE TABLE registry.log.events
    (seq BIGINT, kind VARCHAR, model VARCHAR, record_id VARCHAR, event VARCHAR, signature BLOB);
CREATE TABLE registry.log.bodies (seq BIGINT, body BLOB);
CREATE TABLE registry.log.checkpoint (signed VARCHAR, frontier VARCHAR, heads VARCHAR);
"""


@dataclass
class State:
    """What an append needs, and what the checkpoint vouches for."""

    frontier: Frontier
    heads: dict[str | None, Head]
    keyring: Keyring


def admission(key: bytes, role: KeyRole, name: str) -> dict[str, Any]:
    return {"public_key": base64.b64encode(key).decode(), "role": role, "name": name}


class Log:
    def __init__(self, folder: Path, connection: database.Connection) -> None:
        self.folder = folder
        self.connection = connection

    def select(self, sql: str, *parameters: object) -> list[tables.TableRow]:
        return self.connection.execute(sql, parameters).fetchall()

    def where(self, condition: str, *parameters: object) -> list[Logged]:
        sql = f"SELECT seq, encode(event), signature FROM registry.log.events WHERE {condition} ORDER BY seq"
        return [Logged(seq, data or b"", signature or b"") for seq, data, signature in self.select(sql, *parameters)]

    def events(self, model: str | None, kinds: Sequence[Kind] = KINDS) -> list[Logged]:
        """One model's events, or every model's, taken on trust."""
        condition = f"kind IN ({', '.join(map(repr, kinds))})"
        return self.where(condition) if model is None else self.where(f"{condition} AND model = ?", model)

    def owners(self, prefix: str) -> dict[str, str]:
        sql = "SELECT record_id, model FROM registry.log.events WHERE kind = 'record' AND starts_with(record_id, ?)"
        return {row[0]: row[1] for row in self.select(sql, prefix)}

    def models(self) -> list[str]:
        sql = "SELECT DISTINCT model FROM registry.log.events WHERE kind = 'record' ORDER BY model"
        return [model for (model,) in self.select(sql)]

    def proven(self, model: str, *, decisions: bool = False) -> list[Logged]:
        """All of a model's events, or all of its decisions, held against the signed checkpoint."""
        events = self.events(model, DECISION_KINDS if decisions else KINDS)
        self.state.heads.get(model, Head(model=model)).check(events, decisions=decisions)
        for logged in events:
            if logged.event.kind in DECISION_KINDS:
                self.state.keyring.take(logged)
        return events

    def body(self, event: Event) -> bytes:
        rows = self.select("SELECT body FROM registry.log.bodies WHERE seq = ?", event.seq)
        return checked_body(event, inflated(rows[0][0]) if rows else None)

    def stored_checkpoint(self) -> tuple[Checkpoint, Frontier, dict[str | None, Head]]:
        """As stored, and not yet checked."""
        try:
            ((signed, hashes, heads),) = self.select("SELECT signed, frontier, heads FROM registry.log.checkpoint")
            if (found := json.loads(signed)["format"]) > FORMAT:
                raise newer_format(self.folder, found)
            checkpoint = Checkpoint.model_validate_json(signed)
            frontier = Frontier(checkpoint.size, map(bytes.fromhex, json.loads(hashes)))
            return checkpoint, frontier, {head.model: head for head in map(Head.model_validate, json.loads(heads))}
        except (ValueError, TypeError, KeyError):
            raise EvidenceError("the checkpoint is missing or was changed: it can no longer be read.") from None

    @cached_property
    def state(self) -> State:
        checkpoint, frontier, heads = self.stored_checkpoint()
        key_events = self.events(None, KEY_KINDS)
        keyring = Keyring(key_events)
        keyring.check(checkpoint)
        if (
            len(frontier.hashes) != checkpoint.size.bit_count()
            or frontier.root.hex() != checkpoint.root
            or tree_of(heads).root.hex() != checkpoint.heads
        ):
            raise EvidenceError("the tree stored beside the checkpoint is not the one that was signed.")
        heads.get(None, Head(model=None)).check(key_events)
        ((count, last),) = self.select("SELECT count(*), max(seq) FROM registry.log.events")
        if (count, last + 1) != (checkpoint.size, checkpoint.size):
            raise EvidenceError(f"the log has {count:,} events, but its checkpoint was signed for {checkpoint.size:,}.")
        return State(frontier, heads, keyring)

    def writer(self, *, admin: bool) -> SigningKey:
        """The user's key that this registry admits for the purpose."""
        held, admitted = held_keys(), self.state.keyring.keys
        standing = [key for key in held if key.key_id in admitted and admitted[key.key_id].revoked is None]
        for key in standing:
            if not admin or admitted[key.key_id].role == "admin":
                return key
        if standing:
            raise InputError(
                f"Your key {standing[0].key_id[:16]} is admitted to {self.folder} only to run. Baselines, waivers, "
                "reviews, redactions and keys need an admin's key: ask an admin to do this."
            )
        cause = "was revoked in" if held[0].key_id in admitted else "is not admitted to"
        raise InputError(
            f"Your key {held[0].key_id[:16]} {cause} {self.folder}. Set TRIGPOINT_SIGNING_KEY to a key that is "
            "admitted, or send the output of `trigpoint key show` to an admin for `trigpoint key admit`."
        )

    @contextmanager
    def appending(self, key: SigningKey) -> Iterator["Appender"]:
        """The events and the checkpoint over them land together, or not at all."""
        appender = Appender(self, key)
        self.connection.execute("BEGIN")
        try:
            yield appender
            appender.seal()
        except BaseException:
            del self.state
            self.connection.execute("ROLLBACK")
            raise
        self.connection.execute("COMMIT")


class Appender:
    """Appends within one transaction."""

    def __init__(self, log: Log, key: SigningKey) -> None:
        self.key = key
        self._connection = log.connection
        self._state = log.state
        self._rows: list[tuple[str, tables.TableRow]] = []

    def add(self, kind: Kind, model: str | None, body: dict[str, Any], record: str | None = None) -> Event:
        event = self._add(kind, model, body, record, actor())
        self._rows += tables.rows_of(event)
        return event

    def add_record(self, content: bytes, *, imported: bool, author: str, key_id: str) -> dict[str, Any]:
        """`author` and `key_id` signed the record when it was finished, which may be before this writer came."""
        document: dict[str, Any] = from_json(content)
        body = summary(document) | {"digest": digest(content), "imported": imported, "finished_by": key_id}
        event = self._add("record", document["model"]["id"], body, document["id"], author)
        self._connection.execute("INSERT INTO registry.log.bodies VALUES (?, ?)", [event.seq, zlib.compress(content)])
        self._rows += tables.rows_of(event, document)
        return document

    def _add(self, kind: Kind, model: str | None, body: dict[str, Any], record: str | None, author: str) -> Event:
        state, head = self._state, self._state.heads.get(model, Head(model=model))
        place = {"seq": state.frontier.size, "registry": state.keyring.registry, "prior": state.frontier.root.hex()}
        about = {"kind": kind, "model": model, "number": head.count + 1, "record": record, "body": body}
        data = encoded(place | about | {"time": now(), "author": author, "key": self.key.key_id})
        logged = Logged(state.frontier.size, data, self.key.sign(EVENT_PREFIX + data))
        state.keyring.take(logged)
        state.frontier.append(logged.leaf)
        state.heads[model] = head.after(logged)
        self._connection.execute(
            "INSERT INTO registry.log.events VALUES (?, ?, ?, ?, ?, ?)",
            [logged.seq, kind, model, record, data.decode(), logged.signature],
        )
        return logged.event

    def seal(self) -> None:
        state = self._state
        tables.insert(self._connection, self._rows)
        checkpoint = Checkpoint(
            format=FORMAT,
            registry=state.keyring.registry or "",
            size=state.frontier.size,
            root=state.frontier.root.hex(),
            heads=tree_of(state.heads).root.hex(),
            head_count=len(state.heads),
            time=now(),
            key=self.key.key_id,
        )
        signed = checkpoint.to_json() | {"signature": base64.b64encode(self.key.sign(checkpoint.message)).decode()}
        frontier, heads = [node.hex() for node in state.frontier.hashes], [h.to_json() for h in state.heads.values()]
        self._connection.execute("DELETE FROM registry.log.checkpoint")
        self._connection.execute(
            "INSERT INTO registry.log.checkpoint VALUES (?, ?, ?)",
            [encoded(signed).decode(), json.dumps(frontier), json.dumps(heads)],
        )


def inflated(body: bytes | None) -> bytes:
    """A body that does not inflate is given back as nothing, which then fails its digest."""
    try:
        return zlib.decompress(body or b"")
    except zlib.error:
        return b""


def create(folder: Path) -> None:
    """Make the database under another name first, so that a kill leaves no half-made registry."""
    key, partial = signing_key(), folder / f".{database.FILE}.partial"
    if any(folder.glob("records/*/*.json")) or (folder / f"{database.FILE}.wal").exists():
        raise InputError(
            f"{folder} has a registry's files but no {database.FILE}. Restore that file, or choose another folder."
        )
    for leftover in folder.glob(f"{partial.name}*"):
        leftover.unlink()
    with database.in_memory() as connection:
        database.attach(connection, partial, write=True)
        connection.execute(_SCHEMA)
        tables.create_tables(connection)
        log = Log(folder, connection)
        log.state = State(Frontier(), {}, Keyring())
        with log.appending(key) as appender:
            first = admission(key.public_bytes, "admin", actor()) | {"format": FORMAT, "nonce": uuid.uuid4().hex}
            appender.add("registry-created", None, first)
        connection.execute("CHECKPOINT registry")
    partial.replace(folder / database.FILE)
    sync_folder(folder)
