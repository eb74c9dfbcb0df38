"""A table's rows counted by state (true positive and the rest), for each class and group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.definitions import STATES
from trigpoint.adapters.tabular.splits import Split
from trigpoint.core.measurement import Group
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table

LOPSIDED = 0.2
"""Labels are selective when one decision's rows have them at no more than this share of the other's rate."""
LOPSIDED_IN_SELECTIVE_TABLE = 0.5
"""The same for a group, once the table as a whole has selective labels. It then needs no test of its own."""
BEYOND_CHANCE = 16.0
"""The G statistic that labels missing at random exceed in under 1 of 10,000 groups."""
_BY_DECISION = {"negative": ("tn", "fn", "unselected"), "positive": ("fp", "tp", "selected")}
_OTHER = {"negative": "positive", "positive": "negative"}


@dataclass(frozen=True)
class Amount:
    """Some rows: how many, their weight, and the sum of their squared weights."""

    n: int
    weight: float
    squares: float

    @property
    def effective_n(self) -> float:
        """Kish's effective sample size."""
        return self.weight**2 / self.squares if self.squares else 0.0


@dataclass(frozen=True)
class StateCounts:
    """For each of STATES, the three sums of an Amount. `dropped` has those of the rows left out for having no label."""

    sums: NDArray[np.float64]
    dropped: NDArray[np.float64] | None = None
    in_selective_table: bool = False

    def of(self, *states: str) -> Amount:
        n = weight = squares = 0.0
        for state in states:
            own_n, own_weight, own_squares = self._by_state[state]
            n += own_n
            weight += own_weight
            squares += own_squares
        return Amount(round(n), weight, squares)

    @cached_property
    def _by_state(self) -> dict[str, list[float]]:
        """For so few numbers, plain floats are ten times quicker than numpy."""
        return dict(zip(STATES, self.sums.tolist(), strict=True))

    def weights(self, *states: str) -> list[float]:
        return [float(self.sums[STATES.index(state), 1]) for state in states]

    @cached_property
    def lopsided(self) -> str | None:
        """The decision, "positive" or "negative", for which almost alone there are labels, beyond chance."""
        if self.dropped is None and self.of("unselected", "selected") == Amount(0, 0.0, 0.0):
            return None
        rows = self.sums if self.dropped is None else self.sums + self.dropped
        # By decision: the labelled rows and then the unlabelled, each with a count and a weight.
        sides = {}
        for decision, states in _BY_DECISION.items():
            first, second, unlabelled = (rows[STATES.index(state), :2] for state in states)
            sides[decision] = np.array([first + second, unlabelled])
        if not all(side[:, 1].any() for side in sides.values()):
            return None
        shares = {decision: side[0, 1] / side[:, 1].sum() for decision, side in sides.items()}
        most = max(shares, key=shares.__getitem__)
        if not shares[most]:
            return None
        ratio = shares[_OTHER[most]] / shares[most]
        if self.in_selective_table:
            return most if ratio <= LOPSIDED_IN_SELECTIVE_TABLE else None
        counts = np.array([side[:, 0] for side in sides.values()])
        return most if ratio <= LOPSIDED and _g_statistic(counts) > BEYOND_CHANCE else None

    @cached_property
    def labelled_decision(self) -> str | None:
        """As `lopsided`, and in a group of any size where the other decision's rows are kept and have no label."""
        for decision, other in _OTHER.items():
            *labelled, unlabelled = _BY_DECISION[other]
            if self.of(*_BY_DECISION[decision][:2]).n and not self.of(*labelled).n and self.of(unlabelled).n:
                return decision
        return self.lopsided

    @cached_property
    def selective(self) -> str | None:
        """Why errors cannot be told, when the decision determined who got a label. A few overrides do not help."""
        if (decision := self.labelled_decision) is None:
            return None
        reason = f"only rows that were predicted {decision} have labels"
        if others := self.of(*_BY_DECISION[_OTHER[decision]][:2]).n:
            reason += f", apart from {others:,}"
        return reason

    @property
    def one_sided(self) -> str | None:
        """Why selection cannot be told either, when the rows with no label were dropped."""
        if self.dropped is None or not self.selective:
            return None
        return f"{self.selective}, and the rest were dropped"


def _g_statistic(counts: NDArray[np.float64]) -> float:
    """The likelihood-ratio statistic for the independence of a table's rows and columns."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    seen = counts > 0
    return float(2 * (counts[seen] * np.log(counts[seen] / expected[seen])).sum())


@dataclass(frozen=True)
class Tallies:
    """One class against the rest, in each group of one split. `of` is empty when there are two classes."""

    of: dict[str, str]
    by: tuple[str, ...]
    groups: dict[Group, StateCounts]

    @property
    def series(self) -> str:
        return series_name(self.of)


def series_name(of: dict[str, str]) -> str:
    return f"class {of['class']}" if of else "decision"


def positive_classes(table: Table, task: str) -> list[tuple[dict[str, str], int]]:
    """Each `of`, with the index of the class that counts as positive."""
    if task == "multiclass":
        return [({"class": name}, index) for index, name in enumerate(table.classes.names)]
    return [({}, 1)]


def favourable_class(table: Table) -> int:
    """Its index, of two classes."""
    return 1 if table.classes.positive_is_favourable else 0


def amounts(table: Table) -> NDArray[np.float64]:
    """By stratum and decision, the three sums of an Amount."""
    counts, weights = table.cells(), table.entries.weight
    if weights is None:
        return np.stack([counts, counts, counts], axis=-1)
    return np.stack([counts, table.cells(weights), table.cells(weights**2)], axis=-1)


def tally(table: Table, task: str, splits: Sequence[Split]) -> Iterator[Tallies]:
    """For each class that counts as positive, and within it each split."""
    cells = amounts(table)
    unlabelled = table.unlabelled
    dropped_cells = None if unlabelled is None else amounts(unlabelled)
    for of, positive in positive_classes(table, task):
        states = _by_state(table, cells, positive)
        dropped = None
        if unlabelled is not None and dropped_cells is not None:
            dropped = _by_state(unlabelled, dropped_cells, positive)
        whole = StateCounts(states.sum(axis=0), None if dropped is None else dropped.sum(axis=0))
        for split in splits:
            lost = {} if unlabelled is None or dropped is None else _by_group(unlabelled, dropped, split.by)
            in_selective_table = bool(split.by and whole.lopsided)
            groups = {
                group: StateCounts(sums, lost.get(group), in_selective_table)
                for group, sums in zip(split.groups, split.sums(states), strict=True)
            }
            yield Tallies(of, split.by, groups)


def _by_state(table: Table, cells: NDArray[np.float64], positive: int) -> NDArray[np.float64]:
    """By stratum and state, the three sums of an Amount."""
    labels = np.array([stratum.label for stratum in table.strata])
    strata = np.arange(len(labels))
    decided = np.zeros(cells.shape[1], dtype=np.bool_)
    if table.entries.decision is not None:
        decided[positive] = True
    # Each stratum's state under a negative decision. That under a positive one is the next in STATES.
    first = np.full(len(labels), STATES.index("tn"))
    first[labels == positive] = STATES.index("fn")
    first[labels == NONE] = STATES.index("unselected")
    states = np.zeros((len(labels), len(STATES), 3))
    states[strata, first] = cells[:, ~decided].sum(axis=1)
    states[strata, first + 1] = cells[:, decided].sum(axis=1)
    return states


def _by_group(table: Table, states: NDArray[np.float64], by: tuple[str, ...]) -> dict[Group, NDArray[np.float64]]:
    positions = [table.attributes.index(name) for name in by]
    sums: dict[Group, NDArray[np.float64]] = {}
    for stratum, own in zip(table.strata, states, strict=True):
        group = tuple(stratum.groups[at] for at in positions)
        sums[group] = own + sums.get(group, 0.0)
    return sums
