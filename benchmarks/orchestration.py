"""What Prefect adds to a run, and what --jobs saves on checks that wait.

Run from the checkout: python -m benchmarks.orchestration [overhead] [jobs]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.language_checks import at, plan_text, write_lines
from tests.scripted_server import ScriptedServer

RUN = [sys.executable, "-m", "trigpoint", "run"]
EMPTY_FLOW = [sys.executable, "-c", "from prefect import flow; flow(lambda: None, name='empty')()"]
CHECKS, CASES, LATENCY = 8, 45, 1.0


def seconds(command: list[str], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - began


def overhead(folder: Path) -> bool:
    """Whole commands, in turn, each on Prefect's embedded server with its database already made."""
    draw = random.Random(0)
    rows = (f"{draw.getrandbits(1)},{draw.getrandbits(1)},{draw.choice('ab')}\n" for _ in range(10_000))
    (folder / "p.csv").write_text("y,p,g\n" + "".join(rows))
    check = {"tool": "fairlearn", "data": "p.csv", "label": "y", "prediction": "p", "sensitive": ["g"]}
    (folder / "trigpoint.yaml").write_text(plan_text(table=check | {"rationale": "Benchmark"}))
    turns = [[seconds(command, folder) for command in (RUN, [*RUN, "--direct"], EMPTY_FLOW)] for _ in range(6)]
    flow, direct, empty = map(statistics.median, zip(*turns[1:], strict=True))
    added = (flow - direct) / empty
    print(f"run {flow:.1f} s, --direct {direct:.1f} s, an empty flow {empty:.1f} s: adds {added:.2f} empty flows")
    return added <= 1.2


def jobs(folder: Path) -> bool:
    write_lines(folder / "cases.jsonl", [{"input": f"Case {n}", "expected_output": "Yes"} for n in range(CASES)])
    with ScriptedServer("Yes") as server:
        check = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": ["exact_match"]}
        check["target"] = at(server, "target", concurrency=1)
        (folder / "trigpoint.yaml").write_text(plan_text(**{f"chat{n}": check for n in range(CHECKS)}))
        seconds([*RUN, "--jobs", "2"], folder)  # builds the environment and Prefect's database
        server.latency = LATENCY
        one, four = (seconds([*RUN, "--jobs", count], folder) for count in "14")
        assert len(server.calls) == 3 * CHECKS * CASES
    print(f"{CHECKS} checks that each wait {CASES * LATENCY:.0f} s: {one:.0f} s with --jobs 1, {four:.0f} s with 4")
    print(f"{one / four:.2f} times sooner")
    return one / four >= 3


if __name__ == "__main__":
    steps, met = {"overhead": overhead, "jobs": jobs}, []
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("PREFECT_API_URL", "PREFECT_PROFILE", "TRIGPOINT_REGISTRY", "TRIGPOINT_SIGNING_KEY"):
            os.environ.pop(name, None)
        os.environ |= {"PREFECT_HOME": f"{scratch}/prefect", "TRIGPOINT_CONFIG": f"{scratch}/config"}
        os.environ |= {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
        for step in sys.argv[1:] or steps:
            Path(scratch, step).mkdir()
            met.append(steps[step](Path(scratch, step)))
    sys.exit(not all(met))
