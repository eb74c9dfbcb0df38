"""Child processes that never outlive their use: each has its own process group and a deadline."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

# The watchdog's standard input is a pipe that only we hold, so it ends the group even if we are killed outright.
_WATCHDOG = 'read -r line || kill -s KILL -- "-$1"'
_UNWIND_SECONDS = 20
PREFECT_TOKEN_PREFIX = "trigpoint-token:"
"""Tells the token of a server that we started from that of the user's own."""
_stopping = threading.Event()
T = TypeVar("T")


class Stopped(BaseException):
    """The program is shutting down, so a child's result means nothing."""


@dataclass(frozen=True)
class Exit:
    """How a child ended. `code` is None when it ran past its deadline."""

    code: int | None
    output: str

    def describe(self, deadline: float) -> str:
        if self.code is None:
            return f"did not finish within {deadline:g} seconds"
        if self.code < 0:
            memory = " (often for lack of memory)" if -self.code == signal.SIGKILL else ""
            return f"was ended by signal {-self.code}, {signal.strsignal(-self.code)}{memory}"
        return f"exited with code {self.code}"

    def last_words(self, lines: int = 3) -> str:
        said = [line.strip() for line in self.output.splitlines() if line.strip()]
        return " ".join(said[-lines:])[-600:]


@contextlib.contextmanager
def spawn(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    output: int,
    errors: int = subprocess.STDOUT,
    pass_fds: Sequence[int] = (),
    umask: int = -1,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a child, and end it with all of its descendants on the way out."""
    child = subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        start_new_session=True,
        pass_fds=pass_fds,
        umask=umask,
    )
    watchdog = None
    try:
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(child.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield child
    finally:
        _kill_tree(child.pid)
        child.wait()
        if watchdog:
            watchdog.communicate(b"done\n")


def execute(
    command: Sequence[str | Path],
    *,
    deadline: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], bool] = lambda line: False,
    until: Callable[[], bool] = lambda: False,
) -> Exit:
    """Run a child to its end, keeping the tail of its output less the lines that `on_line` claims.

    Once `until` is true, the child is ended as at its deadline.
    """
    tail: deque[str] = deque(maxlen=200)
    reading, writing = os.pipe()

    def drain() -> None:
        with os.fdopen(reading, encoding="utf-8", errors="replace") as stream:
            while line := stream.readline(65_536):
                if not on_line(line):
                    tail.append(line)

    reader = threading.Thread(target=drain, daemon=True)
    reader.start()
    code: int | None = None
    try:
        with spawn(command, cwd=cwd, env=env, output=writing) as child:
            ends_at = time.monotonic() + deadline
            while (code := child.poll()) is None and time.monotonic() < ends_at and not until():
                if _stopping.wait(0.01):
                    raise Stopped
    finally:
        os.close(writing)
    reader.join(5)
    return Exit(code, "".join(tail.copy()))


def users_variables() -> dict[str, str]:
    """For a command of the user's own: their whole environment, less our signing key and our servers' tokens."""
    withheld = {"TRIGPOINT_SIGNING_KEY", "TRIGPOINT_UI_TOKEN"}
    if os.environ.get("PREFECT_API_AUTH_STRING", "").startswith(PREFECT_TOKEN_PREFIX):
        # The address goes too, or a command that uses Prefect itself would be sent to a server that refuses it.
        withheld |= {"PREFECT_API_AUTH_STRING", "PREFECT_API_URL"}
    return {name: value for name, value in os.environ.items() if name not in withheld}


@contextlib.contextmanager
def interruptible(pool: contextlib.AbstractContextManager[T]) -> Iterator[T]:
    """Enter a pool of threads. A pool waits for its threads on the way out, so an interruption ends their children."""
    stopped = False
    try:
        with pool as entered:
            try:
                yield entered
            except BaseException as error:
                if stopped := not isinstance(error, Exception):
                    _stopping.set()
                raise
    finally:
        if stopped:
            _stopping.clear()


def stop_on_signals() -> None:
    """Make Ctrl-C and SIGTERM unwind the program, which ends every child, and exit with the shell's usual code."""

    def stop(number: int, frame: object) -> None:
        # Should unwinding hang, the watchdogs still end the children, and the registry is safe against a crash.
        last_resort = threading.Timer(_UNWIND_SECONDS, os._exit, [128 + number])
        last_resort.daemon = True
        last_resort.start()
        sys.exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _kill_tree(pid: int) -> None:
    # A descendant that made a group of its own is reached only through its parent, so list them first.
    descendants: list[psutil.Process] = []
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()
