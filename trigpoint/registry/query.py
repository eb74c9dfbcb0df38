"""Runs a user's SQL on the query tables of a registry or a bundle."""

from pathlib import Path

from trigpoint.registry.opening import open_reader
from trigpoint.registry.reading import whole_log
from trigpoint.registry.storage.duckdb_tables import query_events
from trigpoint.registry.storage.interface import QueryResult
from trigpoint.registry.store import Registry

SECONDS = 30.0


def run_query(path: Path, sql: str, seconds: float = SECONDS) -> QueryResult:
    """One SELECT statement, which is stopped after `seconds`."""
    reader = open_reader(path)
    if isinstance(reader, Registry):
        return reader.storage.query(sql, seconds)
    with reader.source() as source:
        return query_events(whole_log(source), source.record_bytes, sql, seconds)
