"""Canonical JSON for large documents, several times sooner than the rfc8785 package writes it.

Python's own encoder already writes RFC 8785, but for a few kinds of number and for the order of keys beyond U+FFFF.
Those are left to the package. `verify` checks each stored record with the package alone.
"""

import io
import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import rfc8785
from pydantic_core import from_json

from trigpoint.core.long_arrays import LongArray, holds_long_array

# Each begins with a fixed character, which is many times quicker to search for than a choice of them.
_UNUSUAL_ENDINGS = (re.compile(rb"\.0(?![\de])"), re.compile(rb"e[-+]\d+"))
_IN_A_NUMBER = b"-.0123456789"
_OUTLINE = bytes.maketrans(b"123456789:[-", b"000000000,,,")
_OUTLINE_OF_A_HUGE_NUMBER = b"," + b"0" * 16
_BEYOND_FFFF = (b"\xf0", b"\xf1", b"\xf2", b"\xf3", b"\xf4")


def canonical_dump(document: Any) -> bytes:
    """The same as `shape.canonical`, for a document whose keys are all text, as those of `Shape.to_json` are."""
    try:
        text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True).encode()
    except ValueError:
        return rfc8785.dumps(document)  # which says what is wrong
    may_have_huge_number = _OUTLINE_OF_A_HUGE_NUMBER in b"," + text.translate(_OUTLINE)
    if may_have_huge_number or any(first_byte in text for first_byte in _BEYOND_FFFF):
        return rfc8785.dumps(document)
    pieces = []
    copied = 0
    for start, end in _unusual_numbers(text):
        pieces += [text[copied:start], _rewritten(text[start:end])]
        copied = end
    return b"".join([*pieces, text[copied:]])


def _unusual_numbers(text: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends: the whole numbers that are written with a point, and those with an exponent."""
    unescaped = text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text
    quotes = counted = 0
    for start, end in sorted(match.span() for ending in _UNUSUAL_ENDINGS for match in ending.finditer(text)):
        quotes += unescaped.count(b'"', counted, start)
        counted = start
        if quotes % 2:  # it is in a string
            continue
        while start and text[start - 1] in _IN_A_NUMBER:
            start -= 1
        yield start, end


@lru_cache(maxsize=256)
def _rewritten(number: bytes) -> bytes:
    return rfc8785.dumps(float(number))


class Written(NamedTuple):
    """Canonical JSON, and what parsing it gives. The `LongArray`s of `document` parse their own part of `content`."""

    content: bytes
    document: dict[str, Any]


def written(document: dict[str, Any]) -> Written:
    """As `canonical_dump`, for a document that may hold a `LongArray`."""
    writer = _Writer()
    parsed = writer.write(document)
    return Written(writer.finish(), parsed)


class _Writer:
    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._content = b""

    def finish(self) -> bytes:
        self._content = self._buffer.getvalue()
        self._buffer.close()
        return self._content

    def write(self, value: Any) -> Any:
        """Returns the value as it will be read."""
        if isinstance(value, LongArray):
            return self._write_array(value)
        if holds_long_array(value):
            return self._write_object(value)
        text = canonical_dump(value)
        self._buffer.write(text)
        return from_json(text)

    def _write_object(self, value: dict[str, Any]) -> dict[str, Any]:
        parsed = {}
        for place, key in enumerate(sorted(value, key=lambda key: key.encode("utf-16-be"))):
            self._buffer.write((b"," if place else b"{") + canonical_dump(key) + b":")
            parsed[key] = self.write(value[key])
        self._buffer.write(b"}")
        return parsed

    def _write_array(self, array: LongArray) -> LongArray:
        batches = []
        self._buffer.write(b"[")
        for place, batch in enumerate(array.batches):
            if place:
                self._buffer.write(b",")
            start = self._buffer.tell()
            self._buffer.write(canonical_dump(batch())[1:-1])
            batches.append(partial(self._items, start, self._buffer.tell()))
        self._buffer.write(b"]")
        return LongArray(batches)

    def _items(self, start: int, end: int) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = from_json(b"[%b]" % self._content[start:end])
        return items
