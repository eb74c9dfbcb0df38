"""Where a stored record was measured."""

import os
from pathlib import Path

from trigpoint.core.record import Record


def plan_folder(record: Record, registry: Path) -> Path:
    """Where a record's inputs are: beside its plan or, since a bundle travels, in the working directory."""
    if record.plan_path and registry.is_dir():
        return Path(os.path.normpath(registry.absolute() / record.plan_path)).parent
    return Path.cwd()
