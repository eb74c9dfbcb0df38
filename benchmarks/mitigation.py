"""What fairness by sex costs on Adult: `python benchmarks/mitigation.py [--seed N] [--rule NAME] [--plots DIR]`.

Runs the real command at `--size small`, with the data's own test file. Each figure is worked out again from the written
predictions with fairlearn. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from fairlearn import metrics

from trigpoint.demo.census import write_adult

TARGETS = {"demographic_parity_difference": (0.02, 2.5), "equalized_odds_difference": (0.05, 1.5)}
"""The ceiling, and the most points of accuracy that it may cost."""


def measure(folder: Path, metric: str, seed: int, plots: Path | None) -> bool:
    (ceiling, most), out = TARGETS[metric], folder / metric
    command = f"mitigate train.csv --test test.csv --id person --label high_income --sensitive sex --metric {metric}"
    command += f" --ceiling {ceiling} --size small --seed {seed} --jobs 2 --direct --registry evidence --out {metric}"
    print(f"$ trigpoint {command}", flush=True)
    env = os.environ | {"TRIGPOINT_CONFIG": str(folder / "config")}
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "trigpoint", *command.split()], cwd=folder, env=env, check=False)
    seconds = sum(os.times()[2:4]) - before
    if not (out / "predictions.csv").exists():
        return False
    experiment, rows = json.loads((out / "experiment.json").read_bytes()), pd.read_csv(out / "predictions.csv")
    plain = next(each["test"] for each in experiment["candidates"] if each["name"] == experiment["unmitigated"])
    gap = getattr(metrics, metric)(rows.high_income, rows.decision, sensitive_features=rows.sex)
    accuracy = (rows.high_income == rows.decision).mean()
    cost = 100 * (plain["quality"]["value"] - accuracy)
    met = bool(gap <= ceiling and cost <= most)
    print(
        f"\n{'met' if met else 'MISSED'}: {metric} {plain['disparity']['value']:.4f} to {gap:.4f} (at most {ceiling}), "
        f"accuracy {plain['quality']['value']:.4f} to {accuracy:.4f}, {cost:.2f} points (at most {most}), "
        f"{experiment['chosen']}, seed {seed}, {seconds:.0f} CPU-seconds\n",
        flush=True,
    )
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
        shutil.copy(
            out / "frontier.png", plots / f"mitigation-{metric.removesuffix('_difference').replace('_', '-')}.png"
        )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rule", choices=TARGETS, action="append")
    parser.add_argument("--plots", type=Path, help="copy the plots here, as in docs/images")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_adult(Path(folder))
        results = [measure(Path(folder), metric, asked.seed, asked.plots) for metric in asked.rule or TARGETS]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
