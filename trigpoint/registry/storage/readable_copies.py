"""Keeps and checks the readable copies of records: plain JSON for a model's newest windows, and gzip for the rest.

The log has every record, so nothing is read from a copy. Either form will do for any window.
"""

import gzip
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from trigpoint.core.canonical import canonical_dump
from trigpoint.registry.log.events import decoded
from trigpoint.registry.storage.files import copy_path, readable, write_copy
from trigpoint.registry.storage.modes import file_mode
from trigpoint.system.files import replacing

PLAIN_COPIES = 36
"""For each model: three years of monthly windows."""
_COMPRESSED_AT_ONCE = 10
"""An older registry may have thousands to compress, and the writer holds its lock meanwhile."""
_MOST_GROWTH = 8
"""How many times longer than ours a copy with other indentation may be."""


def _compressed_path(plain: Path) -> Path:
    return plain.with_name(f"{plain.name}.gz")


def stored_forms(plain: Path) -> list[Path]:
    """The files that hold this copy. A writer that was killed as it compressed one leaves both."""
    return [path for path in (plain, _compressed_path(plain)) if path.exists()]


def all_copies(folder: Path) -> dict[Path, Path]:
    """Each file under records/ that looks like a copy, with the path of its plain form."""
    found = {path: path for path in (folder / "records").rglob("*.json")}
    found |= {path: path.with_suffix("") for path in (folder / "records").rglob("*.json.gz")}
    return {path: plain for path, plain in sorted(found.items()) if not path.name.startswith(".")}


def keep(folder: Path, document: dict[str, Any]) -> None:
    """Make a record the plain copy of its window, and compress those that are no longer among the newest."""
    path = copy_path(folder, document["model"]["id"], document["window"])
    _compressed_path(path).unlink(missing_ok=True)  # first, so that a kill leaves no two that differ
    write_copy(folder, document)
    with suppress(OSError):  # the record is logged, and the next write tries again
        for older in _beyond_the_newest(path)[:_COMPRESSED_AT_ONCE]:
            _compress(older, file_mode(folder))


def _beyond_the_newest(newest: Path) -> list[Path]:
    """The model's plain copies that are due to be compressed, oldest first."""
    others = [path for path in newest.parent.glob("[!.]*.json") if path != newest]
    others.sort(key=lambda path: (path.stat().st_mtime_ns, path.name))
    return others[: 1 - PLAIN_COPIES]


def _compress(plain: Path, mode: int) -> None:
    with (
        plain.open("rb") as source,
        replacing(_compressed_path(plain), mode) as stream,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed,
    ):
        shutil.copyfileobj(source, packed)
    plain.unlink()


def holds(plain: Path, document: dict[str, Any]) -> bool:
    """Whether the copy is there and is this record. Line endings and indentation may differ; no value may."""
    wanted = readable(document)
    found = False
    # In this order, a copy that another command is compressing is found in the one form or the other.
    for path, opener in ((plain, open), (_compressed_path(plain), gzip.open)):
        try:
            with opener(path, "rb") as stream:
                content = stream.read(_MOST_GROWTH * len(wanted))
                is_whole = not stream.read(1)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (IsADirectoryError, gzip.BadGzipFile, zlib.error, EOFError):
            return False
        if not (is_whole and _same_json(content, wanted, document["id"])):
            return False
        found = True
    return found


def _same_json(content: bytes, wanted: bytes, record: str) -> bool:
    if content == wanted:
        return True
    try:
        return record.encode() in content and canonical_dump(decoded(content)) == canonical_dump(decoded(wanted))
    except (ValueError, RecursionError):
        return False
