"""Prints a document that holds a record, without ever having all its figures in memory as JSON."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from trigpoint.core.long_arrays import LongArray, holds_long_array


def show_long_json(document: dict[str, Any]) -> None:
    """As `console.show_json`, for a document that may hold a `LongArray`."""
    if sys.stdout.isatty():
        print(json.dumps(document, indent=2, allow_nan=False, default=list))
        return
    for piece in _in_pieces(document):
        print(piece, end="")
    print()


def _in_pieces(document: Any) -> Iterator[str]:
    """The document's JSON, in ASCII and on one line."""
    if isinstance(document, LongArray):
        for place, batch in enumerate(document.batches):
            yield "," if place else "["
            yield to_json(batch(), ensure_ascii=True)[1:-1].decode()
        yield "]"
    elif holds_long_array(document):
        for place, (key, item) in enumerate(document.items()):
            yield f"{', ' if place else '{'}{json.dumps(key)}: "
            yield from _in_pieces(item)
        yield "}"
    else:
        yield json.dumps(document, allow_nan=False)
