import pytest

from tests.gate.windows import gate_of, window
from tests.simulated_runs import rule
from trigpoint.gate.power import power_of_baseline

TPR = rule(max_regression=0.03)


def finding_of(before, after, policy=TPR):
    return gate_of(window(after, policy), window(before, policy)).rules[0].findings[0]


@pytest.mark.parametrize("policy", [TPR, rule("tpr_gap", by=["g"], max_regression=0.03)])
@pytest.mark.parametrize("n", [150, 1100, 4100])
def test_no_window_is_asked_for_when_the_baseline_is_the_limit(n, policy):
    before = {"a": (60, 75), "b": (30, 75)}
    finding = finding_of(before, {"a": (n * 2 // 5, n // 2), "b": (n // 5, n // 2)}, policy)
    assert finding.needed_n is None
    assert "the baseline's size is the limit" in finding.message


def test_the_samples_asked_for_settle_it_against_the_same_baseline():
    before = {"a": (800, 1000)}
    needed = finding_of(before, {"a": (240, 300)}).needed_n
    assert finding_of(before, {"a": (needed * 4 // 5, needed)}).verdict == "pass"
    assert finding_of(before, {"a": (needed * 3 // 5, needed * 3 // 4)}).verdict == "inconclusive"


@pytest.mark.parametrize(("n", "limited"), [(150, True), (1000, False)])
def test_planning_says_when_the_baseline_is_the_limit(n, limited):
    # The baseline's own one-sided error, 1.645 * sqrt(0.16 / n), passes 0.03 at n = 481.
    (plan,) = power_of_baseline(window({"a": (n * 4 // 5, n)}, TPR)[0])
    assert plan.prospects[0].limited_by_baseline == limited
