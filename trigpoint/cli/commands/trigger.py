"""`trigpoint trigger`."""

from typing import Annotated

import typer

from trigpoint.cli.options import (
    DEFAULT_PLAN,
    OPERATE,
    CandidateOption,
    JsonOption,
    PlanArgument,
    RegistryOption,
    WindowOption,
)


def trigger(
    revision: Annotated[str, typer.Option("--revision", help="The revision to check.")],
    plan: PlanArgument = DEFAULT_PLAN,
    window: WindowOption = None,
    candidate: CandidateOption = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait, and exit with the gate's code.")] = False,
    timeout: Annotated[float, typer.Option("--timeout", metavar="SECONDS", help="How long to wait.")] = 86_400,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """Start a run of a served plan. It goes to the registry that `serve` was given."""
    from trigpoint.flows.orchestration import trigger as triggering
    from trigpoint.reports.console import progress, show, show_json

    ran = triggering.trigger(plan, revision, window, candidate=candidate, wait=wait, timeout=timeout, progress=progress)
    if as_json:
        show_json(ran.to_json())
    elif ran.exit_code == 2:
        progress(f"error: {ran.message}")
    else:
        show(ran.message)
    raise typer.Exit(ran.exit_code)


def register(app: typer.Typer) -> None:
    app.command("trigger", rich_help_panel=OPERATE)(trigger)
