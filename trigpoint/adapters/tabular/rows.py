"""The slower path, on which the tool's environment sees every row: scikit-learn's metrics, and users' own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trigpoint.adapters.interface import Worker
from trigpoint.adapters.tabular.splits import Split
from trigpoint.core.shape import Shape
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table

SCRIPT = Path(__file__).with_name("worker.py")


class FunctionValue(Shape):
    """One function on one group's `n` labelled rows: a value, or the reason why there is none."""

    n: int
    value: float | None = None
    reason: str | None = None


class _Results(Shape):
    results: list[list[list[FunctionValue]]]


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> str:
    """Write those that are not None for a worker to load, and return the path for its request."""
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return str(path)


def apply_to_rows(
    worker: Worker, table: Table, splits: Sequence[Split], functions: Sequence[dict[str, Any]]
) -> list[list[list[FunctionValue]]]:
    """By function, split and group. See the worker for a function's keys."""
    entries = table.entries
    labels = np.array([stratum.label for stratum in table.strata], dtype=np.int16)[entries.stratum]
    arrays: dict[str, Any] = {
        "stratum": entries.stratum,
        "labelled": labels != NONE,
        "label": labels if entries.target is None else entries.target,
        "prediction": entries.decision if table.classes.names else entries.output,
        "score": entries.output,
        "weight": entries.weight,
        "count": entries.count,
    }
    binary = table.classes.positive is not None
    request = {
        "rows": save_arrays(worker.scratch / "rows.npz", arrays),
        "classes": None if binary else list(table.classes.names),
        "splits": [split.member.tolist() for split in splits],
        "functions": list(functions),
    }
    return _Results.model_validate(worker.run(SCRIPT, request)).results
