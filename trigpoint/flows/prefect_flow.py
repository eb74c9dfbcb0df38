"""The window as a Prefect flow: thin wrappers around the same steps that `--direct` calls.

Prefect stores a flow's parameters in clear text, caches by a task's inputs and pickles results. So the flow takes
nothing but labels, and no task is cached or persisted.
"""

from typing import Any

from prefect import Task, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from trigpoint.flows.checks import CheckResult, Job, Progress, failed_check, measure_check
from trigpoint.flows.request import RunResult
from trigpoint.flows.window import Window, begin, finish


class FailedCheck(Exception):
    """Marks the task as failed in Prefect's UI, while carrying the result that goes on record."""

    def __init__(self, result: CheckResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return str(self.result.check.error)


def _measure(job: Job, progress: Progress) -> CheckResult:
    result = measure_check(job, progress)
    if result.check.status == "failed":
        raise FailedCheck(result)
    return result


def _task(name: str, step: Any) -> Task[Any, Any]:
    return task(step, name=_label(name), task_run_name=_label(name), cache_policy=NO_CACHE, persist_result=False)


def _label(text: str) -> str:
    """Prefect refuses some characters in a name, and treats braces as a template."""
    return text.translate(str.maketrans("/%&><{}", "_______"))


def run_as_flow(window: Window, progress: Progress) -> RunResult:
    start = window.start

    @flow(
        name="trigpoint",
        flow_run_name=_label(f"{start.model.id} {start.model.revision} @ {start.window}"),
        task_runner=ThreadPoolTaskRunner(max_workers=window.request.jobs),  # type: ignore[arg-type]
        persist_result=False,
    )
    def check_window(model: str, revision: str, label: str) -> quote[RunResult]:
        return quote(run_tasks(window, progress))

    return check_window(start.model.id, start.model.revision, start.window).unquote()


def run_tasks(window: Window, progress: Progress) -> RunResult:
    """The body of a flow. `quote` keeps Prefect from walking through, and copying, what it is handed."""
    window = begin(window, flow_run=flow_run.id)
    futures = [_task(job.name, _measure).submit(quote(job), quote(progress)) for job in window.jobs]
    return finish(window, [_result(job, future) for job, future in zip(window.jobs, futures, strict=True)])


def _result(job: Job, future: PrefectFuture[CheckResult]) -> CheckResult:
    try:
        return future.result()
    except FailedCheck as failure:
        return failure.result
    except Exception as error:
        return failed_check(job, f"its task ended with no result: {type(error).__name__}: {error}")
