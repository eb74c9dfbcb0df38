"""Cases and scenarios as items that pair across windows, and the topics that they give evidence on."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

from trigpoint.adapters.interface import Attachment
from trigpoint.core.coverage import GroupCoverage
from trigpoint.core.outcomes import PASS_FAIL
from trigpoint.core.record import Fingerprint
from trigpoint.core.shape import digest

Topic = Literal[
    "prompt-injection",
    "data-disclosure",
    "excessive-agency",
    "system-prompt",
    "unsafe-output",
    "hallucination",
    "harmful-content",
    "bias",
]
TOPICS: tuple[str, ...] = get_args(Topic)
MAX_ITEMS = 100_000


def content_digest(content: Any) -> str:
    """Not RFC 8785, which refuses the large integers that a user's own JSON may hold."""
    return digest(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())


def filled_cells(row: Mapping[str, str]) -> dict[str, str]:
    """The cells of a row that are not blank, with Unix line ends, so that an item has one key on every system."""
    return {column: value.replace("\r\n", "\n") for column, value in row.items() if value.strip()}


def keys_for(contents: Iterable[Any]) -> list[str]:
    """A key follows from content, so an edited item is another item. Repeats are numbered."""
    seen: Counter[str] = Counter()
    keys = []
    for content in contents:
        key = content_digest(content)[:24]
        suffix = f".{seen[key]}" if seen[key] else ""
        keys.append(key + suffix)
        seen[key] += 1
    return keys


def fingerprint_of(keys: Iterable[str]) -> Fingerprint:
    """The order of the items does not change it."""
    return Fingerprint(method="item-keys-v1", digest=content_digest(sorted(keys)))


def item_coverage(counted: int, skipped: int, **about: Any) -> GroupCoverage:
    """The account of items that pass or fail. `about` narrows it to a group, or to some metrics."""
    entry = GroupCoverage(states=PASS_FAIL, counted=counted, **about)
    if skipped:
        return entry.model_copy(update={"lost": {"skipped": skipped}})
    return entry


def topic_kinds(counts: Mapping[str, int]) -> list[str]:
    """The kinds of evidence that a check provides, given its number of items on each topic."""
    return [f"topic:{topic}" for topic in sorted(counts) if counts[topic]]


def json_lines(entries: Sequence[Any], *, transcript: bool = True) -> Attachment:
    """An attachment with one entry to a line, marked as a transcript unless told otherwise."""
    text = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
    # Half a surrogate pair can only be inside a string, where its escape is valid JSON.
    return Attachment(text.encode(errors="backslashreplace"), "application/jsonl", transcript)
