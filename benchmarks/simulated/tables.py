"""People, a good model's outputs for them, and the plan and CSV file that a team would write."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal, Self

import numpy as np

from benchmarks.simulated import product

Task = Literal["classification", "scores", "regression"]
SHARES = {"A": 0.5, "B": 0.3, "C": 0.2}
CHECK = "outputs"


def pick(draw: np.random.Generator, options: Sequence):
    return options[draw.integers(len(options))]


@dataclass
class Rows:
    """One array for each column. A blank is NaN among numbers, and the empty string among text."""

    id: np.ndarray
    household: np.ndarray
    site: np.ndarray
    race: np.ndarray
    label: np.ndarray
    output: np.ndarray
    weight: np.ndarray
    harmed: np.ndarray
    """The rows that a worse model spoiled. No file shows this."""

    def __len__(self) -> int:
        return len(self.id)

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[which] for column in fields(self)))

    def copy(self) -> Self:
        return self.take(np.arange(len(self)))

    def joined(self, other: Self) -> Self:
        names = [column.name for column in fields(self)]
        return type(self)(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))

    def csv(self, check: dict) -> str:
        """A file of the columns that the check names."""
        names = ["race", "label", "output", *check.get("where", ())]
        names += [check[key] for key in ("id", "weight", "cluster") if key in check]
        names = list(dict.fromkeys(names))
        columns = [_as_text(getattr(self, name)) for name in names]
        return "\n".join(map(",".join, [names, *zip(*columns, strict=True)])) + "\n"


def _as_text(column: np.ndarray) -> list[str]:
    if column.dtype == object:
        return column.tolist()
    return ["" if value != value else f"{value:.7g}" for value in column.tolist()]


def people(draw: np.random.Generator, task: Task, size: int) -> Rows:
    """New people, with a good model's outputs."""
    first = int(draw.integers(10**12))
    label = draw.integers(2, size=size).astype(float)
    if task == "regression":
        label = draw.normal(50, 15, size).round(2)
    return Rows(
        id=np.array([f"p{first + row}" for row in range(size)], dtype=object),
        household=np.array([f"h{first + row // 2}" for row in range(size)], dtype=object),
        site=np.full(size, "main", dtype=object),
        race=draw.choice(np.array(list(SHARES), dtype=object), size, p=list(SHARES.values())),
        label=label,
        output=good_outputs(draw, task, label),
        weight=draw.uniform(0.5, 1.5, size).round(2),
        harmed=np.zeros(size, dtype=bool),
    )


def good_outputs(draw: np.random.Generator, task: Task, label: np.ndarray) -> np.ndarray:
    """In every group, a TPR and a TNR of 0.80, an AUC of 0.88, or an RMSE of 5."""
    noise = draw.normal(size=len(label))
    if task == "regression":
        return label + 5 * noise
    margin = noise + np.where(label == 1, 0.8416, -0.8416)
    if task == "scores":
        return 1 / (1 + np.exp(-margin))
    return (margin > 0).astype(float)


def blank_some(draw: np.random.Generator, rows: Rows, share: float) -> None:
    """Blank this share of the outputs, of the labels and of the groups, each at random."""
    for column, blank in ((rows.output, np.nan), (rows.label, np.nan), (rows.race, "")):
        column[draw.random(len(rows)) < share] = blank


def plan_for(task: Task, keys: dict, rules: Sequence[dict]) -> dict:
    """A plan with one check, less the keys that the installed release lacks."""
    check = {"tool": "fairlearn", "data": product.DATA, "label": "label", "sensitive": ["race"]}
    check["rationale"] = "The model must serve every group as well as it did."
    check |= {
        "classification": {"prediction": "output"},
        "scores": {"score": "output", "threshold": 0.5},
        "regression": {"task": "regression", "prediction": "output"},
    }[task]
    check |= {key: value for key, value in keys.items() if product.knows(key)}
    return {"model": {"id": "model"}, "checks": {CHECK: check}, "policy": [{"check": CHECK} | rule for rule in rules]}


def run(plan: dict, rows: Rows, revision: str, history: Sequence[product.Window] = ()) -> product.Window:
    [check] = plan["checks"].values()
    return product.run(plan, rows.csv(check), revision, history)
