"""Keeps an output from replacing something that is still needed."""

from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.system.output import STANDARD_OUTPUT


def check_destination(out: Path, evidence: Path) -> None:
    """An export must never replace the evidence that it is made from."""
    if out == STANDARD_OUTPUT:
        return
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as {out / 'export.json'}.")
    target, registry = out.resolve(), evidence.resolve()
    if not target.is_relative_to(registry):
        return
    inside = target.relative_to(registry).parts
    if not inside or inside[0].startswith("registry.") or inside[0] in ("artifacts", "records", "spool"):
        raise InputError(f"--out {out} is part of the stored evidence. Write the export somewhere else.")
