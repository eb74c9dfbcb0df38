"""A whole `trigpoint run` of an lm-eval check against the bare `lm_eval` command, on the same work.

Both run the demo's task on distilgpt2 in the same environment, keep their samples, and must agree on every reply and
log-likelihood. Each run must also repeat the first, and pass against it as the baseline. They run on one thread, and
processor time is given too, which other work on the machine hardly moves.
"""

import argparse
import gzip
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trigpoint.adapters.lm_eval.measured import SAMPLES
from trigpoint.adapters.locks import bundled
from trigpoint.adapters.workers.environments import using
from trigpoint.adapters.workers.variables import NO_TELEMETRY
from trigpoint.core.record import Artifact
from trigpoint.demo.suites.llm import SECOND, TASK, questions
from trigpoint.registry.store import Registry

SUMS = Path(__file__).with_name("lm_eval_sums.py").absolute()
RUN = [sys.executable, "-m", "trigpoint", "run", "--json"]
DIRECT = [*RUN, "--direct"]
METRICS = {"capitals": "acc", "sums_chosen": "acc", "sums_written": "exact_match"}


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command, folder, threads=1):
    """The command's elapsed and processor seconds, and its output."""
    own = {"TRIGPOINT_CONFIG": str(folder / "config"), "PREFECT_HOME": str(folder / "prefect")}
    own |= {"TRIGPOINT_REGISTRY": str(folder / "evidence"), "OMP_NUM_THREADS": str(threads)}
    began = time.perf_counter()
    before = processor_seconds()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | NO_TELEMETRY | own, capture_output=True, text=True, timeout=1800
    )
    if done.returncode:
        errors = "".join(f"{each}\n" for each in re.findall(r'"error": "(.*?)", "', done.stdout))
        sys.exit(f"{' '.join(command)} exited {done.returncode}:\n{errors}{done.stderr[-2000:]}")
    return (time.perf_counter() - began, processor_seconds() - before), done.stdout


def write_work(folder, python, options):
    """Gives the check's settings."""
    (folder / "tasks").mkdir()
    settings = {"include_path": "tasks", "batch_size": 16, "device": options.device, "dtype": options.dtype}
    if options.sums:
        timed([python, "-I", str(SUMS), options.device, str(options.sums)], folder)
        return settings | {"pretrained": "./model", "tasks": ["sums_chosen", "sums_written"]}
    (folder / "tasks/capitals.yaml").write_text(TASK)
    (folder / "capitals.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in questions()))
    return settings | {"pretrained": SECOND, "tasks": ["capitals"]}


def write_plan(folder, model, settings):
    rule = {"check": "bench", "by": ["task"], "max_regression": 0.05, "action": "block-release"}
    plan = {
        "model": {"id": model, "revision": "1"},
        "checks": {"bench": {"tool": "lm-eval"} | settings},
        "policy": [rule | {"metric": METRICS[task]} for task in settings["tasks"]],
    }
    (folder / "trigpoint.yaml").write_text(json.dumps(plan))


def bare_command(python, settings):
    return [
        *(python, "-m", "lm_eval", "--model", "hf", "--device", settings["device"]),
        *("--model_args", f"pretrained={settings['pretrained']},dtype={settings['dtype']}"),
        *("--batch_size", str(settings["batch_size"]), "--include_path", settings["include_path"]),
        *("--tasks", ",".join(settings["tasks"]), "--log_samples", "--output_path", "bare"),
    ]


def answer(task, sample):
    """A document's score, and its reply or log-likelihoods as text, which is how the harness's command saves them."""
    replies = [each if isinstance(each, str) else str(each[0]) for each in sample["filtered_resps"]]
    return sample[METRICS[task]], replies


def our_answers(folder, output):
    result = json.loads(output)["record"]["checks"]["bench"]
    stored = Registry(folder / "evidence").artifact(Artifact(**result["artifacts"][SAMPLES]))
    samples = map(json.loads, gzip.decompress(stored).splitlines())
    return {(each["task"], each["doc_id"]): answer(each["task"], each) for each in samples}


def bare_answers(folder, tasks):
    answers = {}
    for task in tasks:
        latest = max(folder.glob(f"bare/*/samples_{task}_*.jsonl"))
        for each in map(json.loads, latest.read_text().splitlines()):
            answers[task, each["doc_id"]] = answer(task, each)
    return answers


def print_times(seconds):
    print("Medians, and their ratios to the bare command's:")
    medians = {name: [*map(statistics.median, zip(*times, strict=True))] for name, times in seconds.items()}
    bare_elapsed, bare_used = medians["lm_eval"]
    for name, (elapsed, used) in medians.items():
        processor = f"{used:6.1f} s of processor time ({used / bare_used:.2f})"
        print(f"{name:24} {elapsed:6.1f} s ({elapsed / bare_elapsed:.2f}), {processor}")


def compare_with_cpu(folder, settings, first):
    write_plan(folder, "on-the-cpu", settings | {"device": "cpu", "dtype": "float32"})
    (elapsed, _), output = timed([*DIRECT, "--as-baseline", "benchmark"], folder, threads=os.cpu_count())
    answers = our_answers(folder, output)
    differing = sum(answers[document][0] != score for document, (score, _) in first.items())
    print(f"On {os.cpu_count()} cores, in float32: {elapsed:.1f} s, and another score for {differing} documents.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--prefect", action="store_true", help="also time a run on Prefect's embedded server")
    parser.add_argument("--device", default="cpu", help="cpu, cuda, cuda:N or mps")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--sums", type=int, metavar="N", help="train a model on the GPU instead, and ask it N sums")
    parser.add_argument("--against-cpu", action="store_true", help="also count the scores that differ on the CPU")
    options = parser.parse_args()
    with using(bundled("lm-eval"), print) as environment, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        python = str(environment.python)
        settings = write_work(folder, python, options)
        write_plan(folder, "assistant", settings)
        commands = {"lm_eval": bare_command(python, settings), "trigpoint run --direct": DIRECT}
        if options.prefect:
            commands["trigpoint run"] = RUN
        # Untimed, so that neither side pays for the download.
        first = our_answers(folder, timed([*DIRECT, "--as-baseline", "benchmark"], folder)[1])
        for task in settings["tasks"]:
            scores = [score for (name, _), (score, _) in first.items() if name == task]
            print(f"{task}: {statistics.fmean(scores):.4f} on {len(scores)} documents")
        seconds = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, command in commands.items():
                taken, output = timed(command, folder)
                seconds[name].append(taken)
                answers = bare_answers(folder, settings["tasks"]) if name == "lm_eval" else our_answers(folder, output)
                if differing := sum(answers[document] != first[document] for document in first):
                    sys.exit(f"{name} differs from the first run in {differing} of {len(first)} documents.")
        print("Every run gave the same replies and log-likelihoods, and passed against the first.")
        print_times(seconds)
        if options.against_cpu:
            compare_with_cpu(folder, settings, first)


if __name__ == "__main__":
    main()
