"""Takes spooled records onto the log, each once. Every step can be repeated after a kill."""

import logging
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.record import Record
from trigpoint.registry.log.events import named_artifacts
from trigpoint.registry.log.keys import SigningKey
from trigpoint.registry.reading import of_kind, parsed, withheld_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.files import artifact_path, copy_path, keep_artifact, readable
from trigpoint.system.files import write_whole


class Refused(InputError):
    """A record that can never go on this log."""


def take_in(log: Log, key: SigningKey) -> None:
    """Take what earlier writers left behind. One bad file must not stop every later run, so it is set aside."""
    for path in filter(spool.abandoned, spool.waiting(log.folder)):
        try:
            take(log, key, path)
        except Refused as error:
            aside = path.replace(path.with_suffix(".refused"))
            logging.getLogger("trigpoint").warning("%s It was set aside as %s.", error, aside)


def take(log: Log, key: SigningKey, path: Path) -> bool:
    """False if the record was on the log already."""
    keyring = log.state.keyring
    try:
        spooled = spool.read(path, keyring)
    except EvidenceError as error:
        raise Refused(f"A spooled record cannot be taken in: {error}") from None
    document = from_json(spooled.body)
    record, model = document["id"], document["model"]["id"]
    earlier = log.where("record_id = ?", record)
    if any(logged.event.model != model for logged in earlier):
        raise Refused(f"{log.folder} has a run of another model under the id {record}. Run it again for a new id.")
    if known := of_kind(earlier, "record"):
        body = log.body(known[0])
        # Another version may have written the same record with more or fewer defaults.
        if body != spooled.body and parsed(known[0], body) != Record.model_validate(document):
            raise Refused(f"{log.folder} has a different record under the id {record}. Run it again for a new id.")
        if last_of_window(log, document) == known[0].seq:
            write_copy(log.folder, from_json(body))
    else:
        corrected = (document["supersedes"] or {}).get("record")
        if corrected is not None and log.owners(corrected).get(corrected) != model:
            raise Refused(f'Record {record} supersedes {corrected}, which is no record of "{model}" in {log.folder}.')
        _keep_artifacts(log, document, spooled.contents)
        with log.appending(key) as appender:
            appender.add_record(spooled.body, imported=spooled.imported, author=spooled.author, key_id=spooled.key_id)
        if not document["candidate"]:
            write_copy(log.folder, document)
    path.unlink()
    return not known


def last_of_window(log: Log, document: dict[str, Any]) -> int | None:
    sql = "SELECT max(seq) FROM registry.main.records WHERE model = ? AND window_label = ? AND NOT candidate"
    seq: int | None = log.select(sql, document["model"]["id"], document["window"])[0][0]
    return seq


def write_copy(folder: Path, document: dict[str, Any]) -> None:
    write_whole(copy_path(folder, document["model"]["id"], document["window"]), readable(document))


def _keep_artifacts(log: Log, document: dict[str, Any], contents: dict[str, bytes]) -> None:
    absent = {
        artifact["sha256"]: name
        for name, artifact in named_artifacts(document).items()
        if not artifact_path(log.folder, artifact["sha256"]).exists()
    }
    if not absent:
        return
    # What was redacted stays deleted, even when a later run makes the same bytes.
    needed = absent.keys() - withheld_in(log.proven(document["model"]["id"], decisions=True))
    if lacking := needed - contents.keys():
        raise Refused(f'Record {document["id"]} came without its artifact "{absent[min(lacking)]}". Run it again.')
    for sha256 in needed:
        keep_artifact(log.folder, sha256, contents[sha256])
