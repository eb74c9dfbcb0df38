"""A table's rows counted by state (true positive and the rest), for each class and group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.definitions import STATES
from trigpoint.adapters.tabular.splits import Split
from trigpoint.core.measurement import Group
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table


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
class Tally:
    """For each of STATES, the three sums of an Amount."""

    sums: NDArray[np.float64]

    def of(self, *states: str) -> Amount:
        n, weight, squares = self.sums[[STATES.index(state) for state in states]].sum(axis=0).tolist()
        return Amount(round(n), weight, squares)

    def weights(self, *states: str) -> list[float]:
        return [float(self.sums[STATES.index(state), 1]) for state in states]

    @property
    def selective(self) -> str | None:
        """Why errors cannot be told, when the decision determined who got a label."""
        negative, positive = self.of("tn", "fn").n, self.of("fp", "tp").n
        if positive and not negative and self.of("unselected").n:
            return "only rows that were predicted positive have labels"
        if negative and not positive and self.of("selected").n:
            return "only rows that were predicted negative have labels"
        return None


@dataclass(frozen=True)
class Tallies:
    """One class against the rest, in each group of one split. `of` is empty when there are two classes."""

    of: dict[str, str]
    by: tuple[str, ...]
    groups: dict[Group, Tally]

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
    labels = np.array([stratum.label for stratum in table.strata])
    strata = np.arange(len(labels))
    for of, positive in positive_classes(table, task):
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
        for split in splits:
            yield Tallies(of, split.by, dict(zip(split.groups, map(Tally, split.sums(states)), strict=True)))
