"""PostgreSQL's own way to hand out a result, COPY, which takes a fraction of the time of fetching rows in Python."""

import math
import selectors
from itertools import repeat, takewhile
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import sqlalchemy

from trigpoint.datasets.sources.statement import Statement

_TYPES = {16: "boolean", 17: "bytes", 20: "whole", 21: "whole", 23: "whole", 700: "float", 701: "float", 1700: "float"}
"""By OID, those that COPY spells in a way of its own, and those that need no checking."""
_LONGEST_TIMEOUT_MS = 2**31 - 1


def set_up(connection: sqlalchemy.Connection, timezone: str, timeout: float) -> None:
    """For this transaction: days begin in the plan's time zone, and no setting of the server changes a spelling."""
    settings = {"TimeZone": timezone, "DateStyle": "ISO", "extra_float_digits": "3", "bytea_output": "hex"}
    settings["statement_timeout"] = str(min(math.ceil(timeout * 1000), _LONGEST_TIMEOUT_MS))
    for name, value in settings.items():
        connection.execute(sqlalchemy.select(sqlalchemy.func.set_config(name, value, True)))


def copy_out(connection: sqlalchemy.Connection, statement: Statement, target: Path) -> list[tuple[str, str]]:
    """Write the rows as CSV, with one more field. Returns each column's name and its type for `as_text`."""
    import psycopg

    driver: Any = connection.connection.dbapi_connection
    compiled = str(sqlalchemy.text(statement.sql).compile(connection))
    with psycopg.ClientCursor(driver) as cursor, target.open("wb", buffering=1 << 20) as stream:
        # COPY takes no parameters on the server, so the driver binds them.
        result = f"(\n{cursor.mogrify(compiled, statement.parameters)}\n) AS result"
        cursor.execute("SET LOCAL client_encoding = 'UTF8'")
        columns = cursor.execute(f"SELECT * FROM {result} LIMIT 0").description or []
        with cursor.copy(f"COPY (SELECT *, NULL FROM {result}) TO STDOUT (FORMAT csv)"):
            _write_rows(driver.pgconn, stream)
    return [(column.name, _TYPES.get(column.type_code, "")) for column in columns]


def _write_rows(libpq: Any, stream: BinaryIO) -> None:
    """Straight from libpq, since psycopg's own loop sets up a wait for each row, and takes three times as long."""
    from psycopg import errors, pq

    with selectors.DefaultSelector() as socket:
        socket.register(libpq.socket, selectors.EVENT_READ)
        while True:
            # These never block, so that a signal is heard. An empty row means none for now, or none left.
            rows = map(itemgetter(1), map(libpq.get_copy_data, repeat(1)))
            stream.write(b"".join(takewhile(bool, rows)))
            outcome = libpq.get_result()
            if outcome.status != pq.ExecStatus.COPY_OUT:
                break
            socket.select()
            libpq.consume_input()
    while libpq.get_result():
        pass
    # The rows end in the same way when the query fails halfway.
    if outcome.status != pq.ExecStatus.COMMAND_OK:
        raise errors.error_from_result(outcome)


def as_text(column: str, kind: str) -> str:
    """DuckDB's SQL for the value as any other source would spell it."""
    if kind == "boolean":
        return f"CASE {column} WHEN 't' THEN 'true' WHEN 'f' THEN 'false' END"
    if kind == "bytes":
        return f"coalesce(try(decode(unhex({column}[3:]))), {column})"
    return f"nullif({column}, 'NaN')" if kind == "float" else column
