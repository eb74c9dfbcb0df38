"""Says whose a consistent log is, by the key that was given or by what this machine remembers."""

from pathlib import Path

from trigpoint.registry.log.known_keys import KnownRegistry, known_anywhere, known_at, remade, remember
from trigpoint.registry.verify.examination import Examined


def recognised(found: Examined, place: Path) -> Examined:
    """The result with `signer_known` set, or a failure if the evidence at this place was remade with another key."""
    if not (found.ok and found.checkpoint and found.first_key):
        return found
    registry = KnownRegistry(registry=found.checkpoint.registry, key=found.first_key)
    # Bundles of several registries may come under one file name in turn.
    vouched_for = found.key_given or (found.bundle is not None and known_anywhere(registry))
    if not vouched_for:
        if alarm := remade(place, registry):
            return found.model_copy(update={"ok": False, "problem": alarm})
        if not known_at(place) and not known_anywhere(registry):
            return found
    remember(place, registry)
    return found.model_copy(update={"signer_known": True})
