"""What a run starts before it needs it, so that other processes load while this one does. It imports little."""

import contextlib
import re
from pathlib import Path

from trigpoint import adapters
from trigpoint.adapters.locks import bundled
from trigpoint.adapters.workers.standby import Standby
from trigpoint.flows.server_process import EmbeddedServer

_QUICK_TOOLS = re.compile(rb"""\btool["']? *: *["']?(fairlearn|aif360)\b""")
"""Those whose import is most of a small check."""
_PLAN_BYTES = 1 << 20


class HeadStart(contextlib.ExitStack):
    """The early workers and the Prefect server of one command. With `lasting`, the workers serve many windows."""

    def __init__(self, *, lasting: bool = False) -> None:
        super().__init__()
        self.standby = self.enter_context(Standby(lasting=lasting))
        self.server = self.enter_context(EmbeddedServer())

    def guess_workers(self, plan: Path) -> None:
        """From the plan's text alone. A check takes a worker only if it is of its own lock, so a bad guess is idle."""
        for tool in tools_named_in(plan):
            self.standby.start(bundled(tool), Path(adapters.__file__).with_name(tool) / "worker.py")


def tools_named_in(plan: Path) -> set[str]:
    """Empty for a pipe, which can be read only once, or for a file that cannot be read, which the run will report."""
    with contextlib.suppress(OSError):
        if plan.is_file() and not plan.absolute().is_relative_to("/dev"):
            with plan.open("rb") as stream:
                return {name.decode() for name in _QUICK_TOOLS.findall(stream.read(_PLAN_BYTES))}
    return set()
