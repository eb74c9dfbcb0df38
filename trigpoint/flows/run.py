"""Runs a plan: as a Prefect flow, or by calling the same steps directly."""

import contextlib
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from trigpoint.adapters.workers.standby import early_starts
from trigpoint.core.progress import Progress
from trigpoint.flows.checks import CheckResult, Job, measure_check
from trigpoint.flows.notify import announce, reporting_failure
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.flows.resume import keep
from trigpoint.flows.window import Window, begin, finish, open_window
from trigpoint.system.folders import registry_path
from trigpoint.system.processes import interruptible


def run(
    plan: str | os.PathLike[str] = "trigpoint.yaml",
    *,
    window: str | None = None,
    revision: str | None = None,
    as_baseline: str | None = None,
    refresh: bool = False,
    candidate: bool = False,
    direct: bool = False,
    jobs: int = 1,
    resume: bool = False,
    registry: str | os.PathLike[str] | None = None,
) -> RunResult:
    """Measure a plan, record it and gate it, as `trigpoint run` does with the flags of the same names.

    A blocked release is a result, not an exception: read `decision` or `exit_code`. A bad plan or input file raises
    InputError. Progress goes to the logger `trigpoint`.
    """
    request = RunRequest(
        plan=Path(plan),
        registry=registry_path(Path(registry) if registry else None),
        window=window,
        revision=revision,
        as_baseline=as_baseline,
        refresh=refresh,
        candidate=candidate,
        direct=direct,
        jobs=jobs,
        resume=resume,
        via="python",
    )
    return run_plan(request, logging.getLogger("trigpoint").info)


def run_plan(request: RunRequest, progress: Progress) -> RunResult:
    # Prefect's tasks may run on other machines, where a worker started here would be of no use.
    with early_starts() if request.direct else contextlib.nullcontext():
        window = open_window(request, progress)
        with reporting_failure(window.source.plan, request.candidate, progress):
            result = _run_directly(window, progress) if request.direct else _run_with_prefect(window, progress)
    return announce(window.source.plan, result)


def _run_with_prefect(window: Window, progress: Progress) -> RunResult:
    from trigpoint.flows.prefect_server import prefect_api

    with prefect_api(progress):
        from trigpoint.flows.prefect_flow import run_as_flow

        return run_as_flow(window, progress)


def _run_directly(window: Window, progress: Progress) -> RunResult:
    window = begin(window)

    def settle(job: Job) -> CheckResult:
        if result := window.resumed(job, progress):
            return result
        return keep(window.start.id, job, measure_check(job, progress))

    with interruptible(ThreadPoolExecutor(window.request.jobs)) as pool:
        contexts = [copy_context() for _ in window.jobs]
        results = list(pool.map(lambda context, job: context.run(settle, job), contexts, window.jobs))
    return finish(window, results)
