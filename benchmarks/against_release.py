"""Whole commands of this checkout, beside those of release 0.1.0 installed from its commit.

Run from the checkout: python -m benchmarks.against_release [--repeats N] [--folder DIR] [ROW ...]

The two take turns on the same files, each with a registry and a Prefect home of its own, and each time is the best
of its repeats. Ratios are of CPU seconds, children included, which other work on the machine disturbs least. The
row `prefect` is judged on the clock, since part of its gain is work done side by side, so it needs a quiet machine.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path

import duckdb
from uv import find_uv_bin

from benchmarks import fairness
from benchmarks.fairness import MILLION, Line, Timing, timed

RELEASE = "8873ee8"
CHECKOUT = Path(__file__).parent.parent
SMALL, USUAL_RECORDS = 10_000, 100
# Two attributes, with their intersections.
SIZES_BY_GROUPS = {99: (9, 9), 991: (30, 31), 2969: (53, 54)}
USUAL_SIZES = (6, 2, 3)
RUN_WINDOWS = """
import sys, trigpoint
for number in range(int(sys.argv[3])):
    trigpoint.run(sys.argv[1], registry=sys.argv[2], revision=f"r{number}", window=f"w{number}", direct=True)
"""


@dataclass(frozen=True)
class Side:
    """One of the two installations, with a folder for what it writes."""

    name: str
    python: Path
    folder: Path

    @property
    def registry(self) -> Path:
        return self.folder / "evidence"

    def interpreter(self) -> list[str | Path]:
        own = [f"PREFECT_HOME={self.folder / 'prefect'}", f"TRIGPOINT_CONFIG={self.folder / 'config'}"]
        return ["env", *own, f"TRIGPOINT_REGISTRY={self.registry}", self.python, "-P"]

    def timed(self, *arguments: str | Path) -> Timing:
        read = _figures if "--json" in arguments else lambda _: {}
        return timed([*self.interpreter(), "-m", "trigpoint", *arguments], read)


def _figures(output: str) -> dict[str, float]:
    measurements = json.loads(output)["record"]["measurements"]
    return {f"{each['metric']} {each['by']} {each['group']}": each["value"] for each in measurements}


def install_release(folder: Path) -> Path:
    """The interpreter of an environment that holds the release, with the versions that it was released with."""
    source, python, done = folder / "release-source", folder / "release/bin/python", folder / "release/installed"
    if not done.exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder / "release"], check=True)
        install = [find_uv_bin(), "pip", "install", "-q", "--python", python]
        subprocess.run([*install, "--require-hashes", "-r", source / "requirements/dev.txt"], check=True)
        subprocess.run([*install, "--no-deps", source], check=True)
        done.touch()
    return python


def write_plans(folder: Path, rows: int, sizes: tuple[int, ...], *, scores: bool = False, **settings: object) -> list:
    """The plans of two revisions. The second decides about 2% of the same seeded rows the other way."""
    attributes = [f"attribute_{number}" for number in range(len(sizes))]
    columns = [
        f"'group ' || hash(range, '{name}') % {size} AS {name}" for name, size in zip(attributes, sizes, strict=True)
    ]
    columns.append("(hash(range, 'label') % 100 < 45)::INT AS label")
    check = {"tool": "fairlearn", "label": "label", "sensitive": attributes, "rationale": "A benchmark."} | settings
    plans = []
    for revision in ("v1", "v2"):
        score = f"0.25 * label + hash(range, 'score') % 700000 / 1e6 + hash(range, '{revision}') % 40000 / 1e6"
        if scores:
            outputs = f"md5(range::VARCHAR)::UUID AS id, round({score}, 6) AS score"
            check |= {"id": "id", "score": "score", "threshold": 0.5}
        else:
            outputs = f"({score} >= 0.5)::INT AS decision"
            check |= {"prediction": "decision"}
        data = folder / f"{revision}.csv"
        duckdb.sql(f"SELECT {', '.join(columns)}, {outputs} FROM range({rows})").to_csv(str(data))
        rule = {"check": "c", "metric": "tpr", "by": attributes[:1], "max_regression": 0.2, "action": "investigate"}
        plan = {"model": {"id": "m", "revision": revision}, "checks": {"c": check | {"data": str(data)}}}
        plans.append(folder / f"{revision}.yaml")
        plans[-1].write_text(json.dumps(plan | {"policy": [rule]}))
    return plans


def best(
    title: str, sides: list[Side], repeats: int, measure: Callable[[Side], Timing], by: str = "cpu"
) -> list[Timing]:
    """The release's best turn, then the checkout's. Every figure that both give must be the same."""
    turns: dict[Side, list[Timing]] = {side: [] for side in sides}
    for _ in range(repeats):
        for side in sides:
            turns[side].append(measure(side))
    old, new = (min(own, key=attrgetter(by)) for own in turns.values())
    for side, each in zip(sides, (old, new), strict=True):
        print(
            f"{title:<20} {side.name:<9} {each.seconds:7.2f} s {each.cpu:7.2f} CPU s {each.megabytes:6.0f} MB",
            flush=True,
        )
    for name in old.fpr.keys() & new.fpr.keys():
        before, now = old.fpr[name], new.fpr[name]
        assert before is None or now is None or math.isclose(before, now, abs_tol=1e-9), (name, before, now)
    return [old, new]


def adopt(side: Side, plan: Path, *flags: str) -> None:
    """Give the side a new registry, with this plan's record as the baseline."""
    shutil.rmtree(side.registry, ignore_errors=True)
    side.timed("run", plan, "--as-baseline", "The first.", *flags)


def second_run(plans: list[Path], side: Side) -> Timing:
    adopt(side, plans[0], "--direct")
    return side.timed("run", plans[1], "--direct", "--json")


def uuids(folder: Path, sides: list[Side], repeats: int) -> Iterator[Line]:
    plans = write_plans(folder, 5 * MILLION, USUAL_SIZES, scores=True)
    old, new = best("5M rows with UUIDs", sides, repeats, partial(second_run, plans))
    yield "5M rows with UUIDs: times faster", old.cpu / new.cpu, "at least", 1.5
    yield "5M rows with UUIDs: memory, over the release's", new.megabytes / old.megabytes, "at most", 1


def groups(count: int, target: float, folder: Path, sides: list[Side], repeats: int) -> Iterator[Line]:
    plans = write_plans(folder, 300_000, SIZES_BY_GROUPS[count], intersections=True)
    old, new = best(f"{count:,} groups", sides, repeats, partial(second_run, plans))
    yield f"{count:,} groups: times faster", old.cpu / new.cpu, "at least", target
    yield f"{count:,} groups: peak MB", new.megabytes, "at most", 1000


def disk(folder: Path, sides: list[Side], repeats: int) -> Iterator[Line]:
    """The whole registry: a baseline, and the records that are compared with it."""
    plans = write_plans(folder, SMALL, USUAL_SIZES)
    used = []
    for side in sides:
        adopt(side, plans[0], "--direct")
        windows = [*side.interpreter(), "-c", RUN_WINDOWS, plans[1], side.registry, str(USUAL_RECORDS - 1)]
        subprocess.run(windows, check=True)
        used.append(sum(path.stat().st_blocks * 512 for path in side.registry.rglob("*")))
        print(f"{USUAL_RECORDS} records          {side.name:<9} {used[-1] / 1e6:7.1f} MB", flush=True)
    yield "disk, over the release's", used[1] / used[0], "at most", 0.5


def _small_runs(folder: Path, sides: list[Side], repeats: int, *flags: str, by: str = "cpu") -> list[Timing]:
    plans = write_plans(folder, SMALL, USUAL_SIZES)
    for side in sides:
        adopt(side, plans[0], *flags)
    title = " ".join(["run", *flags])
    return best(title, sides, repeats, lambda side: side.timed("run", plans[1], "--json", *flags), by)


def prefect(folder: Path, sides: list[Side], repeats: int) -> Iterator[Line]:
    old, new = _small_runs(folder, sides, repeats, by="seconds")
    print(f"run: times less CPU: {old.cpu / new.cpu:.2f}")
    yield "run: times faster on the clock", old.seconds / new.seconds, "at least", 1.5


def reading(folder: Path, sides: list[Side], repeats: int) -> Iterator[Line]:
    """A small `run --direct` has no target. It makes the records that the others read."""
    _small_runs(folder, sides, repeats, "--direct")
    for command in ("status", "gate", "--help"):
        old, new = best(command, sides, repeats, lambda side, command=command: side.timed(command))
        yield f"{command}: times faster", old.cpu / new.cpu, "at least", 1


def aequitas(folder: Path, sides: list[Side], repeats: int) -> Iterator[Line]:
    """This row is against Aequitas, and in seconds on the clock."""
    return fairness.aequitas(folder, repeats)


ROWS = {
    "uuids": uuids,
    "groups-99": partial(groups, 99, 1),
    "groups-991": partial(groups, 991, 3),
    "groups-2969": partial(groups, 2969, 6),
    "disk": disk,
    "prefect": prefect,
    "reading": reading,
    "aequitas": aequitas,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to keep the release and the tables")
    asked = parser.parse_args()
    if unknown := set(asked.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    for name in ("PREFECT_API_URL", "PREFECT_PROFILE", "TRIGPOINT_SIGNING_KEY", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRIGPOINT_CONFIG"] = f"{scratch}/config"
        folder = (asked.folder or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        pythons = {"0.1.0": install_release(folder), "checkout": Path(sys.executable)}
        for row in asked.rows or ROWS:
            (folder / row).mkdir(exist_ok=True)
            sides = [Side(name, python, folder / row / name) for name, python in pythons.items()]
            for title, figure, side, bound in ROWS[row](folder / row, sides, asked.repeats):
                met = figure >= bound if side == "at least" else figure <= bound
                missed |= not met
                print(f"{title}: {figure:.2f} (target: {side} {bound}){'' if met else ' MISSED'}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
