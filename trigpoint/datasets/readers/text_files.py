"""The start and the lines of a table that is saved as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.core.privacy import Place
from trigpoint.system.text import encoding_of, file_encoding

_HEAD_BYTES = 1 << 20
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class TextHead:
    """The start of a file, in whole lines, and whether that much of it is UTF-8."""

    text: str
    utf8: bool


def read_head(path: Path, name: str) -> TextHead:
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    encoding = encoding_of(head)
    text = head.decode(encoding, errors="replace")
    if "\0" in text:
        raise InputError(f"{name} is not a table. Save it as CSV, TSV, Parquet, JSON Lines or xlsx.")
    # ASCII with a control character is named cp1252, and is UTF-8 all the same.
    utf8 = encoding.startswith("utf-8") or (head.isascii() and len(text) == len(head))
    if len(head) == _HEAD_BYTES:
        last_break = max(text.rfind("\n"), text.rfind("\r"))
        text = text[: last_break + 1] or text
    return TextHead(text, utf8)


def text_lines(path: Path, name: str) -> Iterator[str]:
    """Each line, with its ending. A line in another encoding is refused, since it could split a group in two."""
    encoding = file_encoding(path)
    try:
        with path.open(encoding=encoding, errors="surrogateescape", newline="") as stream:
            for number, line in enumerate(stream, 1):
                if not line.isascii() and (fault := _encoding_fault(line, encoding)):
                    raise InputError(
                        f"{name} line {number} {fault}. Save the whole file as UTF-8.", place=Place(name, number)
                    )
                yield line
    except UnicodeError:
        raise InputError(f"{name} starts as {encoding} and breaks off. Save it again as UTF-8.") from None


def _encoding_fault(line: str, encoding: str) -> str | None:
    if encoding == "cp1252":
        # cp1252 accepts nearly any bytes, so it would garble a line of UTF-8 with no error.
        as_utf8 = line.encode(encoding, "surrogateescape").decode("utf-8", "surrogateescape")
        if not _UNDECODED_BYTE.search(as_utf8):
            return "is UTF-8, and other lines are not"
    if not _UNDECODED_BYTE.search(line):
        return None
    return "is neither UTF-8 nor cp1252" if encoding == "cp1252" else "is not in the encoding of the lines before it"
