"""A query's answer as a table, JSON or CSV."""

import csv
import math
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from rich.console import RenderableType

from trigpoint.core.wording import plural
from trigpoint.reports.console import plain, printable, table
from trigpoint.reports.wording import value_words

_SHOWN = 200
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
QueryRows = Sequence[Sequence[Any]]


def _jsonable(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime):
        if value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        return value.isoformat() + "Z"
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, dict):
        return {str(name): _jsonable(item) for name, item in value.items()}
    return value.hex() if isinstance(value, bytes) else str(value)


def _text(value: Any) -> str:
    value = _jsonable(value)
    return "" if value is None else value_words(value)


def _csv_cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.startswith(_FORMULA):
        return f"'{value}"
    return _text(value)


def _table_cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else _text(value)


def row_objects(columns: Sequence[str], rows: QueryRows) -> list[dict[str, Any]]:
    """A join can give two columns one name; the later ones are numbered, so that no value is lost."""
    names: list[str] = []
    for column in columns:
        name, repeat = column, 0
        while name in names or (repeat and name in columns):
            repeat += 1
            name = f"{column}_{repeat}"
        names.append(name)
    return [dict(zip(names, map(_jsonable, row), strict=True)) for row in rows]


def write_csv(columns: Sequence[str], rows: QueryRows) -> None:
    """To standard output, with a header."""
    writer = csv.writer(sys.stdout)
    on_screen = sys.stdout.isatty()
    for row in (columns, *rows):
        cells = map(_csv_cell, row)
        if on_screen:
            cells = map(printable, cells)
        writer.writerow(cells)


def render_rows(columns: Sequence[str], rows: QueryRows) -> list[RenderableType]:
    shown = rows[:_SHOWN]
    numeric = [
        name for index, name in enumerate(columns) if any(type(row[index]) in (int, float, Decimal) for row in shown)
    ]
    cells = [list(map(_table_cell, row)) for row in shown]
    more = f", of which the first {_SHOWN} are shown; --csv and --json give all" if len(rows) > _SHOWN else ""
    return [table(columns, cells, right=numeric), plain(plural(len(rows), "row") + more, "dim")]
