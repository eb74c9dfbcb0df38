"""`trigpoint evidence`."""

from typing import Annotated

import typer

from trigpoint.cli.options import PROVE, JsonOption, ModelOption, RecordArgument, RegistryOption
from trigpoint.core.errors import InputError
from trigpoint.system.folders import registry_path

StandardOption = Annotated[
    str | None,
    typer.Option(
        "--standard",
        metavar="S",
        help="aisvs, llm-top10, nist-ai-rmf, eu-ai-act, iso-42001, nyc-ll144, eeoc-four-fifths, an edition such as "
        "aisvs-1.0, or a pack of your own; else those that the record names.",
    ),
]
LevelOption = Annotated[
    int | None, typer.Option("--level", metavar="N", help="Controls up to this level; else the record's, else all.")
]


def register(app: typer.Typer) -> None:
    app.command("evidence", rich_help_panel=PROVE)(evidence)


def evidence(
    record: RecordArgument = None,
    standard: StandardOption = None,
    level: LevelOption = None,
    gaps: Annotated[bool, typer.Option("--gaps", help="Say what would cover the most open controls.")] = False,
    brief: Annotated[bool, typer.Option("--brief", help="Leave out the controls that are not covered.")] = False,
    model: ModelOption = None,
    registry: RegistryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which controls of a standard a record is evidence for, and what stays unproven."""
    from trigpoint.evidence.gaps import gaps_of
    from trigpoint.evidence.matrix import matrices
    from trigpoint.registry.opening import open_reader
    from trigpoint.reports.console import show, show_json
    from trigpoint.reports.terminal.evidence import render_gaps, render_matrix

    reader = open_reader(registry_path(registry))
    found = matrices(reader, reader.find(record, model), standard, level)
    if not found:
        raise InputError("the record's plan names no standard under evidence. Name one, as in --standard aisvs.")
    if as_json:
        answers = map(gaps_of, found) if gaps else found
        documents = [answer.to_json() for answer in answers]
        show_json(documents[0] if standard is not None else {"standards": documents})
        return
    for position, matrix in enumerate(found):
        if position:
            show("")
        parts = render_gaps(matrix, gaps_of(matrix)) if gaps else render_matrix(matrix, brief=brief)
        show(*parts)
