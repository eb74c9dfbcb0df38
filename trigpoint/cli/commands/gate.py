"""`trigpoint gate`."""

import typer

from trigpoint.cli.options import DECIDE, JsonOption, ModelOption, RecordArgument, RegistryOption
from trigpoint.system.folders import registry_path


def register(app: typer.Typer) -> None:
    app.command("gate", rich_help_panel=DECIDE)(gate)


def gate(
    record: RecordArgument = None,
    model: ModelOption = None,
    registry: RegistryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Apply today's reviews and waivers to a record, without measuring again, and exit with the decision's code."""
    from trigpoint.registry.store import Registry
    from trigpoint.reports.terminal.gated import show_gated
    from trigpoint.services.decisions import gate_again

    gated = gate_again(Registry(registry_path(registry)), record, model)
    show_gated(gated, as_json=as_json)
    raise typer.Exit(gated.gate.exit_code)
