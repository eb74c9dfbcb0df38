"""The window as a Prefect flow: thin wrappers around the same steps that `--direct` calls.

Prefect stores a flow's parameters in clear text, caches by a task's inputs and pickles results. So the flow gets
nothing but labels, and no task is cached or persisted. It also logs what a flow or a task raises, so they raise
only what may be handed on.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from prefect import Task, flow
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, as_completed
from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from trigpoint.adapters.workers.standby import Standby
from trigpoint.core.errors import describe
from trigpoint.core.privacy import reveal
from trigpoint.core.progress import Progress
from trigpoint.evidence.exports.markdown import summary_of
from trigpoint.flows.causes import run_noting_causes
from trigpoint.flows.checks import CheckResult, Job, failed_check, measure_check
from trigpoint.flows.notify import handed_on_cause
from trigpoint.flows.orchestration.task_runners import task_runner
from trigpoint.flows.request import RunResult
from trigpoint.flows.steps.measure import Finished
from trigpoint.flows.window import Window
from trigpoint.system.processes import interruptible


class FailedCheck(Exception):
    """Marks the task as failed in Prefect's UI, while carrying the result that goes on record."""

    def __init__(self, result: CheckResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return str(self.result.check.error)

    def __repr__(self) -> str:
        """Prefect logs this, and the result holds the check's settings with their prompts."""
        return f"FailedCheck({str(self)!r})"


class WithheldError(Exception):
    """What Prefect sees of an error whose message is for the terminal. `error` is the error itself."""

    def __init__(self, error: Exception) -> None:
        super().__init__(handed_on_cause(describe(error)))
        self.error = error


@contextlib.contextmanager
def withholding_errors() -> Iterator[None]:
    """For the body of a flow or a task."""
    try:
        yield
    except WithheldError:
        raise
    except Exception as error:
        raise WithheldError(error) from None


@contextlib.contextmanager
def restoring_errors() -> Iterator[None]:
    """For the caller of such a flow, who gets the error itself."""
    try:
        yield
    except WithheldError as withheld:
        raise withheld.error from None


def _measure(step: Callable[[], CheckResult]) -> CheckResult:
    """The job comes inside a partial, since Prefect and Dask both walk through and rebuild any other argument."""
    result = step()
    if result.check.status == "failed":
        raise FailedCheck(result)
    return result


def _task(name: str) -> Task[Any, Any]:
    return Task(
        _measure,
        name=label(name),
        task_run_name=label(name),
        cache_policy=NO_CACHE,
        persist_result=False,
        log_prints=False,
    )


def label(text: str) -> str:
    """Prefect refuses some characters in a name, and treats braces as a template."""
    return text.translate(str.maketrans("/%&><{}", "_______"))


def run_name(model: str, revision: str, window: str) -> str:
    return label(f"{model} {revision} @ {window}")


def run_as_flow(window: Window, progress: Progress, standby: Standby | None = None) -> RunResult:
    """Run the window as a flow of its own, on the Prefect API that is configured."""
    plan = window.plan

    @flow(
        name="trigpoint",
        flow_run_name=run_name(plan.model.id, plan.model.revision, plan.window),
        persist_result=False,
        log_prints=False,
    )
    def check_window() -> quote:  # its name has the labels; to store a parameter, Prefect would load FastAPI
        with withholding_errors():
            return quote(run_tasks(window, progress, standby))

    with restoring_errors():
        result: RunResult = check_window().unquote()
    return result


def run_tasks(window: Window, progress: Progress, standby: Standby | None = None) -> RunResult:
    """The body of a flow."""
    with interruptible(task_runner(window.request, len(window.pinned.jobs))) as runner:

        def as_tasks(jobs: Sequence[Job], finished: Finished) -> None:
            measure = partial(measure_check, progress=progress, standby=standby)
            running = {runner.submit(_task(job.name), {"step": partial(measure, job)}): job for job in jobs}
            for future in as_completed(list(running)):
                finished(running[future], _result(running[future], future))

        result = run_noting_causes(window, as_tasks, progress, flow_run.id)
    try:
        create_markdown_artifact(
            summary_of(result.record, window.past.reader), description="The decision, and the diff against the baseline"
        )
    except Exception as error:  # the record is on the log by now, and nothing may cost it its exit code
        progress(f"Prefect did not take the diff as an artifact: {reveal(describe(error))}")
    return result


def _result(job: Job, future: PrefectFuture[CheckResult]) -> CheckResult:
    try:
        return future.result()
    except FailedCheck as failure:
        return failure.result
    except Exception as error:
        return failed_check(job, "its task ended with no result: " + describe(error))
