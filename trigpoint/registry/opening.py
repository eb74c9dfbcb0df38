"""Opens stored evidence for reading, wherever it is kept."""

from pathlib import Path

from trigpoint.registry.examination import Examined, Expectation
from trigpoint.registry.interface import Reader
from trigpoint.registry.keys import fingerprint
from trigpoint.registry.store import Registry


def open_reader(path: Path, key: Path | str | None = None) -> Reader:
    """A registry's folder, or a bundle, which is verified first. With `key`, that key must vouch for it."""
    registry = Registry(path)
    registry.require()
    if key is not None:
        key_id = fingerprint(key)
        with registry.reading() as log:
            keyring = log.state.keyring
            for logged in log.where("seq = (SELECT min(seq) FROM registry.main.events WHERE key_id = ?)", key_id):
                if logged.event.model is not None:
                    keyring.take(logged)
            keyring.check_anchor(key_id)
    return registry


def verify_evidence(path: Path, expected: Expectation, *, rebuild: bool = False) -> Examined:
    from trigpoint.registry.rebuilding import rebuild_derived
    from trigpoint.registry.verification import verify_registry

    registry = Registry(path)
    registry.require()
    if rebuild:
        if not (found := verify_registry(path, expected, derived=False)).ok:
            return found
        rebuild_derived(path)
    return verify_registry(path, expected)
