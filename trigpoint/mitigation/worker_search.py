"""Searches one method's settings with Optuna. It is given no test row.

Each trial is saved as it ends, so that after a crash another process can take the search up at the next one.
"""

import json
import random
import signal
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
import optuna
from optuna.distributions import distribution_to_json, json_to_distribution
from threadpoolctl import threadpool_limits

from trigpoint.core.errors import describe
from trigpoint.core.privacy import reveal
from trigpoint.system.pace import time_left

if TYPE_CHECKING:
    from trigpoint.adapters.predictors.mitigated import worker_fitted
    from trigpoint.mitigation import worker_learners, worker_methods, worker_objective
else:
    import worker_fitted
    import worker_learners
    import worker_methods
    import worker_objective

_FAILED = -2.0
"""Below any objective, so that the sampler steers away from settings that fail."""


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    folder, trials, seed = Path(request["folder"]), request["trials"], request["seed"]
    train, validation = (worker_fitted.ModelInput.load(request[name]) for name in ("train", "validation"))
    objective, method = worker_objective.Objective(**request["objective"]), worker_methods.named(request["method"])
    study = optuna.create_study(direction="maximize")
    began = time.monotonic()
    trained = 0
    for number in range(trials):
        saved = folder / f"{number}.json"
        if saved.exists():
            study.add_trial(_earlier(json.loads(saved.read_text())))
            continue
        line = f"model {number + 1} of {trials}"
        if trained:
            line += f", {time_left(trained, trained + trials - number, time.monotonic() - began)}"
        progress(line)
        trained += 1
        signal.alarm(request["timeout"])  # with no handler it ends the process, even inside a library's own loop
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=(seed * 1000 + number) % 2**32)
        random.seed(seed)
        np.random.seed(seed)
        trial = study.ask()
        # A user's method could write to the rows, and so change every later trial's.
        copies = train.take(np.arange(len(train.y))), validation.take(np.arange(len(validation.y)))
        attempt = worker_methods.Attempt(
            worker_learners.SearchSpace(trial), objective, *copies, **request["attempt"], seed=seed
        )
        try:
            with threadpool_limits(1):
                result = _tried(method(attempt), validation, objective, folder / str(number))
        except Exception as error:
            cause = describe(error)
            result = {"error": " ".join(reveal(cause).split())[:500], "account": str(cause)}
        if request["method"] == "unmitigated" and "quality" in result:
            result["objective"] = result["quality"]  # the cost of fairness is taken against a model tuned without it
        study.tell(trial, result.get("objective", _FAILED))
        spaces = {name: distribution_to_json(space) for name, space in trial.distributions.items()}
        (folder / "part").write_text(json.dumps(result | {"settings": trial.params, "spaces": spaces}))
        (folder / "part").rename(saved)
    return {"trials": trials}


def _earlier(result: dict[str, Any]) -> Any:
    spaces = {name: json_to_distribution(space) for name, space in result.get("spaces", {}).items()}
    value = result.get("objective", _FAILED)
    return optuna.trial.create_trial(params=result.get("settings", {}), distributions=spaces, value=value)


def _tried(
    model: dict[str, Any], rows: worker_fitted.ModelInput, objective: worker_objective.Objective, stem: Path
) -> dict[str, Any]:
    stem.with_suffix(".pkl").write_bytes(cloudpickle.dumps(model))
    chance, again = (worker_fitted.chances(model, rows)[1] for _ in range(2))
    decisions = rows.draws < chance
    np.save(stem.with_suffix(".npy"), decisions)
    return objective.appraise(rows, decisions) | {
        "at_random": bool((((chance > 0) & (chance < 1)) | (chance != again)).any()),
        "needs_groups": worker_fitted.needs_groups(model),
    }
