"""A short version of benchmarks/error_rates.py. A target fails only if the simulation's own error cannot explain it."""

import pytest
from scipy.stats import binomtest

from benchmarks import error_rates

ALARMS = ("nothing changed", "equally good", "harmless release", "TPR down 3.1")


@pytest.mark.slow
@pytest.mark.parametrize(("case", "rounds"), [("gates", 100), ("diffs", 4), ("year", 3), ("fair_model", 30)])
def test_false_alarms_are_rare_and_regressions_are_caught(shared, case, rounds):
    path = shared / "data/compas_for_aequitas.csv"
    found = [error_rates.one_round(path, seed, [getattr(error_rates, case)]) for seed in range(rounds)]
    assert found[0]
    for words in found[0]:
        errors = sum(each[words] == words.startswith(ALARMS) for each in found)
        allowed = 0.2 if words.startswith("FPR up 3") else 0.05
        assert binomtest(errors, rounds, allowed, alternative="greater").pvalue > 0.01, (words, errors)
