"""Runs a worker script inside its locked environment, where only the standard library can be counted on.

A worker defines `work(request, progress)` and returns a JSON object. It reports a failure by raising: the exception's
message is the cause that goes on record, and a true `transient` attribute asks for another attempt. It can import the
modules beside it whose names start with `worker_`.
"""

import gc
import importlib.abc
import importlib.machinery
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


class _Siblings(importlib.abc.MetaPathFinder):
    """Putting the worker's folder on the path would let its host modules shadow the tool's own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        return (
            importlib.machinery.PathFinder.find_spec(name, [str(self.folder)]) if name.startswith("worker_") else None
        )


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: an undefined number is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def main(script: str, request: str, result: str) -> None:
    channel = os.dup(2)  # some tools replace the standard streams

    def progress(message: str) -> None:
        os.write(channel, f"\n{PROGRESS}{' '.join(message.split())}\n".encode(errors="replace"))

    sys.meta_path.append(_Siblings(Path(script).parent))
    try:
        gc.disable()  # imports leave no garbage, and looking for it takes a fifth of their time
        work = runpy.run_path(script, run_name="trigpoint_worker")["work"]
        gc.freeze()
        gc.enable()
        while not Path(request).exists():  # a worker may be started before its request is known
            time.sleep(0.005)
        text = json.dumps({"result": _plain(work(json.loads(Path(request).read_bytes()), progress))})
    except Exception as error:
        traceback.print_exc()
        own = type(error) is RuntimeError or type(error).__module__.startswith(("trigpoint_worker", "worker_"))
        cause = str(error) if own and str(error) else f"{type(error).__name__}: {error}"
        text = json.dumps({"error": cause, "transient": bool(getattr(error, "transient", False))})
    Path(result).write_text(text, encoding="utf-8")
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # a thread that the tool left running must not turn a result into a hang


if __name__ == "__main__":
    main(*sys.argv[1:])
