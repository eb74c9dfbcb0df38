"""The documents that a quality scan draws its questions from."""

from collections.abc import Iterator
from pathlib import Path

from trigpoint.core.errors import InputError, SettingError
from trigpoint.datasets.rows import read_rows
from trigpoint.system.files import file_digest
from trigpoint.system.text import text_of

MAX_DOCUMENTS = 20_000
MAX_CHARACTERS = 20_000
"""giskard embeds no more of a document than this."""


def read_documents(folder: Path, name: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """The documents, in an order that does not depend on the files', and the digest of each file."""
    path = folder / name
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.suffix.lower() in (".md", ".txt") and file.is_file())
        names = {str(Path(name, file.relative_to(path))): file for file in files}
        found = _from_files(names)
    else:
        names = {name: path}
        rows = read_rows(path, name=name, required=["content"])
        found = ((f"{name} line {line}", row["content"]) for line, row in rows)
    documents = set()
    for place, text in found:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"{place} has over {MAX_CHARACTERS:,} characters. Split it into shorter documents.")
        documents.add(text.replace("\r\n", "\n").strip())
        if len(documents) > MAX_DOCUMENTS:
            raise InputError(f"{name} has over {MAX_DOCUMENTS:,} documents. Give a sample of them.")
    documents.discard("")
    if len(documents) < 2:
        raise SettingError(
            f"{name} holds fewer than two documents, so little could be asked. Add some.", "knowledge_base"
        )
    return tuple(sorted(documents)), {shown: file_digest(file) for shown, file in names.items()}


def _from_files(files: dict[str, Path]) -> Iterator[tuple[str, str]]:
    for name, file in files.items():
        try:
            text = text_of(file.read_bytes())
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}. Make it readable, or remove it.") from None
        yield name, text.replace("\r\n", "\n").replace("\r", "\n")
