"""What every demo suite does: make a folder, tell the story, and run real plans in it."""

import contextlib
import importlib
import itertools
import pkgutil
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trigpoint.adapters.locks import Lock
from trigpoint.adapters.workers.runner import open_runner
from trigpoint.core.errors import EvidenceError, InputError, TrigpointError, suggest
from trigpoint.core.record import Record
from trigpoint.core.wording import plural
from trigpoint.demo import suites
from trigpoint.evidence.matrix import matrices
from trigpoint.flows.request import RunRequest
from trigpoint.flows.run import run_plan
from trigpoint.registry.log.keys import stored_or_new_key
from trigpoint.registry.store import Registry
from trigpoint.reports.console import plain, progress, show
from trigpoint.reports.html.report import write_report
from trigpoint.reports.terminal.evidence import render_matrix
from trigpoint.reports.terminal.record import render_gate
from trigpoint.views.cache import cached


@dataclass
class Tour:
    folder: Path
    direct: bool
    _steps: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    @property
    def registry(self) -> Path:
        return self.folder / "evidence"

    def step(self, title: str, story: str = "") -> None:
        """Print the next numbered heading, and its story."""
        show("", plain(f"{next(self._steps)}. {title}", "bold underline"))
        if story:
            show(story)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8")

    def work(self, lock: Lock, script: Path, request: Mapping[str, Any]) -> dict[str, Any]:
        """Run a training script in a tool's environment, since the host has no machine-learning library."""
        with open_runner(lock, 3600, progress) as runner:
            return runner.run(script, {**request, "folder": str(self.folder.absolute())})

    def run(self, revision: str, window: str, as_baseline: str | None = None, plan: str = "trigpoint.yaml") -> Record:
        """Print the command that a user would type, do the same, and print the decision."""
        command = ["trigpoint", "run"]
        if plan != "trigpoint.yaml":
            command.append(plan)
        command += ["--revision", revision, "--window", window]
        if as_baseline:
            command += ["--as-baseline", as_baseline]
        show(plain(f"$ {shlex.join(command)}", "dim"))
        request = RunRequest(self.folder / plan, self.registry, window, revision, as_baseline, direct=self.direct)
        record = run_plan(request, progress).record
        show(*render_gate(record, record.gate))
        if record.gate.failed:
            raise TrigpointError("The demo stops here, since a check failed. The cause is above.")
        return record

    def close(self, record: Record, next_steps: Mapping[str, str]) -> None:
        """Verify the log, show the evidence, say what to try next, and end with the path of the latest report."""
        registry = Registry(self.registry)
        self.step("Verify the log")
        verified = registry.verify()
        if not verified.ok:
            raise EvidenceError(f"The demo's log does not verify: {verified.problem}")
        show(f"The signatures hold: {plural(verified.events, 'event')}, {plural(verified.records, 'record')}.")
        for matrix in matrices(registry, record):
            self.step(f"What the record of {record.model.revision} is evidence for")
            show(*render_matrix(matrix, brief=True))
        self.step("What to try next")
        width = max(map(len, next_steps))
        show(f"cd {shlex.quote(str(self.folder))}")
        show(*(plain(command.ljust(width)) + plain(f"  # {why}", "dim") for command, why in next_steps.items()))
        latest = registry.find(None, record.model.id)
        out = self.folder / "report.html"
        write_report(cached(registry, lambda: verified), latest, out)
        self.step(f"Open the report of {latest.model.revision} in a browser")
        show(str(out.absolute()))


def run_demo(suite: str, folder: Path | None, *, direct: bool) -> None:
    """Run a suite of `demo/suites` in a new or empty folder."""
    names = [module.name for module in pkgutil.iter_modules(suites.__path__) if not module.name.startswith("worker")]
    if suite not in names:
        raise InputError(f'There is no demo suite "{suite}". {suggest(suite, names)}')
    tour = Tour(_new_folder(folder), direct)
    stored_or_new_key()  # even in CI: nothing is lost with the key of a demo's registry
    show(f"The demo works in {tour.folder}. Every number below is measured now.")
    with contextlib.ExitStack() as stack:
        if not direct:
            from trigpoint.flows.orchestration.server import prefect_api

            stack.enter_context(prefect_api(progress))
        importlib.import_module(f"{suites.__name__}.{suite}").run(tour)


def _new_folder(wanted: Path | None) -> Path:
    if wanted is None:
        names = itertools.chain(["trigpoint-demo"], (f"trigpoint-demo-{number}" for number in itertools.count(2)))
        wanted = next(Path(name) for name in names if not Path(name).exists())
    if wanted.exists() and (not wanted.is_dir() or any(wanted.iterdir())):
        raise InputError(f"{wanted} already holds something. Name a new or empty folder.")
    wanted.mkdir(parents=True, exist_ok=True)
    return wanted
