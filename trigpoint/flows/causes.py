"""Tells the user the whole cause of each failed check, of which the record keeps only our own account."""

from collections.abc import Sequence
from dataclasses import replace

from trigpoint.core.privacy import Private, reveal
from trigpoint.core.progress import Progress
from trigpoint.flows.checks import CheckResult, Job
from trigpoint.flows.request import RunResult
from trigpoint.flows.steps.measure import Engine, Finished
from trigpoint.flows.window import Window, run_window


def run_noting_causes(window: Window, engine: Engine, progress: Progress, flow_run: str | None = None) -> RunResult:
    """Run the window. Each cause that the record withholds in part joins the notes, which are for the terminal."""
    notes = []

    def noting(jobs: Sequence[Job], finished: Finished) -> None:
        def note(job: Job, result: CheckResult) -> None:
            if isinstance(result.cause, Private):
                notes.append(f"Why the check {job.name} failed, in full: {reveal(result.cause)}")
            finished(job, result)

        engine(jobs, note)

    result = run_window(window, noting, progress, flow_run)
    return replace(result, notes=(*notes, *result.notes))
