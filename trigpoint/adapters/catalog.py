"""Finds adapters: each folder here with an `adapter.py`, and the entry-point group `trigpoint.adapters`."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from trigpoint.adapters.interface import Adapter
from trigpoint.core.errors import InputError, suggest

GROUP = "trigpoint.adapters"


@cache
def bundled_tools() -> dict[str, EntryPoint]:
    folders = sorted(path.parent.name for path in Path(__file__).parent.glob("*/adapter.py"))
    points = [EntryPoint(folder.replace("_", "-"), f"{GROUP}.{folder}.adapter:ADAPTER", GROUP) for folder in folders]
    return {point.name: point for point in points}


def tool_names() -> list[str]:
    return list(dict.fromkeys([*bundled_tools(), *sorted(entry_points(group=GROUP).names)]))


@cache
def adapter_for(tool: str) -> Adapter[Any, Any]:
    point = bundled_tools().get(tool) or next(iter(entry_points(group=GROUP, name=tool)), None)
    if point is None:
        raise InputError(f'there is no tool "{tool}". {suggest(tool, tool_names())}')
    adapter: Adapter[Any, Any] = point.load()
    return adapter
