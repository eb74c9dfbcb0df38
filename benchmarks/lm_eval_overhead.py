"""A whole `trigpoint run` of an lm-eval check against the bare `lm_eval` command, on the same work.

Both run the demo's task on distilgpt2 in the same environment, keep their samples, and must agree on the score.
They run on one thread, and processor time is given too, which other work on the machine hardly moves.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trigpoint.adapters.locks import bundled
from trigpoint.adapters.workers.environments import using
from trigpoint.adapters.workers.variables import NO_TELEMETRY
from trigpoint.demo.suites.llm import PLAN, SECOND, TASK, questions


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[str], folder: Path) -> tuple[tuple[float, float], str]:
    """The command's elapsed and processor seconds, and its output."""
    own = {"TRIGPOINT_CONFIG": str(folder / "config"), "PREFECT_HOME": str(folder / "prefect"), "OMP_NUM_THREADS": "1"}
    began = time.perf_counter()
    before = processor_seconds()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | NO_TELEMETRY | own, capture_output=True, text=True, timeout=1800
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return (time.perf_counter() - began, processor_seconds() - before), done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--prefect", action="store_true", help="also time a run on Prefect's embedded server")
    options = parser.parse_args()
    with using(bundled("lm-eval"), print) as environment, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "tasks").mkdir()
        (folder / "tasks/capitals.yaml").write_text(TASK)
        (folder / "capitals.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in questions()))
        (folder / "trigpoint.yaml").write_text(PLAN.partition("policy:")[0])
        run = [sys.executable, "-m", "trigpoint", "run", "--json"]
        commands = {
            "lm_eval": [
                *(str(environment.python), "-m", "lm_eval", "--model", "hf", "--device", "cpu", "--batch_size", "16"),
                *("--model_args", f"pretrained={SECOND},dtype=float32", "--include_path", "tasks"),
                *("--tasks", "capitals", "--log_samples", "--output_path", "bare"),
            ],
            "trigpoint run --direct": [*run, "--direct"],
        }
        if options.prefect:
            commands["trigpoint run"] = run
        # Untimed, so that neither side pays for the download.
        ours = json.loads(timed([*run, "--direct"], folder)[1])["record"]["measurements"][0]["value"]
        seconds: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, command in commands.items():
                seconds[name].append(timed(command, folder)[0])
        theirs = json.loads(next(folder.glob("bare/*/results_*.json")).read_text())["results"]["capitals"]["acc,none"]
    if ours != theirs:
        sys.exit(f"The scores differ: {ours} here and {theirs} from the bare command.")
    print(f"Both give an accuracy of {ours:.4f}. Medians, and their ratios to the bare command's:")
    medians = {name: [*map(statistics.median, zip(*times, strict=True))] for name, times in seconds.items()}
    bare_elapsed, bare_used = medians["lm_eval"]
    for name, (elapsed, used) in medians.items():
        processor = f"{used:6.1f} s of processor time ({used / bare_used:.2f})"
        print(f"{name:24} {elapsed:6.1f} s ({elapsed / bare_elapsed:.2f}), {processor}")


if __name__ == "__main__":
    main()
