"""Opens the DuckDB file: briefly, in turn, and with its failures in words."""

import fcntl
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb

from trigpoint.core.errors import EvidenceError, InputError, TrigpointError
from trigpoint.registry.log.events import FORMAT, newer_format
from trigpoint.registry.storage.modes import DATABASE, file_mode, set_mode
from trigpoint.registry.storage.waiting import QUEUE_SECONDS, seconds_to_wait

Connection = duckdb.DuckDBPyConnection

FILE = DATABASE
_OUTSIDER_SECONDS = 15.0
_FULL = ("No space left", "File too large", "quota exceeded")
# Closing rewrites each table's last row group, so small groups keep the cost of an append flat.
_WRITING = "ROW_GROUP_SIZE 2048, STORAGE_VERSION 'v1.4.0'"
_IDLE: defaultdict[str, list[Connection]] = defaultdict(list)
"""Instances of DuckDB with nothing attached, by their limit on memory."""


def in_memory(memory: str, threads: int | None = 1) -> Connection:
    """A registry is attached to this and never made the default, so a macro stored in it replaces no built-in."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": memory,
        "temp_directory": "",
    }
    if threads:
        settings["threads"] = threads
    return duckdb.connect(config=settings)


def attach(connection: Connection, path: Path, *, write: bool) -> None:
    literal = str(path.absolute()).replace("'", "''")
    options = _WRITING if write else "READ_ONLY"
    connection.execute(f"ATTACH '{literal}' AS registry (TYPE duckdb, {options})")


def _once_free(
    action: Callable[[], None], busy: Callable[[BaseException], bool], seconds: float, pause: float, refusal: str
) -> None:
    """Try while it is `busy`. After so many seconds, raise the refusal."""
    try:
        return action()
    except Exception as error:
        if not busy(error):
            raise
    from tenacity import RetryError, Retrying, retry_if_exception, stop_after_delay, wait_fixed  # slow to load

    try:
        Retrying(retry=retry_if_exception(busy), stop=stop_after_delay(seconds), wait=wait_fixed(pause))(action)
    except RetryError as error:
        raise TrigpointError(refusal) from error


@contextmanager
def _locked(folder: Path, mode: int, deadline: float) -> Iterator[None]:
    # The filelock package has no shared lock on a folder, and its lock file would need write access.
    with ExitStack() as held:
        descriptor = os.open(folder, os.O_RDONLY)
        held.callback(os.close, descriptor)
        _once_free(
            partial(fcntl.flock, descriptor, mode | fcntl.LOCK_NB),
            busy=lambda error: isinstance(error, BlockingIOError),
            seconds=deadline - time.monotonic(),
            pause=0.02,
            refusal=f"{folder} is still in use by another Trigpoint command. Try again when that has ended.",
        )
        yield


@contextmanager
def turn(folder: Path, *, write: bool) -> Iterator[None]:
    """One writer or many readers, among threads as well as processes.

    The locks are on folders, so a reader creates nothing. A waiting writer holds `artifacts/`, which every reader
    has to pass, so a stream of readers cannot starve it.
    """
    mode = fcntl.LOCK_EX if write else fcntl.LOCK_SH
    deadline = time.monotonic() + seconds_to_wait(QUEUE_SECONDS)
    with ExitStack() as held:
        with ExitStack() as turnstile:
            if (folder / "artifacts").is_dir():
                turnstile.enter_context(_locked(folder / "artifacts", mode, deadline))
            held.enter_context(_locked(folder, mode, deadline))
        yield


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn the failures of DuckDB and the disk into messages."""
    try:
        yield
    except (OSError, duckdb.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        if any(sign in str(error) for sign in _FULL):
            raise TrigpointError(f"{folder}: the disk is full, or a size limit is reached. Free some space.") from error
        if "version number" in cause or "newer version" in cause:
            raise InputError(f"{folder / FILE} was written by a newer DuckDB. Upgrade Trigpoint to open it.") from error
        if isinstance(error, OSError) or "Permission denied" in cause or "Read-only file system" in cause:
            raise TrigpointError(f"{folder} cannot be used: {cause}. Check the folder and its permissions.") from error
        if isinstance(error, duckdb.OutOfMemoryException):
            raise TrigpointError(f"{folder / FILE} needs more memory than is allowed: {cause}") from error
        raise EvidenceError(f"{folder / FILE} is damaged, or is not a registry: {cause}") from error


def _held_open(error: BaseException) -> bool:
    signs = ("Could not set lock", "file handle conflict")
    return isinstance(error, duckdb.Error) and any(sign in str(error) for sign in signs)


def _attach_patiently(connection: Connection, path: Path, *, write: bool) -> None:
    _once_free(
        partial(attach, connection, path, write=write),
        busy=_held_open,
        seconds=seconds_to_wait(_OUTSIDER_SECONDS),
        pause=0.1,
        refusal=f"{path} is held open by another program, such as a DuckDB client. Close it there.",
    )
    for (found,) in connection.execute("SELECT format FROM registry.log.format").fetchall():
        if found > FORMAT:
            raise newer_format(path.parent, found)


@contextmanager
def attached(folder: Path, connection: Connection, *, write: bool) -> Iterator[Connection]:
    """The caller has its turn. The connection is closed afterwards."""
    with explained(folder), ExitStack() as after_closing, connection:
        if write and (folder / f"{FILE}.wal").exists():
            # Opening to write folds a crash's journal into the file, which a newer format must be spared.
            _attach_patiently(connection, folder / FILE, write=False)
            connection.execute("DETACH registry")
        _attach_patiently(connection, folder / FILE, write=write)
        if write:
            after_closing.enter_context(_journal(folder))
        yield connection


@contextmanager
def _journal(folder: Path) -> Iterator[None]:
    """DuckDB would make its journal by the umask, and a crash leaves it behind. So it is made here first."""
    journal = folder / f"{FILE}.wal"
    mode = file_mode(folder)
    with suppress(FileExistsError):
        journal.touch(mode, exist_ok=False)
        set_mode(journal, mode)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            if journal.stat().st_size == 0:
                journal.unlink()


@contextmanager
def _reused(memory: str) -> Iterator[Connection]:
    """A connection of an idle DuckDB, from which the registry is detached afterwards. After an error it is closed."""
    idle = _IDLE[memory]
    try:
        instance = idle.pop()
    except IndexError:
        instance = in_memory(memory)
    with ExitStack() as unless_sound:
        unless_sound.enter_context(instance)
        yield instance.cursor()
        instance.execute("DETACH registry")
        unless_sound.pop_all()
    idle.append(instance)


@contextmanager
def reading_log(folder: Path, memory: str) -> Iterator[Connection]:
    """As `reading`, for our own statements. Starting DuckDB costs ten times what a short read does, so one is kept."""
    with (
        explained(folder),
        turn(folder, write=False),
        _reused(memory) as unattached,
        attached(folder, unattached, write=False) as connection,
    ):
        yield connection


@contextmanager
def reading(folder: Path, connection: Connection) -> Iterator[Connection]:
    """Wait for a reader's turn, and attach the file to the connection."""
    with explained(folder), turn(folder, write=False), attached(folder, connection, write=False):
        yield connection
