"""Runs a plan: as a Prefect flow, or by calling the same steps directly."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trigpoint.flows.checks import Progress, measure_check
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.flows.window import Window, begin, finish, open_window
from trigpoint.folders import registry_path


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
        via="python",
    )
    return run_plan(request, logging.getLogger("trigpoint").info)


def run_plan(request: RunRequest, progress: Progress) -> RunResult:
    window = open_window(request, progress)
    if request.direct:
        return _run_directly(window, progress)

    from trigpoint.flows.prefect_server import prefect_api

    with prefect_api(progress):
        from trigpoint.flows.prefect_flow import run_as_flow

        return run_as_flow(window, progress)


def _run_directly(window: Window, progress: Progress) -> RunResult:
    window = begin(window)
    if window.request.jobs == 1:
        return finish(window, [measure_check(job, progress) for job in window.jobs])
    with ThreadPoolExecutor(window.request.jobs) as pool:
        return finish(window, list(pool.map(lambda job: measure_check(job, progress), window.jobs)))
