"""Excel workbooks as rows of text."""

import contextlib
import datetime
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from trigpoint.core.errors import InputError, SettingError, TrigpointError, suggest
from trigpoint.datasets.readers.header import HEAD_ROWS, Line, TableLayout, filled, find_layout
from trigpoint.datasets.values import folded, listed, quoted

MAX_UNPACKED_BYTES = 4 << 30


@contextlib.contextmanager
def _workbook(path: Path, name: str) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. Save it as CSV or Parquet.")
        with path.open("rb") as stream:
            with warnings.catch_warnings(action="ignore"):
                workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            yield workbook
    except TrigpointError:
        raise
    except Exception as error:  # openpyxl lets through whatever its ZIP and XML parsers raise
        raise InputError(
            f"{name} cannot be read as an xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs state too small a range, and the rest would go unread
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_text(value) for value in row]


def find_sheet(
    path: Path, name: str, wanted: Sequence[str], columns: Sequence[str], sheet: str | None
) -> tuple[str, TableLayout] | None:
    """The sheet that was asked for, or the only one that holds the wanted columns."""
    with _workbook(path, name) as workbook:
        sheets = [each for each in workbook.worksheets if sheet is None or folded(each.title) == folded(sheet)]
        if sheet is not None and not sheets:
            raise SettingError(f"{name} has no sheet {quoted(sheet)}. {suggest(sheet, workbook.sheetnames)}", "sheet")
        sheets = [each for each in sheets if each.sheet_state == "visible"] or sheets
        layouts = {each.title: find_layout(list(islice(_lines(each), HEAD_ROWS)), wanted, columns) for each in sheets}
    found = {title: layout for title, layout in layouts.items() if layout}
    ranks = {title: (layout.fit[0], layout.fit[2]) for title, layout in found.items()}
    best = [title for title, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and (ranks[best[0]][0] or not wanted):
        raise SettingError(f"{name} has a table on each of the sheets {listed(best)}. Name one with sheet.", "sheet")
    return (best[0], found[best[0]]) if best else None


def sheet_lines(path: Path, name: str, title: str, layout: TableLayout) -> Iterator[Line]:
    """The rows under the header. Cells cannot shift as fields do, so a note beside the table is ignored."""
    width = len(layout.header)
    with _workbook(path, name) as workbook:
        for number, cells in _lines(workbook[title]):
            if number >= layout.start and filled(cells[:width]):
                yield number, [*cells[:width], *[""] * (width - len(cells))]
