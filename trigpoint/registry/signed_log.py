"""An open log. It holds what a storage gives against the signed checkpoint, and signs what is appended."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.registry.log.appending import Appender
from trigpoint.registry.log.bodies import KeyRole
from trigpoint.registry.log.events import DECISION_KINDS, KEY_KINDS, VerifiedEvent
from trigpoint.registry.log.keys import SigningKey, held_keys
from trigpoint.registry.log.records import checked_record
from trigpoint.registry.log.trust import Head, LogState, may, verified_state
from trigpoint.registry.storage.interface import StoredLog

_NEEDS: dict[KeyRole, str] = {
    "admin": "Baselines, overrides, retirements, redactions and keys need an admin's key: ask an admin to do this.",
    "review": "Reviews and waivers need a review key or an admin's key: ask someone who has one to do this.",
    "run": "Runs, imports and deployments need a run key or an admin's key: set TRIGPOINT_SIGNING_KEY to one.",
}


class Log:
    """A `reading.EventSource` that can also be appended to."""

    def __init__(self, folder: Path, stored: StoredLog, confirm: Callable[[], None] = lambda: None) -> None:
        """`confirm` is called after each commit, and raises if the commit must not be acknowledged."""
        self.folder = folder
        self._confirm = confirm
        self.stored = stored
        """What it gives is unverified: use it to look for an event, never to decide."""
        self.files = stored.files

    @cached_property
    def state(self) -> LogState:
        state = verified_state(self.stored.tip(), self.stored.events(kinds=KEY_KINDS))
        count, last = self.stored.extent()
        size = state.frontier.size
        if count != size or last != size - 1:
            raise EvidenceError(f"the log has {count:,} events, but its checkpoint was signed for {size:,}.")
        return state

    def key_events(self) -> list[VerifiedEvent]:
        return self.head(None).verify(self.stored.events(kinds=KEY_KINDS))

    def events(self, model: str | None) -> list[VerifiedEvent]:
        if model is None:
            return self._of_every_model(self.events)
        events = self.head(model).verify(self.stored.events(model))
        self._check_authority(events)
        return events

    def decisions(self, model: str | None) -> list[VerifiedEvent]:
        if model is None:
            return self._of_every_model(self.decisions)
        events = self.head(model).verify(self.stored.events(model, DECISION_KINDS), decisions=True)
        self._check_authority(events)
        return events

    def models(self) -> list[str]:
        listed = self.stored.models()
        # The storage is not believed when it leaves out a model that the checkpoint knows.
        return sorted(
            model
            for model in self._signed_models()
            if model in listed or any(event.kind == "record" for event in self.events(model))
        )

    def owners(self, prefix: str) -> dict[str, str]:
        return self.stored.owners(prefix)

    def record_bytes(self, event: VerifiedEvent) -> bytes:
        (content,) = self.stored.records([event])
        return checked_record(event, content)

    def contents(self, events: Sequence[VerifiedEvent]) -> Iterator[tuple[VerifiedEvent, bytes]]:
        """Each event with its record's bytes. Many times quicker than asking for them one by one."""
        stored = self.stored.records(events)
        for event, content in zip(events, stored, strict=True):
            yield event, checked_record(event, content)

    def head(self, model: str | None) -> Head:
        return self.state.heads.get(model, Head(model=model))

    def _signed_models(self) -> list[str]:
        return [model for model in self.state.heads if model is not None]

    def _of_every_model(self, read: Callable[[str], list[VerifiedEvent]]) -> list[VerifiedEvent]:
        events = (event for model in self._signed_models() for event in read(model))
        return sorted(events, key=lambda event: event.seq)

    def _check_authority(self, events: list[VerifiedEvent]) -> None:
        """Any admitted key can sign a checkpoint, so a decision needs its own signature, by a key with the right."""
        for event in events:
            if event.kind in DECISION_KINDS:
                self.state.keyring.take(event.stored)

    def check_anchor(self, key_id: str) -> None:
        """Hold that this key has signed something on the log."""
        keyring = self.state.keyring
        first = self.stored.first_signed_by(key_id)
        if first is not None and first.claim.model is not None:  # the keyring has taken the events about keys
            keyring.take(first)
        keyring.check_anchor(key_id)

    def writer(self, role: KeyRole | None) -> SigningKey:
        """The user's key that this registry admits for that role's work, or for any."""
        held = held_keys()
        admitted = self.state.keyring.unrevoked()
        usable = [key for key in held if key.key_id in admitted]
        for key in usable:
            if may(admitted[key.key_id].role, role):
                return key
        if usable and role:
            own = usable[0].key_id
            raise InputError(
                f"Your key {own[:16]} is admitted to {self.folder} only to {admitted[own].role}. {_NEEDS[role]}"
            )
        if not held:
            raise InputError(
                f"You have no signing key, and writing to {self.folder} needs one. Set TRIGPOINT_SIGNING_KEY to a key "
                "that is admitted, or send the output of `trigpoint key show` to an admin for `trigpoint key admit`."
            )
        cause = "was revoked in" if held[0].key_id in self.state.keyring.keys else "is not admitted to"
        raise InputError(
            f"Your key {held[0].key_id[:16]} {cause} {self.folder}. Set TRIGPOINT_SIGNING_KEY to a key that is "
            "admitted, or send the output of `trigpoint key show` to an admin for `trigpoint key admit`."
        )

    def may(self, key: SigningKey, role: KeyRole) -> bool:
        """Whether an admitted key may do that role's work."""
        return may(self.state.keyring.keys[key.key_id].role, role)

    @contextmanager
    def appending(self, key: SigningKey) -> Iterator[Appender]:
        """The events and the checkpoint over them land together when the block ends, or not at all."""
        appender = Appender(self.state, key)
        try:
            yield appender
            self.stored.append(appender.commit())
        except BaseException:
            del self.state
            raise
        self._confirm()
