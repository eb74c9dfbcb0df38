"""Keeps each model's part of the inventory until its events or the time would change it.

The copy in the user's cache folder spares a new server the work. It can be deleted, and no gate reads it.
"""

from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from trigpoint.core.shape import Shape, digest_of
from trigpoint.registry.opening import Evidence, change_stamp, model_stamps
from trigpoint.registry.store import Registry
from trigpoint.reports.web.overview import Holding, ModelState, holding_of
from trigpoint.system.files import write_whole
from trigpoint.system.folders import cache_folder
from trigpoint.system.identity import now
from trigpoint.version import __version__


class _Kept(Shape):
    holding: Holding
    stamp: str
    since: str

    def holds(self, stamp: str, moment: str) -> bool:
        ends = self.holding.changes_at
        return stamp == self.stamp and self.since <= moment and (ends is None or moment < ends)


_BY_MODEL = TypeAdapter(dict[str, _Kept])


class Inventory:
    def __init__(self, reader: Evidence) -> None:
        self._reader = reader
        self.file = cache_folder() / "inventories" / digest_of([str(reader.path.resolve()), __version__])
        self._kept: dict[str, _Kept] = {}
        self._stamps: tuple[object, dict[str, str]] | None = None
        with suppress(OSError, ValidationError):
            self._kept = _BY_MODEL.validate_json(self.file.read_bytes())

    def today(self) -> list[Holding]:
        """By the models' names."""
        moment = now()
        kept = dict(self._kept)
        stamps = self._model_stamps()
        stale = [model for model, stamp in stamps.items() if model not in kept or not kept[model].holds(stamp, moment)]
        for model in stale:
            kept[model] = _Kept(holding=holding_of(self._reader, model, moment), stamp=stamps[model], since=moment)
        if stale:
            self._keep(kept)
        return [kept[model].holding for model in stamps]

    def as_of(self, moment: str) -> list[Holding]:
        """By what had been logged then. A model that had nothing is left out."""
        holdings = (holding_of(self._reader, model, moment, as_known_then=True) for model in self._reader.models())
        return [each for each in holdings if each.state != ModelState(model=each.state.model)]

    def forget(self) -> None:
        """For when the log does not verify, so that a record may have been changed under its events."""
        self._keep({})

    def _model_stamps(self) -> dict[str, str]:
        """Read again only once the log has been written to, since every model's head is verified for them."""
        written = change_stamp(self._reader.path)
        if self._stamps is None or self._stamps[0] != written:
            self._stamps = written, model_stamps(self._reader)
        return self._stamps[1]

    def _keep(self, kept: dict[str, _Kept]) -> None:
        self._kept = kept
        if isinstance(self._reader, Registry):  # a bundle has no stamp to tell it from another at the same path
            with suppress(OSError):
                self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                write_whole(self.file, _BY_MODEL.dump_json(kept))


def matches(state: ModelState, name: str, owner: str, tier: str, needs: bool) -> bool:
    """An empty filter takes every model."""
    is_named = name.strip().casefold() in state.model.casefold()
    return is_named and owner in ("", state.owner) and tier in ("", state.tier) and (not needs or bool(state.needs))
