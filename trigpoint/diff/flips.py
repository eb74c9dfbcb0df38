"""Which items went from right to wrong between two records, and back."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from trigpoint.core.measurement import Group, Measurement
from trigpoint.core.outcomes import PASS_FAIL
from trigpoint.core.shape import Shape
from trigpoint.diff.pair import RecordPair
from trigpoint.stats.pairing import Pairing

Flip = Literal["to_wrong", "to_right", "to_yes", "to_no"]
_BY_STATE: dict[str, Flip] = {"tp": "to_right", "tn": "to_right", "fp": "to_wrong", "fn": "to_wrong"}
_BY_STATE |= {"selected": "to_yes", "unselected": "to_no"}


class FlipCount(Shape):
    """The flips of one group, or of all items."""

    by: tuple[str, ...] = ()
    group: Group = ()
    n: int
    """The items that both records have."""
    to_wrong: int = 0
    to_right: int = 0
    to_yes: int = 0
    """Items with no right answer, such as rows without a label, that went from no to yes."""
    to_no: int = 0


class FlippedItems(Shape):
    """The items that share their groups and flipped the same way."""

    groups: dict[str, str | None]
    flip: Flip
    ids: tuple[str, ...]


class Flips(Shape):
    """One series of yes/no outcomes."""

    check: str
    series: str
    counts: tuple[FlipCount, ...]
    """All items first, then each group."""
    items: tuple[FlippedItems, ...] | None
    """Null when the items' ids are not known."""


def flippable(pair: RecordPair, check: str) -> dict[str, Pairing]:
    """The series whose flips are worth telling. One that says right or wrong outright makes the per-class ones moot."""
    named = dict.fromkeys(each.basis.series for each in _measurements(pair, check) if each.basis)
    found = {name: each for name in named if (each := pair.pairing(check, name)) and each.binary and each.blocks}
    return {name: each for name, each in found.items() if each.blocks[0].new.states == PASS_FAIL} or found


def flips_of(pair: RecordPair, check: str, series: str, pairing: Pairing, ids: Sequence[str] | None) -> Flips:
    """`ids` names the items of the newer record's series, in its order."""
    figures = [each for each in _measurements(pair, check) if each.basis and each.basis.series == series]
    names = _BY_STATE | _graded(figures)
    counts = [
        FlipCount(by=by, group=group, **_tally(pairing, by, group, names))
        for by in dict.fromkeys([(), *(each.by for each in figures)])
        for group in pairing.members(by)
    ]
    items = None if ids is None else tuple(_items(pairing, names, ids))
    return Flips(check=check, series=series, counts=tuple(counts), items=items)


def _measurements(pair: RecordPair, check: str) -> list[Measurement]:
    return [each for each in pair.after.measurements.values() if each.check == check]


def _graded(figures: Sequence[Measurement]) -> dict[str, Flip]:
    """A "pass" is right only if more of them is better: a benchmark may count stereotyped answers."""
    better = next((each.better for each in figures if each.basis and each.basis.hits == ("pass",)), "higher")
    if better == "higher":
        return {"pass": "to_right", "fail": "to_wrong"}
    return {"pass": "to_wrong", "fail": "to_right"} if better == "lower" else {"pass": "to_yes", "fail": "to_no"}


def _flip(state: str, names: Mapping[str, Flip], *, bit: bool) -> Flip:
    return names.get(state, "to_yes" if bit else "to_no")


def _tally(pairing: Pairing, by: tuple[str, ...], group: Group, names: Mapping[str, Flip]) -> dict[str, int]:
    yes = {pairing.blocks[index].new.states[1] for index in pairing.members(by)[group]}
    tally: Counter[str] = Counter()
    for (was, now), (items, _, _) in pairing.moves(by, group).items():
        tally["n"] += round(items)
        if was != now:
            tally[_flip(now, names, bit=now in yes)] += round(items)
    return {"n": 0, **tally}


def _items(pairing: Pairing, names: Mapping[str, Flip], ids: Sequence[str]) -> Iterator[FlippedItems]:
    places = np.arange(len(ids))
    for block in pairing.blocks:
        before, after = pairing.old.values[block.before], pairing.new.values[block.after]
        for bit, moved in ((False, before & ~after), (True, after & ~before)):
            if chosen := places[block.after][moved].tolist():
                yield FlippedItems(
                    groups=dict(block.new.groups),
                    flip=_flip(block.new.states[bit], names, bit=bit),
                    ids=tuple(sorted((ids[place] for place in chosen), key=lambda name: (len(name), name))),
                )
