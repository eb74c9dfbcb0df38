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
    """The paired yes/no series of a check. Where one says right or wrong outright, the per-class ones are left out."""
    names = dict.fromkeys(figure.basis.series for figure in pair.after.of_check(check) if figure.basis)
    pairings = {name: pair.pairing(check, name) for name in names}
    binary = {name: pairing for name, pairing in pairings.items() if pairing and pairing.binary and pairing.blocks}
    graded = {name: pairing for name, pairing in binary.items() if pairing.blocks[0].new.states == PASS_FAIL}
    return graded or binary


def flips_of(pair: RecordPair, check: str, series: str, pairing: Pairing, ids: Sequence[str] | None) -> Flips:
    """`ids` names the items of the newer record's series, in its order."""
    figures = [figure for figure in pair.after.of_check(check) if figure.basis and figure.basis.series == series]
    by_state = _BY_STATE | _pass_and_fail(figures)
    counts = [
        _count(pairing, by, group, by_state)
        for by in dict.fromkeys([(), *(figure.by for figure in figures)])
        for group in pairing.members(by)
    ]
    items = None if ids is None else tuple(_items(pairing, by_state, ids))
    return Flips(check=check, series=series, counts=tuple(counts), items=items)


def _pass_and_fail(figures: Sequence[Measurement]) -> dict[str, Flip]:
    """A "pass" is right only if more of them is better: a benchmark may count stereotyped answers."""
    better = next((each.better for each in figures if each.basis and each.basis.hits == ("pass",)), "higher")
    if better == "higher":
        return {"pass": "to_right", "fail": "to_wrong"}
    if better == "lower":
        return {"pass": "to_wrong", "fail": "to_right"}
    return {"pass": "to_yes", "fail": "to_no"}


def _flip_into(state: str, by_state: Mapping[str, Flip], *, is_yes: bool) -> Flip:
    if state in by_state:
        return by_state[state]
    return "to_yes" if is_yes else "to_no"


def _count(pairing: Pairing, by: tuple[str, ...], group: Group, by_state: Mapping[str, Flip]) -> FlipCount:
    yes_states = {pairing.blocks[index].new.states[1] for index in pairing.members(by)[group]}
    n = 0
    flips: Counter[str] = Counter()
    for (was, now), (items, _, _) in pairing.moves(by, group).items():
        n += round(items)
        if was != now:
            flips[_flip_into(now, by_state, is_yes=now in yes_states)] += round(items)
    return FlipCount(by=by, group=group, n=n, **flips)


def _items(pairing: Pairing, by_state: Mapping[str, Flip], ids: Sequence[str]) -> Iterator[FlippedItems]:
    places = np.arange(len(ids))
    for block in pairing.blocks:
        before, after = pairing.old.values[block.before], pairing.new.values[block.after]
        no, yes = block.new.states
        for state, is_yes, moved in ((no, False, before & ~after), (yes, True, after & ~before)):
            if chosen := places[block.after][moved].tolist():
                yield FlippedItems(
                    groups=dict(block.new.groups),
                    flip=_flip_into(state, by_state, is_yes=is_yes),
                    ids=tuple(sorted((ids[place] for place in chosen), key=lambda name: (len(name), name))),
                )
