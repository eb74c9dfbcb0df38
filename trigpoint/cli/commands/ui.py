"""`trigpoint ui`."""

from typing import Annotated

import typer

from trigpoint.cli.options import READ, RegistryOption
from trigpoint.system.folders import registry_path


def register(app: typer.Typer) -> None:
    app.command("ui", rich_help_panel=READ)(ui)


def ui(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Else 8765, or any free one if that is taken.")
    ] = None,
    registry: RegistryOption = None,
) -> None:
    """Browse a registry or a bundle in a read-only web view, on this machine only.

    The address holds a token, which is new at each start unless TRIGPOINT_UI_TOKEN sets it.
    """
    from trigpoint.reports.console import show
    from trigpoint.services.ui import serve_view

    path = registry_path(registry)
    serve_view(path, port, lambda address: show(f"Showing {path} at {address} until you press Ctrl-C."))
