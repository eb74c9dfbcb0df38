"""Sums a table up in a `Sketch`. Every hash here is part of METHOD, and changes only with its version."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.measurement import Group
from trigpoint.core.sketch import BINS, SMALLEST_COUNT, SYMBOLS, MinHash, Sketch
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import folded
from trigpoint.stats.hashing import Keys, mixed, seed_of

METHOD = "table-sketch/1"

_FEWEST = 40
"""A smaller set is not sketched: it could show no overlap, and might be guessed whole."""
_BUCKETS = 64
_PARITY_BITS = 256
_CHUNK = 1 << 15
"""So many rows fit the processor's cache."""
_SAMPLE = 1 << 16
"""About so many of a large table's hashes, the smallest, are enough to fill every bin."""
_LARGEST = (1 << 64) - 1


def sketch_table(table: Table, *, selects_top: bool = False) -> Sketch | None:
    """None for a table of a few rows. `selects_top` says that the plan fixes how many rows are selected."""
    if table.rows.used < _FEWEST:
        return None
    entries, keys = table.entries, _RowKeys(table)
    sizes = table.cells().sum(axis=1).astype(np.int64).tolist()
    groups: Counter[Group] = Counter()
    for stratum, size in zip(table.strata, sizes, strict=True):
        groups[stratum.groups] += size

    ids = numbered = amounts = outputs = parity = None
    if _has_row_numbers(table):
        numbered = _numbered_rows(table, keys, _same_label_by_chance(table, sizes, groups))
    elif entries.id is not None:
        ids = _min_hash(keys.of(np.zeros_like(keys.groups), entries.id), table.rows.used)

    output, target, weight = map(_unless_ranks, (entries.output, entries.target, entries.weight))
    if target is not None or weight is not None:
        amounts = _min_hash(keys.of(keys.groups, target, weight), table.rows.used)
    if output is not None:
        outputs = _min_hash(keys.of(keys.groups, output), table.rows.used)
    if entries.id is not None:
        # A row's place follows from the fingerprint, and unlike its id says nothing of who it is.
        places = np.arange(len(entries.id), dtype=np.uint32)
        parity = _parity(keys.of(keys.strata, places, entries.decision, entries.output))
    elif outputs is not None:
        parity = _parity(keys.of(keys.strata, entries.decision, output))

    stratified = _look_chosen(sizes)
    coincidence = 0.0
    if ids is None and amounts is None and numbered is None:
        coincidence = 1.0 if stratified else _same_counts_by_chance(table, sizes, groups)
    return Sketch(
        method=METHOD,
        rows=table.rows.used,
        ids=ids,
        numbered=numbered,
        amounts=amounts,
        outputs=outputs,
        counts=_counts(keys.of(keys.strata, entries.decision, output, target), entries.count),
        fixed=len(groups) + selects_top + _quantile_levels(output),
        quotas=len(sizes) if stratified else 0,
        coincidence=coincidence,
        parity=parity,
    )


class _RowKeys:
    """Hashes rows. `groups` and `strata` have a seed for each stratum, without and with its label."""

    def __init__(self, table: Table) -> None:
        self._stratum = table.entries.stratum
        attributes = [folded(name) for name in table.attributes]
        labels = {NONE: None, **dict(enumerate(table.classes.names or ("number",)))}
        named = [(dict(zip(attributes, each.groups, strict=True)), labels[each.label]) for each in table.strata]
        self.groups = np.array([seed_of(groups) for groups, _ in named], dtype=np.uint64)
        self.strata = np.array([seed_of([groups, label]) for groups, label in named], dtype=np.uint64)

    def of(self, seeds: Keys, *columns: NDArray[Any] | None) -> Iterator[Keys]:
        """A hash of each entry's seed and columns, a chunk at a time."""
        for start in range(0, len(self._stratum), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            keys = seeds[self._stratum[chunk]]
            for column in columns:
                if column is not None:
                    keys = mixed(keys + _bits(column[chunk]))
            yield keys


def _bits(values: NDArray[Any]) -> Keys:
    """Numbers count to single precision, so that a copy is still one after it was saved in another format."""
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            values = values.astype(np.float32).view(np.uint32)
    return values.astype(np.uint64, copy=False)


def _min_hash(chunks: Iterator[Keys], rows: int) -> MinHash | None:
    """Of the keys that occur once. However coarse the values, a fresh sample shares at most 1/e of those."""
    cutoff = min(_LARGEST, _LARGEST * _SAMPLE // rows)
    sample = np.concatenate([keys[keys <= np.uint64(cutoff)] for keys in chunks])
    distinct, times = np.unique(sample, return_counts=True)
    members = distinct[times == 1]
    if len(members) < _FEWEST:
        return None
    # The noise follows from the whole set, so that it is the same in a replay and nobody else can tell it apart.
    noise = hashlib.shake_256(members.astype("<u8").tobytes()).digest(BINS)
    symbols = np.frombuffer(noise, dtype=np.uint8) % SYMBOLS
    filled, smallest = np.unique(members % np.uint64(BINS), return_index=True)
    symbols[filled] = members[smallest] // np.uint64(BINS) % np.uint64(SYMBOLS)
    packed = np.packbits(np.stack([symbols >> 1, symbols & 1], axis=1))
    # Good and Turing's estimate of how often a value that was seen once comes up.
    chance = min(1.0, 2 * int(np.count_nonzero(times == 2)) / len(members))
    size = len(members) * _LARGEST // cutoff
    return MinHash(bins=base64.b64encode(packed.tobytes()).decode(), size=size, chance=round(chance, 4))


def _numbered_rows(table: Table, keys: _RowKeys, chance: float) -> MinHash | None:
    """None where a fresh file would give all but a few row numbers the same label."""
    if (1 - chance) * table.rows.used < _FEWEST / 2:
        return None
    found = _min_hash(keys.of(keys.strata, table.entries.id), table.rows.used)
    return found and found.model_copy(update={"chance": chance})


def _counts(chunks: Iterator[Keys], rows_per_entry: NDArray[np.int64] | None) -> tuple[int, ...]:
    counts = np.zeros(_BUCKETS)
    for index, keys in enumerate(chunks):
        rows = None if rows_per_entry is None else rows_per_entry[index * _CHUNK : (index + 1) * _CHUNK]
        counts += np.bincount((keys % np.uint64(_BUCKETS)).astype(np.intp), rows, _BUCKETS)
    counts[counts < SMALLEST_COUNT] = 0
    return tuple(counts.astype(np.int64).tolist())


def _parity(chunks: Iterator[Keys]) -> str:
    """An odd sketch (Mitzenmacher, Pagh and Pham, 2014)."""
    counts = np.zeros(_PARITY_BITS, dtype=np.int64)
    for keys in chunks:
        counts += np.bincount((keys % np.uint64(_PARITY_BITS)).astype(np.intp), minlength=_PARITY_BITS)
    return base64.b64encode(np.packbits(counts % 2).tobytes()).decode()


def _has_row_numbers(table: Table) -> bool:
    """Whole numbers that go little beyond the number of rows, which any other window would have as well."""
    read = table.rows.used + table.rows.filtered + sum(table.rows.dropped.values())
    return table.entries.id is not None and int(table.entries.id.max()) <= 2 * read


def _unless_ranks(values: NDArray[np.float64] | None) -> NDArray[np.float64] | None:
    """Ranks and percentiles are the same numbers in every window. They are evenly spaced, with no ties."""
    if values is None or len(values) <= _FEWEST:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.diff(np.sort(np.partition(values, _FEWEST)[:_FEWEST]))
        evenly_spaced = gaps.min() > 0 and gaps.max() <= 2.5 * gaps.min()
    return None if evenly_spaced else values


def _quantile_levels(values: NDArray[np.float64] | None) -> int:
    """Where the values are deciles or the like, each with the same number of rows, how many there are. Else 0."""
    if values is None:
        return 0
    sizes = [int(np.count_nonzero(values == value)) for value in (values.min(), values.max(), values[0])]
    if min(sizes) < SMALLEST_COUNT or max(sizes) - min(sizes) > 1 + min(sizes) // 100:
        return 0
    return min(_BUCKETS, round(len(values) / min(sizes)))


def _same_label_by_chance(table: Table, sizes: Sequence[int], groups: Counter[Group]) -> float:
    """How often a row number has the same label in a fresh file, which may be sorted by group or by label."""
    entries = table.entries
    assert entries.id is not None
    in_group = sum(size**2 / groups[stratum.groups] for stratum, size in zip(table.strata, sizes, strict=True))
    # A label rides in the last 16 bits of its row's number, since sorting numbers is quicker than ordering by them.
    codes = np.array([stratum.label - NONE for stratum in table.strata], dtype=np.uint16)
    labels = np.sort(entries.id << np.uint64(16) | codes[entries.stratum]).astype(np.uint16)
    like_the_next = float(np.mean(labels[1:] == labels[:-1]))
    if np.count_nonzero(labels[1:] != labels[:-1]) < len(sizes):
        return 1.0
    return round(max(in_group / table.rows.used, like_the_next), 4)


def _look_chosen(sizes: Sequence[int]) -> bool:
    return len(set(sizes)) == 1 or all(size % 10 == 0 for size in sizes)


def _same_counts_by_chance(table: Table, sizes: Sequence[int], groups: Counter[Group]) -> float:
    """The chance that two samples have the same count in every stratum, to one digit."""
    totals = list(groups.values()) if _look_chosen(list(groups.values())) else [table.rows.used]
    # The normal approximation to the difference of two multinomial samples, at zero.
    log_chance = sum(math.log(4 * math.pi * total) for total in totals) / 2
    log_chance -= sum(math.log(4 * math.pi * size) for size in sizes) / 2
    chance = math.exp(min(0.0, log_chance))
    return float(f"{chance:.0e}") if chance > 1e-12 else 0.0
