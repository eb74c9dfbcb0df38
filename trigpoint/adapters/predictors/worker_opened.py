"""Notes the files that a model reads, such as the weights that a function loads, so that they can be pinned."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

_LOADERS = frozenset({"catboost", "joblib", "keras", "lightgbm", "onnxruntime", "safetensors", "torch", "xgboost"})
"""Most of these read in compiled code, which raises no audit event. So the paths that they are handed are noted."""
_OF_WEIGHTS = (".joblib", ".npy", ".npz", ".pickle", ".pkl")
"""Such a file is part of the model wherever it lies, unless it came with a package."""
_CODE = (".py", ".pyc")
_METADATA = (".egg-info", ".dist-info")


class OpenedFiles:
    """`is_own` says whether a path is the user's, in or under the plan's `folder`."""

    def __init__(self, folder: Path, is_own: Callable[[str], bool]) -> None:
        self.folder = folder
        self.is_own = is_own
        self.read: dict[Path, tuple[int, int] | None] = {}
        self.written: set[Path] = set()

    def watch(self) -> None:
        """From now on. A hook cannot be removed."""
        sys.addaudithook(self._on_event)

    @contextlib.contextmanager
    def watching_loaders(self) -> Iterator[None]:
        """Only while the model loads, since it slows every call."""
        before = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)

    def unchanged(self) -> list[str]:
        """Those that are as the model read them. A file that it writes is a log or a cache, and no part of it."""
        return [str(path) for path, state in self._kept() if _state(path) == state]

    def changed(self) -> list[str]:
        """Those that something else has written since, so that their digest is not that of what ran."""
        return [str(path) for path, state in self._kept() if _state(path) not in (state, None)]

    def _kept(self) -> list[tuple[Path, tuple[int, int]]]:
        return sorted((path, state) for path, state in self.read.items() if state and path not in self.written)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = _absolute(arguments[0])
        if arguments[2] & (os.O_WRONLY | os.O_APPEND | os.O_CREAT):
            self.written.add(path)
        elif path not in self.read and self._can_be_weights(path):
            self.read[path] = _state(path)

    def _can_be_weights(self, path: Path) -> bool:
        """Hidden files hold settings and secrets, and modules are pinned as such."""
        if path.suffix in _OF_WEIGHTS:
            return not {"site-packages", "dist-packages"} & set(path.parts)
        if path.suffix in _CODE or not self.is_own(str(path)):
            return False
        parts = path.relative_to(self.folder).parts
        return not any(part.startswith(".") or part.endswith(_METADATA) for part in parts)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> None:
        caller = frame.f_back
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LOADERS or caller is None:
            return
        if self.is_own(caller.f_code.co_filename):
            for value in list(frame.f_locals.values()):
                if isinstance(value, (str, Path)):
                    self.read.setdefault(_absolute(value), _state(_absolute(value)))


def _absolute(name: Any) -> Path:
    return Path(os.path.normpath(Path(os.fsdecode(name)).absolute()))


def _state(path: Path) -> tuple[int, int] | None:
    """None for anything but a file with content."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if status.st_size and path.is_file() else None
