"""A user's table, whatever its format: its columns, its rows one by one, and a way for DuckDB to scan it.

Python's reading is the one that counts. DuckDB reads the file itself only where it is plain, and says so when it meets
a row that is not; the rows that Python reads are then copied for it.
"""

import contextlib
import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from trigpoint.core.errors import InputError, SettingError, suggest
from trigpoint.core.privacy import Place
from trigpoint.datasets.engine import read_csv
from trigpoint.datasets.readers import compressed, delimited, excel, frames, json_rows, parquet
from trigpoint.datasets.readers.dialect import MAX_FIELD
from trigpoint.datasets.readers.header import MAX_COLUMNS, is_header
from trigpoint.datasets.readers.interface import Relation, TableContent, TableFile
from trigpoint.datasets.readers.text_files import read_head
from trigpoint.datasets.values import folded, quoted
from trigpoint.system.scratch import scratch_folder


@dataclass(frozen=True, kw_only=True)
class TableSource(TableContent):
    """An open table. `name` is for messages, and `scratch` is a folder that goes when the table is closed."""

    name: str
    scratch: Path

    def find(self, column: str) -> list[int]:
        """Names match whatever their case and spaces, unless that leaves a choice and one matches exactly."""
        near = [index for index, title in enumerate(self.header) if folded(title) == folded(column)]
        return [index for index in near if self.header[index] == column] or near

    def column(self, column: str, *key: str | int) -> int:
        """The index of the one column of that name. `key` is the setting to blame if there is none."""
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
        options = f"delim=',', new_line='\\n', allow_quoted_nulls=false, max_line_size={4 * MAX_FIELD}"
        return read_csv(path, names, options)


@contextlib.contextmanager
def _placing(name: str) -> Iterator[None]:
    """A fault that knows no closer place is at least in this file."""
    try:
        yield
    except InputError as error:
        error.place = error.place or Place(name)
        raise


@contextlib.contextmanager
def open_source(
    data: object, name: str, *, wanted: Sequence[str] = (), columns: Sequence[str] = (), sheet: str | None = None
) -> Iterator[TableSource]:
    """Open a path or a data frame. `wanted` helps to find the header; `columns` stands in for one."""
    with _placing(name), scratch_folder() as folder:
        scratch = Path(folder)
        file = TableFile(scratch / "table", name, scratch, wanted, columns, sheet)
        if isinstance(data, Path):
            _stage(data, file.path, name)
            content = _read(file)
        else:
            content = frames.read(file, data)
        if content is None:
            raise InputError(f"{name} is empty. It needs a header and at least one row.")
        if len(content.header) > MAX_COLUMNS:
            raise InputError(f"{name} has over {MAX_COLUMNS:,} columns. Keep those that are measured.")
        yield TableSource(name=name, scratch=scratch, **vars(content))


def _stage(path: Path, target: Path, name: str) -> None:
    """Link or unpack the file to `target`, a name in which DuckDB finds no pattern and no partition."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{name} is not a file but a folder, a pipe or a device. Give the path of one file.")
        with path.open("rb") as stream:
            magic = stream.read(8)
    except FileNotFoundError:
        neighbours = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        way_out = suggest(path.name, neighbours)
        if not way_out.startswith("Did"):
            way_out = f"Check the path; it was looked for at {path.absolute()}."
        raise SettingError(f"there is no file {name}. {way_out}", "data") from None
    except (OSError, ValueError) as error:
        raise SettingError(f"{name} cannot be opened: {error}. Check the path and its permissions.", "data") from None
    if opener := compressed.opener_for(magic):
        compressed.unpack(opener, path, target, name)
    else:
        target.symlink_to(path.resolve())


def _read(file: TableFile) -> TableContent | None:
    """Choose the reader by the file's first bytes, whatever its name."""
    with file.path.open("rb") as stream:
        magic = stream.read(4)
    if magic == parquet.MAGIC:
        return parquet.read(file)
    if magic == excel.MAGIC:
        return excel.read(file)
    if magic == excel.OLD_MAGIC:
        raise InputError(f"{file.name} is an old or password-protected Excel file. Save it as a plain xlsx or as CSV.")
    head = read_head(file.path, file.name)
    if json_rows.is_json(head.text):
        return json_rows.read(file, head.text)
    return delimited.read(file, head)
