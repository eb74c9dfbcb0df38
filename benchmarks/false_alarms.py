"""How often the gate holds back a harmless release, with every rule and notice counted.

    python benchmarks/false_alarms.py [--windows 2000] [--first 0] [--jobs 2] [--explain]

Series k is seeded by k. It draws a plan with typical rules and a baseline of rolling data. Eight windows follow, each
of a new revision that is exactly as good, and each judged with the earlier ones as its history. A window has half to
twice the baseline's rows. In every window 2% of the predictions, of the labels and of the groups are blank, and up to
four groups of under 20 rows come and go. Real CSV files go through the product's own readers, counting, diff and gate.

A window is held when its exit code is not 0. The target is at most 5%. Windows that share a baseline are not
independent, so the interval comes from resampling whole series.
"""

import argparse
import gc
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Last on the path, so that an installed release is measured in place of the checkout.
sys.path.append(str(Path(__file__).parents[1]))

from benchmarks.simulated import tables
from benchmarks.simulated.product import InputError
from benchmarks.simulated.tables import Rows, Task, pick

WINDOWS_PER_SERIES = 8
BLANKS = 0.02
TINY_GROUPS = ["D", "E", "F", "G", "H", "I"]
BY_RACE = {"by": ["race"]}
RULES: dict[Task, list[dict]] = {
    "classification": [
        {"metric": "tpr", "max_regression": 0.03} | BY_RACE,
        {"metric": "tpr", "max_regression": 0.03, "min_n": 30} | BY_RACE,
        {"metric": "fpr", "max_regression": 0.05} | BY_RACE,
        {"metric": "accuracy", "max_regression": 0.02},
        {"metric": "accuracy", "floor": 0.7},
        {"metric": "equalized_odds_difference", "ceiling": 0.1, "decide": "interval", "min_n": 30} | BY_RACE,
        {"metric": "impact_ratio", "floor": 0.8, "decide": "interval"} | BY_RACE,
        {"metric": "equal_opportunity_difference", "max_regression": 0.05, "min_n": 30} | BY_RACE,
    ],
    "scores": [
        {"metric": "auc", "max_regression": 0.02},
        {"metric": "auc", "max_regression": 0.03, "min_n": 30} | BY_RACE,
        {"metric": "tpr", "max_regression": 0.03} | BY_RACE,
    ],
    "regression": [
        {"metric": "rmse", "max_regression": 0.5},
        {"metric": "rmse", "max_regression": 0.5} | BY_RACE,
        {"metric": "mae", "max_regression": 0.5, "min_n": 30} | BY_RACE,
        {"metric": "mae", "ceiling": 5},
    ],
}


@dataclass(frozen=True)
class Result:
    """One harmless window. It was held if it has any cause."""

    seed: int
    number: int
    task: Task
    baseline_size: int
    description: str
    causes: list[str]
    messages: list[str]

    def __str__(self) -> str:
        return f"seed {self.seed}, window {self.number}: {', '.join(self.causes)}\n    {self.description}"


def draw_keys(draw: np.random.Generator) -> dict:
    keys = {"rolling": True, "incomplete": "drop", "unlabelled": pick(draw, ["keep", "drop"])}
    with_id = {"id": "id"}
    others = [{"weight": "weight"}, with_id | {"cluster": "household"}, with_id | {"panel": True}]
    return keys | pick(draw, [{}, {}, with_id, with_id, with_id, *others])


def harmless_rows(draw: np.random.Generator, task: Task, size: int, panel: Rows | None) -> Rows:
    """New outcomes for new people, or for those of a panel."""
    rows = tables.people(draw, task, size)
    if panel:
        rows.id, rows.race = panel.id[:size].copy(), panel.race[:size].copy()
    spare = iter(draw.permutation(size))
    for group in draw.permutation(TINY_GROUPS)[: draw.integers(5)]:
        rows.race[[next(spare) for _ in range(int(20 ** draw.random()))]] = str(group)
    tables.blank_some(draw, rows, BLANKS)
    return rows


def one_series(seed: int) -> list[Result]:
    draw = np.random.default_rng([3, seed])
    task: Task = pick(draw, ["classification", "classification", "scores", "regression", "regression"])
    size, keys = pick(draw, [600, 1200, 2400, 4000]), draw_keys(draw)
    chosen = draw.permutation(len(RULES[task]))[: draw.integers(1, 4)]
    rules = [RULES[task][at] | {"action": pick(draw, ["block-release", "open-review"])} for at in chosen]
    plan = tables.plan_for(task, keys, rules)
    panel = tables.people(draw, task, 2 * size) if "panel" in keys else None
    history = [tables.run(plan, harmless_rows(draw, task, size, panel), "v0")]
    results = []
    for number in range(1, WINDOWS_PER_SERIES + 1):
        rows = harmless_rows(draw, task, round(size * 2 ** draw.uniform(-1, 1)), panel)
        try:
            history.append(tables.run(plan, rows, f"v{number}", history))
            causes, messages = history[-1].causes, history[-1].messages
        except InputError as refusal:
            causes, messages = ["refused"], [str(refusal)]
        description = f"{task}, {len(rows)} rows after {size}, {keys}, rules {rules}"
        results.append(Result(seed, number, task, size, description, causes, messages))
    return results


def share_in_words(series: Iterable[Sequence[Result]], counts: Callable[[Result], bool]) -> str:
    shares = np.array([np.mean([counts(result) for result in results]) for results in series])
    resampled = np.random.default_rng(0).choice(shares, (2000, len(shares))).mean(axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    if not shares.any():
        high = 1 - 0.025 ** (1 / len(shares))  # resampling zeros gives no width, so this is the exact binomial bound
    return f"{shares.mean():.1%} ({low:.1%} to {high:.1%}) of {len(shares) * WINDOWS_PER_SERIES:,}"


def print_summary(series: Sequence[Sequence[Result]]) -> None:
    def held(result: Result) -> bool:
        return bool(result.causes)

    print(f"\nheld: {share_in_words(series, held)}")
    for cause in sorted({cause for results in series for result in results for cause in result.causes}):
        print(f"  by {cause}: {share_in_words(series, lambda result, cause=cause: cause in result.causes)}")
    for task in sorted({results[0].task for results in series}):
        print(f"  of {task}: {share_in_words((each for each in series if each[0].task == task), held)}")
    for size in sorted({results[0].baseline_size for results in series}):
        alike = [results for results in series if results[0].baseline_size == size]
        print(f"  after a baseline of {size:,} rows: {share_in_words(alike, held)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--windows", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first series")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--explain", action="store_true", help="print each held window, with the gate's own words")
    given = parser.parse_args()
    seeds = range(given.first, given.first + math.ceil(given.windows / WINDOWS_PER_SERIES))
    with ProcessPoolExecutor(given.jobs, None, gc.set_threshold, (100_000,)) as pool:
        series = list(pool.map(one_series, seeds))
    if given.explain:
        for result in (result for results in series for result in results if result.causes):
            print(result, *result.messages, sep="\n      ")
    print_summary(series)


if __name__ == "__main__":
    main()
