"""Makes the query tables and the files under records/ again from the log. It writes no event, so it needs no key."""

from pydantic_core import from_json

from trigpoint.registry.reading import latest_by_window, whole_log
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage.interface import LogWithTables, Storage


def rebuild_derived(storage: Storage) -> None:
    with storage.writing() as stored:
        if not isinstance(stored, LogWithTables):
            return
        log = Log(storage.folder, stored)
        events = whole_log(log)
        stored.rebuild_tables(events, log.record_bytes)
        for event in sorted(latest_by_window(events).values(), key=lambda event: event.seq):
            log.files.write_copy(from_json(log.record_bytes(event)))
