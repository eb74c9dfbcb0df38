"""Short seeded runs of benchmarks/unearned_passes.py and benchmarks/false_alarms.py."""

import pytest

from benchmarks import false_alarms, unearned_passes

HARD_SEEDS = (125, 216, 378, 427, 464, 600, 2351, 5478, 8361, 9223, 9686)
"""Failures that are deleted or weightless, a shrunken group behind three clusters, and small lucky files."""


def test_a_worse_model_never_gets_exit_0_however_it_is_hidden():
    results = [unearned_passes.one_run(seed) for seed in (*range(100), *HARD_SEEDS)]
    assert [str(result) for result in results if result.exit_code == 0] == []
    # A search that the readers refuse would not reach the gate.
    assert sum(result.exit_code == unearned_passes.REFUSED for result in results) < 10


@pytest.mark.slow
def test_harmless_windows_are_seldom_held():
    """The target is 5%. Windows that share a baseline are often held together, so this short run allows twice that."""
    results = [result for seed in range(12) for result in false_alarms.one_series(seed)]
    held = [str(result) for result in results if result.causes]
    assert len(held) <= 0.1 * len(results), held
