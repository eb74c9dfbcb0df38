"""The built-in metrics, functions, values, control and memberships, against other libraries and closed forms."""

import math
from collections import Counter

import numpy as np
import pandas
import pytest
from fairlearn import metrics as fair
from pytest import approx
from scipy import stats
from sklearn import metrics as learn
from statsmodels.stats.contingency_tables import StratifiedTable

from tests.tables import InProcess, Run, refusal
from trigpoint.adapters.interface import Context
from trigpoint.adapters.tabular.memberships import list_items
from trigpoint.core.errors import CheckFailed
from trigpoint.system.pace import headway_in

SCORED = {"label": "y", "score": "s", "threshold": 0.5, "sensitive": ["g"]}
BERKELEY = {
    "A": ((512, 313), (89, 19)),
    "B": ((353, 207), (17, 8)),
    "C": ((120, 205), (202, 391)),
    "D": ((138, 279), (131, 244)),
    "E": ((53, 138), (94, 299)),
    "F": ((22, 351), (24, 317)),
}
"""Admitted and rejected, men and then women, in the six largest departments (Bickel, Hammel and O'Connell, 1975)."""
ADMISSIONS = {"prediction": "admitted", "sensitive": ["sex"], "rationale": "Applicants choose their department."}
FUNCTIONS = """
import numpy as np

def mean_of_scores(y, s):
    return s.mean()

def share_right(y, p):
    return (y == p).mean()

def missed(y, p, loan_amount, kind, sample_weight):
    return np.average(loan_amount * (y > p) * (kind == "car"), weights=sample_weight)

def per_positive(y, p):
    return int((y & p).sum()) / int(y.sum())
"""


@pytest.fixture(scope="module")
def people():
    draw = np.random.default_rng(0)
    score = draw.random(600).round(2)
    columns = {"s": score, "y": (draw.random(600) < score**2).astype(int), "g": draw.choice(["a", "b"], 600)}
    columns |= {"w": draw.integers(1, 5, 600) / 2, "amount": draw.integers(1, 900, 600)}
    columns |= {"kind": draw.choice(["car", "home"], 600), "old": draw.random(600).round(1), "poor": score < 0.3}
    return pandas.DataFrame(columns | {"p": (score >= 0.5).astype(int)})


@pytest.fixture
def run(tmp_path):
    (tmp_path / "own.py").write_text(FUNCTIONS)

    def measure(frame, name="t.csv", **settings):
        if name.endswith(".parquet"):
            frame.to_parquet(tmp_path / name)
        else:
            frame.to_csv(tmp_path / name, index=False)
        return Run(tmp_path / name, worker=InProcess(tmp_path) if "metrics" in settings else None, **settings)

    return measure


def level(run, metric, by, group, **of):
    return run.figures["c", metric, (by,), (group,), tuple(sorted(of.items()))]


@pytest.mark.parametrize("weight", [None, "w"])
def test_built_in_metrics_equal_scikit_learns(run, people, weight):
    ours = run(people, **SCORED, weight=weight, costs={"fp": 20, "fn": "amount", "tp": -1})
    for group, rows in people.groupby("g"):
        weights = rows.w if weight else None
        costs = 20 * (rows.y < rows.p) + rows.amount * (rows.y > rows.p) - (rows.y & rows.p)
        expected = {
            "mcc": learn.matthews_corrcoef(rows.y, rows.p, sample_weight=weights),
            "average_precision": learn.average_precision_score(rows.y, rows.s, sample_weight=weights),
            "log_loss": learn.log_loss(rows.y, rows.s, sample_weight=weights),
            "brier": learn.brier_score_loss(rows.y, rows.s, sample_weight=weights),
            "mean_cost": np.average(costs, weights=weights),
        }
        for metric, value in expected.items():
            figure = ours.get(metric, group)
            assert figure.value == approx(value, abs=1e-9), metric
            assert figure.ci[0] < value < figure.ci[1], metric
            assert figure.better == ("higher" if metric in ("mcc", "average_precision") else "lower")


def test_a_group_with_no_positives_has_no_mcc_or_average_precision(run, people):
    metrics = ["matthews_corrcoef", "average_precision_score", "recall_score", "own.py:per_positive"]
    ours = run(people.assign(y=people.y * (people.g == "a")), **SCORED, metrics=metrics)
    for metric in ("mcc", "average_precision", *metrics[:3], "per_positive"):
        assert ours(metric, "a") > 0
        assert ours(metric, "b") is None and ours.get(metric, "b").reason, metric


def test_mean_squared_error_takes_the_scores(run, people):
    on_decisions = {"function": "mean_squared_error", "takes": "prediction", "name": "errors"}
    ours = run(people, **SCORED, metrics=["mean_squared_error", on_decisions])
    assert ours("mean_squared_error") == approx(learn.mean_squared_error(people.y, people.s))
    assert ours("errors") == approx(learn.mean_squared_error(people.y, people.p))
    assert ours.get("mean_squared_error").better == "lower"


def test_a_function_gets_its_columns_and_the_weights(run, people):
    metric = {"function": "own.py:missed", "columns": ["Loan amount", "kind"]}
    ours = run(people.rename(columns={"amount": "Loan amount"}), **SCORED, weight="w", metrics=[metric])
    rows = people[people.g == "b"]
    assert ours("missed", "b") == approx(
        np.average(rows.amount * (rows.y > rows.p) * (rows.kind == "car"), weights=rows.w)
    )
    assert ours.get("missed", "b").better is None  # a direction is never guessed


def test_a_function_that_cannot_take_the_weights_fails_the_check(run, people):
    with pytest.raises(CheckFailed, match="takes no sample_weight"):
        run(people, **SCORED, weight="w", metrics=["own.py:share_right"])


def test_a_functions_interval_is_the_one_that_its_closed_form_gives(run, people):
    resampled = {"function": "own.py:mean_of_scores", "takes": "score", "resamples": 2000}
    ours = run(people, **SCORED, metrics=[resampled, "own.py:share_right"])
    right = (people.y == people.p).mean()
    assert math.sqrt(ours.get("mean_of_scores").variance) == approx(stats.sem(people.s), rel=0.05)
    assert 1 <= ours.get("share_right").variance / (right * (1 - right) / 600) < 1.1  # it takes the steeper slope


def test_resamples_are_of_whole_clusters(run, people):
    copies = pandas.concat([people.head(100).assign(person=range(100))] * 9)
    metric = {"function": "own.py:mean_of_scores", "takes": "score", "resamples": 500}
    figure = run(copies, **SCORED, cluster="person", metrics=[metric]).get("mean_of_scores")
    assert math.sqrt(figure.variance) == approx(stats.sem(people.s.head(100)), rel=0.1)


def test_resamples_do_not_depend_on_the_order_of_the_rows(run, people):
    table, metric = people.assign(id=range(600)), {"function": "own.py:mean_of_scores", "takes": "score"}
    first, second = (run(each, **SCORED, id="id", metrics=[metric]) for each in (table, table[::-1]))
    assert first.get("mean_of_scores", "a") == second.get("mean_of_scores", "a")


def test_long_work_says_how_far_it_has_got(run, people, monkeypatch):
    said = []
    monkeypatch.setattr(InProcess, "progress", lambda self, message: said.append(message))
    clock = iter(range(10**6))
    monkeypatch.setattr("time.monotonic", lambda: next(clock) / 10)
    run(people, **SCORED, metrics=[{"function": "own.py:mean_of_scores", "takes": "score"}])
    shares = [headway_in(line).share for line in said if line.startswith("finding the intervals of")]
    assert len(shares) > 10 and shares == sorted(shares) and 0.9 < shares[-1] <= 1


def test_ece_does_not_call_a_small_calibrated_group_worse(run):
    draw = np.random.default_rng(0)
    groups = np.concatenate([np.repeat(np.arange(1, 41), 50), np.zeros(5000, dtype=int)])
    score = draw.random(len(groups)).round(3)
    frame = pandas.DataFrame({"g": [f"g{each}" for each in groups], "s": score, "y": draw.random(len(score)) < score})
    ours = run(frame, label="y", score="s", sensitive=["g"])
    small = [ours.get("ece", f"g{group}") for group in range(1, 41)]
    assert Counter(each.value > ours("ece", "g0") for each in small)[True] <= 4
    assert Counter(each.ci[0] > 0 for each in small)[True] <= 2
    assert not ours.get("ece_gap", by="g").certain


def test_ece_of_a_large_group_is_the_mean_distance_of_its_bins(run):
    """Half the rows score 0.25 and half 0.85, and half of each are positive."""
    frame = pandas.DataFrame({"s": [0.25, 0.25, 0.85, 0.85] * 5000, "y": [0, 1] * 10_000})
    assert run(frame, label="y", score="s")("ece") == approx((0.25 + 0.35) / 2, abs=0.001)


def test_values_need_no_label_or_prediction(run, people):
    ours = run(people, sensitive=["g"], values={"wer": {"better": "lower", "weight": "amount", "column": "s"}})
    for group, rows in people.groupby("g"):
        assert ours("wer", group) == approx(np.average(rows.s, weights=rows.amount))
    assert ours("wer_gap", by="g") == approx(abs(ours("wer", "a") - ours("wer", "b")))
    assert ours.get("wer").better == "lower" and ours.get("wer").ci
    assert ours.measured.provides == ("fairness_metrics",)


@pytest.fixture(scope="module")
def berkeley():
    rows = [
        (department, sex, admitted)
        for department, sexes in BERKELEY.items()
        for sex, counts in zip(("men", "women"), sexes, strict=True)
        for admitted, count in zip((1, 0), counts, strict=True)
        for _ in range(count)
    ]
    return pandas.DataFrame(rows, columns=["department", "sex", "admitted"])


def test_berkeleys_disparity_goes_once_the_department_is_allowed_for(run, berkeley):
    ours = run(berkeley, **ADMISSIONS, control=["department"])
    adjusted = ours.get("adjusted_impact_ratio", "women")
    assert ours("impact_ratio", "women") == approx(0.682, abs=0.0005)
    assert adjusted.value >= 1 and not adjusted.certain
    theirs = StratifiedTable([np.array([women, men]) for men, women in BERKELEY.values()])
    assert adjusted.value == approx(theirs.riskratio_pooled, abs=1e-12)
    assert level(ours, "impact_ratio", "sex", "men", department="A").value == approx((512 / 825) / (89 / 108))
    assert level(ours, "impact_ratio", "sex", "women", department="C").value == approx((202 / 593) / (120 / 325))
    assert "separated_groups" not in ours.warnings


def test_with_one_level_the_adjusted_interval_is_katzs(run, berkeley):
    ours = run(berkeley[berkeley.department == "C"], **ADMISSIONS, control=["department"])
    ratio, error = (202 / 593) / (120 / 325), math.sqrt(1 / 202 - 1 / 593 + 1 / 120 - 1 / 325)
    expected = [ratio * math.exp(side * 1.96 * error) for side in (-1, 1)]
    assert ours.get("adjusted_impact_ratio", "women").ci == approx(expected, rel=0.001)


def test_levels_equal_metricframe_with_control_features(run, people):
    ours = run(people, **SCORED, control=["kind"], rationale="The kind of loan is the applicant's choice.")
    metrics = {"selection_rate": fair.selection_rate, "tpr": learn.recall_score, "mcc": learn.matthews_corrcoef}
    theirs = fair.MetricFrame(
        metrics=metrics, y_true=people.y, y_pred=people.p, sensitive_features=people.g, control_features=people.kind
    )
    for metric in metrics:
        for (kind, group), value in theirs.by_group[metric].items():
            assert level(ours, metric, "g", group, kind=kind).value == approx(value)
        for kind, gap in theirs.difference()[metric].items():
            assert ours.figures["c", f"{metric}_gap", ("g",), (), (("kind", kind),)].value == approx(gap)


def test_the_rationale_must_speak_of_the_factor(run, berkeley, tmp_path):
    ours = run(berkeley, **ADMISSIONS | {"rationale": "Equal chances."}, control=["department"])
    assert 'does not mention "department"' in refusal(ours.adapter.metrics, ours.settings, Context("c", tmp_path))


@pytest.mark.parametrize("factor", ["sex", "admitted"])
def test_neither_the_group_nor_the_decision_can_be_a_factor(run, berkeley, factor):
    assert "would hide any disparity" in refusal(run, berkeley, **ADMISSIONS, control=[factor])


def test_memberships_equal_each_identity_taken_alone(run, people):
    ours = run(people, **SCORED | {"sensitive": []}, memberships={"identity": {"columns": ["old", "poor"]}})
    for name, has in (("old", people.old >= 0.5), ("poor", people.poor)):
        sets = {"auc": has, "bpsn_auc": has != (people.y == 1), "bnsp_auc": has == (people.y == 1)}
        for metric, rows in sets.items():
            assert ours(metric, name, by="identity") == approx(learn.roc_auc_score(people.y[rows], people.s[rows]))
        assert ours("count", name, by="identity") == has.sum()
    assert ours("count") == 600


def test_twenty_four_columns_and_a_column_of_lists_give_the_same_groups(run, people):
    names = [f"identity_{number:02}" for number in range(24)]
    shares = pandas.DataFrame(np.random.default_rng(1).random((600, 24)).round(2) ** 3, columns=names)
    shares.iloc[:100] = np.nan  # as in Jigsaw's data, where most comments were not annotated
    tags = [[name for name in names if row[name] >= 0.5] for _, row in shares.iterrows()]
    settings = {"label": "y", "prediction": "p"}
    wide = run(people.join(shares), **settings, memberships={"identity": {"columns": names}})
    listed = run(people.assign(tags=tags), "t.parquet", **settings, memberships={"identity": {"column": "tags"}})
    assert {key.group for key in listed.figures if key.metric == "count"} == {(), *((name,) for name in names)}
    assert {key: each.value for key, each in wide.figures.items()} == {
        key: each.value for key, each in listed.figures.items()
    }


@pytest.mark.parametrize("text", ['["a b", "c"]', "['a b' 'c']", "[a b, c, NULL]", "a b; c", "a b|c", '{"a b",c}'])
def test_a_list_is_read_as_programs_write_it(text):
    assert list_items(text) == {"a b", "c"}


def test_a_difference_of_overlapping_identities_allows_for_their_shared_rows(run):
    """Shared rows can make two rates move apart as well as together, so no interval is narrower for them."""
    draw = np.random.default_rng(0)
    frame = pandas.DataFrame({name: (draw.random(2000) < 0.7) * 1 for name in ("p", "a", "b")})
    ours = run(frame, prediction="p", memberships={"identity": {"columns": ["a", "b"]}}, reference={"identity": "b"})
    a, b = (ours.get("selection_rate", name, by="identity") for name in "ab")
    low, high = ours.get("selection_rate_difference", "a", by="identity").ci
    assert a.clustering.shared == approx(0.7, abs=0.05)
    assert (high - low) / 2 >= 1.96 * math.sqrt(sum(each.value * (1 - each.value) / each.n for each in (a, b)))
