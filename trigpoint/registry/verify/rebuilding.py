"""Makes the query tables and the files under records/ again from the log. It writes no event, so it needs no key."""

from pathlib import Path

from pydantic_core import from_json

from trigpoint.registry.intake import write_copy
from trigpoint.registry.log.events import start_of
from trigpoint.registry.reading import of_kind
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage import database, tables

_DERIVED = """
SELECT DISTINCT CASE function_type WHEN 'table_macro' THEN 'MACRO TABLE' ELSE 'MACRO' END, schema_name, function_name
FROM duckdb_functions() WHERE database_name = 'registry'
UNION ALL SELECT 'VIEW', schema_name, view_name FROM duckdb_views() WHERE database_name = 'registry'
UNION ALL SELECT 'TABLE', schema_name, table_name FROM duckdb_tables()
WHERE database_name = 'registry' AND schema_name = 'main'
"""


def rebuild_derived(folder: Path) -> None:
    with (
        database.explained(folder),
        database.turn(folder, write=True),
        database.attached(folder, database.in_memory("4GB"), write=True) as connection,
    ):
        log = Log(folder, connection)
        connection.execute("BEGIN")
        for kind, *names in log.select(_DERIVED):
            quoted = ".".join('"' + name.replace('"', '""') + '"' for name in names)
            connection.execute(f"DROP {kind} registry.{quoted}")
        tables.create_tables(connection)
        events = log.where("true")
        tables.derive(connection, events, log.body)
        connection.execute("COMMIT")
        runs = [(start_of(event), event) for event in of_kind(events, "record")]
        for event in {(run.model.id, run.window): event for run, event in runs if not run.candidate}.values():
            write_copy(folder, from_json(log.body(event)))
