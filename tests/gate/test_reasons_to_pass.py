"""Exit 0 needs a reason."""

import numpy as np
import pytest

from tests.builders import check_record, record
from tests.gate.windows import BY_GROUP, GOOD, codes, gate_of, regression, said, window
from tests.simulated_runs import judged, ones, rule, run
from trigpoint.core import estimates
from trigpoint.core.measurement import Subject
from trigpoint.core.outcomes import Series, Stratum
from trigpoint.core.record import CheckWarning, EarlierCheck, Fingerprint, Pins

RMSE = rule("rmse", max_regression=0.5)
THIN = {"a": (8, 10), "b": (8, 10)}


@pytest.mark.parametrize("policy", [[BY_GROUP], [rule("tpr_gap", by=["g"], max_regression=0.03)], []])
def test_a_new_revision_on_thin_data_decides_nothing(policy):
    few = {"a": (4, 5), "b": (4, 5)}
    gate = gate_of(window(few, *policy, revision="v2"), window(few, *policy))
    assert (gate.decision, codes(gate)) == ("open-review", ["nothing-decided"])


def test_an_earlier_attempt_does_not_make_a_revision_known():
    first, _ = window(THIN, BY_GROUP, revision="v2")
    known = {"record": first.id, "window": first.window, "revision": "v2", "candidate": False, "check": "lending"}
    earlier = EarlierCheck(**known, fingerprint=first.checks["lending"].fingerprint, outputs="first")
    again = judged(window(THIN, BY_GROUP, revision="v2"), window(THIN, BY_GROUP), [earlier])
    assert codes(again.gate) == ["nothing-decided"]


def test_the_baselines_own_revision_is_monitored_on_thin_data_unless_its_pins_changed():
    old = window(THIN, BY_GROUP)
    assert gate_of(window(THIN, BY_GROUP), old).decision == "pass"
    swapped = window(THIN, BY_GROUP, check={"pins": Pins(model={"weights": "other"})})
    assert codes(gate_of(swapped, old)) == ["nothing-decided"]


def test_an_undecided_rule_that_rules_out_gross_harm_raises_nothing():
    fair = {"a": (120, 150), "b": (120, 150), "c": (3, 4)}
    gate = gate_of(window(fair, BY_GROUP, revision="v2"), window(fair, BY_GROUP))
    assert (gate.decision, gate.rules[0].verdict) == ("pass", "inconclusive")


def test_a_rule_with_nothing_to_judge_is_never_milder_than_a_review():
    gate = gate_of(window(GOOD, rule(max_regression=0.03, action="investigate")))
    assert (gate.decision, gate.rules[0].verdict) == ("open-review", "no-evidence")


def test_a_certain_breach_of_an_investigate_rule_goes_ahead():
    mild = rule(by=["g"], max_regression=0.03, action="investigate")
    assert gate_of(window(GOOD | {"b": (5600, 8000)}, mild), window(GOOD, mild)).decision == "investigate"


@pytest.mark.parametrize("added", [[], [rule(floor=0.1, action="investigate")]])
@pytest.mark.parametrize(("hits", "expected"), [(400, ["worse-without-rule"]), (6300, []), (7900, [])])
def test_a_check_with_no_rule_is_held_when_it_gets_clearly_worse(hits, expected, added):
    assert codes(gate_of(window(GOOD | {"b": (hits, 8000)}, *added), window(GOOD))) == expected


@pytest.mark.parametrize(("hits", "expected"), [(4000, ["worse-without-rule"]), (6000, [])])
def test_a_coin_toss_does_not_pass_for_being_fair(hits, expected):
    fair = rule("tpr_gap", by=["g"], ceiling=0.05)
    old = window({"a": (6400, 8000), "b": (6400, 8000)}, fair)
    assert codes(gate_of(window({"a": (hits, 8000), "b": (hits, 8000)}, fair), old)) == expected


@pytest.mark.parametrize(("added_passes", "expected"), [(0, ["worse-without-rule"]), (60, [])])
def test_added_cases_that_all_fail_do_not_pass_a_regression_rule(added_passes, expected):
    def suite(passed):
        subject = Subject(check="lending", metric="accuracy")
        figure = estimates.rate(subject, int(passed.sum()), len(passed), better="higher", basis=estimates.passes("p"))
        series = Series(passed, (Stratum(len(passed)),), keys=tuple(map(str, range(len(passed)))))
        check = check_record(grows=True, fingerprint=Fingerprint(method="cases/1", digest=str(len(passed))))
        policy = (rule("accuracy", max_regression=0.1),)
        return record(figure, checks={"lending": check}, policy=policy), {"lending": {"p": series}}

    first = np.arange(40) < 36
    assert codes(judged(suite(np.concatenate([first, np.arange(80) < added_passes])), suite(first)).gate) == expected


@pytest.mark.parametrize("group", ["c", None])
def test_a_new_group_is_held_against_the_baselines_worst(group):
    before = GOOD | {"b": (5600, 8000), "tiny": (0, 3)}
    old = window(before, BY_GROUP)
    gate = gate_of(window(before | {group: (200, 2000)}, BY_GROUP), old)
    assert "the baseline's worst group, b, had 0.700" in said(gate, "new-group")
    assert gate.decision == "open-review"
    assert "new-group" not in codes(gate_of(window(before | {group: (1400, 2000)}, BY_GROUP), old))


def test_a_handful_of_rows_in_the_baseline_does_not_make_a_group_known():
    old = window(GOOD | {"c": (0, 1)}, BY_GROUP)
    assert codes(gate_of(window(GOOD | {"c": (200, 2000)}, BY_GROUP), old)) == ["new-group"]


def test_failures_spread_over_tiny_new_groups_are_taken_together():
    scattered = {f"t{index}": (0, 3) for index in range(25)}
    assert codes(gate_of(window(GOOD | scattered, BY_GROUP), window(GOOD, BY_GROUP))) == ["new-group"]


@pytest.mark.parametrize(("passed", "decision"), [(16, "open-review"), (19, "pass")])
def test_an_overall_figure_of_fixed_items_is_held_once_past_its_tolerance(passed, decision):
    policy = [rule(max_regression=0.05)]
    old = run({"a": ones(20, 20)}, policy=policy)
    assert gate_of(run({"a": ones(passed, 20)}, policy=policy), old).decision == decision


@pytest.mark.parametrize("rolling", [True, False])
def test_wild_predictions_cannot_hide_in_their_own_variance(rolling):
    errors = np.random.default_rng(0).normal(0, 5, 5000)
    wild = np.concatenate([[1e6, 1e6], errors[2:]])
    gate = gate_of(regression(wild, RMSE, rolling=rolling), regression(errors, RMSE, rolling=rolling))
    assert (gate.decision, gate.rules[0].verdict) == ("block-release", "breach")
    assert "gross-harm" in codes(gate_of(regression(wild, rolling=rolling), regression(errors, rolling=rolling)))


@pytest.mark.parametrize("n", [1, 2, 5])
def test_the_mean_of_a_tiny_group_raises_nothing_on_new_rows(n):
    def of(errors):
        figure = estimates.mean(Subject(check="lending", metric="mae", by=("g",), group=("a",)), errors, better="lower")
        check = check_record(rolling=True, fingerprint=None)
        return record(figure, checks={"lending": check}, policy=[rule("mae", by=["g"], max_regression=0.5)])

    gate = gate_of(of([6.0, 6.1, 5.9]), of([0.5, 0.6, 0.4, 0.5, 0.6][:n]))
    assert (gate.decision, gate.rules[0].verdict) == ("pass", "inconclusive")


@pytest.mark.parametrize("freedom", [2, 3])
def test_heavy_tailed_errors_are_seldom_taken_for_gross_harm(freedom):
    draw = np.random.default_rng(freedom)
    alarms = 0
    for _ in range(200):
        new, old = (regression(5 * draw.standard_t(freedom, 1000), RMSE, revision=name) for name in ("v2", "v1"))
        gate = gate_of(new, old)
        alarms += bool(gate.notices) or "spread" in gate.rules[0].findings[0].message
    assert alarms <= 4


@pytest.mark.parametrize(("undermines", "expected"), [(True, ["self-judged"]), (False, [])])
def test_a_warning_that_undermines_the_figures_opens_a_review(undermines, expected):
    warning = CheckWarning(code="self-judged", message="The model judges itself.", undermines=undermines)
    gate = gate_of(window(GOOD, check={"warnings": (warning, warning)}, as_baseline=True))
    assert (codes(gate), gate.exit_code) == (expected, 3 if undermines else 0)
