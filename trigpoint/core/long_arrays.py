"""JSON documents whose longest arrays are never in memory whole.

A record of 3,000 groups has 250,000 figures and changes, which take 300 MB as Python's dicts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from trigpoint.core.shape import Shape

ITEMS_AT_ONCE = 500
Batch = Callable[[], list[dict[str, Any]]]


@dataclass(frozen=True)
class LongArray:
    """Stands for an array of objects, as the value of a key. Each batch is made anew whenever it is read."""

    batches: Sequence[Batch]
    """There is at least one, and each has at least one item."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self.batches:
            yield from batch()


def lazy_json(shapes: Sequence[Shape]) -> LongArray | list[Any]:
    """The shapes' JSON. With none, it is a plain empty list."""
    if not shapes:
        return []
    starts = range(0, len(shapes), ITEMS_AT_ONCE)
    return LongArray([partial(_as_json, shapes[first : first + ITEMS_AT_ONCE]) for first in starts])


def _as_json(shapes: Sequence[Shape]) -> list[dict[str, Any]]:
    return [shape.to_json() for shape in shapes]


def holds_long_array(value: Any) -> bool:
    """Whether it is an object with a `LongArray` in it, at any depth of objects."""
    if not isinstance(value, dict):
        return False
    return any(isinstance(item, LongArray) or holds_long_array(item) for item in value.values())
