"""Who may open a registry's files. The umask has no say.

A new registry is its owner's, or the group's in a setgid folder. Every later file takes the mode of the database.
"""

import contextlib
import stat
from pathlib import Path

from trigpoint.system.files import write_whole

DATABASE = "registry.duckdb"


def file_mode(registry: Path) -> int:
    """The mode for a file that is made in this registry, which need not exist yet."""
    with contextlib.suppress(FileNotFoundError):
        return (registry / DATABASE).stat().st_mode & 0o666 | 0o600
    nearest = next(folder for folder in (registry, *registry.resolve().parents) if folder.exists())
    if nearest.stat().st_mode & stat.S_ISGID:
        return 0o660
    return 0o600


def make_folder(registry: Path, folder: Path) -> None:
    """Make a folder of the registry, with those above it."""
    if folder == registry:
        registry.parent.mkdir(parents=True, exist_ok=True)
    else:
        make_folder(registry, folder.parent)
    mode = _folder_mode(registry)
    try:
        folder.mkdir(mode)
    except FileExistsError:
        # A folder that the user made for a new registry is closed too, unless it holds something else.
        if (registry / DATABASE).exists() or any(folder.iterdir()):
            return
    set_mode(folder, mode | folder.stat().st_mode & stat.S_ISGID)


def write_file(registry: Path, path: Path, content: bytes) -> None:
    """Write a file of the registry, whole or not at all."""
    make_folder(registry, path.parent)
    write_whole(path, content, file_mode(registry))


def set_mode(path: Path, mode: int) -> None:
    with contextlib.suppress(PermissionError):  # it is another user's, or the file system has no modes
        path.chmod(mode)


def _folder_mode(registry: Path) -> int:
    mode = file_mode(registry)
    may_enter = (mode & 0o444) >> 2
    return mode | may_enter
