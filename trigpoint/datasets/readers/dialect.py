"""Text files: their encoding, and the rows of those with separators."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.datasets.readers.header import HEAD_ROWS, Line, TableLayout, body, find_layout

MAX_FIELD = 1 << 24
_HEAD_BYTES = 1 << 20
_SEPARATORS = ",\t;|"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Dialect:
    separator: str
    layout: TableLayout
    utf8: bool


def _marked(head: bytes) -> str | None:
    """The encoding that a byte-order mark gives, or the zero bytes of UTF-16 without one."""
    if marked := next((encoding for mark, encoding in _MARKS.items() if head.startswith(mark)), None):
        return marked
    even, odd = head[:400:2], head[1:400:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 > odd.count(0) else None


def head_text(path: Path, name: str) -> tuple[str, bool]:
    """The start of a file, in whole lines, and whether it reads as UTF-8."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    encoding = _marked(head) or "utf-8-sig"
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeError:
        encoding = "cp1252" if encoding == "utf-8-sig" else encoding
        text = head.removeprefix(codecs.BOM_UTF8).decode(encoding, errors="replace")
    if "\0" in text:
        raise InputError(f"{name} is not a table. Save it as CSV, TSV, Parquet, JSON Lines or xlsx.")
    if len(head) == _HEAD_BYTES:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text
    return text, encoding == "utf-8-sig"


def encoding_of(path: Path, name: str) -> str:
    """Read the whole file, since the first byte that is not UTF-8 may be in its last row."""
    with path.open("rb") as stream:
        marked = _marked(stream.read(400))
        stream.seek(0)
        decoder = codecs.getincrementaldecoder(marked or "utf-8")()
        try:
            while chunk := stream.read(_HEAD_BYTES):
                decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeError:
            if marked not in (None, "utf-8-sig"):
                raise InputError(f"{name} starts as {marked} and breaks off. Save it again as UTF-8.") from None
            _refuse_unless_cp1252(path, name)
            return "cp1252"
    return marked or "utf-8"


def _refuse_unless_cp1252(path: Path, name: str) -> None:
    first: dict[str, int] = {}
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            if not line.isascii():
                kind = next((encoding for encoding in ("utf-8", "cp1252") if _decodes(line, encoding)), None)
                if kind is None:
                    raise InputError(f"{name} line {number} is neither UTF-8 nor cp1252. Save the file as UTF-8.")
                first.setdefault(kind, number)
            if len(first) > 1:
                raise InputError(
                    f"{name} mixes encodings: line {first['utf-8']} is UTF-8 and line {first['cp1252']} is not. "
                    "Save the whole file as UTF-8."
                )


def _decodes(line: bytes, encoding: str) -> bool:
    try:
        line.decode(encoding)
    except UnicodeError:
        return False
    return True


def find_dialect(text: str, utf8: bool, wanted: Sequence[str], columns: Sequence[str]) -> Dialect | None:
    """The separator under which the header names most of what is wanted, and the rows are most even."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    declared = re.match(r'"?sep=(.)"?\r?\n', text)
    found = []
    for separator in declared[1] if declared else _SEPARATORS:
        head = list(islice(_split(io.StringIO(text, newline=""), separator, strict=False), HEAD_ROWS))
        if layout := find_layout(head[1:] if declared else head, wanted, columns):
            found.append(Dialect(separator, layout, utf8))
    return max(found, key=lambda dialect: dialect.layout.fit, default=None)


def _split(stream: Iterable[str], separator: str, *, strict: bool, name: str = "") -> Iterator[Line]:
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for fields in reader:
            yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        cause = (
            f"a value is longer than {MAX_FIELD >> 20} MiB, or a quote is never closed"
            if "field limit" in str(error)
            else "a quoted value is not closed, or text follows its closing quote"
        )
        raise InputError(f'{name} line {line}: {cause}. Close it, and write a quote inside a value as "".') from None


def _unpadded(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Only spaces between a closing quote and a separator are forgiven: lenient reading lets an open quote eat on."""
    mark = re.escape(separator)
    padded = re.compile(rf'((?:^|{mark}) *"(?:[^"]|"")*") +(?={mark}|[\r\n]|$)')
    return (padded.sub(r"\1", line) if '" ' in line else line for line in lines)


def delimited_lines(path: Path, name: str, dialect: Dialect) -> Iterator[Line]:
    with path.open(encoding=encoding_of(path, name), newline="") as stream:
        titles = dialect.layout.start - 1
        for _ in islice(stream, titles):
            pass
        lines = _after_blank_lines(titles, _unpadded(stream, dialect.separator))
        yield from _split(lines, dialect.separator, strict=True, name=name)


def fields_of(line: str, dialect: Dialect) -> Sequence[str] | None:
    """One line's values, or None for an empty row. Raises InputError unless the line is a whole row by itself."""
    split = _split(_unpadded([line], dialect.separator), dialect.separator, strict=True)
    rows = body(((dialect.layout.start, fields) for _, fields in split), dialect.layout, "")
    return next((fields for _, fields in rows), None)


def _after_blank_lines(count: int, lines: Iterable[str]) -> Iterator[str]:
    yield from ["\n"] * count
    yield from lines
