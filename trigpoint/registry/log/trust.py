"""Who may sign what, and what a checkpoint vouches for. No disk and no clock.

These hold of every log that verifies:

1. The first event names an admin key and is signed by it. Its leaf hash is the registry's id.
2. Every later event is signed by a key that earlier events admitted and did not revoke.
3. Only an admin key signs an event about keys, a baseline, a waiver, a review or a redaction.
4. No key revokes itself, so an admin key always remains. A revoked key never comes back.
5. The checkpoint is signed by a key in good standing, and fixes the tree and each model's head.
"""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal, Self

from trigpoint.core.errors import EvidenceError
from trigpoint.core.shape import Shape, canonical
from trigpoint.registry.log.events import ADMIN_KINDS, DECISION_KINDS, EVENT_PREFIX, KEY_KINDS, Logged
from trigpoint.registry.log.keys import PublicKey
from trigpoint.registry.log.merkle import Tree, leaf_hash

KeyRole = Literal["admin", "run"]
CHECKPOINT_PREFIX = b"trigpoint checkpoint\n"


class Checkpoint(Shape):
    """A signed statement of what the log holds."""

    format: int
    registry: str
    """The registry's id."""
    size: int
    """The number of events."""
    root: str
    """The root of the tree of events."""
    heads: str
    """The root of the tree of heads."""
    head_count: int
    """The number of heads: one for the keys, and one for each model."""
    time: str
    key: str
    """The fingerprint of the key that signed it."""
    signature: str = ""
    """Over the other fields, in base64."""

    @property
    def message(self) -> bytes:
        return CHECKPOINT_PREFIX + canonical(self.model_dump(exclude={"signature"}))


class Head(Shape):
    """Where one model's events end. It shows that none is missing, without showing any other model's."""

    model: str | None
    """Null for the events about keys."""
    count: int = 0
    events: str = "0" * 64
    """A hash chain over the leaves of all its events."""
    decisions: str = "0" * 64
    """The same over its baselines, waivers, reviews and redactions alone."""

    def after(self, logged: Logged) -> Self:
        chains = {"events": chained([logged], self.events)}
        if logged.event.kind in DECISION_KINDS:
            chains["decisions"] = chained([logged], self.decisions)
        return self.model_copy(update={"count": self.count + 1, **chains})

    @property
    def leaf(self) -> bytes:
        return leaf_hash(canonical(self.to_json()))

    def check(self, events: Iterable[Logged], *, decisions: bool = False) -> None:
        """Hold that these are all of its events, or all of its decisions, unchanged and in order."""
        if chained(events) != (self.decisions if decisions else self.events):
            what = "baselines, waivers, reviews and redactions" if decisions else "events"
            about = "about keys" if self.model is None else f'of "{self.model}"'
            raise EvidenceError(f"the {what} {about} are not those that were signed: one is missing, added or changed.")


def chained(events: Iterable[Logged], start: str = "0" * 64) -> str:
    chain = bytes.fromhex(start)
    for logged in events:
        chain = sha256(chain + logged.leaf).digest()
    return chain.hex()


def tree_of(heads: Mapping[str | None, Head]) -> Tree:
    """The heads are leaves in the order in which their models first appeared on the log."""
    return Tree(head.leaf for head in heads.values())


@dataclass
class Admission:
    """A key's standing in one registry."""

    public: PublicKey
    role: KeyRole
    name: str
    admitted: int
    revoked: int | None = None

    def stands_at(self, seq: int) -> bool:
        return self.admitted <= seq and (self.revoked is None or seq < self.revoked)


class Keyring:
    """The keys that a log's own events admit."""

    def __init__(self, events: Iterable[Logged] = ()) -> None:
        self.registry: str | None = None
        self.keys: dict[str, Admission] = {}
        self.signers: set[str] = set()
        for logged in events:
            self.take(logged)

    @property
    def first(self) -> Admission:
        return next(iter(self.keys.values()))

    def take(self, logged: Logged) -> None:
        """Check an event's signature and authority and, if it is about keys, apply it."""
        event = logged.event
        if event.seq != logged.seq:
            raise EvidenceError(f"{event.name} was moved to place {logged.seq}.")
        if (event.kind == "registry-created") != (event.seq == 0) or (event.seq == 0) != (self.registry is None):
            raise EvidenceError(f"{event.name} is out of place: a log begins with the event that names its key.")
        if event.seq == 0:
            self._admit(logged)
        signer = self.keys.get(event.key)
        if signer is None:
            raise EvidenceError(f"{event.name} is signed by key {event.key}, which was never admitted.")
        if not signer.public.signed(EVENT_PREFIX + logged.data, logged.signature):
            raise EvidenceError(f"{event.name} was changed: its signature does not match.")
        if event.registry != self.registry:
            raise EvidenceError(f"{event.name} belongs to another registry.")
        if not signer.stands_at(event.seq):
            raise EvidenceError(f"{event.name} is signed by key {event.key}, which was revoked or not yet admitted.")
        if event.kind in ADMIN_KINDS and signer.role != "admin":
            raise EvidenceError(f"{event.name} is signed by key {event.key}, which is admitted only to run.")
        if (event.kind in KEY_KINDS) != (event.model is None):
            raise EvidenceError(f"{event.name} is filed under the wrong model.")
        self.signers.add(event.key)
        if event.kind == "registry-created":
            self.registry = logged.leaf.hex()
        elif event.kind == "key-admitted":
            self._admit(logged)
        elif event.kind == "key-revoked":
            revoked = self.keys.get(str(event.body.get("key")))
            if revoked is None or revoked is signer or revoked.revoked is not None:
                raise EvidenceError(f"{event.name} revokes its own key, or one that is not admitted.")
            revoked.revoked = event.seq

    def _admit(self, logged: Logged) -> None:
        body: dict[str, Any] = logged.event.body
        try:
            admission = Admission(
                PublicKey(base64.b64decode(body["public_key"])), body["role"], body["name"], logged.seq
            )
        except (KeyError, TypeError, ValueError):
            raise EvidenceError(f"{logged.event.name} was changed: it no longer names a key.") from None
        if self.keys.setdefault(admission.public.key_id, admission) is not admission:
            raise EvidenceError(f"{logged.event.name} admits a key for the second time.")

    def check(self, checkpoint: Checkpoint, what: str = "the checkpoint") -> None:
        if checkpoint.registry != self.registry:
            raise EvidenceError(f"{what} is of another registry, or the log was made anew.")
        signer = self.keys.get(checkpoint.key)
        if signer is None or not signer.stands_at(checkpoint.size - 1):
            raise EvidenceError(f"{what} is signed by key {checkpoint.key}, which is not admitted.")
        try:
            signed = signer.public.signed(checkpoint.message, base64.b64decode(checkpoint.signature))
        except ValueError:
            signed = False
        if not signed:
            raise EvidenceError(f"{what} was changed: its signature does not match.")
        self.signers.add(checkpoint.key)

    def check_anchor(self, key_id: str) -> None:
        """Hold that a key which the auditor trusts vouches for this log.

        Being admitted is not enough, since a forger's log can admit any public key. Having signed is, since all
        that is signed names the registry's id, and so its first key.
        """
        if key_id not in self.signers:
            raise EvidenceError(
                f"nothing here is signed by key {key_id}. The log begins with key {self.first.public.key_id}: "
                "either it was signed anew, or that is not this registry's key."
            )
