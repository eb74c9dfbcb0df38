"""`trigpoint run`."""

from pathlib import Path
from typing import Annotated

import typer

from trigpoint.cli.options import (
    DEFAULT_PLAN,
    MEASURE,
    CandidateOption,
    DaskOption,
    JobsOption,
    JsonOption,
    PlanArgument,
    RegistryOption,
    RevisionOption,
    StageOption,
    WindowOption,
)


def run(
    context: typer.Context,
    plan: PlanArgument = DEFAULT_PLAN,
    window: WindowOption = None,
    windows: Annotated[
        str | None,
        typer.Option("--windows", metavar="FIRST..LAST", help="One record for each period, as in 2026-01..2026-06."),
    ] = None,
    revision: RevisionOption = None,
    as_baseline: Annotated[
        str | None, typer.Option("--as-baseline", metavar="REASON", help="Accept the record as the baseline.")
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="With --as-baseline: resolve locks, revisions and suites anew.")
    ] = False,
    stage: StageOption = None,
    candidate: CandidateOption = False,
    supersedes: Annotated[
        str | None, typer.Option("--supersedes", metavar="RECORD", help="Correct this record; needs --reason.")
    ] = None,
    reason: Annotated[str | None, typer.Option("--reason", help="Why the record is corrected.")] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Run the same steps without Prefect.")] = False,
    jobs: JobsOption = 1,
    dask: DaskOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Reuse the finished checks of an interrupted run of this window.")
    ] = False,
    against: Annotated[
        Path | None, typer.Option("--against", metavar="BUNDLE", help="Gate against a bundle, with no registry.")
    ] = None,
    key: Annotated[str | None, typer.Option("--key", help="With --against: the registry's public key.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="With --against: where the result goes.")
    ] = None,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """Measure a plan, record it, and gate it against the baseline."""
    from trigpoint.flows.head_start import HeadStart

    # These take longest to load, so they go before our own imports.
    head_start = context.with_resource(HeadStart(lasting=windows is not None))
    if not direct:
        head_start.server.start_early()
    if not dask:
        head_start.guess_workers(plan)

    from trigpoint.core.decision import EXIT_CODES
    from trigpoint.flows.backfill import run_windows, windows_of
    from trigpoint.flows.request import RunRequest
    from trigpoint.flows.run import run_plan
    from trigpoint.registry.opening import registry_for
    from trigpoint.reports.console import progress
    from trigpoint.reports.terminal.run import show_run, show_runs
    from trigpoint.services.destinations import check_destination

    request = RunRequest(
        plan=plan,
        registry=registry_for([plan], registry),
        window=window,
        revision=revision,
        as_baseline=as_baseline,
        refresh=refresh,
        stage=stage.value if stage else None,
        candidate=candidate,
        supersedes=supersedes,
        reason=reason,
        direct=direct,
        jobs=jobs,
        dask=dask,
        resume=resume,
        against=against,
        key=key,
        out=out,
    )
    if windows is not None:
        labels = windows_of(windows, request)
        runs = ((each.record, each.notes) for each in run_windows(request, labels, progress, head_start))
        raise typer.Exit(EXIT_CODES[show_runs(runs, as_json=as_json)])
    if out:
        check_destination(out)
    result = run_plan(request, progress, head_start)
    show_run(result.record, result.notes, as_json=as_json)
    raise typer.Exit(result.exit_code)


def register(app: typer.Typer) -> None:
    app.command("run", rich_help_panel=MEASURE)(run)
