"""Whether the log holds, for a view that stays open and asks on every page."""

import threading
import time
from pathlib import Path

from trigpoint.registry.interface import Reader, Verification
from trigpoint.registry.opening import change_stamp
from trigpoint.system.identity import now

_REUSE_FACTOR = 10
"""A result is reused for this many times as long as it took to get."""


class Checked(Verification):
    """A verification of the whole log."""

    checked_at: str
    """When it began."""


class Verifier:
    """Verifies again when the log has changed, and otherwise for at most a tenth of the time."""

    def __init__(self, reader: Reader, path: Path) -> None:
        self._reader = reader
        self._path = path
        self._lock = threading.Lock()
        self._last: Checked | None = None
        self._modified: object = None
        self._expires = 0.0

    def __call__(self) -> Checked:
        with self._lock:
            modified = change_stamp(self._path)
            if self._last is None or modified != self._modified or time.monotonic() > self._expires:
                began, moment = time.monotonic(), now()
                found = self._reader.verify()
                self._last = Checked(**found.model_dump(include=set(Verification.model_fields)), checked_at=moment)
                self._modified = modified
                self._expires = began + _REUSE_FACTOR * (time.monotonic() - began)
            return self._last
