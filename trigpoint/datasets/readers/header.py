"""Where a table starts among title rows and empty rows, and which of its columns are named."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from trigpoint.core.errors import InputError
from trigpoint.datasets.values import BLANKS, as_number, folded, trimmed

HEAD_ROWS = 200
MAX_COLUMNS = 20_000

Line = tuple[int, Sequence[str]]
"""A row's fields, after the number of the line on which it starts."""


@dataclass(frozen=True)
class TableLayout:
    """`start` is the first line that may hold data. `fit` ranks the layouts of one file under different separators."""

    header: tuple[str, ...]
    start: int
    fit: tuple[int, float, bool]
    titled: bool
    trailing: bool = False


def filled(fields: Sequence[str]) -> int:
    return sum(1 for field in fields if field.strip(BLANKS))


def find_layout(head: Sequence[Line], wanted: Iterable[str], columns: Sequence[str]) -> TableLayout | None:
    """The header is the row that names most of the wanted columns, or else the first that spans the table."""
    rows = [(line, fields) for line, fields in head if filled(fields)]
    if not rows:
        return None
    names = {folded(name) for name in wanted}
    if columns:
        position = next((index for index, (_, fields) in enumerate(rows) if filled(fields) >= min(2, len(columns))), 0)
        header, hits = tuple(columns), 0
        start = rows[position][0]
        if [folded(field) for field in rows[position][1]] == [folded(name) for name in columns]:
            position, start = position + 1, start + 1
    else:
        matches = [len(names.intersection(map(folded, fields))) for _, fields in rows] if names else [0]
        hits = max(matches)
        position = matches.index(hits) if hits else _first_full(rows)
        header = tuple(trimmed(field) for field in rows[position][1])
        start = rows[position][0] + 1 + sum(field.count("\n") for field in rows[position][1])
        position += 1
    body = [fields for _, fields in rows[position:]]
    # One stray separator is a mistake. One at the end of every row is how some programs write.
    trailing = len(body) > 1 and all(len(fields) == len(header) + 1 and not filled(fields[-1:]) for fields in body)
    even = sum(len(fields) == len(header) + trailing for fields in body) / len(body) if body else 1.0
    wide = len(header) > 1
    return TableLayout(header, start, (hits, even * wide, wide), start > (1 if columns else 2), trailing)


def _first_full(rows: Sequence[Line]) -> int:
    usual = Counter(filled(fields) for _, fields in rows).most_common(1)[0][0]
    spanning = (index for index, (_, fields) in enumerate(rows) if filled(fields) >= max(min(2, usual), usual - 1))
    first = next(spanning)
    # A title of two cells spans a narrow table. The header is then the next row, which holds no number either.
    if first + 1 < len(rows) and filled(rows[first][1]) < usual:
        after, later = rows[first + 1][1], rows[first + 2 : first + 3]
        if is_header(after) and later and not is_header(later[0][1]):
            return first + 1
    return first


def is_header(fields: Sequence[str]) -> bool:
    return all(as_number(field) is None for field in fields)


def body(lines: Iterable[Line], layout: TableLayout, name: str) -> Iterator[Line]:
    """The rows of data. A row with too many or too few fields is refused, since its values may have shifted."""
    width = len(layout.header)
    # A header that ends in a separator names no more columns than one that does not.
    named = max((index + 1 for index, title in enumerate(layout.header) if title), default=width)
    for line, fields in lines:
        # In a table of one column, "" is how a program writes a row with no value.
        if line < layout.start or not ("".join(fields).strip(BLANKS + "\x1a") or (width == 1 and fields == [""])):
            continue
        if len(fields) == width:
            yield line, fields
        elif layout.trailing and len(fields) == width + 1 and not filled(fields[-1:]):
            yield line, fields[:-1]
        elif named <= len(fields) < width:
            yield line, [*fields, *[""] * (width - len(fields))]
        else:
            way_out = (
                "Remove the extra separator, or put quotes round the value that holds it."
                if len(fields) > width
                else "Complete the row or remove it; if it is the last, check that the file was not cut short."
            )
            raise InputError(f"{name} line {line}: the row has {len(fields)} fields, and the table {width}. {way_out}")
