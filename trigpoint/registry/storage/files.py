"""The registry's plain files: content-addressed artifacts, and the readable copies of records."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from pydantic_core import to_json

from trigpoint.core.shape import digest

_LONGEST_NAME = 200


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all, and is on the disk when the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as stream:
        stream.write(content)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def artifact_path(folder: Path, sha256: str) -> Path:
    return folder / "artifacts" / sha256[:2] / sha256


def file_digest(path: Path) -> str | None:
    """The SHA-256 of a file, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def keep_artifact(folder: Path, sha256: str, content: bytes) -> None:
    path = artifact_path(folder, sha256)
    # A changed file is left for `verify` to report: writing over it would hide that it was changed.
    if not path.exists():
        write_whole(path, content)


def escaped(name: str) -> str:
    """A user's text as one harmless file name. Different texts give different names."""
    text = quote(name, safe="") or "%"
    if text.startswith("."):
        text = "%2E" + text[1:]
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 33]}+{digest(name.encode())[:32]}"


def copy_path(folder: Path, model: str, window: str) -> Path:
    return folder / "records" / escaped(model) / f"{escaped(window)}.json"


def readable(document: Any) -> bytes:
    return to_json(document, indent=2) + b"\n"
