import pytest

from tests.simulated_runs import judged, measured_by, ones, rule, run

BASELINE = {"a": ones(800, 1000), "b": ones(700, 1000)}
BETTER = {"a": ones(850, 1000), "b": ones(850, 1000)}
WORSE = {"a": ones(500, 1000), "b": ones(500, 1000)}
CORRECTED = measured_by(2, tpr=2)


def gate(decisions, policy, check=None):
    return judged(run(decisions, policy=[policy], check=check), run(BASELINE, policy=[policy])).gate


@pytest.mark.parametrize("decisions", [BASELINE, BETTER], ids=["same outputs", "better"])
@pytest.mark.parametrize(("metric", "by"), [("tpr", []), ("tpr", ["g"]), ("tpr_gap", ["g"])])
def test_a_regression_rule_on_a_corrected_metric_earns_no_pass(decisions, metric, by):
    policy = rule(metric, by=by, max_regression=0.05)
    assert gate(decisions, policy).rules[0].verdict == "pass"
    corrected = gate(decisions, policy, CORRECTED)
    assert (corrected.decision, corrected.rules[0].verdict) == ("block-release", "no-evidence")
    assert "method for it was corrected" in corrected.rules[0].findings[0].message


@pytest.mark.parametrize(("decisions", "decision"), [(BETTER, "pass"), (WORSE, "block-release")])
@pytest.mark.parametrize("policy", [rule("accuracy", max_regression=0.05), rule("tpr", floor=0.6)])
def test_other_metrics_and_floors_are_judged_as_before(decisions, decision, policy):
    corrected = gate(decisions, policy, CORRECTED)
    assert corrected == gate(decisions, policy)
    assert corrected.decision == decision


def test_a_baseline_measured_by_the_corrected_method_is_compared_again():
    policy = [rule(max_regression=0.05)]
    baseline = judged(run(BASELINE, policy=policy, check=CORRECTED, as_baseline=True), run(BASELINE, policy=policy))
    assert baseline.gate.decision == "pass"
    assert judged(run(WORSE, policy=policy, check=CORRECTED), baseline).gate.rules[0].verdict == "breach"
