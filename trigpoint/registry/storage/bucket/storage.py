"""An `interface.Storage` in a bucket. Every opening asks the bucket where the log ends, so no answer is stale."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.registry.log.appending import Commit
from trigpoint.registry.log.events import KEY_KINDS
from trigpoint.registry.log.trust import Checkpoint, verified_state
from trigpoint.registry.storage.bucket.audit import audit
from trigpoint.registry.storage.bucket.cache import SeenCommit
from trigpoint.registry.storage.bucket.files import BucketFiles
from trigpoint.registry.storage.bucket.layout import MARKS, RECORDS, StoredCommit, mark_at, mark_key
from trigpoint.registry.storage.bucket.log import BucketLog, rolled_back
from trigpoint.registry.storage.bucket.remote import Remote
from trigpoint.registry.storage.interface import Overtaken, StoredFiles
from trigpoint.registry.storage.marks import LIFTED, ServiceMark, parsed_mark
from trigpoint.registry.storage.modes import DATABASE


class BucketStorage:
    def __init__(self, url: Path, *, cached: bool = True) -> None:
        self.folder = url
        self._remote = Remote(str(url), cached=cached)
        self.files: StoredFiles = BucketFiles(self._remote.objects)
        self.cache = self._remote.cache
        self._found = False
        self._marks: dict[tuple[int, str], ServiceMark | None] = {}
        """Those that have been read, by number and ETag."""

    def exists(self) -> bool:
        """A log that this machine has seen is never taken for one that has not begun."""
        self._found = self._found or self.cache.commit() is not None or bool(self._remote.last_commits())
        return self._found

    def change_stamp(self) -> object:
        return max(self._listing(self.cache.commit()).items(), default=None)

    def uncached(self) -> "BucketStorage":
        return BucketStorage(self.folder, cached=False)

    @contextmanager
    def reading(self, *, low_memory: bool = False) -> Iterator[BucketLog]:
        yield self._open()

    @contextmanager
    def writing(self, begin: Callable[[], Commit] | None = None) -> Iterator[BucketLog]:
        if begin is None or self.exists():
            yield self._open()
            return
        log = BucketLog(self._remote, None)
        log.append(begin())
        yield log

    def mark(self) -> ServiceMark | None:
        last = self._last_mark()
        if last is None:
            return None
        if last not in self._marks:
            self._marks[last] = parsed_mark(self._remote.objects.read(mark_key(last[0])) or b"")
        return self._marks[last]

    def set_mark(self, mark: ServiceMark | None) -> None:
        last = self._last_mark()
        content = mark.model_dump_json().encode() if mark else LIFTED
        if self._remote.objects.create(mark_key(last[0] + 1 if last else 0), content) is None:
            raise Overtaken(f"Another `trigpoint copy` is at work on {self.folder}. Try again when it has ended.")

    def _last_mark(self) -> tuple[int, str] | None:
        listed = self._remote.objects.listing(MARKS).items()
        return max(((number, e_tag) for key, e_tag in listed if (number := mark_at(key)) is not None), default=None)

    def check_unused(self) -> None:
        objects = self._remote.objects
        if objects.has(DATABASE):
            raise InputError(
                f"{self.folder} holds the files of a registry's folder, and a bucket has another layout. "
                "Use `trigpoint copy FOLDER URL`, with an empty prefix."
            )
        if objects.listing(RECORDS):
            if self.exists():
                raise Overtaken(f"Another writer has just begun {self.folder}. Try again.")
            raise InputError(
                f"{self.folder} has a registry's records but no log. Restore its log/, finish the `trigpoint copy` "
                "that began it, or choose another prefix."
            )

    def audit(self, checkpoint: Checkpoint, artifacts: set[str]) -> list[str]:
        return audit(self._remote, self._open().events(), checkpoint.size, artifacts)

    def _listing(self, seen: SeenCommit | None) -> dict[int, str]:
        return self._remote.commits_from(seen.commit.first) if seen else self._remote.last_commits()

    def _open(self) -> BucketLog:
        remote = self._remote
        seen = self.cache.commit()  # before the listing, since another process may move the cache on
        listed = self._listing(seen)
        if seen:
            self._require_still_there(seen, listed)
        if not listed:
            return BucketLog(remote, None)
        last = max(listed)
        if remote.cached and seen and listed[last] and (last, listed[last]) == (seen.commit.first, seen.e_tag):
            return BucketLog(remote, seen.commit)
        log = BucketLog(remote, remote.commit(last))
        verified_state(log.tip(), log.events(kinds=KEY_KINDS))
        if seen and not _may_follow(log.commit, seen.commit):
            raise rolled_back(remote, _words(seen))
        self.cache.keep_commit(SeenCommit(commit=log.commit, e_tag=listed[last]))
        return log

    def _require_still_there(self, seen: SeenCommit, listed: dict[int, str]) -> None:
        first = seen.commit.first
        if seen.e_tag and listed.get(first) == seen.e_tag:
            return
        if first not in listed or self._remote.commit(first).checkpoint != seen.commit.checkpoint:
            raise rolled_back(self._remote, _words(seen))


def _may_follow(later: StoredCommit, earlier: StoredCommit) -> bool:
    """As far as the heads alone can tell. A model's events are held against the cache when they are read."""
    heads = later.tip().heads
    return later.checkpoint.registry == earlier.checkpoint.registry and all(
        head.model in heads and (heads[head.model] == head or heads[head.model].count > head.count)
        for head in earlier.heads
    )


def _words(seen: SeenCommit) -> str:
    checkpoint = seen.commit.checkpoint
    return f"a log of {checkpoint.size:,} events, signed on {checkpoint.time}"
