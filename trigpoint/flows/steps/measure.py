"""Step 4, measure: run each check, or reuse its result from an interrupted run. Nothing is written to the registry."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from trigpoint.adapters.workers.standby import Standby
from trigpoint.core.progress import Progress
from trigpoint.flows import resume
from trigpoint.flows.checks import CheckResult, Job, measure_check
from trigpoint.system.processes import interruptible

Finished = Callable[[Job, CheckResult], None]
Engine = Callable[[Sequence[Job], Finished], None]
"""Measures the jobs, on threads or as Prefect's tasks, and reports each one as soon as it is finished."""


def measure_checks(
    run: str, jobs: Sequence[Job], interrupted: Sequence[str], engine: Engine, progress: Progress
) -> list[CheckResult]:
    """A result for each job, in their order. Each is saved as it comes, in case this run is interrupted too."""
    results = {}
    for job in jobs:
        if result := resume.recall(interrupted, job):
            progress(f"{job.name}: reusing the result of the interrupted run")
            results[job.name] = result

    def finished(job: Job, result: CheckResult) -> None:
        resume.keep(run, job, result)
        results[job.name] = result

    engine([job for job in jobs if job.name not in results], finished)
    return [results[job.name] for job in jobs]


def on_threads(at_once: int, progress: Progress, standby: Standby | None) -> Engine:
    """The engine of `--direct`."""

    def engine(jobs: Sequence[Job], finished: Finished) -> None:
        with interruptible(ThreadPoolExecutor(at_once)) as pool:
            list(pool.map(lambda job: finished(job, measure_check(job, progress, standby)), jobs))

    return engine
