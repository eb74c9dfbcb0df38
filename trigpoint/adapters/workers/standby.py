"""Workers that start early, so that a tool is imported while its table is still being read."""

import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

from trigpoint.adapters.locks import Lock
from trigpoint.adapters.workers import bootstrap
from trigpoint.adapters.workers.environments import Environment, using
from trigpoint.adapters.workers.variables import worker_variables
from trigpoint.system.processes import Exit, execute

_current: ContextVar[tuple[contextlib.ExitStack, dict[tuple[Environment, Path], "Launch"]]] = ContextVar("standby")


def worker_command(environment: Environment, script: Path, exchange: Path) -> list[str | Path]:
    files = [exchange / "request.json", exchange / "result.json"]
    return [environment.python, "-I", "-X", "utf8", bootstrap.__file__, script, *files]


class Launch:
    """A worker that loads its script, and then waits for a request to appear in `exchange`."""

    def __init__(self, environment: Environment, script: Path, stack: contextlib.ExitStack) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="trigpoint-", ignore_cleanup_errors=True))
        self.exchange, self._ends_at = Path(folder), math.inf
        self._on_line: Callable[[str], bool] = lambda line: False
        self._exit = stack.enter_context(ThreadPoolExecutor(1)).submit(
            execute,
            worker_command(environment, script, self.exchange),
            deadline=math.inf,
            cwd=self.exchange,
            env=worker_variables() | {"TMPDIR": folder},
            on_line=lambda line: self._on_line(line),
            until=lambda: time.monotonic() >= self._ends_at,
        )
        stack.callback(setattr, self, "_ends_at", -math.inf)

    def answer(self, request: str, ends_at: float, on_line: Callable[[str], bool]) -> Exit:
        self._ends_at, self._on_line = ends_at, on_line
        (self.exchange / "unfinished").write_text(request, encoding="utf-8")
        (self.exchange / "unfinished").rename(self.exchange / "request.json")
        return self._exit.result()


@contextlib.contextmanager
def early_starts() -> Iterator[None]:
    """Within this context, `stand_by` starts workers. None of them outlives it, used or not."""
    with contextlib.ExitStack() as stack:
        stack.callback(_current.reset, _current.set((stack, {})))
        yield


def stand_by(lock: Lock, script: Path) -> None:
    """For a script that is given no variables, and only absolute paths. No environment is built for it."""
    environment = Environment.of(lock)
    stack, waiting = _current.get((None, {}))
    if stack is not None and environment.built and (environment, script) not in waiting:
        stack.enter_context(using(lock, lambda message: None))
        waiting[environment, script] = Launch(environment, script, stack)


def take(environment: Environment, script: Path) -> Launch | None:
    _, waiting = _current.get((None, {}))
    return waiting.pop((environment, script), None)
