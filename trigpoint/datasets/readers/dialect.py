"""Which separator a text file uses, and how its lines split into fields."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.core.privacy import Place
from trigpoint.datasets.readers.header import HEAD_ROWS, Line, TableLayout, body, find_layout
from trigpoint.datasets.readers.text_files import TextHead, text_lines

MAX_FIELD = 1 << 24
_SEPARATORS = ",\t;|"


@dataclass(frozen=True)
class Dialect:
    separator: str
    layout: TableLayout
    utf8: bool


def find_dialect(head: TextHead, wanted: Sequence[str], columns: Sequence[str]) -> Dialect | None:
    """The separator under which the header names most of what is wanted, and the rows are most even."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    declared = re.match(r'"?sep=(.)"?\r?\n', head.text)
    separators = declared[1] if declared else _SEPARATORS
    found = []
    for separator in separators:
        rows = list(islice(_split(io.StringIO(head.text, newline=""), separator, strict=False), HEAD_ROWS))
        if declared:
            del rows[0]
        if layout := find_layout(rows, wanted, columns):
            found.append(Dialect(separator, layout, head.utf8))
    return max(found, key=lambda dialect: dialect.layout.fit, default=None)


def _split(stream: Iterable[str], separator: str, *, strict: bool, name: str = "") -> Iterator[Line]:
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for fields in reader:
            yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a quoted value is not closed, or text follows its closing quote"
        if "field limit" in str(error):
            cause = f"a value is longer than {MAX_FIELD >> 20} MiB, or a quote is never closed"
        raise InputError(
            f'{name} line {line}: {cause}. Close it, and write a quote inside a value as "".', place=Place(name, line)
        ) from None


def _unpadded(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Only spaces between a closing quote and a separator are forgiven: lenient reading lets an open quote eat on."""
    mark = re.escape(separator)
    padded = re.compile(rf'((?:^|{mark}) *"(?:[^"]|"")*") +(?={mark}|[\r\n]|$)')
    for line in lines:
        yield padded.sub(r"\1", line) if '" ' in line else line


def data_rows(path: Path, name: str, dialect: Dialect) -> Iterator[Line]:
    """The rows under the header."""
    above = dialect.layout.start - 1
    below = _unpadded(islice(text_lines(path, name), above, None), dialect.separator)
    # Blank lines stand in for the titles, whose quotes need not match, so that each row keeps its line number.
    lines = chain(repeat("\n", above), below)
    return body(_split(lines, dialect.separator, strict=True, name=name), dialect.layout, name)


def fields_of(line: str, dialect: Dialect) -> Sequence[str] | None:
    """One line's values, or None for an empty row. Raises InputError unless the line is a whole row by itself."""
    split = _split(_unpadded([line], dialect.separator), dialect.separator, strict=True)
    rows = body(((dialect.layout.start, fields) for _, fields in split), dialect.layout, "")
    return next((fields for _, fields in rows), None)
