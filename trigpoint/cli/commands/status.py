"""`trigpoint status`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from trigpoint.cli.options import OPERATE, JsonOption, RegistryOption


def status(
    plans: Annotated[
        list[Path] | None, typer.Argument(metavar="[PLAN]...", help="Only these plans' models, by their schedules.")
    ] = None,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """List each model's last window and decision. Exits 1 when a window is overdue."""

    from trigpoint.registry.opening import open_reader, registry_for
    from trigpoint.reports.console import show, show_json
    from trigpoint.reports.terminal.status import render_statuses
    from trigpoint.views.status import statuses

    found = statuses(open_reader(registry_for(plans or [], registry)), plans or [], datetime.now(UTC))
    if as_json:
        show_json([each.to_json() for each in found])
    else:
        show(*render_statuses(found))
    if any(each.overdue for each in found):
        raise typer.Exit(1)


def register(app: typer.Typer) -> None:
    app.command("status", rich_help_panel=OPERATE)(status)
