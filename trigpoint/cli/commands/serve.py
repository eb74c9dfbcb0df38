"""`trigpoint serve`."""

from pathlib import Path
from typing import Annotated

import typer

from trigpoint.cli.options import DEFAULT_PLAN, OPERATE, DaskOption, JobsOption, RegistryOption


def serve(
    plans: Annotated[list[Path] | None, typer.Argument(metavar="[PLAN]...", help="One plan for each model.")] = None,
    port: Annotated[
        int | None, typer.Option("--port", min=0, max=65535, help="For the server that it starts; else 4200 if free.")
    ] = None,
    jobs: JobsOption = 1,
    dask: DaskOption = None,
    registry: RegistryOption = None,
) -> None:
    """Serve plans through Prefect: on their schedules, for watched revisions, and when triggered."""
    from trigpoint.flows.orchestration import serve as serving
    from trigpoint.registry.opening import registry_for
    from trigpoint.reports.console import progress

    plans = plans or [DEFAULT_PLAN]
    serving.serve(plans, registry_for(plans, registry), port=port, jobs=jobs, dask=dask, progress=progress)


def register(app: typer.Typer) -> None:
    app.command("serve", rich_help_panel=OPERATE)(serve)
