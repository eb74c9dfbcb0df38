"""Write the index of lm-eval's stock tasks that plans are checked against. Run it after moving lm-eval's pin."""

import json
import lzma
from pathlib import Path

from trigpoint.adapters.lm_eval.catalog import STOCK
from trigpoint.adapters.lm_eval.definitions import Definition, describe
from trigpoint.adapters.locks import bundled
from trigpoint.adapters.workers.runner import open_runner

WORKER = """
import json, pathlib
import lm_eval.tasks

def work(request, progress):
    root = pathlib.Path(lm_eval.tasks.__file__).parent
    return {
        name: [sorted(entry.tags), None, None]
        if entry.kind.name == "TAG"
        else [None, str(entry.yaml_path.relative_to(root)), json.loads(json.dumps(entry.cfg, default=str))]
        for name, entry in lm_eval.tasks.TaskManager().task_index.items()
    }
"""


def index() -> bytes:
    lock = bundled("lm-eval-api")
    with open_runner(lock, 600, print) as runner:
        script = Path(runner.scratch, "index.py")
        script.write_text(WORKER)
        entries = runner.run(script, {})
    tasks = {}
    for name, (members, path, config) in entries.items():
        fields = (describe(config, path) if path else Definition("tag", members=members))._asdict()
        tasks[name] = {key: value for key, value in fields.items() if value != Definition._field_defaults.get(key, ...)}
    return json.dumps({"version": lock.version, "tasks": tasks}, sort_keys=True, separators=(",", ":")).encode()


if __name__ == "__main__":
    STOCK.write_bytes(lzma.compress(index()))
