"""`trigpoint query`."""

from typing import Annotated

import typer

from trigpoint.cli.options import READ, RegistryOption
from trigpoint.core.errors import InputError
from trigpoint.system.folders import registry_path


def register(app: typer.Typer) -> None:
    app.command("query", rich_help_panel=READ)(query)


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT statement, in DuckDB's dialect.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of row objects.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV with a header.")] = False,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, max=86400, help="Stop after this.")] = 30,
    registry: RegistryOption = None,
) -> None:
    """Ask the history a question in SQL.

    The tables are records, checks, measurements, rules, artifacts, baselines, waivers, reviews, experiments and events.
    `DESCRIBE measurements` lists a table's columns.
    """
    from trigpoint.registry.query import run_query
    from trigpoint.reports.console import show, show_json
    from trigpoint.reports.terminal.rows import render_rows, row_objects, write_csv

    if as_json and as_csv:
        raise InputError("--json and --csv exclude each other. Give one.")
    answer = run_query(registry_path(registry), sql, timeout)
    if as_json:
        show_json(row_objects(answer.columns, answer.rows))
    elif as_csv:
        write_csv(answer.columns, answer.rows)
    else:
        show(*render_rows(answer.columns, answer.rows))
