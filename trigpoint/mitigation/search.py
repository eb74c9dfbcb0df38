"""Runs the workers: one method's search, and the scoring of rows."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.workers.runner import Runner
from trigpoint.core.errors import CheckFailed
from trigpoint.mitigation.methods import UNMITIGATED, Method
from trigpoint.mitigation.problem import Problem
from trigpoint.mitigation.request import SIZES

_CRASHES_IN_A_ROW = 3
FOREVER = 30 * 86_400
"""The runner's deadline. Each model has its own, which the worker keeps."""


@dataclass(frozen=True)
class Trial:
    """`result` is what the worker saved: an `error`, or what it knows of the model. `number` counts from 1."""

    method: str
    number: int
    stem: Path
    result: dict[str, Any]

    @property
    def error(self) -> str | None:
        """Why it gave no model."""
        return self.result.get("error")

    @property
    def model(self) -> Path:
        return self.stem.with_suffix(".pkl")

    def decisions(self) -> NDArray[np.bool_]:
        """On the validation rows."""
        return np.asarray(np.load(self.stem.with_suffix(".npy")))


def trials_of(problem: Problem, method: Method) -> int:
    return 1 if method.name == UNMITIGATED and problem.learner is None else SIZES[problem.request.size]


def search(problem: Problem, method: Method, runner: Runner, progress: Callable[[str], None]) -> list[Trial]:
    """A model that crashes or hangs its worker is a failed trial, and another worker goes on from the next."""
    request, trials = problem.request, trials_of(problem, method)
    folder = runner.scratch / f"method-{problem.methods.index(method)}"
    folder.mkdir()
    threshold = problem.brief.settings.threshold
    asked = {
        "folder": str(folder),
        "method": method.code or method.name,
        "trials": trials,
        "seed": request.seed,
        "timeout": request.timeout,
        "aim": problem.aim(),
        "attempt": {
            "learner_name": problem.learner,
            "threshold": 0.5 if threshold is None else threshold,
            "budget": problem.budget,
            "balance": request.balance,
        },
    } | {name: str(problem.rows[name]) for name in ("train", "validation")}
    saved = [folder / f"{number}.json" for number in range(trials)]
    began, crashed = time.monotonic(), list[int]()

    def heard(message: str) -> None:
        nonlocal began
        began = time.monotonic()
        progress(f"{method.name}: {message}")

    while not saved[-1].exists():
        try:
            replace(runner, progress=heard).run(Path(__file__).with_name("worker_search.py"), asked)
        except CheckFailed as error:
            late = time.monotonic() - began >= request.timeout - 0.5
            cause = f"it took over {request.timeout:,} s. Raise --timeout." if late else str(error)[:500]
            left = [number for number, path in enumerate(saved) if not path.exists()]
            crashed += left[:1]
            hopeless = (
                len(crashed) >= _CRASHES_IN_A_ROW and crashed[-1] - crashed[-_CRASHES_IN_A_ROW] < _CRASHES_IN_A_ROW
            )
            for number in left if hopeless else left[:1]:
                said = cause if number == left[0] else f"not tried, after {_CRASHES_IN_A_ROW} crashes in a row."
                saved[number].write_text(json.dumps({"error": said}))
    return [
        Trial(method.name, at + 1, path.with_suffix(""), json.loads(path.read_text())) for at, path in enumerate(saved)
    ]


@dataclass(frozen=True)
class ScoredRows:
    scores: NDArray[np.float64]
    decisions: NDArray[np.bool_]


def score(runner: Runner, rows: Path, models: Sequence[Path], most: int | None) -> list[ScoredRows | str]:
    """For each model, its outputs or why there are none."""
    outs = {str(model.absolute()): str(runner.scratch / f"scored-{at}.npz") for at, model in enumerate(models)}
    asked = {"rows": str(rows), "models": outs, "most": most}
    failures = runner.run(Path(__file__).with_name("worker_score.py"), asked)["failures"]
    return [failures.get(model) or _scored(out) for model, out in outs.items()]


def _scored(path: str) -> ScoredRows:
    with np.load(path) as arrays:
        return ScoredRows(**arrays)
