"""Temporary folders, which may hold people's rows: private while they last, and gone by the next command after a kill.

A folder is in use for as long as its maker holds a lock on it, which the system releases however the process ends.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "trigpoint-scratch-"


@contextlib.contextmanager
def scratch_folder(*, in_home: bool = False) -> Iterator[Path]:
    """A new folder that only its owner can read. `in_home` is for a program that cannot see the temporary folder."""
    made = Path(tempfile.mkdtemp(prefix="trigpoint-new-", dir=Path.home() if in_home else None))
    folder = made.with_name(made.name.replace("trigpoint-new-", _PREFIX))
    with _locked(made):
        made.rename(folder)  # only now can a sweep see it
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sweep_scratch() -> None:
    """Remove the folders of this user's commands that were killed."""
    found: list[Path] = []
    for place in (tempfile.gettempdir, Path.home):
        with contextlib.suppress(OSError, RuntimeError):  # a command that only reads needs neither place
            found += Path(place()).glob(f"{_PREFIX}*")
    for folder in found:
        with contextlib.suppress(OSError):  # in use, gone already, or another user's
            if folder.lstat().st_uid == os.getuid():
                with _locked(folder):
                    shutil.rmtree(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
