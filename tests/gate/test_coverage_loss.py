import pytest

from tests.builders import check_record, rate, record
from tests.gate.windows import BY_GROUP, GOOD, codes, gate_of, said, window
from tests.simulated_runs import rule
from trigpoint.core.coverage import Coverage, GroupCoverage
from trigpoint.core.record import Fingerprint

THINNED = GOOD | {"b": (4160, 5200)}
UNPREDICTED = {"b": {"no_prediction": 2800}}
STEADY = {group: {"no_prediction": 163} for group in GOOD}


def held(gate):
    return gate.decision == "open-review" and "coverage-loss" in codes(gate)


def test_the_notice_says_who_is_missing_and_how_bad_the_figure_could_be():
    gate = gate_of(window(THINNED, BY_GROUP, lost=UNPREDICTED), window(GOOD, BY_GROUP))
    assert held(gate)
    assert "2,800 of 8,000 positive rows of g = b have no prediction" in said(gate, "coverage-loss")
    assert "could be 0.520 and not 0.800" in said(gate, "coverage-loss")  # 4,160 of 8,000


@pytest.mark.parametrize(
    "policy",
    [
        [rule(by=["g"], floor=0.7)],
        [rule("fnr", by=["g"], ceiling=0.3)],
        [rule(max_regression=0.03, action="investigate")],
        [rule("tpr_gap", by=["g"], ceiling=0.1)],
        [rule("tpr_ratio", by=["g"], max_regression=0.05)],
        [rule("impact_ratio", by=["g"], floor=0.8)],
        [],
    ],
)
def test_a_grown_loss_is_held_whatever_it_could_hide(policy):
    assert held(gate_of(window(THINNED, *policy, lost=UNPREDICTED), window(GOOD, *policy)))


def test_a_loss_too_small_to_hide_a_breach_raises_nothing():
    new = window(GOOD, BY_GROUP, lost={"b": {"no_prediction": 100}})
    assert gate_of(new, window(GOOD, BY_GROUP)).decision == "pass"


def test_lost_positives_say_nothing_of_the_false_positive_rate():
    policy, negatives = rule("fpr", by=["g"], max_regression=0.03), {"a": (800, 8000), "b": (800, 8000)}
    new = window(GOOD, policy, negatives=negatives, lost=UNPREDICTED)
    assert gate_of(new, window(GOOD, policy, negatives=negatives)).decision == "pass"


def test_a_steady_loss_raises_nothing():
    tight = rule(by=["g"], max_regression=0.01)
    assert gate_of(window(GOOD, tight, lost=STEADY), window(GOOD, tight, lost=STEADY)).decision == "pass"


@pytest.mark.parametrize("account", [True, False])
def test_rows_that_lost_their_group_are_held(account):
    old = window(GOOD | {None: (80, 100)}, BY_GROUP, account=account)
    new = window(GOOD | {"b": (4160, 5200), None: (2320, 2900)}, BY_GROUP)
    assert "have no g " in said(gate_of(new, old), "coverage-loss")


@pytest.mark.parametrize(("dropped", "decision"), [(0, "open-review"), (2800, "pass")])
def test_a_baseline_with_no_coverage_is_read_from_its_row_counts(dropped, decision):
    rows = {"read": 16_000, "used": 16_000 - dropped, "filtered": 0, "dropped": dropped}
    details = {"rows": rows | {"dropped_for": {"prediction": dropped}}}
    old = window(THINNED if dropped else GOOD, BY_GROUP, account=False, check={"details": details})
    assert gate_of(window(THINNED, BY_GROUP, lost=UNPREDICTED), old).decision == decision


def test_a_case_that_the_baseline_scored_and_is_now_skipped_is_held():
    def suite(passed, counted):
        entry = GroupCoverage(counted=counted, lost={"skipped": 20 - counted})
        checks = {"lending": check_record(coverage=Coverage(unit="case", groups=(entry,)))}
        return record(rate("pass_rate", passed, counted), checks=checks, policy=[rule("pass_rate", floor=0.9)])

    assert "3 of 20 cases have no score" in said(gate_of(suite(17, 17), suite(20, 20)), "coverage-loss")


@pytest.mark.parametrize(("lost", "decision"), [(UNPREDICTED, "open-review"), (STEADY, "pass")])
@pytest.mark.parametrize("as_baseline", [True, False])
def test_a_floor_is_not_passed_on_what_is_left_of_a_large_loss(lost, decision, as_baseline):
    first = window(THINNED, rule(by=["g"], floor=0.79), lost=lost, as_baseline=as_baseline)
    assert gate_of(first).decision == decision


@pytest.mark.parametrize(("left", "decision"), [((4160, 5200), "open-review"), ((2080, 2600), "pass")])
def test_positives_deleted_upstream_are_held_but_a_smaller_group_is_not(left, decision):
    negatives = {"a": (800, 8000), "b": (800, 8000)}
    old = window(GOOD, BY_GROUP, negatives=negatives)
    if decision == "pass":
        negatives = negatives | {"b": (260, 2600)}
    assert gate_of(window(GOOD | {"b": left}, BY_GROUP, negatives=negatives), old).decision == decision


@pytest.mark.parametrize(("before", "after", "decision"), [(0, 2800, "open-review"), (9000, 20_000, "pass")])
def test_a_filter_that_was_idle_cannot_begin_to_take_rows(before, after, decision):
    def filtering(count):
        rows = {"read": 16_000 + count, "used": 16_000, "filtered": count, "dropped": 0}
        return window(GOOD, BY_GROUP, check={"details": {"rows": rows}})

    assert gate_of(filtering(after), filtering(before)).decision == decision


@pytest.mark.parametrize(("weight", "size", "decision"), [(650, 600, "open-review"), (10, 920, "pass")])
def test_rows_with_next_to_no_weight_are_lost_but_a_change_of_units_is_not(weight, size, decision):
    def weighted(weight, size):
        figure = rate("tpr", 0.8 * weight, 1000, weight=weight, effective_n=size)
        check = check_record(rolling=True, fingerprint=Fingerprint(method="test/1", digest=str(weight)))
        return record(figure, checks={"lending": check}, policy=[rule(floor=0.7)])

    assert gate_of(weighted(weight, size), weighted(1000, 920)).decision == decision


@pytest.mark.parametrize("action", ["block-release", "open-review", "investigate"])
def test_a_group_that_is_gone_is_never_milder_than_a_review(action):
    policy = rule(by=["g"], max_regression=0.03, action=action)
    assert held(gate_of(window({"a": GOOD["a"]}, policy), window(GOOD, policy)))


@pytest.mark.parametrize(
    ("before", "after", "decision"),
    [((2400, 3000), (0, 25), "open-review"), ((28, 35), (0, 25), "open-review"), ((28, 35), (20, 25), "pass")],
)
def test_a_group_that_falls_under_min_n_is_held_unless_chance_put_it_there(before, after, decision):
    policy = rule(by=["g"], max_regression=0.03, min_n=30)
    assert gate_of(window(GOOD | {"b": after}, policy), window(GOOD | {"b": before}, policy)).decision == decision


def test_tiny_groups_and_rows_with_no_group_come_and_go():
    old = window(GOOD | {"c": (9, 12), None: (80, 100)}, BY_GROUP)
    assert gate_of(window(GOOD | {"d": (1, 4)}, BY_GROUP), old).decision == "pass"


@pytest.mark.parametrize("policy", [[BY_GROUP], [rule(floor=0.7)], []])
def test_eight_rows_cannot_stand_for_thousands(policy):
    gate = gate_of(window({"a": (4, 4), "b": (3, 4)}, *policy), window(GOOD, *policy))
    assert held(gate)
    assert "where the baseline had" in said(gate, "coverage-loss")


def test_a_far_smaller_window_passes_if_it_still_decides():
    loose = rule(by=["g"], max_regression=0.05)
    assert gate_of(window({"a": (1200, 1500), "b": (1200, 1500)}, loose), window(GOOD, loose)).decision == "pass"
