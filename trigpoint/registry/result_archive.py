"""A JSON document and the artifacts that it names, as one zip file: a result on its way to a registry."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.core.shape import digest

MAX_BYTES = 2 << 30
MAX_FILES = 10_000
_DOCUMENT, _ARTIFACTS = "result.json", "artifacts/"


def write_result_archive(path: Path, document: bytes, contents: Mapping[str, bytes]) -> None:
    """All or nothing, and readable by its owner alone."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".trigpoint-") as scratch:
        draft = Path(scratch, "parcel")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_DOCUMENT, document)
                for sha256, content in sorted(contents.items()):
                    archive.writestr(_ARTIFACTS + sha256, content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)


def read_result_archive(path: Path) -> tuple[bytes, dict[str, bytes]]:
    """Nothing is unpacked to disk, and artifacts are known by their own digests, whatever the archive calls them."""
    way_out = "Name a file written by `trigpoint run --against BUNDLE --out FILE`."
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise InputError(f"{path} unpacks past the limits of 2 GiB and {MAX_FILES:,} files. {way_out}")
            artifacts = (archive.read(member) for member in members if member.filename.startswith(_ARTIFACTS))
            return archive.read(_DOCUMENT), {digest(content): content for content in artifacts}
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. {way_out}") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, OSError, RuntimeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a run's result. {way_out}") from None
