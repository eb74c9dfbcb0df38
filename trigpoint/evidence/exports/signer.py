"""The key that signs an export. A signature by any other would look sound to someone who never sees the log."""

from contextlib import AbstractContextManager
from typing import Protocol

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.registry.interface import Reader
from trigpoint.registry.log.keys import VARIABLE, SigningKey, held_keys
from trigpoint.registry.log.trust import Keyring
from trigpoint.registry.reading import EventSource

_WAY_OUT = f"Set {VARIABLE} to a key that it admits, or export a format that needs no signature."


class Evidence(Reader, Protocol):
    """A registry or a bundle."""

    def source(self) -> AbstractContextManager[EventSource]: ...


def admitted_key(evidence: Evidence) -> SigningKey:
    """The user's key that the log admits today, once the log has been verified."""
    if not (found := evidence.verify()).ok:
        raise EvidenceError(f"Nothing was signed, as the log does not verify: {found.problem} Run `trigpoint verify`.")
    held = held_keys()
    if not held:
        raise InputError(f"nothing was signed, as there is no signing key here that the log could admit. {_WAY_OUT}")
    with evidence.source() as source:
        keyring = Keyring(event.stored for event in source.key_events())
    for key in held:
        if key.key_id in keyring.unrevoked():
            return key
    cause = "has revoked" if held[0].key_id in keyring.keys else "does not admit"
    raise InputError(f"nothing was signed, as the log {cause} your key {held[0].key_id[:16]}. {_WAY_OUT}")
