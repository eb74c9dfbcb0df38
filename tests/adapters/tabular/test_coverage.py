"""A table's account of the rows that reached its figures, and of those that did not."""

import numpy as np
import pandas as pd
import pytest

from tests.tables import Run, write

POSITIVES, NEGATIVES = ("fn", "tp"), ("tn", "fp")


def account(run, *by):
    entries = [each for each in run.measured.coverage.groups if each.by == by]
    return {(*each.group, each.states): (each.counted, each.lost) for each in entries}


def test_rows_with_no_prediction_are_listed_under_their_group_and_label(tmp_path):
    path = write(tmp_path / "t.csv", y="1,0,1,1,1,1,1", p="1,0,1,,,,0", g="a,a,b,b,b,c,")
    run = Run(path, label="y", prediction="p", sensitive=["g"], incomplete="drop")
    assert account(run) == {(POSITIVES,): (3, {"no_prediction": 3}), (NEGATIVES,): (1, {})}
    assert account(run, "g") == {
        ("a", POSITIVES): (1, {}),
        ("a", NEGATIVES): (1, {}),
        ("b", POSITIVES): (1, {"no_prediction": 2}),
        ("c", POSITIVES): (0, {"no_prediction": 1}),
        (None, POSITIVES): (0, {"no_group": 1}),
    }


@pytest.mark.parametrize("unlabelled", ["keep", "drop"])
def test_unlabelled_rows_are_lost_to_the_metrics_that_need_a_label(tmp_path, unlabelled):
    path = write(tmp_path / "t.csv", y="1,0,,1", p="1,0,1,1", g="a,a,a,b")
    run = Run(path, label="y", prediction="p", sensitive=["g"], unlabelled=unlabelled)
    assert account(run, "g")["a", ()] == (0, {"no_label": 1})
    exempt = set(run.measured.coverage.needs_no_label)
    assert ({"selection_rate", "impact_ratio"} <= exempt) == (unlabelled == "keep")
    assert not {"tpr", "equalized_odds_difference"} & exempt


def test_zero_weight_and_blank_cluster_are_losses(tmp_path):
    path = write(tmp_path / "t.csv", p="1,0,0,0,1", w="1,0,,1,1", who="x,x,y,,z")
    run = Run(path, prediction="p", weight="w", cluster="who", incomplete="drop")
    assert account(run) == {(("unselected", "selected"),): (2, {"no_id": 1, "no_weight": 2})}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("unlabelled", ["keep", "drop"])
def test_every_split_accounts_for_every_row_that_is_not_filtered(tmp_path, task, unlabelled):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.integers(0, 2, 500) for name in ("y", "p", "g", "site")})
    frame["age"] = random.integers(20, 60, 500)
    frame = frame.mask(random.random(frame.shape) < 0.1)
    frame.to_csv(tmp_path / "t.csv", index=False)
    groups = {"sensitive": ["g", "age"], "bins": {"age": [40]}, "intersections": True}
    policies = {"incomplete": "drop", "unlabelled": unlabelled, "where": {"site": "1"}}
    run = Run(tmp_path / "t.csv", task=task, label="y", prediction="p", **groups, **policies)
    rows = frame[frame.site == 1]
    for by in [(), ("g",), ("age",), ("g", "age")]:
        entries = account(run, *by).values()
        assert sum(counted for counted, _ in entries) == len(rows.dropna(subset=["y", "p", *by]))
        assert sum(counted + sum(lost.values()) for counted, lost in entries) == len(rows)
        assert sum(lost.get("no_prediction", 0) for _, lost in entries) == rows.p.isna().sum()
