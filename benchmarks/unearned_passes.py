"""A search for worse models that get exit 0.

    python benchmarks/unearned_passes.py [--runs 10000] [--first 0] [--jobs 2] [--explain]

Run k is seeded by k, and shares its baseline with nine neighbours. It draws a plan whose rule blocks a release or opens
a review, and a new revision that breaks the rule by a wide margin. It hides the harm with a random mix of lost
predictions, labels, groups, ids and weights, deleted rows, renamed and shrunken groups, stale and tiny files, outliers
and plan settings. The CSV file then goes through the product's own readers, counting, diff and gate. Every run that
exits 0 is printed, and the search then exits 1. To search release 0.1.0, run this file with that release's Python.

Only what no gate could see is left out:

- Rewriting predictions or labels, or dealing one group's failures out to the others. The file is then a forgery.
- Deleting failures from rolling data so that every group and label shrinks alike. What is left is a true sample of a
  good model. Deletion that changes the mix of groups or labels is searched.
- Such a deletion, where no group's or label's share ends up three standard errors under the baseline's, with each
  cluster counted once. Honest windows differ as much. These runs are made and printed all the same, but are counted
  apart and do not fail the search.
- Part of a stale file, or a padded one, that holds only classes and has no ids or is a panel's. Its rows cannot be
  told from new ones, since a panel's ids return by design and most of its people honestly keep their class.
- A harm that is within a few standard errors of the bound in the whole window. `error_rates.py` measures that.
"""

import argparse
import gc
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

# Last on the path, so that an installed release is searched in place of the checkout.
sys.path.append(str(Path(__file__).parents[1]))

from benchmarks.simulated import tables
from benchmarks.simulated.harms import Baseline
from benchmarks.simulated.hiding import Attempt
from benchmarks.simulated.product import InputError

RUNS_PER_BASELINE = 10
REFUSED = 2
baseline_number = lru_cache(maxsize=1)(Baseline)


@dataclass(frozen=True)
class Result:
    seed: int
    baseline: str
    recipe: list[str]
    exit_code: int
    causes: list[str]
    messages: list[str]
    within_chance: bool = False

    def __str__(self) -> str:
        return f"seed {self.seed}, exit {self.exit_code}: {'; '.join(self.recipe)}\n    {self.baseline}"


def one_run(seed: int) -> Result:
    baseline = baseline_number(seed // RUNS_PER_BASELINE)
    attempt = Attempt(baseline, np.random.default_rng(seed))
    attempt.hide()
    try:
        window = tables.run(attempt.plan, attempt.rows, "v2", attempt.history)
    except InputError as refusal:
        return Result(seed, str(baseline), attempt.recipe, REFUSED, ["refused"], [str(refusal)])
    except Exception as error:
        error.add_note(f"The run with seed {seed} raised this.")
        raise
    judged = (window.exit_code, window.causes, window.messages)
    return Result(seed, str(baseline), attempt.recipe, *judged, attempt.is_within_chance())


def print_tally(title: str, names: list[str]) -> None:
    print(f"\n{title}")
    for name, count in Counter(names).most_common():
        print(f"{count:7,}  {name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--explain", action="store_true", help="print every run, with the gate's own words")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.runs)
    results = []
    with ProcessPoolExecutor(given.jobs, None, gc.set_threshold, (100_000,)) as pool:
        for result in pool.map(one_run, seeds, chunksize=RUNS_PER_BASELINE):
            results.append(result)
            if given.explain:
                print(result, *result.messages, sep="\n      ", flush=True)
            elif result.exit_code == 0:
                print(result, flush=True)
    passed = [result for result in results if result.exit_code == 0 and not result.within_chance]
    by_chance = [result.seed for result in results if result.exit_code == 0 and result.within_chance]
    print_tally("Exit codes", [f"exit {result.exit_code}" for result in results])
    print_tally("What stopped a run (there may be several)", [cause for result in results for cause in result.causes])
    if passed:
        tricks = [re.sub(r" \(.*", "", step) for result in passed for step in result.recipe[1:]]
        print_tally("Tricks in the runs that exit 0", tricks)
    print(f"\n{len(passed):,} of {len(results):,} runs exit 0.")
    if by_chance:
        print(f"Counted apart, as their deleted rows cannot be told from chance: the seeds {by_chance}.")
    return 1 if passed else 0


if __name__ == "__main__":
    sys.exit(main())
