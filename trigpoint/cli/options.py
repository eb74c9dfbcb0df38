"""The arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

MEASURE, READ, DECIDE, PROVE, OPERATE = "Measure", "Read", "Decide", "Prove", "Operate"
"""The panels of `--help`."""

RegistryOption = Annotated[
    Path | None,
    typer.Option("--registry", metavar="DIR", help="The registry's folder; else TRIGPOINT_REGISTRY, else ./evidence."),
]
RecordArgument = Annotated[
    str | None, typer.Argument(metavar="[RECORD]", help="An id, a unique prefix, or MODEL@WINDOW; else the latest.")
]
ModelOption = Annotated[str | None, typer.Option("--model", help="Which model, when the registry has several.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
PlanArgument = Annotated[Path, typer.Argument(metavar="[PLAN]", help="The plan.")]
DEFAULT_PLAN = Path("trigpoint.yaml")


def registry_path(given: Path | None) -> Path:
    return given or Path(os.environ.get("TRIGPOINT_REGISTRY") or "evidence")
