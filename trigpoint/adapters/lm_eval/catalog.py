"""Finds the tasks that a check names, among the user's own and the harness's.

The harness takes about ten seconds to index its tasks, and needs its environment for that. So its index is kept here,
as `scripts/lm_eval_catalog.py` writes it: a plan is checked with nothing installed, and a worker reads only the files
that it needs.
"""

import json
import lzma
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from trigpoint.adapters.lm_eval.definitions import MAX_DEPTH, Definition, read_task_folder
from trigpoint.adapters.lm_eval.settings import LmEvalSettings
from trigpoint.core.errors import SettingError, suggest

STOCK = Path(__file__).with_name("stock_tasks.json.xz")


@cache
def stock() -> tuple[str, dict[str, Definition]]:
    """The version of the harness that was indexed, and its tasks, groups and tags."""
    stored: dict[str, Any] = json.loads(lzma.decompress(STOCK.read_bytes()))
    return stored["version"], {name: Definition(**fields) for name, fields in stored["tasks"].items()}


@dataclass(frozen=True)
class Selection:
    """Everything that the named tasks lead to, and the position in `tasks` that each came by."""

    definitions: Mapping[str, Definition]
    positions: Mapping[str, int]

    @property
    def tasks(self) -> dict[str, Definition]:
        return {name: each for name, each in self.definitions.items() if each.kind in ("task", "class")}

    @property
    def complete(self) -> bool:
        """Whether the files tell every task that will run."""
        return not any(each.inline for each in self.definitions.values())

    @property
    def metrics(self) -> list[str] | None:
        """The names of the metrics that will be reported, or None if only running the tasks can tell."""
        listed = [task.metrics for task in self.tasks.values()]
        if not self.complete or None in listed:
            return None
        return list(dict.fromkeys(name for names in listed for name in names or ()))


def select(settings: LmEvalSettings, folder: Path) -> Selection:
    """Expand the check's groups and tags. A user's own task takes the place of a stock one of the same name."""
    _, known = stock()
    if settings.include_path:
        known = known | read_task_folder(folder / settings.include_path, settings.include_path)
    positions: dict[str, int] = {}

    def take(name: str, position: int, parents: tuple[str, ...]) -> None:
        if name in parents or len(parents) > MAX_DEPTH:
            raise SettingError(f'the group "{name}" holds itself, or is nested too deeply. Fix it.', "tasks", position)
        if name not in known:
            if parents and known[parents[-1]].inline:
                return
            holder = f', which the group "{parents[-1]}" lists' if parents else ""
            way_out = suggest(name, known)
            if not way_out.startswith("Did"):
                way_out = "For a task of your own, name its folder with include_path."
            raise SettingError(f'there is no task "{name}"{holder}. {way_out}', "tasks", position)
        if name in positions:
            if positions[name] != position:
                first = settings.wanted[positions[name]].name
                by = "" if first == name else f' as part of "{first}"'
                raise SettingError(f'"{name}" is already listed{by}. Keep one, or make two checks.', "tasks", position)
            return
        positions[name] = position
        for member in known[name].members:
            take(member, position, (*parents, name))

    for position, task in enumerate(settings.wanted):
        take(task.name, position, ())
    return Selection({name: known[name] for name in positions}, positions)
