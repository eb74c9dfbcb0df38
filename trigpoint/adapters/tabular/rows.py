"""The slower path, on which the tool's environment sees every row: scikit-learn's metrics, and users' own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trigpoint.adapters.interface import Worker
from trigpoint.adapters.tabular.splits import Split
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table

SCRIPT = Path(__file__).with_name("worker.py")


def apply_to_rows(
    worker: Worker, table: Table, splits: Sequence[Split], functions: Sequence[dict[str, Any]]
) -> list[list[list[dict[str, Any]]]]:
    """By function, split and group: `n` with a `value` or a `reason`. See the worker for a function's keys."""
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
    path = worker.scratch / "rows.npz"
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    request = {
        "rows": str(path),
        "classes": None if table.classes.positive is not None else list(table.classes.names),
        "splits": [split.member.tolist() for split in splits],
        "functions": list(functions),
    }
    results: list[list[list[dict[str, Any]]]] = worker.run(SCRIPT, request)["results"]
    return results
