"""Runs a plan: as a Prefect flow, or by calling the same steps directly."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trigpoint.adapters.workers.standby import Standby
from trigpoint.core.policy import Stage
from trigpoint.core.progress import Progress
from trigpoint.flows.causes import run_noting_causes
from trigpoint.flows.head_start import HeadStart
from trigpoint.flows.notify import announce, reporting_failure, reporting_no_start
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.flows.server_process import EmbeddedServer
from trigpoint.flows.steps.measure import on_threads
from trigpoint.flows.window import Window, open_window
from trigpoint.plans import in_memory
from trigpoint.registry.opening import registry_for
from trigpoint.system.pace import SparseLines
from trigpoint.system.scratch import sweep_scratch


def run(
    plan: str | os.PathLike[str] | Mapping[str, Any] = "trigpoint.yaml",
    *,
    data: Mapping[str, Any] | None = None,
    window: str | None = None,
    revision: str | None = None,
    as_baseline: str | None = None,
    refresh: bool = False,
    stage: Stage | None = None,
    candidate: bool = False,
    direct: bool = False,
    jobs: int = 1,
    resume: bool = False,
    registry: str | os.PathLike[str] | None = None,
) -> RunResult:
    """Measure a plan, record it and gate it, as `trigpoint run` does with the flags of the same names.

    `plan` is a path, or a dict whose paths start at the working folder. `data` gives checks a data frame, by name.
    A blocked release is a result, not an exception: read `decision` or `exit_code`. A bad plan or input file raises
    InputError. Progress goes to the logger `trigpoint`, and `notes` has the whole cause of each failed check.
    """
    frames = in_memory.frames_by_check(data)
    path, text = in_memory.path_and_text(plan, frames)
    request = RunRequest(
        plan=path,
        plan_text=text,
        frames=frames,
        registry=registry_for([path], Path(registry) if registry else None),
        window=window,
        revision=revision,
        as_baseline=as_baseline,
        refresh=refresh,
        stage=stage,
        candidate=candidate,
        direct=direct,
        jobs=jobs,
        resume=resume,
        via="python",
    )
    return run_plan(request, SparseLines(_log))


def _log(message: str) -> None:
    """A progress line may quote a tool, so Prefect's handler, which a caller's flow may have added, must skip it."""
    logging.getLogger("trigpoint").info("%s", message, extra={"send_to_api": False})


def run_plan(request: RunRequest, progress: Progress, head_start: HeadStart | None = None) -> RunResult:
    """Run a window, and tell the plan's recipients how it ended. All that `head_start` holds is ended with it."""
    sweep_scratch()
    with head_start or HeadStart() as started:
        return run_with(request, progress, started)


def run_with(request: RunRequest, progress: Progress, started: HeadStart) -> RunResult:
    """`run_plan`, with workers and a Prefect server that the caller may keep for further windows."""
    if not request.direct:
        started.server.start_early()
    # Dask's tasks may run on other machines, where a worker started here would be of no use.
    workers = None if request.dask else started.standby
    with reporting_no_start(request, progress):
        window = open_window(request, progress, workers)
    plan = window.plan.source.plan
    with reporting_failure(plan, request.candidate, progress):
        if request.direct:
            result = run_noting_causes(window, on_threads(request.jobs, progress, workers), progress)
        else:
            result = _run_with_prefect(window, progress, workers, started.server)
    return announce(plan, result, window.past.reader)


def _run_with_prefect(window: Window, progress: Progress, standby: Standby | None, server: EmbeddedServer) -> RunResult:
    from trigpoint.flows.orchestration.server import prefect_api

    server.enter_context(prefect_api(progress, server))
    from trigpoint.flows.orchestration.window_flow import run_as_flow

    return run_as_flow(window, progress, standby)
