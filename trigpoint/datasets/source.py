"""A user's table, whatever its format: its columns, its rows one by one, and a way for DuckDB to scan it.

Python's reading is the one that counts. DuckDB reads the file itself only where it is plain, and says so when it meets
a row that is not; the rows that Python reads are then copied for it.
"""

import bz2
import contextlib
import csv
import gzip
import lzma
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from trigpoint.core.errors import InputError, SettingError, suggest
from trigpoint.datasets.engine import connect, first_line, literal
from trigpoint.datasets.readers import dialect as delimited
from trigpoint.datasets.readers import excel, repeated_lines
from trigpoint.datasets.readers.frames import write_frame
from trigpoint.datasets.readers.header import MAX_COLUMNS, Line, body, is_header
from trigpoint.datasets.readers.json_rows import objects
from trigpoint.datasets.values import BLANKS, folded, quoted

MAX_UNPACKED_BYTES = 64 << 30
_KEYED_ROWS = 10_000
_PACKED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]1AY&": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class Relation:
    """An SQL table of text columns c0, c1..., where no value is ''. `uneven` is true of a row of the wrong length.

    `rows` is how many of the file's rows each stands for.
    """

    sql: str
    uneven: str = "false"
    checked: bool = True
    rows: str = "1"


@dataclass(frozen=True)
class TableSource:
    name: str
    header: tuple[str, ...]
    lines: Callable[[], Iterator[Line]]
    scratch: Path
    unit: str = "line"
    direct: Relation | None = None
    separator: str | None = None
    tallied: Callable[[], list[tuple[Sequence[str], int]] | None] = lambda: None
    """Each distinct row with its count, where that is the quickest reading."""

    def find(self, column: str) -> list[int]:
        """Names match whatever their case and spaces, unless that leaves a choice and one matches exactly."""
        near = [index for index, title in enumerate(self.header) if folded(title) == folded(column)]
        return [index for index in near if self.header[index] == column] or near

    def column(self, column: str, *key: str | int) -> int:
        found = self.find(column)
        if len(found) > 1:
            raise InputError(
                f"{self.name} has {len(found)} columns named {quoted(column)} (columns "
                f"{' and '.join(str(index + 1) for index in found)}). Rename all but one."
            )
        if not found:
            way_out = suggest(column, filter(None, self.header))
            if not is_header(self.header):
                way_out = "Its first row looks like data: if it has no header, list the names under columns."
            raise SettingError(f"{self.name} has no column {quoted(column)}. {way_out}", *key)
        return found[0]

    def copied(self, columns: Sequence[int]) -> Relation:
        """Those columns of the rows that Python reads, as a file that DuckDB cannot misread."""
        rows = ([fields[index] for index in columns] for _, fields in self.lines())
        return Relation(self._written(rows, [f"c{index}" for index in columns]))

    def counted(self, columns: Sequence[int]) -> Relation | None:
        """Those columns of the distinct rows, for a reading that only counts."""
        if not (tally := self.tallied()):
            return None
        rows = ([*(fields[index] for index in columns), str(count)] for fields, count in tally)
        return Relation(self._written(rows, [*(f"c{index}" for index in columns), "n"]), rows="n::BIGINT")

    def _written(self, rows: Iterable[Sequence[str]], names: Sequence[str]) -> str:
        path = self.scratch / "copy.csv"
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
        options = f"delim=',', new_line='\\n', allow_quoted_nulls=false, max_line_size={4 * delimited.MAX_FIELD}"
        return _read_csv(path, names, options)


def _read_csv(path: Path, columns: Sequence[str], options: str) -> str:
    types = ", ".join(f"'{column}': 'VARCHAR'" for column in columns)
    fixed = """auto_detect=false, header=false, quote='"', escape='"', hive_partitioning=false, compression='none'"""
    return f"read_csv({literal(str(path))}, columns={{{types}}}, {fixed}, {options})"


@contextlib.contextmanager
def open_source(
    data: object, name: str, *, wanted: Sequence[str] = (), columns: Sequence[str] = (), sheet: str | None = None
) -> Iterator[TableSource]:
    """Open a path or a data frame. `wanted` helps to find the header; `columns` stands in for one."""
    with tempfile.TemporaryDirectory(prefix="trigpoint-") as folder:
        scratch = Path(folder)
        if isinstance(data, Path):
            source = _file(_plain_file(data, name, scratch), name, scratch, wanted, columns, sheet)
        else:
            source = _parquet(scratch / "table", name, scratch, write_frame(data, name, scratch / "table"))
        if source is None:
            raise InputError(f"{name} is empty. It needs a header and at least one row.")
        if len(source.header) > MAX_COLUMNS:
            raise InputError(f"{name} has over {MAX_COLUMNS:,} columns. Keep those that are measured.")
        yield source


def _plain_file(path: Path, name: str, scratch: Path) -> Path:
    """The file, unpacked, under a name in which DuckDB finds no pattern and no partition."""
    target = scratch / "table"
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{name} is not a file but a folder, a pipe or a device. Give the path of one file.")
        with path.open("rb") as stream:
            magic = stream.read(8)
    except FileNotFoundError:
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        near = suggest(path.name, beside)
        way_out = near if near.startswith("Did") else f"Check the path; it was looked for at {path.absolute()}."
        raise SettingError(f"there is no file {name}. {way_out}", "data") from None
    except (OSError, ValueError) as error:
        raise SettingError(f"{name} cannot be opened: {error}. Check the path and its permissions.", "data") from None
    if opener := next((opener for mark, opener in _PACKED.items() if re.match(mark, magic)), None):
        try:
            with opener(path) as packed:
                _unpack(packed, target, name)
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            raise InputError(f"{name} is damaged or cut short ({error}). Copy or export it again.") from None
    else:
        target.symlink_to(path.resolve())
    return target


def _unpack(packed: IO[bytes], target: Path, name: str) -> None:
    with target.open("wb") as stream:
        while chunk := packed.read(1 << 22):
            if stream.write(chunk) and stream.tell() > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. Save it as Parquet.")


def _file(
    path: Path, name: str, scratch: Path, wanted: Sequence[str], columns: Sequence[str], sheet: str | None
) -> TableSource | None:
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return _parquet(path, name, scratch)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} is an old or password-protected Excel file. Save it as a plain xlsx or as CSV.")
    if magic == b"PK\x03\x04":
        if found := excel.find_sheet(path, name, wanted, columns, sheet):
            return TableSource(name, found[1].header, partial(excel.sheet_lines, path, name, *found), scratch, "row")
        return None
    head, utf8 = delimited.head_text(path, name)
    # JSON under a comment or in a code fence is still JSON, whose reader can say what is wrong with that line.
    if opening := re.match(r'(?:(?:#|//|```).*\n\s*){0,20}(\[\s*)?\{\s*["}]', head.lstrip(BLANKS)):
        return _json(path, name, scratch, array=bool(opening[1]))
    dialect = delimited.find_dialect(head, utf8, wanted, columns)
    return None if dialect is None else _delimited(path, name, scratch, dialect)


def _delimited(path: Path, name: str, scratch: Path, dialect: delimited.Dialect) -> TableSource:
    layout = dialect.layout
    direct = None
    if dialect.utf8 and not layout.titled and not layout.trailing:
        # DuckDB drops a row's extra field if it is empty, so it gets a spare column, and only padding is NULL.
        names = [*(f"c{index}" for index in range(len(layout.header))), "spare"]
        options = f"delim={literal(dialect.separator)}, skip={layout.start - 1}, null_padding=true, nullstr=chr(1)"
        direct = Relation(_read_csv(path, names, options), f"{names[-2]} IS NULL OR spare IS NOT NULL", checked=False)

    def lines() -> Iterator[Line]:
        return body(delimited.delimited_lines(path, name, dialect), layout, name)

    tallied = partial(repeated_lines.tally_lines, path, dialect, scratch)
    return TableSource(name, layout.header, lines, scratch, direct=direct, separator=dialect.separator, tallied=tallied)


def _json(path: Path, name: str, scratch: Path, *, array: bool) -> TableSource | None:
    spellings: dict[str, list[str]] = {}
    for _, item in islice(objects(path, name, array=array), _KEYED_ROWS):
        for key in item:
            if key not in (known := spellings.setdefault(folded(key), [])) and (not known or known[0] in item):
                known.append(key)
    header = tuple(key for known in spellings.values() for key in known)
    exact = frozenset(header)

    def lines() -> Iterator[Line]:
        for number, item in objects(path, name, array=array):
            if not exact.issuperset(item):
                item = {spellings.get(folded(key), [key])[0]: value for key, value in item.items()} | item
            yield number, [item.get(key, "") for key in header]

    return TableSource(name, header, lines, scratch, "item" if array else "line") if header else None


def _parquet(path: Path, name: str, scratch: Path, header: Sequence[str] = ()) -> TableSource:
    import duckdb

    file = f"read_parquet({literal(str(path))}, hive_partitioning=false)"
    damaged = f"{name} cannot be read as Parquet ({{}}). Copy or export it again."
    try:
        with connect(scratch) as connection:
            described = connection.execute(f"DESCRIBE SELECT * FROM {file}").fetchall()
            schema = connection.execute("SELECT name FROM parquet_schema(?)", [str(path)]).fetchall()
    except duckdb.Error as error:
        raise InputError(damaged.format(first_line(error).replace(str(path), name))) from None
    # DuckDB renames a repeated column, which would hide that it is repeated.
    own = schema[1:] if len(schema) == len(described) + 1 else described
    texts = [
        f"coalesce(CASE WHEN NOT isnan(c{index}) THEN c{index}::VARCHAR END, '') AS c{index}"
        if column[1] in ("FLOAT", "DOUBLE")
        else f"coalesce(c{index}::VARCHAR, '') AS c{index}"
        for index, column in enumerate(described)
    ]
    sql = f"(SELECT {', '.join(texts)} FROM {file} AS file({', '.join(f'c{i}' for i in range(len(texts)))}))"

    def lines() -> Iterator[Line]:
        try:
            with connect(scratch) as connection:
                result = connection.execute(f"SET preserve_insertion_order = true; SELECT * FROM {sql}")
                yield from enumerate((row for rows in iter(partial(result.fetchmany, 4096), []) for row in rows), 1)
        except duckdb.Error as error:
            raise InputError(damaged.format(first_line(error).replace(str(path), name))) from None

    titles = header if len(header) == len(described) else [column[0] for column in own]
    return TableSource(name, tuple(titles), lines, scratch, "row", Relation(sql))
