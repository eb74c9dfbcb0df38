"""Runs a user's SQL on the query tables. It cannot write, read other files or run for ever."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from trigpoint.core.errors import InputError
from trigpoint.registry.storage import database
from trigpoint.registry.storage.tables import TABLES, TableRow, create_tables, derive
from trigpoint.registry.store import Registry

SECONDS = 30.0
MOST_ROWS = 1_000_000
_MEMORY = "2GB"


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[TableRow]


def run_query(path: Path, sql: str, seconds: float = SECONDS) -> QueryResult:
    with _tables(path) as connection:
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
            raise InputError(f"The query needs more than {_MEMORY} of memory. Narrow it.") from None
        except duckdb.CatalogException as error:
            raise InputError(f"{str(error).splitlines()[0]} The tables are {', '.join(TABLES)}.") from None
        except duckdb.Error as error:
            raise InputError(f"The query failed. {error}") from None
        finally:
            timer.cancel()


def _answer(connection: database.Connection, sql: str) -> QueryResult:
    statements = connection.extract_statements(sql)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise InputError("A query is one SELECT statement; the registry cannot be changed with SQL.")
    result = connection.execute(sql)
    columns = [column[0] for column in result.description]
    rows = result.fetchmany(MOST_ROWS + 1)
    if len(rows) > MOST_ROWS:
        raise InputError(f"The answer has over {MOST_ROWS:,} rows. Add a WHERE, a GROUP BY or a LIMIT.")
    return QueryResult(columns, rows)


@contextmanager
def _tables(path: Path) -> Iterator[database.Connection]:
    if path.is_file():
        with database.in_memory(_MEMORY, threads=None) as connection:
            _fill_from_bundle(connection, path)
            yield connection
        return
    Registry(path).require()
    with database.reading(path, database.in_memory(_MEMORY, threads=None)) as connection:
        yield connection


def _fill_from_bundle(connection: database.Connection, path: Path) -> None:
    from trigpoint.registry.bundles.reading import Bundle

    connection.execute("ATTACH ':memory:' AS registry")
    create_tables(connection)
    with Bundle(path).source() as source:
        derive(connection, source.events(None), source.body)
