"""Runs a worker script inside its locked environment, where only the standard library can be counted on.

A worker defines `work(request, progress)` and returns a JSON object. It reports a failure by raising, and a true
`transient` attribute asks for another attempt. Only a CheckFailed's message goes on record, less its Private parts; of
any other exception the record keeps the type. A worker can import `trigpoint.core.errors`, `trigpoint.core.privacy`,
`trigpoint.system.pace`, and the modules whose names start with `worker_`: those beside it, and those that score a
mitigated model.
"""

import gc
import importlib.abc
import importlib.machinery
import importlib.util
import json
import math
import os
import runpy
import sys
import time
import traceback
from pathlib import Path
from typing import Any

PROGRESS = "\x1etrigpoint "
SOCKS_MODULES = ("socksio", "socks")
_PACKAGE = Path(__file__).parents[2]
_MITIGATED = Path(__file__).parents[1] / "predictors" / "mitigated"


class _Siblings(importlib.abc.MetaPathFinder):
    """Putting the worker's folder on the path would let its host modules shadow the tool's own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name in SOCKS_MODULES and (lent := os.environ.get("TRIGPOINT_SOCKS_MODULES")):
            return importlib.machinery.PathFinder.find_spec(name, lent.split(os.pathsep))
        if not name.startswith("worker_"):
            return None
        return importlib.machinery.PathFinder.find_spec(name, [str(self.folder), str(_MITIGATED)])


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: an undefined number is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _share(folder: str, name: str) -> Any:
    """Load a module of ours under its own name. The package around it needs libraries that are not here."""
    spec = importlib.util.spec_from_file_location(f"trigpoint.{folder}.{name}", _PACKAGE / folder / f"{name}.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _failure(error: Exception, check_failed: Any) -> dict[str, Any]:
    """In the form of the host's WorkerResult."""
    kind = type(error)
    failure: dict[str, Any] = {"transient": bool(getattr(error, "transient", False))}
    if isinstance(error, check_failed):
        return failure | {"error": str(error), "account": str(error.message)}
    speaks_for_itself = kind is RuntimeError or kind.__module__.startswith(("trigpoint_worker", "worker_"))
    cause = str(error) if speaks_for_itself and str(error) else f"{kind.__name__}: {error}"
    return failure | {"error": cause, "account": f"the tool raised {kind.__name__}."}


def _answer(work: Any, request: Path, progress: Any) -> str:
    while not request.exists():  # a worker may be started before its request is known
        time.sleep(0.005)
    return json.dumps({"result": _plain(work(json.loads(request.read_bytes()), progress))})


def _write(result: Path, text: str) -> None:
    """Whole or not at all, since the host may be watching for it."""
    partial = result.with_suffix(".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(result)


def main(script: str, request: str, result: str, mode: str = "once") -> None:
    """In the mode `lasting`, it answers one request after another until one fails, or it is ended."""
    channel = os.dup(2)  # some tools replace the standard streams

    def progress(message: str) -> None:
        os.write(channel, f"\n{PROGRESS}{' '.join(message.split())}\n".encode(errors="replace"))

    _share("core", "privacy")
    _share("system", "pace")
    errors = _share("core", "errors")
    sys.meta_path.append(_Siblings(Path(script).parent))
    try:
        gc.disable()  # imports leave no garbage, and looking for it takes a fifth of their time
        work = runpy.run_path(script, run_name="trigpoint_worker")["work"]
        gc.freeze()
        gc.enable()
        text = _answer(work, Path(request), progress)
        while mode == "lasting":
            Path(request).unlink()
            _write(Path(result), text)
            text = _answer(work, Path(request), progress)
    except Exception as error:
        traceback.print_exc()
        text = json.dumps(_failure(error, errors.CheckFailed))
    _write(Path(result), text)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # a thread that the tool left running must not turn a result into a hang


if __name__ == "__main__":
    main(*sys.argv[1:])
