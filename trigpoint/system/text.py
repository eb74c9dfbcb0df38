"""Text from the bytes of a file, as an editor, a spreadsheet or a Windows shell may have saved it."""

import chardet

# Left to choose among every code page, a detector garbles tables, which are mostly digits.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def text_of(content: bytes) -> str:
    """Without a byte-order mark. A byte that the encoding lacks becomes the replacement character."""
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=max(1, len(content)))
    return content.decode(found["encoding"] or "utf-8", errors="replace")
