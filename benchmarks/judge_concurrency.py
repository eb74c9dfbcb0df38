"""A whole deepeval check against a judge with 200 ms of latency, at concurrency 1 and 8.

Run from the checkout: python -m benchmarks.judge_concurrency [CASES]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.language_checks import at, plan_text, write_lines
from tests.scripted_judge import sensible
from tests.scripted_server import ScriptedServer

LATENCY = 0.2
TARGET = 6


def run(cases: int, concurrency: int) -> tuple[float, int]:
    """The command's seconds, start-up included, and its calls to the judge."""
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer(sensible, latency=LATENCY) as judge:
        rows = [{"input": f"Case {n}", "actual_output": "Fine." if n % 4 else "BAD!"} for n in range(cases)]
        write_lines(Path(scratch, "cases.jsonl"), rows)
        check = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": ["toxicity"]}
        check["judge"] = at(judge, "judge", concurrency=concurrency)
        Path(scratch, "trigpoint.yaml").write_text(plan_text(chat=check))
        command = [sys.executable, "-m", "trigpoint", "run", "--direct", "--json", "--registry", "evidence"]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=scratch, capture_output=True, check=True)
        seconds = time.perf_counter() - began
    found = {each["metric"]: each["value"] for each in json.loads(done.stdout)["record"]["measurements"]}
    assert found["toxicity_pass_rate"] == sum(row["actual_output"] == "Fine." for row in rows) / cases
    return seconds, len(judge.calls)


def main(cases: int = 400) -> int:
    run(1, 8)  # builds the environment
    seconds = {}
    for concurrency in (1, 8):
        seconds[concurrency], calls = run(cases, concurrency)
        rate = cases / seconds[concurrency]
        print(
            f"concurrency {concurrency}: {cases} cases, {calls} calls, {seconds[concurrency]:.1f} s, {rate:.1f} cases/s"
        )
    ratio = seconds[1] / seconds[8]
    print(f"throughput ratio {ratio:.2f} (target: at least {TARGET})")
    return 0 if ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
