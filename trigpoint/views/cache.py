"""A reader that does not repeat slow work while one page is made."""

from collections.abc import Callable, Iterator
from functools import cache

from trigpoint.core.approvals import Approvals
from trigpoint.core.record import Artifact, EarlierCheck, Record, RunStart
from trigpoint.registry.interface import Entry, Reader, Verification


class CachedReader:
    """Make one for each page: it does not see what is logged after it has read."""

    def __init__(self, reader: Reader, verify: Callable[[], Verification] | None = None) -> None:
        self._reader = reader
        self._find, self._history = cache(reader.find), cache(reader.history)
        self._verify = cache(verify or reader.verify)

    def find(self, reference: str | None = None, model: str | None = None) -> Record:
        return self._find(reference, model)

    def history(self, model: str | None = None) -> list[Entry]:
        return self._history(model)

    def verify(self) -> Verification:
        return self._verify()

    def models(self) -> list[str]:
        return self._reader.models()

    def records(self, model: str, last: int | None = None) -> Iterator[Record]:
        return self._reader.records(model, last)

    def baseline(self, model: str) -> Record | None:
        return self._reader.baseline(model)

    def earlier(self, model: str) -> list[EarlierCheck]:
        return self._reader.earlier(model)

    def artifact(self, artifact: Artifact) -> bytes | None:
        return self._reader.artifact(artifact)

    def approvals(self, model: str) -> Approvals:
        return self._reader.approvals(model)

    def unfinished(self, model: str | None = None) -> list[RunStart]:
        return self._reader.unfinished(model)
