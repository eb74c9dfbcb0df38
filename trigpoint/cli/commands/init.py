"""`trigpoint init`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from trigpoint.cli import settings as given
from trigpoint.cli.options import DEFAULT_PLAN, MEASURE, RegistryOption


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A model's predictions, one row for each decision.")],
    out: Annotated[Path, typer.Option("--out", metavar="PLAN", help="Where to write the plan.")] = DEFAULT_PLAN,
    model: Annotated[str | None, typer.Option("--model", help="The model's name; else the file's.")] = None,
    rationale: Annotated[
        str | None, typer.Option("--rationale", metavar="TEXT", help="The harm that the rules guard against.")
    ] = None,
    label: given.Label = None,
    prediction: given.Prediction = None,
    score: given.Score = None,
    sensitive: given.Sensitive = None,
    weight: given.Weight = None,
    id_: given.Id = None,
    cluster: given.Cluster = None,
    task: given.Task = None,
    threshold: given.Threshold = None,
    positive: given.Positive = None,
    favourable: given.Favourable = None,
    columns: given.ColumnsOption = None,
    sheet: given.SheetOption = None,
    registry: RegistryOption = None,
) -> None:
    """Look at a predictions file, and write a commented plan for it. What you do not give is guessed."""
    from trigpoint.plans.scaffold import scaffold
    from trigpoint.reports.console import show
    from trigpoint.reports.terminal.scaffold import render_scaffold
    from trigpoint.services.destinations import check_destination

    settings: dict[str, Any] = {"label": label, "prediction": prediction, "score": score, "weight": weight, "id": id_}
    settings |= {"task": task, "threshold": threshold, "positive": positive, "favourable": favourable, "sheet": sheet}
    settings |= {"sensitive": given.names(sensitive), "columns": given.names(columns), "rationale": rationale}
    settings["cluster"] = cluster
    if not out.exists():
        check_destination(out)
    written = scaffold(file, out, model, {key: value for key, value in settings.items() if value is not None})
    show(*render_scaffold(written, is_default=out == DEFAULT_PLAN))


def register(app: typer.Typer) -> None:
    app.command("init", rich_help_panel=MEASURE)(init)
