"""A query's result as a table. It is streamed to a file, in one transaction that is never committed."""

import contextlib
import csv
import json
import operator
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy

from trigpoint.core.errors import InputError
from trigpoint.core.scope import RunScope
from trigpoint.core.secrets import BLANK, without_secrets
from trigpoint.core.shape import digest_of
from trigpoint.datasets.engine import first_line, read_csv
from trigpoint.datasets.readers import parquet
from trigpoint.datasets.readers.dialect import MAX_FIELD
from trigpoint.datasets.readers.interface import Relation, TableFile
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.sources import postgres
from trigpoint.datasets.sources.settings import DatabaseQuery
from trigpoint.datasets.sources.statement import Statement, bind

_BATCH_ROWS = 10_000
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}


def read_query(
    query: DatabaseQuery, file: TableFile, folder: Path, scope: RunScope, timeout: float, cache: Path
) -> TableSource:
    """SQLite's paths start at `folder`. A result that is in `cache` already is not fetched again."""
    url = _url(query, folder)
    statement = bind(query.query, scope.values)
    rows = cache / digest_of([str(url), query.database_env, scope.timezone, *statement])
    described = rows.with_suffix(".json")
    if not described.exists():
        with _connection(url, query, file.name) as connection:
            if connection.dialect.name == "postgresql":
                postgres.set_up(connection, scope.timezone, timeout)
            fetch = postgres.copy_out if connection.dialect.driver == "psycopg" else _fetch
            described.write_text(json.dumps(fetch(connection, statement, rows)))
    header, types = zip(*json.loads(described.read_text()), strict=True)
    # The last field is only there so that a row of no values is no empty line.
    fields = [f"f{index}" for index in range(len(header) + 1)]
    table = read_csv(rows, fields, f"delim=',', new_line='\\n', max_line_size={4 * MAX_FIELD}")
    texts = [f"coalesce({postgres.as_text(f'f{at}', kind)}, '') AS c{at}" for at, kind in enumerate(types)]
    typed = {at: "BIGINT" for at, kind in enumerate(types) if kind == "whole"}
    numbers = [f"f{at}::BIGINT AS t{at}" for at in typed]
    relation = Relation(f"(SELECT {', '.join([*texts, *numbers])} FROM {table})", types=typed)
    lines = partial(parquet.lines, file, relation, len(header))
    return TableSource(header, lines, "row", relation, name=file.name, scratch=file.scratch, wanted=file.wanted)


def _url(query: DatabaseQuery, folder: Path) -> sqlalchemy.URL:
    """No message quotes the URL, since a malformed one could have its password anywhere."""
    text = query.database or os.environ.get(query.database_env or "", "").strip()
    if not text:
        raise InputError(f"the environment variable {query.database_env} is not set. Set it to the database's URL.")
    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in f"{url.host}{url.database if url.host else ''}":
        raise InputError(
            f"{query.database_env or 'database'} is not a URL such as postgresql://user@host/name. "
            "Correct it, and write @ in a password as %40."
        )
    if url.drivername == "postgres":  # libpq's other name, which hosting services hand out
        return url.set(drivername="postgresql")
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        path = (folder / url.database).absolute()
        if not path.is_file():  # SQLite would make an empty one
            raise InputError(f"there is no database {url.database}. Check the path; it was looked for at {path}.")
        return url.set(database=str(path))
    return url


@contextlib.contextmanager
def _connection(url: sqlalchemy.URL, query: DatabaseQuery, name: str) -> Iterator[sqlalchemy.Connection]:
    """Whatever the driver raises within the block becomes one message, without the password."""
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, hide_parameters=True)
    except (ImportError, sqlalchemy.exc.ArgumentError) as error:
        way_out = "Install it beside Trigpoint, as with: pip install 'psycopg[binary]' for PostgreSQL."
        raise InputError(f"{name} has no driver for {url.drivername} ({first_line(error)}). {way_out}") from None
    if engine.dialect.is_async:
        raise InputError(f"{name} names an asynchronous driver, {url.drivername}. Name an ordinary one.")
    errors: Any = (sqlalchemy.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error)
    try:
        connection = engine.connect()
    except errors as error:
        way_out = f"Check the address and the credentials in {query.database_env or 'database'}."
        raise InputError(f"{name} cannot connect to its database ({_cause(error, url)}). {way_out}") from None
    try:
        if read_only := _READ_ONLY.get(engine.dialect.name):
            connection.exec_driver_sql(read_only)
        driver = connection.connection.dbapi_connection
        yield connection
    except errors as error:
        if connection.invalidated or engine.dialect.is_disconnect(error, driver, None):
            raise InputError(
                f"{name} lost its connection ({_cause(error, url)}). Nothing was kept; run again."
            ) from None
        way_out = "Correct the query, which must be one SELECT that changes nothing."
        raise InputError(f"{name} failed ({_cause(error, url)}). {way_out}") from None
    finally:
        connection.invalidate()  # which closes it, whatever state it is in
        connection.close()


def _cause(error: Exception, url: sqlalchemy.URL) -> str:
    said = without_secrets(first_line(getattr(error, "orig", None) or error))
    return said.replace(url.password, BLANK) if url.password else said


def _fetch(connection: sqlalchemy.Connection, statement: Statement, target: Path) -> list[tuple[str, str]]:
    """Write the rows as CSV. Returns each column's name, and no type since Python has written the values out."""
    options = {"yield_per": _BATCH_ROWS}
    result = connection.execute(sqlalchemy.text(statement.sql), statement.parameters, execution_options=options)
    header = list(result.keys())
    with target.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator=",\n")
        for batch in result.partitions():
            writer.writerows(_writable(batch))
    return [(title, "") for title in header]


def _writable(rows: Sequence[Sequence[Any]]) -> Sequence[Sequence[Any]]:
    """As from Parquet, bytes are text and NaN is no value."""
    values = list(chain.from_iterable(rows))
    if not {bytes, bytearray, memoryview} & set(map(type, values)) and all(map(operator.eq, values, values)):
        return rows
    return [[_plain(value) for value in row] for row in rows]


def _plain(value: Any) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    return value if value == value else None
