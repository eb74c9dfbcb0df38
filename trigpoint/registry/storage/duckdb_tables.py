"""The query tables in DuckDB: making them, checking their form, and running a user's SQL on them."""

import json
import threading
from collections.abc import Iterable, Sequence

import duckdb
from pydantic_core import from_json, to_json

from trigpoint.core.errors import InputError
from trigpoint.registry.log.events import FORMAT, VerifiedEvent
from trigpoint.registry.storage.database import Connection, in_memory
from trigpoint.registry.storage.interface import QueryResult, RecordReader
from trigpoint.registry.storage.tables import ADDED_IN_FORMAT_2, TABLES, TableRow, rows_of, tables_of

MOST_ROWS = 1_000_000
_QUERY_MEMORY = "2GB"
_EVENTS_AT_ONCE = 50
_ROWS_AT_ONCE = 5_000
_DERIVED = """
SELECT DISTINCT CASE function_type WHEN 'table_macro' THEN 'MACRO TABLE' ELSE 'MACRO' END, schema_name, function_name
FROM duckdb_functions() WHERE database_name = 'registry'
UNION ALL SELECT 'VIEW', schema_name, view_name FROM duckdb_views() WHERE database_name = 'registry'
UNION ALL SELECT 'TABLE', schema_name, table_name FROM duckdb_tables()
WHERE database_name = 'registry' AND schema_name = 'main'
"""


def create(connection: Connection, format_version: int = FORMAT) -> None:
    for table, columns in tables_of(format_version).items():
        _create(connection, table, columns)


def _create(connection: Connection, table: str, columns: dict[str, str]) -> None:
    definition = ", ".join(f"{name} {kind}" for name, kind in columns.items())
    connection.execute(f"CREATE TABLE registry.main.{table} ({definition})")


def migrate(connection: Connection) -> None:
    """Give the tables of format 1 today's columns."""
    for table, columns in ADDED_IN_FORMAT_2.items():
        if table not in tables_of(1):
            _create(connection, table, columns)
            continue
        for name, kind in columns.items():
            connection.execute(f"ALTER TABLE registry.main.{table} ADD COLUMN {name} {kind}")


def as_today(table: str, format_version: int) -> str:
    """SQL for a stored table with today's columns, whatever its format."""
    stored = tables_of(format_version).get(table)
    if stored is None:
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in TABLES[table].items())
        return f"(SELECT {nulls} WHERE false)"
    added = "".join(f", NULL::{kind} AS {name}" for name, kind in TABLES[table].items() if name not in stored)
    return f"(SELECT *{added} FROM registry.main.{table})"


def show_as_today(connection: Connection, format_version: int) -> None:
    """Let a query use today's columns on an older registry, which is not changed."""
    if format_version < FORMAT:
        for table in ADDED_IN_FORMAT_2:
            connection.execute(f"CREATE TEMPORARY VIEW {table} AS FROM {as_today(table, format_version)}")


def drop(connection: Connection) -> None:
    """Drop the query tables, and any macro or view that was put beside them."""
    for kind, *names in connection.execute(_DERIVED).fetchall():
        quoted = ".".join('"' + name.replace('"', '""') + '"' for name in names)
        connection.execute(f"DROP {kind} registry.{quoted}")


def insert(connection: Connection, rows: Iterable[tuple[str, TableRow]], format_version: int = FORMAT) -> None:
    """Holds only a few thousand of the rows at a time."""
    tables = tables_of(format_version)
    waiting: dict[str, list[TableRow]] = {}
    for table, row in rows:
        waiting.setdefault(table, []).append(row)
        if len(waiting[table]) == _ROWS_AT_ONCE:
            _insert_into(connection, table, tables[table], waiting.pop(table))
    for table, own in waiting.items():
        _insert_into(connection, table, tables[table], own)


def _insert_into(connection: Connection, table: str, columns: dict[str, str], rows: Sequence[TableRow]) -> None:
    """A row's values beyond `columns` are those of a later format."""
    by_column = dict(zip(columns, zip(*rows, strict=True), strict=False))
    types = json.dumps({name: [kind] for name, kind in columns.items()})
    values = ", ".join(f'unnest(given."{name}")' for name in columns)
    # One JSON parameter is many times quicker to bind than the values themselves.
    connection.execute(
        f"INSERT INTO registry.main.{table} SELECT {values} FROM (SELECT from_json_strict(?, '{types}') AS given)",
        [to_json(by_column).decode()],
    )


def derive(
    connection: Connection, events: Sequence[VerifiedEvent], read: RecordReader, format_version: int = FORMAT
) -> None:
    """Create the tables, and fill them from the events."""
    create(connection, format_version)
    for first in range(0, len(events), _EVENTS_AT_ONCE):
        rows: list[tuple[str, TableRow]] = []
        for event in events[first : first + _EVENTS_AT_ONCE]:
            document = from_json(read(event)) if event.kind == "record" else None
            rows += rows_of(event, document)
        insert(connection, rows, format_version)


def fault(connection: Connection, format_version: int) -> str | None:
    """The first thing in the file's catalog that is not documented, in words."""
    here = "database_name = 'registry'"
    if macros := connection.execute(f"SELECT function_name FROM duckdb_functions() WHERE {here}").fetchall():
        return f'the file holds a macro "{macros[0][0]}", which could change what a query says.'
    if views := connection.execute(f"SELECT view_name FROM duckdb_views() WHERE {here}").fetchall():
        return f'the file holds a view "{views[0][0]}", which the log does not account for.'
    found: dict[str, list[tuple[str, str]]] = {}
    sql = f"SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE {here} AND schema_name = 'main'"
    for table, column, kind in connection.execute(f"{sql} ORDER BY column_index").fetchall():
        found.setdefault(table, []).append((column, kind))
    documented = tables_of(format_version)
    for table in sorted(found.keys() | documented.keys()):
        if found.get(table) != list(documented.get(table, {}).items()):
            return f"the query table {table} was added, dropped or given other columns."
    return None


def query_connection() -> Connection:
    return in_memory(_QUERY_MEMORY, threads=None)


def query_events(events: Sequence[VerifiedEvent], read: RecordReader, sql: str, seconds: float) -> QueryResult:
    """Run a user's SQL on tables that are made in memory from these events."""
    with query_connection() as connection:
        connection.execute("ATTACH ':memory:' AS registry")
        derive(connection, events, read)
        return select(connection, sql, seconds)


def select(connection: Connection, sql: str, seconds: float) -> QueryResult:
    """Run a user's SQL. It cannot write, read other files or run for ever."""
    connection.execute(
        "USE registry; SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"
    )
    timer = threading.Timer(seconds, connection.interrupt)
    timer.start()
    try:
        return _answer(connection, sql)
    except duckdb.InterruptException:
        raise InputError(f"The query was stopped after {seconds:g} s. Narrow it, or raise --timeout.") from None
    except duckdb.PermissionException:
        raise InputError("A query can read the registry's tables and no other file.") from None
    except duckdb.OutOfMemoryException:
        raise InputError(f"The query needs more than {_QUERY_MEMORY} of memory. Narrow it.") from None
    except duckdb.CatalogException as error:
        raise InputError(f"{str(error).splitlines()[0]} The tables are {', '.join(TABLES)}.") from None
    except duckdb.Error as error:
        raise InputError(f"The query failed. {error}") from None
    finally:
        timer.cancel()


def _answer(connection: Connection, sql: str) -> QueryResult:
    statements = connection.extract_statements(sql)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise InputError("A query is one SELECT statement; the registry cannot be changed with SQL.")
    result = connection.execute(sql)
    columns = [column[0] for column in result.description]
    rows = result.fetchmany(MOST_ROWS + 1)
    if len(rows) > MOST_ROWS:
        raise InputError(f"The answer has over {MOST_ROWS:,} rows. Add a WHERE, a GROUP BY or a LIMIT.")
    return QueryResult(columns, rows)
