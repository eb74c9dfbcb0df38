"""A small code of a fixed table's rows, from which whoever holds most of them can tell which ones differ.

It is an invertible Bloom lookup table (Goodrich and Mitzenmacher, 2011). Each row is added to three cells by exclusive
or, and a cell holds 36 rows on average, so no row can be read from it. Adding a later table's rows cancels those that
both have. If few are left, some cell holds just one, and taking that out frees the next.
"""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.measurement import Group
from trigpoint.core.shape import Shape
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table
from trigpoint.stats.hashing import Keys, mixed

FEWEST_ROWS = 144
MOST_ROWS = 1_000_000
"""A table outside these sizes keeps no code."""
_ROWS_PER_CELL = 36
_CHUNK = 1 << 14
"""So many rows fit the processor's cache."""
_PARTS = 3
_MOST_CELLS = 4096
"""In each part."""
_LOW = np.uint64(0xFFFFFFFF)
_CHECK = np.uint64(0xFFFF)

NamedStratum = tuple[Group, str | None]
"""A row's groups, and the name of its label."""


@dataclass(frozen=True)
class Rows:
    """What a fingerprint covers, row by row in the table's order. `amounts` is a hash of a row's weight and target."""

    strata: tuple[NamedStratum, ...]
    stratum: NDArray[np.int32]
    id: Keys
    amounts: Keys

    @classmethod
    def of(cls, table: Table) -> Self:
        entries = table.entries
        assert entries.id is not None
        amounts = np.zeros_like(entries.id)
        for values in (entries.weight, entries.target):
            if values is not None:
                amounts = mixed(amounts + np.nan_to_num(values).view(np.uint64))
        labels = label_names(table)
        strata = tuple((stratum.groups, labels[stratum.label]) for stratum in table.strata)
        return cls(strata, entries.stratum, entries.id, amounts & _LOW)

    def numbered_as(self, strata: tuple[NamedStratum, ...]) -> NDArray[np.int32]:
        """Each row's place among those strata. One past the last stands for any other."""
        places = {stratum: index for index, stratum in enumerate(strata)}
        numbers = np.array([places.get(stratum, len(strata)) for stratum in self.strata], dtype=np.int32)
        return numbers[self.stratum]


def label_names(table: Table) -> dict[int, str | None]:
    return {NONE: None, **dict(enumerate(table.classes.names or ("number",)))}


class RowCode(Shape):
    """The artifact `rows`."""

    strata: tuple[NamedStratum, ...]
    sizes: tuple[int, ...]
    cells: str
    """In base64, little-endian: the ids of all cells, then their contents, then their checks, at 64 bits each."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        width = min(_MOST_CELLS, len(rows.id) // _ROWS_PER_CELL)
        cells = np.zeros((3, _PARTS * width), dtype=np.uint64)
        _toggle(cells, rows.id, _content(rows.stratum, rows.amounts))
        sizes = tuple(np.bincount(rows.stratum).tolist())
        return cls(strata=rows.strata, sizes=sizes, cells=base64.b64encode(cells.astype("<u8").tobytes()).decode())

    def decode(self, later: Rows) -> Rows | None:
        """The rows that were encoded. None if `later` differs from them in more than about one row in twenty."""
        cells = np.frombuffer(base64.b64decode(self.cells), dtype="<u8").astype(np.uint64).reshape(3, -1)
        own = np.stack([later.id, _content(later.numbered_as(self.strata), later.amounts)])
        _toggle(cells, *own)
        differing = list(_peel(cells))
        if cells.any():
            return None

        both, times = np.unique(np.concatenate([own, *differing], axis=1), axis=1, return_counts=True)
        ids, content = both[:, times % 2 == 1]
        stratum = (content & _LOW).astype(np.int32)
        if tuple(np.bincount(stratum).tolist()) != self.sizes:
            return None
        order = np.argsort(stratum, kind="stable")  # they are in the order of their ids already
        return Rows(self.strata, stratum[order], ids[order], content[order] >> np.uint64(32))


def _content(stratum: NDArray[np.int32], amounts: Keys) -> Keys:
    return stratum.astype(np.uint64) | amounts << np.uint64(32)


def _hash(ids: Keys, content: Keys) -> Keys:
    return mixed(ids + mixed(content + np.uint64(1)))


def _cells_of(hashes: Keys, count: int) -> Iterator[NDArray[np.intp]]:
    """Each row's cell in each part."""
    width = count // _PARTS
    for part in range(_PARTS):
        yield part * width + (mixed(hashes + np.uint64(part + 1)) % np.uint64(width)).astype(np.intp)


def _toggle(cells: Keys, ids: Keys, content: Keys) -> None:
    """Add these rows to the cells, or take them out if they are in."""
    for start in range(0, len(ids), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        hashes = _hash(ids[chunk], content[chunk])
        amounts = (ids[chunk], content[chunk], hashes & _CHECK)
        for places in _cells_of(hashes, cells.shape[1]):
            for field, values in zip(cells, amounts, strict=True):
                np.bitwise_xor.at(field, places, values)


def _peel(cells: Keys) -> Iterator[Keys]:
    """Take out the rows that are alone in a cell, round by round, and give their ids and contents."""
    count = cells.shape[1]
    for _ in range(count):
        ids, content, checks = cells
        hashes = _hash(ids, content)
        is_at_home = np.any([places == np.arange(count) for places in _cells_of(hashes, count)], axis=0)
        is_alone = (ids != 0) & (hashes & _CHECK == checks) & is_at_home
        if not is_alone.any():
            return
        found = np.unique(cells[:2, is_alone], axis=1)
        _toggle(cells, *found)
        yield found
