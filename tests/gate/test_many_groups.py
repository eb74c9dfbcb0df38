"""A harm that is spread over groups too small to show it."""

import numpy as np
import pytest
from scipy import stats

from tests.simulated_runs import judged, ones, rule, run
from trigpoint.gate import many_groups

LARGE = {"a": 4000, "b": 4000}
SMALL = {f"g{number}": 12 for number in range(60)}


def gate_after(small_rate, seed=0, **keys):
    draw, policy = np.random.default_rng(seed), [rule(by=["g"], max_regression=0.03, **keys)]

    def window(rate, **changes):
        groups = {name: draw.random(size) < 0.9 for name, size in LARGE.items()}
        groups |= {name: draw.random(size) < rate for name, size in SMALL.items()}
        check = {"rolling": True}
        return run(groups, ids=False, rows=changes["window"], check=check, policy=policy, **changes), groups

    old, before = window(0.9, window="2026-01")
    new, after = window(small_rate, window="2026-02", revision="v2")
    return judged(new, old).gate, [after[name].mean() - before[name].mean() for name in before]


def raised(gate):
    return {each.code: each.raised for each in gate.notices}


@pytest.mark.parametrize(("action", "expected"), [("block-release", "open-review"), ("investigate", "investigate")])
def test_small_groups_that_all_lose_are_found_together(action, expected):
    gate, _ = gate_after(0.7, action=action)
    assert all(finding.verdict != "breach" for finding in gate.rules[0].findings)
    assert raised(gate)["many-groups"] == expected


def test_groups_that_did_not_change_raise_nothing():
    assert not any("many-groups" in raised(gate_after(0.9, seed)[0]) for seed in range(5))


def test_a_baseline_whose_tiny_groups_all_missed_the_failures_raises_nothing():
    """At a true rate of 0.95, twelve groups of two are all perfect in 29% of baselines."""
    keys = {"ids": False, "check": {"rolling": True}, "policy": [rule(by=["g"], max_regression=0.03)]}
    old = run({f"g{number}": ones(2, 2) for number in range(12)}, **keys)
    new = run({f"g{number}": ones(95, 100) for number in range(12)}, window="next", **keys)
    assert "many-groups" not in raised(judged(new, old).gate)


def test_the_p_value_is_that_of_a_t_test_of_the_groups_changes(monkeypatch):
    monkeypatch.setattr(many_groups, "_sampling_variance", lambda old, new: 0.0)
    seen, p_value = [], many_groups._p_beyond_tolerance
    monkeypatch.setattr(many_groups, "_p_beyond_tolerance", lambda split: seen.append(p_value(split)) or 1.0)
    _, changes = gate_after(0.8)
    assert seen == [pytest.approx(stats.ttest_1samp(changes, -0.03, alternative="less").pvalue)]
