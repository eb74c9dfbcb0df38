"""A baseline with one rule, and a new revision that breaks the rule by a wide margin."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.simulated import tables
from benchmarks.simulated.product import Window
from benchmarks.simulated.tables import Rows, Task, pick

VICTIM = "B"


@dataclass(frozen=True)
class Target:
    """A metric, the bounds that a team might set on it, and the label whose rows a worse model spoils, if only one."""

    metric: str
    bounds: tuple[tuple[str, float], ...]
    label: int | None = None
    compares_groups: bool = False


_RATE = (("max_regression", 0.02), ("max_regression", 0.03), ("max_regression", 0.05))
_ERROR = (("max_regression", 0.25), ("max_regression", 0.5))
_TPR = Target("tpr", (*_RATE, ("floor", 0.72)), label=1)
TARGETS: dict[Task, tuple[Target, ...]] = {
    "classification": (
        _TPR,
        Target("fpr", (*_RATE, ("ceiling", 0.28)), label=0),
        Target("accuracy", (*_RATE, ("floor", 0.74))),
        Target("equal_opportunity_difference", (("max_regression", 0.03), ("ceiling", 0.1)), 1, compares_groups=True),
        Target("equalized_odds_difference", (("max_regression", 0.03), ("ceiling", 0.1)), 0, compares_groups=True),
        Target("impact_ratio", (("max_regression", 0.05), ("floor", 0.8)), compares_groups=True),
    ),
    "scores": (_TPR, Target("auc", (("max_regression", 0.01), ("max_regression", 0.03), ("floor", 0.82)), label=1)),
    "regression": (
        Target("rmse", (*_ERROR, ("ceiling", 6))),
        Target("mae", (*_ERROR, ("ceiling", 5))),
        Target("rmse_gap", (("max_regression", 0.5), ("ceiling", 1.5)), compares_groups=True),
    ),
}


class Baseline:
    """A plan, and a good model's first window under it."""

    def __init__(self, number: int) -> None:
        self.number = number
        draw = np.random.default_rng([1, number])
        self.task: Task = pick(draw, ["classification", "classification", "scores", "regression", "regression"])
        self.size = pick(draw, [500, 1200, 1200, 2400, 4000])
        self.target = pick(draw, TARGETS[self.task])
        self.rule = _draw_rule(draw, self.target)
        self.keys = _draw_keys(draw)
        self.blanks = pick(draw, [0, 0.02]) if "incomplete" in self.keys else 0
        self.plan = tables.plan_for(self.task, self.keys, [self.rule])
        self.statistics = pick(draw, [{}, {}, {}, {"windows": 12}, {"alpha": 0.01}])
        self.plan["statistics"] = self.statistics
        self.people = tables.people(draw, self.task, self.size)
        self.rows = self.people.copy()
        tables.blank_some(draw, self.rows, self.blanks)

    def __str__(self) -> str:
        settings = self.keys | self.statistics
        return f"{self.task}, {self.size} rows, {self.blanks:.0%} blank, {settings}, rule {self.rule}"

    @property
    def rolling(self) -> bool:
        return "rolling" in self.keys

    @cached_property
    def window(self) -> Window:
        return tables.run(self.plan, self.rows, "v1")

    @cached_property
    def second_rows(self) -> Rows:
        """The good model's next window of rolling data."""
        draw = np.random.default_rng([2, self.number])
        rows = self._next_people(draw)
        tables.blank_some(draw, rows, self.blanks)
        return rows

    @cached_property
    def second_window(self) -> Window:
        return tables.run(self.plan, self.second_rows, "v1", [self.window])

    def worse(self, draw: np.random.Generator) -> Rows:
        """The next window, in which a worse model spoils a random share of the rows that the rule is about."""
        rows = self._next_people(draw)
        exposed = np.ones(len(rows), dtype=bool)
        if "by" in self.rule:
            exposed &= rows.race == VICTIM
        if self.target.label is not None:
            exposed &= rows.label == self.target.label
        # Fewer rows get a larger harm, so that it is always several standard errors past the rule's bound.
        least = 7 / math.sqrt(exposed.sum())
        if self.target.metric == "impact_ratio":
            least += 0.2
        share = max(least, pick(draw, [0.25, 0.35, 0.5, 0.8]))
        spoiled = draw.permutation(np.flatnonzero(exposed))[: math.ceil(share * exposed.sum())]
        rows.harmed[spoiled] = True
        rows.output[spoiled] = self._spoiled(draw, rows.label[spoiled])
        if self.rolling:
            tables.blank_some(draw, rows, self.blanks)
        else:
            rows.label, rows.race = self.rows.label.copy(), self.rows.race.copy()
            rows.output[np.isnan(self.rows.output)] = np.nan
        return rows

    def _next_people(self, draw: np.random.Generator) -> Rows:
        if self.rolling and "panel" not in self.keys:
            return tables.people(draw, self.task, self.size)
        rows = self.people.copy()
        if self.rolling:
            rows.label = draw.permutation(rows.label)
            rows.output = tables.good_outputs(draw, self.task, rows.label)
        return rows

    def _spoiled(self, draw: np.random.Generator, label: np.ndarray) -> np.ndarray:
        if self.task == "regression":
            return label + draw.normal(pick(draw, [0, 20]), 25, len(label))
        if self.task == "scores":
            return draw.uniform(0, 0.2, len(label))
        if self.target.metric == "impact_ratio":
            return np.zeros(len(label))
        return 1 - label


def _draw_rule(draw: np.random.Generator, target: Target) -> dict:
    bound, value = pick(draw, target.bounds)
    rule = {"metric": target.metric, bound: value, "action": pick(draw, ["block-release", "open-review"])}
    if target.compares_groups or draw.random() < 0.7:
        rule["by"] = ["race"]
        if draw.random() < 0.3:
            rule["min_n"] = 30
        if not target.compares_groups and draw.random() < 0.15:
            rule["group"] = [VICTIM]
    if bound != "max_regression" and draw.random() < 0.4:
        rule["decide"] = "interval"
    return rule


def _draw_keys(draw: np.random.Generator) -> dict:
    """Mostly lenient plans on rolling data, since those give the most room to hide."""
    keys: dict = {}
    if draw.random() < 0.85:
        keys["rolling"] = True
    if draw.random() < 0.6:
        keys["id"] = "id"
    if draw.random() < 0.85:
        keys |= {"incomplete": "drop", "unlabelled": pick(draw, ["keep", "drop"])}
    if draw.random() < 0.25:
        keys["weight"] = "weight"
    if draw.random() < 0.1:
        keys["where"] = {"site": "main"}
    if draw.random() < 0.1:
        keys["cluster"] = "household"
    if "rolling" in keys and "id" in keys and draw.random() < 0.15:
        keys["panel"] = True
    return keys
