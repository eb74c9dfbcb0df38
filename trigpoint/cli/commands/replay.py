"""`trigpoint replay`."""

from pathlib import Path
from typing import Annotated

import typer

from trigpoint.cli.options import PROVE, JsonOption, ModelOption, RecordArgument, RegistryOption
from trigpoint.system.folders import registry_path


def replay(
    record: RecordArgument = None,
    model: ModelOption = None,
    folder: Annotated[
        Path | None, typer.Option("--folder", metavar="DIR", help="Where the inputs are; else where the plan was.")
    ] = None,
    trust_plan: Annotated[
        bool, typer.Option("--trust-plan", help="Run the code, packages and endpoints of a plan that another signed.")
    ] = False,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """Measure a record again from its stored plan, locks and pins. Exits 1 unless the numbers reproduce."""
    from trigpoint.registry.opening import open_reader
    from trigpoint.reports.console import progress, show, show_json
    from trigpoint.reports.terminal.replay import render_replay
    from trigpoint.services import replay as replaying
    from trigpoint.services.plan_folder import plan_folder

    reader = open_reader(registry_path(registry))
    found = reader.find(record, model)
    folder = folder or plan_folder(found, reader.path)
    result = replaying.replay(reader, found, folder, progress, trust_plan=trust_plan)
    if as_json:
        show_json(result.to_json())
    else:
        show(*render_replay(result))
    raise typer.Exit(0 if result.reproduced else 1)


def register(app: typer.Typer) -> None:
    app.command("replay", rich_help_panel=PROVE)(replay)
