"""The plain files of a registry's folder, behind `interface.StoredFiles`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from trigpoint.core.record import Artifact
from trigpoint.core.shape import digest
from trigpoint.registry.storage import files, readable_copies, transcripts
from trigpoint.system.files import file_digest


def _as_stored(content: bytes, sha256: str) -> bytes:
    """Undo git's `core.autocrlf`, but only where that gives back the very bytes that the digest names."""
    if b"\r\n" in content and digest(restored := content.replace(b"\r\n", b"\n")) == sha256:
        return restored
    return content


class FolderFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, sha256: str) -> Path:
        return files.artifact_path(self._folder, sha256)

    def place_of(self, sha256: str) -> str:
        return str(self._path(sha256))

    def absent(self, digests: Collection[str]) -> set[str]:
        return {sha256 for sha256 in digests if not self._path(sha256).exists()}

    def read(self, sha256: str) -> bytes | None:
        try:
            return _as_stored(self._path(sha256).read_bytes(), sha256)
        except FileNotFoundError:
            return None

    def digests(self, digests: Collection[str]) -> dict[str, str]:
        return {sha256: self._digest(sha256) for sha256 in digests if self._path(sha256).is_file()}

    def _digest(self, sha256: str) -> str:
        if file_digest(self._path(sha256)) == sha256:
            return sha256
        return digest(self.read(sha256) or b"")

    def expect(self, artifacts: Collection[Artifact]) -> None:
        transcripts.note_transcripts(self._folder, artifacts)

    def keep(self, contents: Mapping[str, bytes]) -> None:
        for sha256, content in contents.items():
            files.keep_artifact(self._folder, sha256, content)

    def delete(self, sha256: str) -> None:
        files.delete_artifact(self._folder, sha256)

    def left_behind(self) -> set[str]:
        return transcripts.left_behind(self._folder)

    def write_copy(self, document: dict[str, Any]) -> None:
        readable_copies.keep(self._folder, document)
