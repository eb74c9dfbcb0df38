"""What `features` and `explain` cost on a million rows with 16 inputs, beside Evidently's drift preset.

Run from the checkout, with ../shared beside it:

    python -m benchmarks.drift [--repeats N] [--folder DIR] [evidently explain]

Each is a whole command. Rivals take turns, and each time is the best of its repeats. Evidently is judged on
the clock, which needs an idle machine.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas
from uv import find_uv_bin

from benchmarks import drift_peer
from benchmarks.drift_rates import EMPLOYMENT, INPUTS
from benchmarks.fairness import MILLION, Line, Timing, run_parts, timed
from benchmarks.sources import best

CHECK = {"tool": "fairlearn", "rolling": True, "prediction": "prediction", "features": INPUTS}
LABELLED = {"id": "id", "label": "employed", "sensitive": ["SEX"], "rationale": "A benchmark."}
RULES = [{"check": "c", "metric": "feature_psi", "ceiling": 0.01, "action": "investigate"}]


def table(folder: Path, month: int) -> Path:
    """Drawn from the 2015 file. In the second month one input has moved, and one slice is harmed."""
    path = folder / f"2026-0{month}.parquet"
    if not path.exists():
        rows = pandas.read_parquet(EMPLOYMENT).sample(MILLION, replace=True, random_state=month, ignore_index=True)
        rows["id"] = np.arange(MILLION) + month * MILLION
        if month == 2:
            rows["ANC"] = rows.ANC.mask(rows.id % 19 == 0, rows.ANC.mode()[0])
            is_harmed = (rows.MAR.astype(str) == "3") & (rows.AGEP >= 60) & (rows.id % 5 == 0)
            rows["prediction"] = rows.prediction.mask(is_harmed, 1 - rows.prediction)
        rows.to_parquet(path)
    return path


def trigpoint(home: Path, *arguments: str | Path) -> tuple[Timing, dict]:
    printed = {}
    command = [sys.executable, "-m", "trigpoint", *arguments, "--json", "--registry", home / "evidence"]
    return timed(command, lambda out: printed.update(json.loads(out)) or {}), printed


def start(folder: Path, home: Path, check: dict[str, object]) -> Timing:
    """Measure the first month as the baseline."""
    for month in (1, 2):
        table(folder, month)
    check = check | {"data": str(folder / "{window}.parquet")}
    plan = {"model": {"id": "m", "revision": "v1"}, "checks": {"c": check}, "policy": RULES}
    shutil.rmtree(home / "evidence", ignore_errors=True)
    (home / "plan.yaml").write_text(json.dumps(plan))
    return trigpoint(home, "run", home / "plan.yaml", "--direct", "--window", "2026-01", "--as-baseline", "first")[0]


def window(home: Path) -> Timing:
    timing, printed = trigpoint(home, "run", home / "plan.yaml", "--direct", "--window", "2026-02")
    moves = [each for each in printed["diff"]["metrics"] if each["metric"] == "feature_psi"]
    assert len(moves) == len(INPUTS)
    assert {"feature": "ANC"} in [each["of"] for each in moves if each["change"] == "worse"]
    return timing


def evidently(folder: Path, repeats: int) -> Iterator[Line]:
    """Evidently reads both tables each time. Trigpoint read the baseline's once, and that run is timed apart."""
    python = folder / "evidently" / "bin" / "python"
    if not python.exists():
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder / "evidently"], check=True)
    install = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--python", python]
    subprocess.run([*install, "evidently==0.7.23", "pandas<3"], check=True)

    def tested_all(out: str) -> dict[str, float]:
        assert int(out.splitlines()[-1]) == len(INPUTS)
        return {}

    peer = [python, drift_peer.__file__, table(folder, 1), table(folder, 2), INPUTS[0], ",".join(INPUTS[1:])]
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        rivals = {"baseline": partial(start, folder, home, CHECK), "window": partial(window, home)}
        _, ours, theirs = best(repeats, **rivals, evidently=partial(timed, peer, tested_all))
    yield "times faster than Evidently's drift preset", theirs.seconds / ours.seconds, "at least", 4
    print(f"times less CPU: {theirs.cpu / ours.cpu:.2f}")


def explain(folder: Path, repeats: int) -> Iterator[Line]:
    def explained(home: Path) -> Timing:
        timing, printed = trigpoint(home, "explain")
        assert printed["features"][0]["feature"] == "ANC"
        assert {each["column"] for each in printed["slices"][0]["where"]} == {"MAR", "AGEP"}
        return timing

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        rivals = {"baseline": partial(start, folder, home, CHECK | LABELLED), "window": partial(window, home)}
        _, run, why = best(repeats, **rivals, explain=partial(explained, home))
    yield "explain, over the run that it explains", why.cpu / run.cpu, "at most", 5


if __name__ == "__main__":
    sys.exit(run_parts([evidently, explain], __doc__))
