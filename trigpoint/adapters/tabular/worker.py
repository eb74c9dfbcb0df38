"""Applies metric functions to the rows of each group. It runs in the tool's locked environment.

A function has a `name` in sklearn.metrics, or in the Python `file`; `on`, the output that it takes; and its `options`.
"""

import functools
import inspect
import math
import runpy
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.metrics
from sklearn.exceptions import UndefinedMetricWarning

from trigpoint.core.errors import CheckFailed


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    rows = dict(np.load(request["rows"]))
    if (count := rows.pop("count", None)) is not None:
        rows = {name: np.repeat(array, count) for name, array in rows.items()}
    for name in ("label", "prediction"):
        if name in rows and rows[name].dtype.kind == "i":
            rows[name] = rows[name].astype(int)
            if request["classes"]:
                rows[name] = np.array(request["classes"])[rows[name]]
    say_once = functools.cache(progress)
    results = []
    for asked in request["functions"]:
        progress(f"computing {asked['name']} over the rows")
        function = _load(asked, weighted="weight" in rows)
        chosen = rows["labelled"]
        splits = [np.array(member)[rows["stratum"]] for member in request["splits"]]
        results.append(
            [
                [
                    _apply(function, asked, rows, chosen & (groups == group), say_once)
                    for group in range(groups.max() + 1)
                ]
                for groups in splits
            ]
        )
    return {"results": results}


def _load(asked: dict[str, Any], *, weighted: bool) -> Callable[..., Any]:
    name, file = asked["name"], asked.get("file")
    if file:
        sys.path.append(str(Path(file).parent))
        module, defined = Path(file).name, runpy.run_path(file)
    else:
        module, defined = "sklearn.metrics", vars(sklearn.metrics)
    function: Callable[..., Any] | None = defined.get(name)
    if not callable(function):
        raise CheckFailed(f"{module} has no function {name}. Check its name.")
    parameters = inspect.signature(function).parameters.values()
    if weighted and not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise CheckFailed(f"{name} takes no sample_weight, and this check has weights. Add that parameter.")
    return function


def _apply(
    function: Callable[..., Any],
    asked: dict[str, Any],
    rows: dict[str, Any],
    chosen: Any,
    progress: Callable[[str], None],
) -> dict[str, Any]:
    n = int(chosen.sum())
    weights = {"sample_weight": rows["weight"][chosen]} if "weight" in rows else {}
    if not n:
        return {"n": n, "reason": "no row has a label"}
    if weights and not weights["sample_weight"].any():
        return {"n": n, "reason": "every weight is 0"}
    try:
        # scikit-learn answers 0 for what is undefined, and only warns.
        with warnings.catch_warnings(action="error", category=UndefinedMetricWarning):
            value = function(rows["label"][chosen], rows[asked["on"]][chosen], **weights, **asked.get("options", {}))
    except (UndefinedMetricWarning, ValueError, ZeroDivisionError) as error:
        # A reason goes on record, and only this warning of scikit-learn's is known to quote no cell.
        if isinstance(error, UndefinedMetricWarning) and not asked.get("file"):
            return {"n": n, "reason": " ".join(str(error).split()).split(". ")[0][:200]}
        progress(f"{asked['name']} raised {type(error).__name__}: {error}"[:300])
        return {"n": n, "reason": f"{asked['name']} raised {type(error).__name__}"}
    if value is not None and (np.ndim(value) or not isinstance(value, int | float | np.number | np.ndarray)):
        raise CheckFailed(f"{asked['name']} returns a {type(value).__name__}, not one number. Choose another metric.")
    if value is None or not math.isfinite(value):
        return {"n": n, "reason": f"{asked['name']} gives {value}"}
    return {"n": n, "value": float(value)}
