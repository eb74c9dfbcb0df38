"""`trigpoint demo`."""

from pathlib import Path
from typing import Annotated

import typer

from trigpoint.cli.options import MEASURE


def demo(
    suite: Annotated[
        str, typer.Option("--suite", metavar="NAME", help="Which story to tell: fairness, llm, vision or mitigation.")
    ] = "fairness",
    folder: Annotated[
        Path | None, typer.Option("--folder", metavar="DIR", help="A new folder to work in; else ./trigpoint-demo.")
    ] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Run without Prefect.")] = False,
    registry: Annotated[Path | None, typer.Option("--registry", hidden=True)] = None,
) -> None:
    """Train real models in a new folder, and take them through the gate."""
    from trigpoint.demo.tour import run_demo
    from trigpoint.reports.console import progress

    if registry:
        progress(f"The demo keeps a registry of its own in its folder, and leaves {registry} alone.")
    run_demo(suite, folder, direct=direct)


def register(app: typer.Typer) -> None:
    app.command("demo", rich_help_panel=MEASURE)(demo)
