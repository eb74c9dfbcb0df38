"""`trigpoint show`."""

from typing import Annotated

import typer

from trigpoint.cli.options import READ, JsonOption, ModelOption, RecordArgument, RegistryOption
from trigpoint.system.folders import registry_path


def show(
    record: RecordArgument = None,
    model: ModelOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Every finding, pin and measurement.")] = False,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """Show a record: the decision, the findings and the figures."""
    from trigpoint.registry.opening import open_to_present
    from trigpoint.registry.result_file import UNSIGNED, ResultFile
    from trigpoint.reports import console
    from trigpoint.reports.terminal.checks import render_checks
    from trigpoint.reports.terminal.long_json import show_long_json
    from trigpoint.reports.terminal.record import render_gate
    from trigpoint.views.decision import answer_today

    reader = open_to_present(registry_path(registry))
    found = reader.find(record, model)
    if isinstance(reader, ResultFile):
        console.progress(UNSIGNED)
    if as_json:
        show_long_json(found.document(lazy=True))
    else:
        console.show(*render_gate(found, found.gate, everything=everything), *render_checks(found, everything))
        if not isinstance(reader, ResultFile):
            today = answer_today(reader, found.model.id, found.model.revision)
            if today.decision != found.gate.decision:
                console.show("", f"That was the decision when it was measured. Today: {today.sentence}")
            console.show(*today.overrides)


def register(app: typer.Typer) -> None:
    app.command("show", rich_help_panel=READ)(show)
