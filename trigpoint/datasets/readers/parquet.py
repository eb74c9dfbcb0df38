"""Parquet files, which DuckDB reads."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from trigpoint.core.errors import InputError
from trigpoint.datasets.engine import connect, first_line, literal
from trigpoint.datasets.readers.header import Line
from trigpoint.datasets.readers.interface import Relation, TableContent, TableFile

MAGIC = b"PAR1"


def read(file: TableFile, header: Sequence[str] = ()) -> TableContent:
    """`header` replaces the file's own names, if it has one for each column."""
    table = f"read_parquet({literal(str(file.path))}, hive_partitioning=false)"
    with _connection(file) as connection:
        described = connection.execute(f"DESCRIBE SELECT * FROM {table}").fetchall()
        schema = connection.execute("SELECT name FROM parquet_schema(?)", [str(file.path)]).fetchall()
    if len(header) != len(described):
        # DuckDB renames a repeated column, which would hide that it is repeated.
        columns = schema[1:] if len(schema) == len(described) + 1 else described
        header = [column[0] for column in columns]
    names = [f"c{index}" for index in range(len(described))]
    texts = [_as_text(name, column[1]) for name, column in zip(names, described, strict=True)]
    sql = f"(SELECT {', '.join(texts)} FROM {table} AS file({', '.join(names)}))"
    return TableContent(tuple(header), partial(_lines, file, sql), "row", Relation(sql))


def _as_text(column: str, sql_type: str) -> str:
    if sql_type in ("FLOAT", "DOUBLE"):
        return f"coalesce(CASE WHEN NOT isnan({column}) THEN {column}::VARCHAR END, '') AS {column}"
    return f"coalesce({column}::VARCHAR, '') AS {column}"


def _lines(file: TableFile, sql: str) -> Iterator[Line]:
    with _connection(file) as connection:
        result = connection.execute(f"SET preserve_insertion_order = true; SELECT * FROM {sql}")
        batches = iter(partial(result.fetchmany, 4096), [])
        yield from enumerate(chain.from_iterable(batches), 1)


@contextlib.contextmanager
def _connection(file: TableFile) -> Iterator[Any]:
    import duckdb

    try:
        with connect(file.scratch) as connection:
            yield connection
    except duckdb.Error as error:
        cause = first_line(error).replace(str(file.path), file.name)
        raise InputError(f"{file.name} cannot be read as Parquet ({cause}). Copy or export it again.") from None
