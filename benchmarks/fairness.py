"""Whole `run --direct` commands on big tables, side by side with Aequitas, MetricFrame and bare DuckDB.

Run from the checkout: python -m benchmarks.fairness [--repeats N] [--folder DIR] [aequitas metricframe growth pairing]

The tables, and an environment for Aequitas, are made in the folder on first use. Rivals take turns, and each time is
the best of its repeats. Memory is the highest sum of the resident sizes of a command's processes, sampled ten times a
second. A command that took more seconds than CPU seconds was kept waiting, and its time should not be quoted.
"""

import argparse
import contextlib
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas
import psutil
from uv import find_uv_bin

from benchmarks import fairness_peers

MILLION = 1_000_000
# The groups of ProPublica's COMPAS data, in about their shares.
GROUPS = {
    "race": {"African-American": 512, "Caucasian": 340, "Hispanic": 88, "Other": 52, "Asian": 5, "Native American": 3},
    "sex": {"Male": 807, "Female": 193},
    "age_cat": {"25 - 45": 570, "Greater than 45": 218, "Less than 25": 212},
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu: float
    megabytes: float
    fpr: dict[str, float]


Line = tuple[str, float, str, float]
"""What was measured, the figure, and its target as `at least` or `at most` a bound."""


def table(folder: Path, rows: int, *, ids: bool = False, release: int = 0) -> Path:
    """Seeded rows. Ids are in no order, and a later release decides 2% of the same rows the other way."""
    path = folder / f"rows-{rows}-{'ids' if ids else 'plain'}-{release}.csv"
    if path.exists():
        return path
    random = np.random.default_rng(0)
    columns = {
        name: pandas.Categorical.from_codes(
            random.choice(len(shares), rows, p=np.array(list(shares.values())) / 1000), list(shares)
        )
        for name, shares in GROUPS.items()
    }
    label = random.random(rows) < 0.45
    chance = 0.3 + np.where(label, 0.3, 0) + np.where(columns["race"].codes == 0, 0.15, 0)
    score = random.random(rows) < chance
    if release:
        score ^= np.random.default_rng(release).random(rows) < 0.02
    frame = pandas.DataFrame({"score": score.astype(np.int8), "label_value": label.astype(np.int8)} | columns)
    if ids:
        frame.insert(0, "id", random.permutation(rows) + 10_000_000)
    duckdb.from_df(frame).to_csv(str(path.with_suffix(".part")))
    return path.with_suffix(".part").rename(path)


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system


def timed(command: list[str | Path], read: Callable[[str], dict[str, float]]) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began, spent = time.perf_counter(), _children_cpu()
        peak = 0
        process = subprocess.Popen(command, stdout=out, stderr=errors)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [watched, *watched.children(recursive=True)]))
            # Looking for children reads the whole process table, which would take a core's time from the command.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - began
        for stream in (out, errors):
            stream.seek(0)
        if process.returncode:
            sys.exit(f"{command} exited with {process.returncode}:\n{errors.read()[-2000:]}")
        return Timing(seconds, _children_cpu() - spent, peak / 1e6, read(out.read()))


def peer(name: str, path: Path, python: str | Path = sys.executable) -> Timing:
    return timed([python, fairness_peers.__file__, name, path], lambda out: json.loads(out.splitlines()[-1]))


def trigpoint(path: Path, *, baseline: Path | None = None, **settings: object) -> Timing:
    """A run into a new registry, which holds a baseline if one is given."""

    def read(out: str) -> dict[str, float]:
        document = json.loads(out)
        assert not baseline or all(each["paired"] for each in document["diff"]["metrics"] if each["metric"] == "fpr")
        rates = [
            each for each in document["record"]["measurements"] if (each["metric"], each["by"]) == ("fpr", ["race"])
        ]
        return {each["group"][0]: each["value"] for each in rates}

    def run(data: Path, revision: str, *flags: str) -> list[str | Path]:
        check = {"tool": "fairlearn", "data": str(data), "label": "label_value", "prediction": "score"}
        check |= {"sensitive": list(GROUPS), "rationale": "A benchmark."} | settings
        rule = {"check": "c", "metric": "tpr", "by": ["race"], "max_regression": 0.05, "action": "investigate"}
        plan = {
            "model": {"id": "m", "revision": revision},
            "checks": {"c": check},
            "policy": [rule] if baseline else [],
        }
        Path(scratch, "plan.yaml").write_text(json.dumps(plan))
        arguments = [Path(scratch, "plan.yaml"), "--direct", "--json", "--registry", Path(scratch, "evidence")]
        return [sys.executable, "-m", "trigpoint", "run", *arguments, *flags]

    with tempfile.TemporaryDirectory() as scratch:
        if baseline:
            subprocess.run(run(baseline, "v1", "--as-baseline", "first"), check=True, capture_output=True)
        return timed(run(path, "v2"), read)


def side_by_side(title: str, repeats: int, **rivals: Callable[[], Timing]) -> list[Timing]:
    rounds = [[rival() for rival in rivals.values()] for _ in range(repeats)]
    best = [
        Timing(
            min(each.seconds for each in own),
            min(each.cpu for each in own),
            max(each.megabytes for each in own),
            own[0].fpr,
        )
        for own in zip(*rounds, strict=True)
    ]
    for name, each in zip(rivals, best, strict=True):
        assert all(math.isclose(each.fpr[race], best[0].fpr[race], abs_tol=1e-9) for race in GROUPS["race"]), name
        print(
            f"{title:<28} {name:<12} {each.seconds:7.2f} s {each.cpu:7.2f} CPU s {each.megabytes:7.0f} MB", flush=True
        )
    return best


def aequitas(folder: Path, repeats: int) -> Iterator[Line]:
    python, path = folder / "aequitas" / "bin" / "python", table(folder, 10 * MILLION)
    if not python.exists():
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder / "aequitas"], check=True)
    install = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--python", python, "aequitas==1.1.0"]
    subprocess.run(install, check=True)
    rivals = {"trigpoint": partial(trigpoint, path), "aequitas": partial(peer, "aequitas", path, python)}
    ours, theirs = side_by_side("10M rows", repeats, **rivals)
    yield "times faster than Aequitas", theirs.seconds / ours.seconds, "at least", 4


def metricframe(folder: Path, repeats: int) -> Iterator[Line]:
    path = table(folder, MILLION)
    ours = partial(trigpoint, path, intersections=True)
    timings = side_by_side(
        "1M rows, intersections", repeats, trigpoint=ours, metricframe=partial(peer, "metricframe", path)
    )
    yield "times faster than MetricFrame", timings[1].seconds / timings[0].seconds, "at least", 25


def _added(folder: Path, repeats: int, *, ids: bool) -> tuple[float, float]:
    timings = []
    for size in (1, 10):
        path = table(folder, size * MILLION, ids=ids, release=int(ids))
        paired = {"id": "id", "baseline": table(folder, size * MILLION, ids=True)} if ids else {}
        rivals = {"trigpoint": partial(trigpoint, path, **paired), "bare": partial(peer, "bare", path)}
        title = f"{size}M rows, paired" if ids else f"{size}M rows"
        timings.append(side_by_side(title, repeats, **rivals))
    ours, bare = (large.seconds - small.seconds for small, large in zip(*timings, strict=True))
    return ours / bare, timings[1][0].megabytes


def growth(folder: Path, repeats: int) -> Iterator[Line]:
    ratio, megabytes = _added(folder, repeats, ids=False)
    yield "added time from 1M to 10M rows, over bare DuckDB's", ratio, "at most", 1.5
    yield "peak MB at 10M rows", megabytes, "at most", 800


def pairing(folder: Path, repeats: int) -> Iterator[Line]:
    ratio, megabytes = _added(folder, repeats, ids=True)
    yield "paired: added time from 1M to 10M rows, over bare DuckDB's", ratio, "at most", 5
    yield "paired: peak MB at 10M rows", megabytes, "at most", 1500


def run_parts(every: list[Callable[[Path, int], Iterator[Line]]], description: str) -> int:
    """Run those that the command line names. The exit code says whether all their targets were met."""
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to keep the tables between runs")
    asked = parser.parse_args()
    folder = (asked.folder or Path(tempfile.mkdtemp())).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        trigpoint(table(folder, 10_000))  # builds the environment
        lines = [line for name in asked.parts or parts for line in parts[name](folder, asked.repeats)]
    finally:
        if not asked.folder:
            shutil.rmtree(folder)
    met = [figure >= bound if side == "at least" else figure <= bound for _, figure, side, bound in lines]
    for (title, figure, side, bound), good in zip(lines, met, strict=True):
        print(f"{title}: {figure:.2f} (target: {side} {bound}){'' if good else ' MISSED'}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(run_parts([aequitas, metricframe, growth, pairing], __doc__))
