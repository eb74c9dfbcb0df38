"""Looks for markers in bytes, and in whatever those bytes pack or encode."""

import base64
import contextlib
import gzip
import html
import io
import re
import sqlite3
import subprocess
import zipfile
import zlib
from urllib.parse import unquote_to_bytes

import duckdb

from tests.privacy.markers import KINDS, spellings

_SPELLINGS = {marker: spellings(marker) for markers in KINDS.values() for marker in markers}
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{12,}")
_HEXADECIMAL = re.compile(rb"[0-9a-f-]+")
_JSON_ESCAPE = re.compile(rb"\\u00([0-9a-fA-F]{2})")
_PACKED = 200
"""A shorter run of base64 is decoded, but not opened any further."""


def markers_in(content):
    found = set()
    for view in _views(content):
        lower = view.lower()
        found |= {marker for marker, forms in _SPELLINGS.items() if any(form in lower for form in forms)}
    return found


def contents_of(path):
    """A file's bytes and, since a database splits and compresses its values, each value that it holds."""
    content = path.read_bytes()
    yield content
    if content[8:12] == b"DUCK":
        with duckdb.connect(path, read_only=True) as database:
            yield from _values(database, "SELECT schema_name, table_name FROM duckdb_tables()")
    if content.startswith(b"SQLite format 3"):
        with contextlib.closing(sqlite3.connect(path)) as database:
            yield from _values(database, "SELECT 'main', name FROM sqlite_master WHERE type = 'table'")


def _values(database, tables):
    for schema, table in database.execute(tables).fetchall():
        rows = database.execute(f'SELECT * FROM "{schema}"."{table}"').fetchall()
        values = [value for row in rows for value in row]
        yield from (value for value in values if isinstance(value, bytes))
        yield "\n".join(str(value) for value in values if not isinstance(value, bytes)).encode()


def _views(content):
    yield content
    if unpacked := _unpacked(content):
        for part in unpacked:
            yield from _views(part)
        return
    text = _unescaped(content)
    yield text
    short = []
    for run in set(_BASE64.findall(text)):
        if _HEXADECIMAL.fullmatch(run):
            continue
        first, *shifted = (_decoded(run[start:]) for start in range(4))
        short += [first, *shifted]
        if len(run) >= _PACKED:
            yield from _views(first)
    yield b"\n".join(short)


def _unpacked(content):
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [archive.read(name) for name in archive.namelist()]
    if content.startswith(b"\x1f\x8b\x08"):
        return [gzip.decompress(content)]
    if content.startswith(b"%PDF"):
        return [subprocess.run(["pdftotext", "-", "-"], input=content, capture_output=True, check=True).stdout]
    with contextlib.suppress(zlib.error):
        return [zlib.decompress(content)]
    return []


def _unescaped(content):
    """Without its zero bytes, UTF-16 of either order reads as ASCII."""
    text = content.replace(b"\0", b"")
    text = _JSON_ESCAPE.sub(lambda escape: bytes.fromhex(escape[1].decode()), text)
    return html.unescape(unquote_to_bytes(text).decode("latin-1")).encode("latin-1", "replace")


def _decoded(run):
    """Three more characters complete the last group, so that no padding is needed."""
    whole = run + b"AAA"
    return base64.b64decode(whole[: len(whole) // 4 * 4], altchars=b"-_")
