"""Excel workbooks as rows of text."""

import contextlib
import datetime
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from trigpoint.core.errors import InputError, SettingError, TrigpointError, suggest
from trigpoint.datasets.readers.header import HEAD_ROWS, Line, TableLayout, filled, find_layout, padded
from trigpoint.datasets.readers.interface import TableContent, TableFile
from trigpoint.datasets.values import folded, listed, quoted

MAGIC = b"PK\x03\x04"
OLD_MAGIC = b"\xd0\xcf\x11\xe0"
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
        return str(value).lower()
    return "" if value is None else str(value)


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs state too small a range, and the rest would go unread
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_text(value) for value in row]


def read(file: TableFile) -> TableContent | None:
    """The sheet that was asked for, or the only one that holds the wanted columns. None if all are empty."""
    layouts = _layouts(file)
    if not layouts:
        return None
    ranks = {title: (layout.fit.matches, layout.fit.wide) for title, layout in layouts.items()}
    best = [title for title, rank in ranks.items() if rank == max(ranks.values())]
    layout = layouts[best[0]]
    if len(best) > 1 and (layout.fit.matches or not file.wanted):
        message = f"{file.name} has a table on each of the sheets {listed(best)}. Name one with sheet."
        raise SettingError(message, "sheet")
    return TableContent(layout.header, partial(_data_rows, file, best[0], layout), "row")


def _layouts(file: TableFile) -> dict[str, TableLayout]:
    """By title, for the sheets that may be meant."""
    with _workbook(file.path, file.name) as workbook:
        sheets = workbook.worksheets
        if file.sheet is not None:
            sheets = [sheet for sheet in sheets if folded(sheet.title) == folded(file.sheet)]
            if not sheets:
                way_out = suggest(file.sheet, workbook.sheetnames)
                raise SettingError(f"{file.name} has no sheet {quoted(file.sheet)}. {way_out}", "sheet")
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        heads = {sheet.title: list(islice(_lines(sheet), HEAD_ROWS)) for sheet in visible or sheets}
    return {title: layout for title, head in heads.items() if (layout := find_layout(head, file.wanted, file.columns))}


def _data_rows(file: TableFile, title: str, layout: TableLayout) -> Iterator[Line]:
    """The rows under the header. Cells cannot shift as fields do, so a note beside the table is ignored."""
    width = len(layout.header)
    with _workbook(file.path, file.name) as workbook:
        for number, cells in _lines(workbook[title]):
            if number >= layout.start and filled(cells[:width]):
                yield number, padded(cells[:width], width)
