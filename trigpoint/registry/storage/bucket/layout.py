"""What the objects of a bucket are called and what they hold. No network and no disk.

A commit's object is named by the place of its first event, so two writers who saw the same log ask for the same key,
and an old checkpoint cannot pose as a new one. It holds the tip, says which commit last added to each model, and lists
all the events of the models that it adds to: the latest ones in full, and the others as the digests of packs. So a
model's events take a few requests, whatever else is on the log. None of this is believed: the signed heads decide.
"""

import base64
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import TypeAdapter

from trigpoint.core.shape import Shape, digest
from trigpoint.registry.log.events import UnverifiedEvent
from trigpoint.registry.log.merkle import Frontier
from trigpoint.registry.log.trust import Checkpoint, Head, Tip
from trigpoint.registry.storage.files import escaped

LOG, PACKS, RECORDS, ARTIFACTS, IDS = "log", "packs", "records", "artifacts", "ids"
MARKS = "marks"
_SMALL_PACK, _LARGE_PACK = 16, 256
_COMMIT_KEY = re.compile(rf"{LOG}/([0-9]{{9}})/([0-9]{{3}})")
_MARK_KEY = re.compile(rf"{MARKS}/([0-9]{{9}})")
_MOST_BYTES = 1 << 30


def commit_key(first: int) -> str:
    """A thousand places to a folder, so that two listings find the end of the log."""
    return f"{LOG}/{first // 1000:09}/{first % 1000:03}"


def commit_at(key: str) -> int | None:
    """The place that a commit's key names."""
    match = _COMMIT_KEY.fullmatch(key)
    return int(match[1] + match[2]) if match else None


def mark_key(number: int) -> str:
    """The highest number holds, so that no mark is ever overwritten."""
    return f"{MARKS}/{number:09}"


def mark_at(key: str) -> int | None:
    """The number that a mark's key names."""
    match = _MARK_KEY.fullmatch(key)
    return int(match[1]) if match else None


def key_of(folder: str, name: str) -> str:
    """Packs, records and artifacts go by their digests. Under `IDS`, a run's id holds the name of its model."""
    return f"{folder}/{escaped(name)}"


def inflated(content: bytes) -> bytes:
    """Empty if it is not one whole zlib stream, which then fails its digest or its shape."""
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(content, _MOST_BYTES)
    except zlib.error:
        return b""
    return plain if stream.eof and not stream.unused_data else b""


class SignedEvent(Shape):
    seq: int
    event: str
    signature: str

    @classmethod
    def of(cls, stored: UnverifiedEvent) -> Self:
        return cls(seq=stored.seq, event=stored.data.decode(), signature=base64.b64encode(stored.signature).decode())

    def stored(self) -> UnverifiedEvent:
        return UnverifiedEvent(self.seq, self.event.encode(), base64.b64decode(self.signature))


_PACK = TypeAdapter(list[SignedEvent])


class EventList(Shape):
    """All the events of one model, or those about keys."""

    model: str | None
    packs: tuple[str, ...] = ()
    latest: tuple[SignedEvent, ...] = ()


class Pointer(Shape):
    commit: int
    """The last commit that has an event of the model."""
    has_record: bool


class StoredCommit(Shape):
    first: int
    checkpoint: Checkpoint
    frontier: tuple[str, ...]
    heads: tuple[Head, ...]
    pointers: tuple[Pointer, ...]
    """One for each head."""
    lists: tuple[EventList, ...]

    def tip(self) -> Tip:
        frontier = Frontier(self.checkpoint.size, map(bytes.fromhex, self.frontier))
        return Tip(self.checkpoint, frontier, {head.model: head for head in self.heads})

    def pointers_by_model(self) -> dict[str | None, Pointer]:
        return {head.model: pointer for head, pointer in zip(self.heads, self.pointers, strict=True)}


@dataclass(frozen=True)
class History:
    """A list, and the events that it stands for."""

    listed: EventList
    events: list[UnverifiedEvent]

    @classmethod
    def empty(cls, model: str | None) -> Self:
        return cls(EventList(model=model), [])

    @classmethod
    def unpacked(cls, listed: EventList, packs: Sequence[bytes]) -> Self:
        """ValueError unless the packs are laid out as `extended` does it."""
        parts = [_PACK.validate_json(pack) for pack in packs]
        sizes = [len(part) for part in parts]
        if sizes != [end - start for start, end in _spans(sum(sizes))]:
            raise ValueError("the packs have other sizes")
        return cls(listed, [event.stored() for part in (*parts, listed.latest) for event in part])

    def extended(self, new: Sequence[UnverifiedEvent]) -> tuple["History", dict[str, bytes]]:
        """With the packs that must be stored first, by their digests."""
        events = [*self.events, *new]
        # A writer that loses a race should leave no pack behind, so only a copy packs events that have not landed.
        settled = len(events) if len(new) >= _SMALL_PACK else len(self.events)
        packed = settled - settled % _SMALL_PACK
        digests = dict(zip(_spans(len(self.events) - len(self.listed.latest)), self.listed.packs, strict=True))
        packs = {}
        for start, end in _spans(packed):
            if (start, end) not in digests:
                pack = _PACK.dump_json([SignedEvent.of(event) for event in events[start:end]])
                digests[start, end] = digest(pack)
                packs[digest(pack)] = pack
        listed = EventList(
            model=self.listed.model,
            packs=tuple(digests[span] for span in _spans(packed)),
            latest=tuple(map(SignedEvent.of, events[packed:])),
        )
        return History(listed, events), packs


def _spans(count: int) -> list[tuple[int, int]]:
    """Where each pack of so many events starts and ends: large packs, and then small ones."""
    in_large = count - count % _LARGE_PACK
    large = [(start, start + _LARGE_PACK) for start in range(0, in_large, _LARGE_PACK)]
    return large + [(start, start + _SMALL_PACK) for start in range(in_large, count, _SMALL_PACK)]


@dataclass(frozen=True)
class NextCommit:
    """A commit's object, the histories that it changes, and the packs that it needs."""

    commit: StoredCommit
    histories: dict[str | None, History]
    packs: dict[str, bytes]


def next_step(
    before: StoredCommit | None, histories: Mapping[str | None, History], new: Sequence[UnverifiedEvent], tip: Tip
) -> NextCommit:
    """`histories` has those of the new events' models. The same events always give the same objects."""
    first = before.checkpoint.size if before else 0
    pointers = before.pointers_by_model() if before else {}
    by_model: dict[str | None, list[UnverifiedEvent]] = {}
    for event in new:
        by_model.setdefault(event.claim.model, []).append(event)
    changed, packs = {}, {}
    for model, events in by_model.items():
        changed[model], needed = histories.get(model, History.empty(model)).extended(events)
        packs.update(needed)
        had_record = model in pointers and pointers[model].has_record
        has_record = had_record or any(event.claim.kind == "record" for event in events)
        pointers[model] = Pointer(commit=first, has_record=has_record)
    commit = StoredCommit(
        first=first,
        checkpoint=tip.checkpoint,
        frontier=tuple(node.hex() for node in tip.frontier.hashes),
        heads=tuple(tip.heads.values()),
        pointers=tuple(pointers[model] for model in tip.heads),
        lists=tuple(history.listed for history in changed.values()),
    )
    return NextCommit(commit, changed, packs)
