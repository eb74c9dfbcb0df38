"""Files packed with gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trigpoint.core.errors import InputError

MAX_UNPACKED_BYTES = 64 << 30
Opener = Callable[[Path], Any]
_OPENERS: dict[bytes, Opener] = {b"\x1f\x8b": gzip.open, b"BZh[1-9]1AY&": bz2.open, b"\xfd7zXZ": lzma.open}


def opener_for(magic: bytes) -> Opener | None:
    """What opens a file that starts with these bytes, or None if it is not packed."""
    return next((opener for mark, opener in _OPENERS.items() if re.match(mark, magic)), None)


def unpack(opener: Opener, path: Path, target: Path, name: str) -> None:
    try:
        with opener(path) as packed, target.open("wb") as stream:
            while chunk := packed.read(1 << 22):
                stream.write(chunk)
                if stream.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. Save it as Parquet.")
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Copy or export it again.") from None
