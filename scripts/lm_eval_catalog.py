"""Write the index of lm-eval's stock tasks that plans are checked against. Run it after moving lm-eval's pin."""

import json
import lzma
from pathlib import Path
from typing import Any

from trigpoint.adapters.lm_eval.catalog import STOCK
from trigpoint.adapters.lm_eval.definitions import Definition, describe
from trigpoint.adapters.locks import bundled
from trigpoint.adapters.workers.runner import open_runner
from trigpoint.core.shape import Shape

WORKER = """
import json, pathlib
import lm_eval.tasks

def work(request, progress):
    root = pathlib.Path(lm_eval.tasks.__file__).parent
    tags, files = {}, {}
    for name, entry in lm_eval.tasks.TaskManager().task_index.items():
        if entry.kind.name == "TAG":
            tags[name] = sorted(entry.tags)
        else:
            files[name] = str(entry.yaml_path.relative_to(root)), json.loads(json.dumps(entry.cfg, default=str))
    return {"tags": tags, "files": files}
"""


class HarnessIndex(Shape):
    tags: dict[str, tuple[str, ...]]
    """The members of each tag."""
    files: dict[str, tuple[str, dict[str, Any]]]
    """The path and the contents of each task's or group's YAML."""


def index() -> bytes:
    """The index as JSON, without the fields that have their default."""
    lock = bundled("lm-eval-api")
    with open_runner(lock, 600, print) as runner:
        script = Path(runner.scratch, "index.py")
        script.write_text(WORKER)
        found = HarnessIndex.model_validate(runner.run(script, {}))
    definitions = {name: Definition("tag", members=members) for name, members in found.tags.items()}
    definitions |= {name: describe(config, path) for name, (path, config) in found.files.items()}
    tasks = {}
    for name, definition in definitions.items():
        fields = definition._asdict()
        tasks[name] = {key: value for key, value in fields.items() if value != Definition._field_defaults.get(key, ...)}
    return json.dumps({"version": lock.version, "tasks": tasks}, sort_keys=True, separators=(",", ":")).encode()


if __name__ == "__main__":
    STOCK.write_bytes(lzma.compress(index()))
