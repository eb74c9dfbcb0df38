"""The search as a Prefect flow, with a task for each method. As in a window's flow, Prefect is given only labels."""

import contextlib
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

from prefect import Task, flow
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from trigpoint.adapters.workers.runner import Runner
from trigpoint.core.progress import Progress
from trigpoint.flows.orchestration.window_flow import label, restoring_errors, withholding_errors
from trigpoint.mitigation.methods import MitigationMethod
from trigpoint.mitigation.problem import Problem
from trigpoint.mitigation.search import Trial, search, trial_count
from trigpoint.system.processes import interruptible


class FailedMethod(Exception):
    """Marks the task as failed in Prefect's UI, while carrying its trials."""

    def __init__(self, trials: list[Trial]) -> None:
        super().__init__("No trial of this method gave a model. `trigpoint mitigate` prints why.")
        self.trials = trials


def _search(problem: Problem, method: MitigationMethod, runner: Runner, progress: Progress) -> quote:
    bar: Any = None
    started = 0
    # A worker is heard on a thread of its own, where Prefect would know of no API and start a server that outlives us.
    context = copy_context()

    def move(done: float) -> None:
        nonlocal bar
        with contextlib.suppress(Exception):  # a progress bar that Prefect does not take must not cost the search
            bar = bar or create_progress_artifact(0.0, description="Models trained")
            update_progress_artifact(bar, 100 * done)

    def heard(message: str) -> None:
        nonlocal started
        progress(message)
        context.run(move, started / trial_count(problem, method))
        started += 1

    with withholding_errors():
        trials = search(problem, method, runner, heard)
    move(1.0)
    if all(trial.error is not None for trial in trials):
        raise FailedMethod(trials)
    return quote(trials)


def _call(step: Callable[[], quote]) -> quote:
    return step()


def search_as_flow(problem: Problem, runner: Runner, progress: Progress) -> list[Trial]:
    @flow(
        name="trigpoint-mitigate",
        flow_run_name=label(f"mitigate {problem.spec.model}"),
        persist_result=False,
        log_prints=False,
    )
    def search_methods(model: str, size: str, seed: int) -> quote:
        trials: list[Trial] = []
        with (
            withholding_errors(),
            interruptible(ThreadPoolTaskRunner[Any](max_workers=problem.request.jobs)) as threads,
        ):
            running = []
            for method in problem.methods:
                name = label(method.name)
                task = Task(
                    _call, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, log_prints=False
                )
                running.append(threads.submit(task, {"step": partial(_search, problem, method, runner, progress)}))
            for future in running:
                try:
                    trials += future.result().unquote()
                except FailedMethod as failure:
                    trials += failure.trials
        return quote(trials)

    with restoring_errors():
        found: list[Trial] = search_methods(problem.spec.model, problem.request.size, problem.request.seed).unquote()
    return found
