"""CSV, TSV and other text with separators."""

from functools import partial

from trigpoint.datasets.engine import literal, read_csv
from trigpoint.datasets.readers.dialect import Dialect, data_rows, find_dialect
from trigpoint.datasets.readers.interface import Relation, TableContent, TableFile
from trigpoint.datasets.readers.repeated_lines import tally_lines
from trigpoint.datasets.readers.text_files import TextHead


def read(file: TableFile, head: TextHead) -> TableContent | None:
    """None if the file holds no row."""
    dialect = find_dialect(head, file.wanted, file.columns)
    if dialect is None:
        return None
    return TableContent(
        dialect.layout.header,
        partial(data_rows, file.path, file.name, dialect),
        direct=_direct(file, dialect),
        separator=dialect.separator,
        tallied=partial(tally_lines, file.path, dialect, file.scratch),
    )


def _direct(file: TableFile, dialect: Dialect) -> Relation | None:
    layout = dialect.layout
    if not dialect.utf8 or layout.titled or layout.trailing:
        return None
    # DuckDB drops a row's extra field if it is empty, so it gets a spare column, and only padding is NULL.
    names = [f"c{index}" for index in range(len(layout.header))]
    options = f"delim={literal(dialect.separator)}, skip={layout.start - 1}, null_padding=true, nullstr=chr(1)"
    sql = read_csv(file.path, [*names, "spare"], options)
    return Relation(sql, uneven=f"{names[-1]} IS NULL OR spare IS NOT NULL", checked=False)
