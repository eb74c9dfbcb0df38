"""Applies metric functions to the rows of each group, and finds how far chance could move each figure.

It runs in the tool's locked environment; the host calls `measure` itself for a function that is in no file. A function
of two labels and two decisions sees only four counts, so its slope against each count says all. Any other is resampled.
"""

import functools
import importlib
import inspect
import math
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trigpoint.core.errors import CheckFailed
from trigpoint.system.pace import Pace

Rows = dict[str, Any]
"""Parallel arrays. `label` and `output` are a function's first arguments, and the others go by their names."""
_NO_POSITIVE = "No positive class found"


class _Undefined(Exception):
    """Its message may go on record."""


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    """For each of `functions`: its results on the `tables`, and the files that it imported from outside any package."""
    sys.dont_write_bytecode = True  # cached code can outlive an edit, and the pin is of the source
    installed = [Path(entry).resolve() for entry in sys.path if entry]
    path, known = list(sys.path), set(sys.modules)
    functions = []
    for asked in request["functions"]:
        results = measure(_load(asked), asked, request["tables"], progress)
        local = dict(_local_modules(known, installed)) if asked["file"] else {}
        functions.append({"results": results, "modules": sorted(local.values())})
        for name in local:
            del sys.modules[name]  # another function's folder may have a module of the same name
        sys.path[:] = path
    return {"functions": functions}


def _load(asked: dict[str, Any]) -> Callable[..., Any]:
    name, file = asked["name"], asked["file"]
    if file:
        sys.path.append(str(Path(file).parent))
        module, defined = Path(file).name, runpy.run_path(file)
    else:
        module, defined = "sklearn.metrics", vars(importlib.import_module("sklearn.metrics"))
    function: Callable[..., Any] | None = defined.get(name)
    if not callable(function):
        raise CheckFailed(f"{module} has no function {name}. Check its name.")
    return function


def _local_modules(known: set[str], installed: list[Path]) -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name not in known and isinstance(file, str) and Path(file).is_file():
            path = Path(file).resolve()
            if not any(path.is_relative_to(folder) for folder in installed):
                yield name, str(path)


def measure(
    function: Callable[..., Any], asked: dict[str, Any], tables: list[dict[str, Any]], progress: Callable[[str], None]
) -> list[list[list[dict[str, Any]]]]:
    """By table, split and group. A table names a file of its labelled rows, and each split's group of each stratum."""
    metric = _Metric(function, asked, progress, sum(table["size"] * len(table["splits"]) for table in tables))
    results = []
    with warnings.catch_warnings(action="ignore"):
        # scikit-learn answers 0 for what is undefined, and only warns.
        warnings.filterwarnings("error", message=_NO_POSITIVE)
        if exceptions := sys.modules.get("sklearn.exceptions"):
            warnings.simplefilter("error", exceptions.UndefinedMetricWarning)
        for table in tables:
            with np.load(table["rows"]) as stored:
                rows = _arguments(stored, asked, table["words"])
                stratum, cluster = stored["stratum"], stored.get("cluster")
            _check_parameters(function, asked["name"], rows)
            by_split = []
            for member in map(np.array, table["splits"]):
                groups = member[stratum]
                places = (np.flatnonzero(groups == group) for group in range(member.max() + 1))
                by_split.append([metric.of(rows, index, cluster) for index in places])
            results.append(by_split)
    return results


def _arguments(stored: Any, asked: dict[str, Any], words: dict[str, list[str]]) -> Rows:
    names = {"label": "label", "output": asked["on"], **asked["columns"]}
    if "weight" in stored:
        names["sample_weight"] = "weight"
    rows = {}
    for argument, name in names.items():
        array = stored[name]
        if name in words and array.dtype.kind == "i":
            array = np.array(words[name])[array]
        elif name in words:
            array = np.array([*words[name], None])[np.nan_to_num(array, nan=-1).astype(int)]
        elif array.dtype.kind == "i":
            array = array.astype(int)
        rows[argument] = array
    return rows


def _check_parameters(function: Callable[..., Any], name: str, rows: Rows) -> None:
    parameters = inspect.signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return
    for argument in list(rows)[2:]:
        if argument not in parameters:
            cause = "this check has weights" if argument == "sample_weight" else "its columns name it"
            raise CheckFailed(f"{name} takes no {argument}, and {cause}. Add that parameter.")


class _Metric:
    """One function. `rows_in_all` is how many rows it will be given, so that it can say how far it has got."""

    def __init__(
        self, function: Callable[..., Any], asked: dict[str, Any], progress: Callable[[str], None], rows_in_all: int
    ) -> None:
        self.function = function
        self.asked = asked
        self.name = asked["name"]
        self.say_once = functools.cache(progress)
        self.pace = Pace(progress, f"finding the intervals of {self.name}", rows_in_all, as_share=True)
        progress(f"computing {self.name} over the rows")

    def of(self, table: Rows, index: Any, cluster: Any) -> dict[str, Any]:
        """One group's value and what its variance follows from, or the reason why it has none."""
        rows = _taken(table, index)
        try:
            value = self._value(_taken(table, index))  # a copy, which the function may change
        except _Undefined as undefined:
            if undefined.__cause__:
                self.say_once(f"{undefined}: {undefined.__cause__}"[:300])
            self.pace.advance(len(index))
            return {"reason": str(undefined)}
        if self.asked["by_counts"]:
            return {"value": value, "slopes": self._slopes(rows, value)}
        return {"value": value, "resamples": list(self._resamples(rows, None if cluster is None else cluster[index]))}

    def _value(self, rows: Rows) -> float:
        label, output = rows.pop("label"), rows.pop("output")
        if not len(label):
            raise _Undefined("no row has a label")
        weights = rows.get("sample_weight")
        if weights is not None and not weights.any():
            raise _Undefined("every weight is 0")
        for what, array in (("label", label), ("prediction", output)):
            if what in self.asked["must_vary"]:
                counted = array if weights is None else array[weights > 0]
                if (counted == counted[0]).all():
                    raise _Undefined(f"every row has the same {what}")
        try:
            value = self.function(label, output, **rows, **self.asked["options"])
        except Warning as warning:
            # A reason goes on record, and only scikit-learn's warnings are known to quote no cell.
            raise _Undefined(" ".join(str(warning).split()).split(". ")[0][:200]) from None
        except (ValueError, ZeroDivisionError) as error:
            raise _Undefined(f"{self.name} raised {type(error).__name__}") from error
        if value is not None and (np.ndim(value) or not isinstance(value, int | float | np.number | np.ndarray)):
            raise CheckFailed(f"{self.name} returns a {type(value).__name__}, not one number. Choose another metric.")
        if value is None or not math.isfinite(value):
            raise _Undefined(f"{self.name} gives {value}")
        return float(value)

    def _value_or_none(self, rows: Rows) -> float | None:
        """Made-up rows may lack what the function counts on, and whatever it then raises says only that."""
        try:
            return self._value(rows)
        except Exception:
            return None

    def _slopes(self, rows: Rows, value: float) -> list[float | None]:
        """For tn, fp, fn and tp: how far one more such row moves the value, or None if that cannot be told.

        A count is moved by its own standard deviation, so that a function which rounds still shows its slope. The
        steeper side is taken, so that one with a corner does too.
        """
        counts = np.bincount(2 * rows["label"] + rows["output"], minlength=4)
        slopes = []
        for state, count in enumerate(counts.tolist()):
            step = max(1, round(math.sqrt(count)))
            sides = []
            for move in (step, -step) if count else (step,):
                states = np.repeat(np.arange(4), counts + move * (np.arange(4) == state))
                if (moved := self._value_or_none({"label": states // 2, "output": states % 2})) is not None:
                    sides.append((moved - value) / move)
            slopes.append(max(sides, key=abs, default=None))
            self.pace.advance(counts.sum() / 4)
        return slopes

    def _resamples(self, rows: Rows, cluster: Any) -> Iterator[float | None]:
        """The rows come in the order of their ids, so two runs on the same rows draw the same resamples."""
        size, count = len(rows["label"]), self.asked["resamples"]
        if cluster is None:
            cluster = np.arange(size)
        order = np.argsort(cluster, kind="stable")
        _, starts, lengths = np.unique(cluster[order], return_index=True, return_counts=True)
        rows = _taken(rows, order)
        random = np.random.PCG64(len(starts))
        for _ in range(count):
            index = _draw(random, len(starts))
            if len(starts) < size:
                drawn = lengths[index]
                index = np.repeat(starts[index] - np.cumsum(drawn) + drawn, drawn) + np.arange(drawn.sum())
            yield self._value_or_none(_taken(rows, index))
            self.pace.advance(size / count)


def _draw(random: np.random.PCG64, size: int) -> Any:
    """With replacement. Stored series depend on it, so it comes from the raw stream, which numpy promises to keep."""
    words = random.random_raw(size)
    words >>= np.uint64(32)
    words *= np.uint64(size)
    words >>= np.uint64(32)
    return words.view(np.int64)


def _taken(rows: Rows, index: Any) -> Rows:
    return {name: array.take(index) for name, array in rows.items()}
