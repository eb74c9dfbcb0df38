"""Puts a command's output where the user asked."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.system.files import write_whole

STANDARD_OUTPUT = Path("-")


def deliver(content: bytes, out: Path) -> None:
    """Write to a file, whole or not at all, or to standard output."""
    if out == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with writing_to(out):
        if out.is_symlink() or is_special(out):
            out.write_bytes(content)  # a link, a pipe or a device is written through, not replaced
        else:
            write_whole(out, content)


def is_special(out: Path) -> bool:
    return out.exists() and not out.is_file()


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}. Choose another place.") from None
