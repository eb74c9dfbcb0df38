"""Text from the bytes of a file, as an editor, a spreadsheet or a Windows shell may have saved it."""

from functools import partial
from pathlib import Path

# Left to choose among every code page, a detector garbles tables, which are mostly digits.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES = 1 << 20
# In a small file, one control character, such as the Ctrl-Z with which DOS ends it, makes chardet say "binary".
_CONTROLS = bytes(set(range(1, 32)) - set(b"\t\n\r"))
_CONTROLS_AS_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))


def encoding_of(content: bytes) -> str:
    """The name of Python's codec for these bytes. Unless told, chardet would look at only the first 200,000."""
    import chardet  # slow to load, and the commands that only read have no use for it

    if b"\0" not in content:
        content = content.translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=max(1, len(content)), compat_names=False)
    return found["encoding"] or "utf-8"


def text_of(content: bytes) -> str:
    """Without a byte-order mark. A byte that the encoding lacks becomes the replacement character."""
    return content.decode(encoding_of(content), errors="replace")


def file_encoding(path: Path) -> str:
    """The encoding of a file of any size, whose first accent may be in its last row.

    chardet holds its whole input in memory, so it gets the file's start and the first stretch that is not ASCII.
    """
    with path.open("rb") as stream:
        sample = stream.read(_BLOCK_BYTES)
        if sample.isascii():
            blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
            sample += next((block for block in blocks if not block.isascii()), b"")
        sample += stream.read(_BLOCK_BYTES)  # the last block may end inside its only accent
    return encoding_of(sample)
