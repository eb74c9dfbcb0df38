"""`trigpoint verify`."""

from pathlib import Path
from typing import Annotated

import typer

from trigpoint.cli.options import PROVE, JsonOption, RegistryOption
from trigpoint.system.folders import registry_path


def register(app: typer.Typer) -> None:
    app.command("verify", rich_help_panel=PROVE)(verify)


def verify(
    bundle: Annotated[Path | None, typer.Argument(metavar="[BUNDLE]", help="A bundle; else the registry.")] = None,
    key: Annotated[
        str | None, typer.Option(metavar="PUBLIC_KEY", help="The public key that you were sent, or its fingerprint.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A checkpoint kept earlier, which the log must extend.")
    ] = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also check schemas and canonical form.")] = False,
    rebuild: Annotated[
        bool,
        typer.Option("--rebuild", help="If the log holds, first make the query tables and records/ again from it."),
    ] = False,
    registry: RegistryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that nothing in the evidence was altered or left out. Exits 1 if it does not hold."""
    from trigpoint.registry.opening import verify_evidence
    from trigpoint.registry.verify.examination import expectation
    from trigpoint.reports.console import progress, show, show_json
    from trigpoint.reports.terminal.verification import render_verification

    expected = expectation(key, checkpoint, deep=deep)
    found = verify_evidence(
        bundle or registry_path(registry), expected, rebuild=rebuild, nearby=registry, progress=progress
    )
    if as_json:
        show_json(found.to_json())
    else:
        show(*render_verification(found))
    raise typer.Exit(0 if found.ok else 1)
