"""Two runs' outcomes, side by side: which items are the same, and how each of them moved.

The items are passed over once, stratum by stratum. Every metric and group is then a sum over a few small tables.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.measurement import Group
from trigpoint.core.outcomes import Series, Stratum
from trigpoint.stats.bounds import Vector

Moves = Mapping[tuple[str, str], Sequence[float]]
"""For each (old state, new state): the items that made that move, their weight, and their squared weight."""


class Block(NamedTuple):
    """The paired items of one stratum, and where each run has them."""

    old: Stratum
    new: Stratum
    before: slice | NDArray[np.intp]
    after: slice | NDArray[np.intp]


class Pairs(NamedTuple):
    """One group's paired values."""

    old: Vector
    new: Vector
    weights: Vector | None

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size; without weights, the number of pairs."""
        if self.weights is None:
            return len(self.old)
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))


@dataclass(eq=False)
class Pairing:
    """One series of two runs, matched item by item."""

    old: Series
    new: Series
    blocks: tuple[Block, ...]

    def __post_init__(self) -> None:
        self._members: dict[tuple[str, ...], dict[Group, list[int]]] = {}
        self._moves: dict[tuple[tuple[str, ...], Group], Moves] = {}

    @property
    def binary(self) -> bool:
        return bool(self.old.values.dtype == np.bool_)

    def members(self, by: tuple[str, ...]) -> Mapping[Group, Sequence[int]]:
        """Each group's blocks. A stratum that lacks one of the attributes is in none of its groups."""
        if by not in self._members:
            members = defaultdict(list)
            for index, block in enumerate(self.blocks):
                if all(name in block.old.groups for name in by):
                    members[tuple(block.old.groups[name] for name in by)].append(index)
            self._members[by] = dict(members)
        return self._members[by]

    def moves(self, by: tuple[str, ...], group: Group) -> Moves:
        """How one group's yes/no outcomes moved."""
        if (by, group) not in self._moves:
            total: dict[tuple[str, str], list[float]] = {}
            for index in self.members(by).get(group, ()):
                for move, (items, weight, square) in self._tables[index]:
                    sums = total.setdefault(move, [0.0, 0.0, 0.0])
                    sums[0] += items
                    sums[1] += weight
                    sums[2] += square
            self._moves[by, group] = total
        return self._moves[by, group]

    def pairs(self, by: tuple[str, ...], group: Group) -> Pairs | None:
        """One group's values in both runs. None if it has no items."""
        blocks = [self.blocks[index] for index in self.members(by).get(group, ())]
        if not blocks:
            return None
        old = _joined([self.old.values[block.before] for block in blocks])
        new = _joined([self.new.values[block.after] for block in blocks])
        if self.old.weights is None:
            return Pairs(old, new, None)
        return Pairs(old, new, _joined([self.old.weights[block.before] for block in blocks]))

    @cached_property
    def _tables(self) -> list[list[tuple[tuple[str, str], tuple[float, float, float]]]]:
        return [list(self._table(block)) for block in self.blocks]

    def _table(self, block: Block) -> Iterator[tuple[tuple[str, str], tuple[float, float, float]]]:
        """One block's 2 x 2 table, whose cells are no to no, no to yes, yes to no and yes to yes."""
        before, after = self.old.values[block.before], self.new.values[block.after]
        both, was, now = (int(np.count_nonzero(bits)) for bits in (before & after, before, after))
        items: list[float] = [len(before) - was - now + both, now - both, was - both, both]
        weight = square = items
        if self.old.weights is not None:
            cell = 2 * before.view(np.uint8) + after.view(np.uint8)
            weights = self.old.weights[block.before]
            weight, square = (np.bincount(cell, each, 4).tolist() for each in (weights, weights * weights))
        for index, move in enumerate(product(block.old.states, block.new.states)):
            if items[index]:
                yield move, (items[index], weight[index], square[index])


def _joined(parts: Sequence[NDArray[Any]]) -> Vector:
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)  # one part need not be copied
    return whole.astype(np.float64, copy=False)


def match_items(old: Series, new: Series, *, grown: bool = False) -> Pairing | None:
    """Match the series of two runs on the same items; if `grown`, the newer may hold more. None if they do not match.

    Pairing only the items that both runs happened to score would hide a model that fails on the others.
    """
    if (old.values.dtype == np.bool_) != (new.values.dtype == np.bool_) or old.layout != new.layout:
        return None
    blocks = None
    if old.keys is not None and new.keys is not None:
        if grown or len(old.keys) == len(new.keys):
            blocks = _by_key(old, new)
    elif not grown:
        blocks = _by_position(old, new)
    return None if blocks is None else Pairing(old, new, blocks)


def _by_position(old: Series, new: Series) -> tuple[Block, ...] | None:
    if [(each.size, each.groups) for each in old.strata] != [(each.size, each.groups) for each in new.strata]:
        return None
    return tuple(Block(was, now, span, span) for (was, span), now in zip(old.spans(), new.strata, strict=True))


def _by_key(old: Series, new: Series) -> tuple[Block, ...] | None:
    place = {key: index for index, key in enumerate(new.keys or ())}
    if any(key not in place for key in old.keys or ()):
        return None
    new_place = np.array([place[key] for key in old.keys or ()], dtype=np.intp)
    new_stratum = np.repeat(np.arange(len(new.strata)), [stratum.size for stratum in new.strata])[new_place]
    blocks = []
    for stratum, span in old.spans():
        for index in np.unique(new_stratum[span]).tolist():
            if new.strata[index].groups != stratum.groups:
                return None
            before = span.start + np.flatnonzero(new_stratum[span] == index)
            blocks.append(Block(stratum, new.strata[index], before, new_place[before]))
    return tuple(blocks)
