import pytest

from tests.builders import check_record, rate, record
from tests.simulated_runs import judged, ones, rule, run
from trigpoint.core import estimates
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.core.policy import Statistics
from trigpoint.core.record import Artifact, EarlierCheck, Pins, Record

BY_GROUP = rule(by=["g"], max_regression=0.03)
ROLLING = {"rolling": True}


def only(gate):
    (result,) = gate.rules
    return result


def verdicts(gate):
    return {finding.group: finding.verdict for finding in only(gate).findings}


def codes(gate):
    return [notice.code for notice in gate.notices]


def release(before, after, *policy, **changes):
    return judged(run(after, policy=policy, revision="v2", **changes), run(before, policy=policy, **changes)).gate


def earlier(source, **changes):
    check = source.checks["lending"]
    fields = {"record": source.id, "window": source.window, "revision": source.model.revision, "candidate": False}
    return EarlierCheck(check="lending", fingerprint=check.fingerprint, outputs=check.outputs, **fields | changes)


@pytest.mark.parametrize(
    ("hits", "n", "keys", "verdict", "decision", "certain"),
    [
        (80, 100, {"floor": 0.8}, "pass", "pass", None),
        (79, 100, {"floor": 0.8}, "breach", "block-release", False),
        (60, 100, {"floor": 0.8}, "breach", "block-release", True),
        (20, 100, {"ceiling": 0.2}, "pass", "pass", None),
        (21, 100, {"ceiling": 0.2}, "breach", "block-release", False),
        (40, 100, {"ceiling": 0.2}, "breach", "block-release", True),
        (95, 100, {"floor": 0.8, "decide": "interval"}, "pass", "pass", None),
        (82, 100, {"floor": 0.8, "decide": "interval"}, "inconclusive", "pass", None),
        (78, 100, {"floor": 0.8, "decide": "interval"}, "inconclusive", "investigate", None),
        (60, 100, {"floor": 0.8, "decide": "interval"}, "breach", "block-release", True),
        (5, 5, {"floor": 0.8, "decide": "interval"}, "inconclusive", "pass", None),
        (5, 100, {"ceiling": 0.2, "decide": "interval"}, "pass", "pass", None),
        (22, 100, {"ceiling": 0.2, "decide": "interval"}, "inconclusive", "investigate", None),
        (
            82,
            100,
            {"floor": 0.8, "decide": "interval", "on_inconclusive": "open-review"},
            "inconclusive",
            "open-review",
            None,
        ),
    ],
)
def test_floors_and_ceilings(hits, n, keys, verdict, decision, certain):
    gate = judged(record(rate("tpr", hits, n), policy=[rule(**keys)])).gate
    (finding,) = only(gate).findings
    assert (only(gate).verdict, gate.decision, finding.certain) == (verdict, decision, certain)
    assert ("not certain" in finding.message) == (certain is False)


def test_a_ratio_of_exactly_four_fifths_passes_despite_floating_point():
    assert 0.6 / 0.75 < 0.8
    made = run({"a": ones(75, 100), "b": ones(60, 100)}, policy=[rule("impact_ratio", by=["g"], floor=0.8)])
    assert judged(made).gate.decision == "pass"


def test_a_near_miss_shows_the_digits_that_differ():
    gate = judged(record(rate("tpr", 79_999, 100_000), policy=[rule(floor=0.8)])).gate
    assert "is 0.79999, below the floor of 0.80000" in only(gate).findings[0].message


def test_a_figure_without_an_interval_never_passes_by_interval():
    plain = Measurement(check="lending", metric="tpr", value=0.99)
    assert only(judged(record(plain, policy=[rule(floor=0.8, decide="interval")])).gate).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("hits", "verdict", "suspect", "decision"),
    [
        (1700, "pass", False, "pass"),
        (1590, "pass", False, "pass"),
        (1545, "inconclusive", False, "pass"),
        (1535, "inconclusive", True, "open-review"),
        (1480, "breach", False, "block-release"),
    ],
)
def test_a_regression_is_decided_by_its_bounds(hits, verdict, suspect, decision):
    gate = release({"a": ones(1600, 2000)}, {"a": ones(hits, 2000)}, BY_GROUP)
    (finding,) = only(gate).findings
    assert (finding.verdict, finding.suspect, gate.decision, finding.paired) == (verdict, suspect, decision, True)
    assert finding.delta == pytest.approx((hits - 1600) / 2000)


@pytest.mark.parametrize(
    ("action", "decision"),
    [("block-release", "open-review"), ("open-review", "open-review"), ("investigate", "investigate")],
)
def test_a_real_worsening_steps_down_to_a_review_and_never_raises_more_than_a_breach(action, decision):
    strict = rule(action=action, max_regression=0.03)
    assert release({"a": ones(1600, 2000)}, {"a": ones(1535, 2000)}, strict).decision == decision


def test_the_same_outputs_pass_a_regression_rule_however_few():
    made = run({"a": ones(4, 5)}, policy=[BY_GROUP])
    gate = judged(run({"a": ones(4, 5)}, policy=[BY_GROUP]), made).gate
    assert (only(gate).verdict, gate.decision) == ("pass", "pass")


def test_the_same_outputs_scored_differently_are_not_unchanged():
    checks = {"lending": check_record()}
    old, new = (
        record(rate("tpr", hits, 1000), checks=checks, policy=[rule(max_regression=0.03)]) for hits in (900, 500)
    )
    assert judged(new, old).gate.decision == "block-release"


@pytest.mark.parametrize(("hits", "verdict"), [(1300, "breach"), (700, "breach"), (1010, "pass")])
def test_a_move_either_way_counts_without_a_better_direction(hits, verdict):
    either = rule("selection_rate", max_regression=0.05)
    assert only(release({"a": ones(1000, 2000)}, {"a": ones(hits, 2000)}, either)).verdict == verdict


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (4000, 3000, "breach"),
        (4000, 4900, "breach"),
        (3000, 3900, "pass"),
        (3400, 4500, "pass"),
        (3800, 4900, "breach"),
    ],
)
def test_a_figure_with_a_target_regresses_by_its_distance(before, after, verdict):
    toward = rule("tpr_difference", by=["g"], group=["b"], max_regression=0.05)
    sides = [{"a": ones(4000, 5000), "b": ones(hits, 5000)} for hits in (before, after)]
    assert only(release(*sides, toward)).verdict == verdict
    assert only(release(*sides, toward, ids=False)).verdict == verdict


@pytest.mark.parametrize("metric", ["tpr_gap", "tpr_min_ratio", "impact_ratio", "tpr_ratio"])
@pytest.mark.parametrize(("after", "verdict"), [(3000, "breach"), (3990, "pass")])
def test_a_disparity_that_opens_from_parity_is_caught(metric, after, verdict):
    sides = [{"a": ones(4000, 5000), "b": ones(hits, 5000)} for hits in (4000, after)]
    assert only(release(*sides, rule(metric, by=["g"], max_regression=0.03))).verdict == verdict


def test_a_small_group_is_undecided_and_counted_but_raises_nothing():
    gate = release({"a": ones(1600, 2000), "b": ones(5, 5)}, {"a": ones(1601, 2000), "b": ones(5, 5)}, BY_GROUP)
    assert verdicts(gate) == {("a",): "pass", ("b",): "inconclusive"}
    assert (only(gate).verdict, gate.decision, gate.undecided) == ("inconclusive", "pass", 1)
    # With no flips, 0.97 ** n first falls under 0.05 at n = 99.
    assert 99 <= only(gate).findings[1].needed_n <= 110


@pytest.mark.parametrize(("n", "verdict"), [(98, "inconclusive"), (99, "pass")])
def test_no_flips_pass_only_where_a_regression_would_have_shown(n, verdict):
    gate = release({"a": ones(9, 900), "b": ones(50, n)}, {"a": ones(10, 900), "b": ones(50, n)}, BY_GROUP)
    assert verdicts(gate)["b",] == verdict


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("metric", ["tpr", "ppv", "tpr_gap", "tpr_min_ratio", "tpr_ratio", "impact_ratio"])
@pytest.mark.parametrize(("before", "after"), [(5, 5), (5, 2), (1, 1), (2, 5)])
def test_five_samples_neither_pass_nor_alarm(metric, before, after, ids):
    policy = [rule(metric, by=["g"], max_regression=0.03)]
    old = run({"a": ones(5, 5), "b": ones(before, 5)}, {"c": ones(1, 5)}, ids=ids, policy=policy)
    new = run({"a": ones(5, 5), "b": ones(after, 5)}, {"c": ones(2, 5)}, ids=ids, policy=policy)
    gate = judged(new, old).gate
    assert (only(gate).verdict, gate.decision) == ("inconclusive", "pass")


def test_on_inconclusive_makes_a_rule_strict():
    strict = rule(max_regression=0.03, on_inconclusive="open-review")
    assert release({"a": ones(4, 5)}, {"a": ones(5, 5)}, strict).decision == "open-review"


def test_a_breach_outranks_the_other_groups():
    before = {"a": ones(1600, 2000), "b": ones(4, 5), "c": ones(900, 1000)}
    gate = release(before, before | {"c": ones(700, 1000)}, BY_GROUP)
    assert verdicts(gate) == {("a",): "pass", ("b",): "inconclusive", ("c",): "breach"}
    assert only(gate).verdict == "breach"
    assert only(gate).findings[2].message.startswith("True positive rate for g = c fell from 0.900 to 0.700")


def test_min_n_lists_smaller_groups_as_not_judged():
    gate = judged(run({"a": ones(90, 100), "b": ones(0, 5)}, policy=[rule(by=["g"], floor=0.8, min_n=30)])).gate
    assert (verdicts(gate), gate.decision) == ({("a",): "pass", ("b",): "not-judged"}, "pass")


def test_min_n_takes_small_groups_out_of_a_gap():
    groups = {"a": ones(90, 100), "b": ones(85, 100), "c": ones(0, 5)}
    gate = judged(run(groups, policy=[rule("tpr_gap", by=["g"], ceiling=0.1, min_n=30)])).gate
    assert verdicts(gate) == {(): "pass", ("c",): "not-judged"}
    assert only(gate).findings[0].value == pytest.approx(0.05)


def test_min_n_lets_a_gap_regress_visibly():
    before = {"a": ones(900, 1000), "b": ones(880, 1000), "c": ones(0, 5)}
    narrow = rule("tpr_gap", by=["g"], max_regression=0.03, min_n=30)
    assert release(before, before | {"b": ones(600, 1000)}, narrow).decision == "block-release"


@pytest.mark.parametrize(
    "empty",
    [
        rule(by=["g"], floor=0.1, min_n=500),
        rule("tpr_gap", by=["g"], ceiling=0.9, min_n=50),
        rule("fpr", ceiling=0.5),
        rule(by=["g"], group=["nobody"], floor=0.1),
        rule(by=["other"], floor=0.1),
        rule(of={"class": "2"}, floor=0.1),
        rule(max_regression=0.03),
    ],
)
def test_a_rule_with_nothing_to_judge_raises_its_full_action(empty):
    gate = judged(run({"a": ones(90, 100), "b": ones(5, 5)}, policy=[empty])).gate
    assert (only(gate).verdict, gate.decision) == ("no-evidence", "block-release")


def test_an_undefined_group_keeps_a_rule_from_passing():
    gate = judged(run({"a": ones(90, 100)}, {"b": ones(0, 9)}, policy=[rule(by=["g"], floor=0.8)])).gate
    assert (only(gate).verdict, gate.undecided) == ("inconclusive", 1)


def test_rows_without_a_group_are_judged_on_their_own_rate_but_in_no_comparison():
    groups = {"a": ones(90, 100), "b": ones(90, 100), None: ones(10, 100)}
    gate = judged(run(groups, policy=[rule("impact_ratio", by=["g"], floor=0.8), rule(by=["g"], floor=0.8)])).gate
    assert [result.verdict for result in gate.rules] == ["pass", "breach"]


def test_a_group_is_found_whatever_the_order_of_by():
    cell = rate("tpr", 10, 100, by=("race", "sex"), group=("Asian", "F"))
    gate = judged(record(cell, policy=[rule(by=["sex", "race"], group=["F", "Asian"], floor=0.8)])).gate
    assert only(gate).verdict == "breach"


@pytest.mark.parametrize("kept", [BY_GROUP, rule(by=["g"], floor=0.5), rule("tpr_gap", by=["g"], ceiling=0.5)])
@pytest.mark.parametrize("negatives", [None, {"c": ones(0, 9)}])
def test_a_group_that_is_gone_or_undefined_is_suspect(kept, negatives):
    groups = {"a": ones(1600, 2000), "b": ones(1600, 2000)}
    old = run(groups | {"c": ones(60, 100)}, check=ROLLING, policy=[kept])
    gate = judged(run(groups, negatives, check=ROLLING, policy=[kept]), old).gate
    assert (verdicts(gate)["c",], gate.decision) == ("inconclusive", "open-review")


def test_a_new_group_is_undecided():
    old = run({"a": ones(16_000, 20_000)}, check=ROLLING, policy=[BY_GROUP])
    gate = judged(run({"a": ones(16_000, 20_000), "b": ones(5, 9)}, check=ROLLING, policy=[BY_GROUP]), old).gate
    assert (verdicts(gate), gate.decision) == ({("a",): "pass", ("b",): "inconclusive"}, "pass")


@pytest.mark.parametrize(("value", "decision"), [(0.89, "pass"), (0.5, "open-review")])
def test_a_figure_without_an_interval_is_suspect_when_it_looks_too_bad(value, decision):
    old, new = (
        record(
            Measurement(check="lending", metric="tpr", value=each, better="higher"), policy=[rule(max_regression=0.03)]
        )
        for each in (0.9, value)
    )
    gate = judged(new, old).gate
    assert (only(gate).verdict, gate.decision) == ("inconclusive", decision)


@pytest.mark.parametrize(("hits", "decision"), [(90, "incomplete"), (10, "block-release")])
def test_a_failed_check_is_incomplete_unless_another_blocks(hits, decision):
    checks = {"lending": check_record(), "chat": check_record(status="failed", error="it crashed")}
    policy = [rule(floor=0.8), rule(check="chat", floor=0.8)]
    gate = judged(record(rate("tpr", hits, 100), rate("tpr", 99, 100, check="chat"), checks=checks, policy=policy)).gate
    assert (gate.decision, gate.failed, gate.rules[1].verdict) == (decision, ("chat",), "no-evidence")


def test_a_check_that_measured_nothing_is_incomplete():
    counted = estimates.count(Subject(check="lending", metric="count"), 0)
    assert judged(record(counted, rate("tpr", 0, 0))).gate.decision == "incomplete"
    assert judged(record().model_copy(update={"checks": {}, "measurements": ()})).gate.decision == "block-release"


@pytest.mark.parametrize(
    "moved",
    [
        {"rows": "other"},
        {"rows": "other", "check": ROLLING},
        {"check": {"tool": "aif360"}},
        {"check": {"artifacts": {"lock": Artifact(sha256="1" * 64, size=1)}}},
        {"check": {"pins": Pins(data={"where": "x"})}},
        {"check": {"pins": Pins(instrument={"judge": "other"})}},
    ],
)
def test_an_incomparable_check_earns_no_pass(moved):
    groups = {"a": ones(90, 100)}
    gate = judged(run(groups, policy=[rule(floor=0.8)], **moved), run(groups)).gate
    assert (gate.decision, codes(gate)) == ("open-review", ["incomparable"])
    gate = judged(run(groups, policy=[BY_GROUP], **moved), run(groups)).gate
    assert (only(gate).verdict, gate.decision) == ("no-evidence", "block-release")


def test_a_model_pin_keeps_a_check_comparable():
    new = run({"a": ones(91, 100)}, check={"pins": Pins(model={"threshold": 0.4})})
    assert judged(new, run({"a": ones(90, 100)})).gate.decision == "pass"


def test_a_dropped_check_opens_a_review():
    gate = judged(record(rate("tpr", 9, 10)), record(rate("tpr", 9, 10), rate("acc", 9, 10, check="bench"))).gate
    assert (gate.decision, codes(gate)) == ("open-review", ["check-dropped"])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"window": "Q3", "rows": "Q3"}, []),
        ({"window": "Q3", "rows": "Q2"}, ["repeated-rows"]),
        ({"window": "Q3", "rows": "Q1"}, ["repeated-rows"]),
        ({"window": "Q3", "rows": "Q1", "check": {}}, ["repeated-rows"]),
        ({"window": "Q2", "rows": "Q2"}, []),
        ({"window": "Q3", "rows": "Q2", "candidate": True}, []),
    ],
)
def test_rolling_data_must_bring_new_rows(changes, expected):
    first, second = (run({"a": ones(90, 100)}, rows=name, window=name, check=ROLLING)[0] for name in ("Q1", "Q2"))
    gate = judged(
        run({"a": ones(91, 100)}, **{"check": ROLLING} | changes), first, [earlier(first), earlier(second)]
    ).gate
    assert (codes(gate), gate.decision) == (expected, "open-review" if expected else "pass")


def test_running_a_window_twice_does_not_launder_repeated_rows():
    first, again = (run({"a": ones(90, 100)}, window=name, check=ROLLING)[0] for name in ("Q1", "Q2"))
    third = run({"a": ones(90, 100)}, window="Q2", check=ROLLING)
    assert codes(judged(third, first, [earlier(first), earlier(again)]).gate) == ["repeated-rows"]


def test_a_new_revision_with_an_earlier_ones_outputs_is_reviewed():
    first, second = run({"a": ones(90, 100)})[0], run({"a": ones(91, 100)}, revision="v2")[0]
    stale = run({"a": ones(91, 100)}, revision="v3")
    gate = judged(stale, first, [earlier(first), earlier(second)]).gate
    assert (gate.decision, codes(gate)) == ("open-review", ["stale-outputs"])
    assert judged(stale, first, [earlier(first), earlier(second, candidate=True)]).gate.decision == "pass"
    again = run({"a": ones(91, 100)}, revision="v2")
    assert judged(again, first, [earlier(first), earlier(second), earlier(stale[0])]).gate.decision == "pass"


def test_a_rule_that_the_plan_dropped_or_loosened_still_applies():
    old = record(rate("tpr", 90, 100), policy=[rule(floor=0.8)])
    gate = judged(record(rate("tpr", 70, 100), policy=[rule(floor=0.5)]), old).gate
    assert [(each.origin, each.verdict) for each in gate.rules] == [("plan", "pass"), ("baseline", "breach")]
    assert gate.decision == "block-release"


def test_a_new_baseline_is_judged_by_its_own_plan_alone():
    both = rule(floor=0.5, max_regression=0.01)
    old = run({"a": ones(90, 100)}, policy=[rule(floor=0.8)])
    result = judged(run({"a": ones(140, 200)}, policy=[both, BY_GROUP], as_baseline=True), old)
    assert (result.gate.decision, result.gate.skipped, result.gate.notices) == ("pass", (both.id, BY_GROUP.id), ())
    assert [finding.bound for finding in only(result.gate).findings] == ["floor"]
    assert result.diff.incomparable == ("lending",)


def borderline(*, old_statistics=None, new_statistics=None, shared=(), added=()):
    """Seven falls in 100 and no rise: p is 1 / 128, so at 0.035 the alarm survives a family of four and no more."""
    policy = [rule(by=["g"], group=["a"], max_regression=0.03), *shared]
    others = {f"x{index}": ones(50, 100) for index in range(9)}
    old = run({"a": ones(90, 100)} | others, policy=policy, statistics=old_statistics or Statistics())
    moved = {group: ones(70, 100) for group in others}
    new = run({"a": ones(83, 100)} | moved, policy=[*policy, *added], statistics=new_statistics or Statistics())
    return judged(new, old).gate.decision


def test_the_family_is_the_policys_rules():
    assert borderline() == "open-review"
    assert borderline(shared=[BY_GROUP]) == "pass"


def test_a_rate_and_its_complement_are_one_hypothesis():
    three = [
        rule(metric, by=["g"], group=[f"x{index}"], max_regression=0.03)
        for index in range(3)
        for metric in ("tpr", "fnr")
    ]
    assert borderline(shared=three) == "open-review"


def test_windows_spread_the_error_only_once_the_baseline_has_them():
    year = Statistics(windows=12)
    assert borderline(old_statistics=year, new_statistics=year) == "pass"
    assert borderline(new_statistics=year) == "open-review"
    assert borderline(new_statistics=Statistics(alpha=1e-9)) == "open-review"


def test_rules_added_to_the_plan_do_not_dilute_the_baselines():
    assert borderline(added=[BY_GROUP]) == "open-review"


def test_an_assessed_record_survives_its_stored_form():
    groups = {"a": ones(0, 50), "b": ones(1, 1), "c": ones(20, 40)}
    policy = [rule(metric, by=["g"], floor=0.1, max_regression=0.03) for metric in ("tpr_ratio", "impact_ratio", "ppv")]
    result = judged(run(groups | {"a": ones(1, 50)}, policy=policy), run(groups | {"a": ones(2, 50)}, policy=policy))
    assert Record.model_validate(result.to_json()) == result
