from typing import Annotated

import typer

from trigpoint.cli.options import (
    DEFAULT_PLAN,
    MEASURE,
    JsonOption,
    PlanArgument,
    RegistryOption,
    RevisionOption,
    WindowOption,
    registry_path,
)


def run(
    plan: PlanArgument = DEFAULT_PLAN,
    window: WindowOption = None,
    revision: RevisionOption = None,
    as_baseline: Annotated[
        str | None, typer.Option("--as-baseline", metavar="REASON", help="Accept the record as the baseline.")
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="With --as-baseline: resolve locks, revisions and suites anew.")
    ] = False,
    candidate: Annotated[bool, typer.Option("--candidate", help="Gate and log it, but never as the latest.")] = False,
    supersedes: Annotated[
        str | None, typer.Option("--supersedes", metavar="RECORD", help="Correct this record; needs --reason.")
    ] = None,
    reason: Annotated[str | None, typer.Option("--reason", help="Why the record is corrected.")] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Run the same steps without Prefect.")] = False,
    jobs: Annotated[int, typer.Option("--jobs", metavar="N", help="How many checks run at once.")] = 1,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """Measure a plan, record it, and gate it against the baseline."""
    from trigpoint.flows.request import RunRequest
    from trigpoint.flows.run import run_plan
    from trigpoint.reports.console import progress
    from trigpoint.reports.terminal.run import show_run

    request = RunRequest(
        plan=plan,
        registry=registry_path(registry),
        window=window,
        revision=revision,
        as_baseline=as_baseline,
        refresh=refresh,
        candidate=candidate,
        supersedes=supersedes,
        reason=reason,
        direct=direct,
        jobs=jobs,
    )
    result = run_plan(request, progress)
    show_run(result.record, result.notes, as_json=as_json)
    raise typer.Exit(result.exit_code)


def register(app: typer.Typer) -> None:
    app.command("run", rich_help_panel=MEASURE)(run)
