"""The registry's plain files: content-addressed artifacts, and the readable copies of records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic_core import to_json

from trigpoint.core.long_arrays import LongArray
from trigpoint.core.shape import digest
from trigpoint.registry.storage.modes import file_mode, make_folder, write_file
from trigpoint.system.files import replacing, sync_folder

_LONGEST_NAME = 200


def artifact_path(folder: Path, sha256: str) -> Path:
    return folder / "artifacts" / sha256[:2] / sha256


def keep_artifact(folder: Path, sha256: str, content: bytes) -> None:
    path = artifact_path(folder, sha256)
    # A changed file is left for `verify` to report: writing over it would hide that it was changed.
    if not path.exists():
        for killed in path.parent.glob(".*.partial"):  # `redact` would not find a transcript in one of these
            killed.unlink(missing_ok=True)
        write_file(folder, path, content)


def delete_artifact(folder: Path, sha256: str) -> None:
    path = artifact_path(folder, sha256)
    if path.exists():
        path.unlink()
        sync_folder(path.parent)


def escaped(name: str) -> str:
    """A user's text as one harmless file name. Different texts give different names."""
    text = quote(name, safe="") or "%"
    if text.startswith("."):
        text = "%2E" + text[1:]
    if len(text) <= _LONGEST_NAME:
        return text
    return f"{text[: _LONGEST_NAME - 33]}+{digest(name.encode())[:32]}"


def copy_path(folder: Path, model: str, window: str) -> Path:
    return folder / "records" / escaped(model) / f"{escaped(window)}.json"


def write_copy(folder: Path, document: dict[str, Any]) -> None:
    """Make a record the readable copy of its window."""
    path = copy_path(folder, document["model"]["id"], document["window"])
    make_folder(folder, path.parent)
    with replacing(path, file_mode(folder)) as stream:
        stream.writelines(_laid_out(document, b"\n"))
        stream.write(b"\n")


def readable(document: Any) -> bytes:
    """Indented JSON, with a line for each figure."""
    return b"".join([*_laid_out(document, b"\n"), b"\n"])


def _laid_out(value: Any, margin: bytes) -> Iterator[bytes]:
    inner = margin + b"  "
    if isinstance(value, dict) and value:
        for place, (key, item) in enumerate(value.items()):
            yield b"%b%b%b: " % (b"," if place else b"{", inner, to_json(key))
            yield from _laid_out(item, inner)
        yield margin + b"}"
    elif isinstance(value, LongArray):
        for place, item in enumerate(value):
            yield (b"," if place else b"[") + inner + to_json(item)
        yield margin + b"]"
    elif _is_table(value):
        for place, item in enumerate(value):
            yield (b"," if place else b"[") + inner
            if isinstance(item, dict) and any(map(_is_table, item.values())):
                yield from _laid_out(item, inner)
            else:
                yield to_json(item)
        yield margin + b"]"
    else:
        yield to_json(value)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
