"""A model's outputs as a file."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from trigpoint.datasets.values import as_number, folded

Columns = Mapping[str, Sequence[Any]]
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(_FORMULA) and as_number(cell) is None


def has_formula(columns: Columns) -> bool:
    """Whether a spreadsheet would run some cell."""
    return any(_is_formula(cell) for title, cells in columns.items() for cell in {title, *cells})


def unused(name: str, taken: Columns) -> str:
    return unused(f"new_{name}", taken) if name in map(folded, taken) else name


def as_csv(columns: Columns) -> bytes:
    """An apostrophe keeps a spreadsheet from running a cell. Quotes keep one set to semicolons from splitting it."""
    stream = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)
    return stream.getvalue().encode(errors="replace")


def as_json_lines(columns: Columns) -> bytes:
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows).encode()
