"""Progress on standard error: a bar for each piece of long work on a terminal, and sparse lines anywhere else."""

import atexit
import os
import sys
import threading
from typing import TYPE_CHECKING

from rich.console import Console

from trigpoint.system.pace import Headway, SparseLines, headway_in

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class ProgressDisplay:
    """Any other output first wipes the bars, which come back with the next count. Checks call it from their threads."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._lines = SparseLines(self._write)
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def say(self, line: str) -> None:
        with self._lock:
            headway = headway_in(line)
            if headway and (self._bars or _can_redraw()):
                self._draw(headway, line)
            else:
                self._lines(line)

    def wipe(self) -> None:
        with self._lock:
            if self._bars:
                self._bars.stop()
                atexit.unregister(self.wipe)
            self._bars = None
            self._tasks.clear()

    def _write(self, line: str) -> None:
        self.wipe()
        sys.stderr.write(line + "\n")
        sys.stderr.flush()

    def _draw(self, headway: Headway, line: str) -> None:
        if not self._bars:
            self._bars = _new_bars()
            atexit.register(self.wipe)  # or Ctrl-C would leave the cursor hidden
            self._bars.start()
        if headway.work not in self._tasks:
            self._tasks[headway.work] = self._bars.add_task(line, total=1)
        self._bars.update(self._tasks[headway.work], description=line, completed=headway.share, refresh=True)
        if headway.share >= 1:
            self._bars.remove_task(self._tasks.pop(headway.work))
            self._bars.refresh()
        if not self._tasks:
            self.wipe()


def _can_redraw() -> bool:
    """Some CI systems give a job a terminal and keep all that is drawn on it. Dask's workers share ours."""
    import multiprocessing

    if not sys.stderr.isatty() or os.environ.get("CI") or multiprocessing.parent_process():
        return False
    return Console(file=sys.stderr).is_interactive


def _new_bars() -> "Progress":
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    return Progress(
        BarColumn(bar_width=16),
        TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
        console=Console(file=sys.stderr, emoji=False),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
