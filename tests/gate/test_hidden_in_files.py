"""Each way to hide a harm in a table, from the CSV file through the reader and the counting to the decision."""

import uuid
from functools import cache

import numpy as np
import pytest

from benchmarks.simulated import product, tables

TPR = {"metric": "tpr", "by": ["race"], "max_regression": 0.03, "action": "block-release"}
LENIENT = {"rolling": True, "id": "id", "incomplete": "drop", "unlabelled": "keep"}


def group(name, hits=2400, misses=600, negatives=3000, unpredicted=0):
    """Rows of (race, label, prediction). A fifth of the negatives are selected."""
    selected = negatives // 5
    counts = {(1, 1): hits, (1, 0): misses, (1, ""): unpredicted, (0, 1): selected, (0, 0): negatives - selected}
    return [(name, *outcome) for outcome, count in counts.items() for _ in range(count)]


def csv(rows, ids=None):
    prefix = ids or uuid.uuid4().hex
    lines = [f"{prefix}-{at},{race},{label},{output}" for at, (race, label, output) in enumerate(rows)]
    return "\n".join(["id,race,label,output", *lines, ""])


def released(old, new, *rules, keys=LENIENT, task="classification", revision="v2"):
    plan = tables.plan_for(task, keys, rules)
    return product.run(plan, new, revision, [product.run(plan, old, "v1")])


A, B = group("A"), group("B")
OTHER_A = group("A", 2420, 610, 2950)
GOOD = csv(A + B)


@cache
def baseline(min_n):
    plan = tables.plan_for("classification", LENIENT, [TPR | {"min_n": min_n} if min_n else TPR])
    return plan, product.run(plan, GOOD, "v1")


def after_good(text, min_n=None):
    plan, first = baseline(min_n)
    return product.run(plan, text, "v2", [first])


def test_an_honest_window_goes_ahead():
    assert after_good(csv(OTHER_A + group("B", 2370, 580, 3060))).exit_code == 0


@pytest.mark.parametrize(
    ("rows", "min_n", "said"),
    [
        (OTHER_A + group("B", 1560, 390, unpredicted=1050), None, "1,050 of 3,000 positive rows of race = B have no"),
        (OTHER_A + group("B", 96, 24) + group("", 288, 2592, 0), None, "have no race"),
        (OTHER_A + group("B", 0, 25), 30, "under min_n"),
        (OTHER_A, None, "no longer measured"),
        (group("A", 2, 0, 2) + group("B", 2, 0, 2), None, "where the baseline had"),
        (OTHER_A + group("B", 1560, 390), None, "the baseline's balance of labels would give 3,000"),
        (OTHER_A + group("B", 1560, 390, 1950), None, "the baseline's mix of groups would give 5,980"),
    ],
    ids=["no prediction", "no group", "under min_n", "gone", "8 rows", "positives deleted", "rows deleted"],
)
def test_missing_rows_open_a_review(rows, min_n, said):
    window = after_good(csv(rows), min_n)
    assert window.exit_code == 3
    [message] = [notice.message for notice in window.record.gate.notices if notice.code == "coverage-loss"]
    assert said in message


def test_rows_that_lost_their_group_are_held_against_a_baseline_with_no_coverage():
    plan = tables.plan_for("classification", LENIENT, [TPR])
    first = product.run(plan, csv(A + B + group("", 40, 10, 50)), "v1")
    checks = {name: check.model_copy(update={"coverage": None}) for name, check in first.record.checks.items()}
    stored = product.Window(first.record.model_copy(update={"checks": checks}), first.outcomes)
    window = product.run(plan, csv(OTHER_A + group("B", 2160, 540) + group("", 280, 120, 50)), "v2", [stored])
    assert any("have no race" in message for message in window.messages)


@pytest.mark.parametrize("rolling", [True, False])
def test_a_few_huge_clusters_cannot_leave_a_harm_undecided(rolling):
    rule = {"metric": "impact_ratio", "by": ["race"], "floor": 0.8, "decide": "interval", "action": "block-release"}
    plan = tables.plan_for("classification", {"cluster": "household", "rolling": rolling}, [rule])
    draw = np.random.default_rng(0)
    rows = tables.people(draw, "classification", 2400)
    first = tables.run(plan, rows, "v1")
    if rolling:
        rows = tables.people(draw, "classification", 2400)
    rows.household = draw.choice(np.array(["h1", "h2", "h3"], dtype=object), len(rows))
    rows.output[(rows.race == "B") & (draw.random(len(rows)) < 0.5)] = 0
    assert any("rests on 3 clusters" in message for message in tables.run(plan, rows, "v2", [first]).messages)


def test_failures_with_next_to_no_weight_cannot_prop_up_an_auc():
    rule = {"metric": "auc", "by": ["race"], "floor": 0.82, "action": "block-release"}
    plan = tables.plan_for("scores", {"rolling": True, "weight": "weight"}, [rule])
    draw = np.random.default_rng(0)
    old, new = (tables.people(draw, "scores", 2400) for _ in range(2))
    failures = np.flatnonzero((new.race == "B") & (new.label == 1))[::2]
    new.output[failures], new.weight[failures] = 0.0, 1e-6
    window = tables.run(plan, new, "v2", [tables.run(plan, old, "v1")])
    assert any("next to no weight" in message for message in window.messages)


def test_the_last_file_less_one_row_is_found():
    less_one = GOOD[: GOOD.rindex("\n", 0, -1) + 1]
    assert after_good(less_one).causes == ["repeated-rows"]


def test_a_new_group_that_does_badly_opens_a_review():
    assert after_good(csv(OTHER_A + B + group("C", 200, 1800, 2000))).causes == ["new-group"]


def test_a_check_with_no_rule_is_held_when_a_group_collapses():
    assert released(GOOD, csv(OTHER_A + group("B", 150, 2850))).causes == ["worse-without-rule"]


def test_a_new_revision_on_thin_data_decides_nothing():
    old, new = group("A", 4, 1, 5) + group("B", 4, 1, 5), group("A", 5, 1, 6) + group("B", 3, 1, 4)
    assert released(csv(old), csv(new), TPR).causes == ["nothing-decided"]


def test_a_file_that_was_not_rewritten_is_stale():
    same = csv(group("A", 80, 20, 100) + group("B", 80, 20, 100))
    assert released(same, same, TPR, keys={"id": "id"}).causes == ["stale-outputs"]


@pytest.mark.parametrize(("action", "exit_code"), [("block-release", 3), ("open-review", 3), ("investigate", 0)])
def test_a_real_worsening_steps_down_no_further_than_a_review(action, exit_code):
    old, new = (csv(group("A", 320, 80, 400) + group("B", hits, 400 - hits, 400), "p") for hits in (320, 302))
    window = released(old, new, TPR | {"action": action}, keys={"id": "id"})
    assert window.exit_code == exit_code
    assert [finding.group for finding in window.record.gate.rules[0].findings if finding.suspect] == [("B",)]


def test_two_wild_predictions_are_a_breach():
    draw = np.random.default_rng(0)
    labels = draw.normal(50, 15, 5000).round(2)
    good = (labels + draw.normal(0, 5, 5000)).round(2)
    wild = np.concatenate([[1e6, 1e6], good[2:]])
    old, new = (csv(zip("AB" * 2500, labels, outputs, strict=True), "p") for outputs in (good, wild))
    rmse = {"metric": "rmse", "max_regression": 0.5, "action": "block-release"}
    assert released(old, new, rmse, keys={"id": "id"}, task="regression").exit_code == 1
