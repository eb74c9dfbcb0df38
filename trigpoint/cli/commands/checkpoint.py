"""`trigpoint checkpoint`."""

import typer

from trigpoint.cli.options import PROVE, RegistryOption
from trigpoint.system.folders import registry_path


def register(app: typer.Typer) -> None:
    app.command("checkpoint", rich_help_panel=PROVE)(checkpoint)


def checkpoint(registry: RegistryOption = None) -> None:
    """Print the signed checkpoint, to be kept elsewhere. `verify --checkpoint` later proves that the log extends it."""
    from trigpoint.registry.opening import open_reader
    from trigpoint.reports.console import show_json

    show_json(open_reader(registry_path(registry)).checkpoint().to_json())
