"""Opens stored evidence, whether it is a registry's folder or a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING

from trigpoint.core.errors import InputError
from trigpoint.registry.log.keys import fingerprint
from trigpoint.registry.store import Registry

if TYPE_CHECKING:
    from trigpoint.registry.bundles.reading import Bundle
    from trigpoint.registry.verify.examination import Examined, Expectation


def open_reader(path: Path, key: Path | str | None = None) -> "Registry | Bundle":
    """Either is an `interface.Reader`. A bundle is verified first. With `key`, that key must vouch for the log."""
    key_id = None if key is None else fingerprint(key)
    if path.is_file():
        from trigpoint.registry.bundles.reading import Bundle

        return Bundle(path, key_id)
    registry = Registry(path)
    registry.require()
    if key_id is not None:
        with registry.reading() as log:
            keyring = log.state.keyring
            for logged in log.where("seq = (SELECT min(seq) FROM registry.main.events WHERE key_id = ?)", key_id):
                if logged.event.model is not None:
                    keyring.take(logged)
            keyring.check_anchor(key_id)
    return registry


def verify_evidence(path: Path, expected: "Expectation", *, rebuild: bool = False) -> "Examined":
    from trigpoint.registry.bundles.reading import examine_bundle
    from trigpoint.registry.verify.rebuilding import rebuild_derived
    from trigpoint.registry.verify.verification import verify_registry

    if path.is_file():
        if rebuild:
            raise InputError(f"{path} is a bundle, which has nothing to rebuild. Leave out --rebuild.")
        return examine_bundle(path, expected)
    Registry(path).require()
    if rebuild:
        if not (found := verify_registry(path, expected, derived=False)).ok:
            return found
        rebuild_derived(path)
    return verify_registry(path, expected)
