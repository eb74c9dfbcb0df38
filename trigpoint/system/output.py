"""Puts a command's output where the user asked."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.system.files import write_whole

STANDARD_OUTPUT = Path("-")


def deliver(content: bytes, out: Path) -> None:
    """Write to a file, whole or not at all, or to standard output."""
    if out == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with writing_to(out):
        if is_special(out) or out.absolute().is_relative_to("/dev"):
            out.write_bytes(content)  # a pipe, a device or /dev/stdout is written through, not replaced
        else:
            write_whole(Path(os.path.realpath(out)), content)


def is_special(out: Path) -> bool:
    return out.exists() and not out.is_file()


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """A place that cannot be used is bad input. Any other failure, such as a full disk, exits 4."""
    try:
        yield
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}. Choose another place.") from None
    except OSError as error:
        raise TrigpointError(
            f"{out} could not be written whole: {error.strerror or error}. Put that right and run again."
        ) from None
