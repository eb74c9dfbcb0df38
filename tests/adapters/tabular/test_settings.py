"""Decisions from scores, bins, late labels, references, users' metrics, and the warnings."""

import pickle
from functools import partial

import numpy as np
import pytest
from pytest import approx

import trigpoint
from tests.tables import InProcess, Run, measure, plan, refusal, write
from trigpoint.core.errors import CheckFailed
from trigpoint.core.measurement import Measurement
from trigpoint.core.policy import Rule
from trigpoint.registry.store import Registry


@pytest.fixture
def table(tmp_path):
    return partial(measure, tmp_path)


def confusions(**groups):
    """Columns from each group's counts of tn, fp, fn and tp."""
    rows = [(at // 2, at % 2, g) for g, counts in groups.items() for at, n in enumerate(counts) for _ in range(n)]
    return dict(zip("ypg", zip(*rows, strict=True), strict=True))


@pytest.mark.parametrize(
    ("cut", "selected", "tied"),
    [
        ({"threshold": 0.5}, 4, False),
        ({"top_k": 1}, 1, False),
        ({"top_k": 2}, 4, True),
        ({"top_k": 2, "ties": "exclude"}, 1, True),
        ({"top_k": 99}, 6, False),
        ({"top_percent": 99}, 5, False),
        ({"top_percent": 1}, 0, False),
        ({"thresholds": {"g": {"a": 0.9, "b": 0.1}}}, 4, False),
        ({"thresholds": {"g": {"a": 0.9}}, "threshold": 0.2}, 3, False),
    ],
)
def test_scores_become_decisions(table, cut, selected, tied):
    run = table(cut, s=".9,.5,.5,.5,.2,.1", g="a,a,a,b,b,b")
    assert (run("selection_rate"), "ties_at_cut" in run.warnings) == (approx(selected / 6), tied)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"threshold": 0.5, "top_k": 1}, "Keep one"),
        ({"thresholds": {"g": {"a": 0.5}}}, '"b" has no threshold'),
        ({"thresholds": {"g": {"c": 0.5}}, "threshold": 0.5}, 'no group "c"'),
        ({"reference": {"g": "c"}}, 'no group "c"'),
        ({"bins": {"age": [1]}}, "not a sensitive attribute"),
        ({"where": {"g": "c"}}, 'has "c" under "g"'),
        ({"positive": "paid"}, 'positive class "paid"'),
        ({"favourable": "2"}, "Name one"),
        ({"metrics": ["roc_auc_scor"]}, '"roc_auc_score"'),
        ({"rationale": " "}, "no rationale"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(table, settings, words):
    assert words in refusal(table, settings, s=".9,.1", y="1,0", g="a,b")


def test_each_edge_starts_a_bin(table):
    run = table({"bins": {"g": [25, 45]}}, p="1,1,0,0,1", g="24.9,25,44,45,")
    counts = {key.group[0]: each.value for key, each in run.figures.items() if key.metric == "count" and key.group}
    assert counts == {"under 25": 1, "25 to under 45": 2, "45 and over": 1, None: 1}


def test_the_baseline_freezes_quantile_edges_and_the_reference(table):
    settings = {"bins": {"g": {"quantiles": 2}}, "rolling": True}
    first = table(settings, p="1,0,1,0,1", g="1,2,3,4,5")
    later = table(settings | {"baseline": first}, p="1,0,1,0,1", g="0,0,1,2,9")
    assert (later("count", "under 3"), later.get("selection_rate_ratio", "under 3").formula.reference) == (
        4,
        ("3 and over",),
    )
    assert later.prepared.pins == first.prepared.pins


def test_thousands_of_values_are_not_groups(table):
    assert "bins: {g: {quantiles: 4}}" in refusal(table, p=[0, 1] * 1000, g=range(2000))


def test_performance_alone_needs_no_attribute_and_no_rationale(table):
    run = table({"rationale": None}, y="1,0,1,0", p="1,0,0,0")
    assert (run("accuracy"), {key.by for key in run.figures}, run.measured.provides) == (0.75, {()}, ())


def test_unlabelled_rows_count_in_selection_only(table):
    columns = {"y": "1,0,,,1,0", "p": "1,0,1,1,0,0", "g": "a,a,a,a,b,b"}
    assert 'line 4: "y" is empty' in refusal(table, **columns)
    run = table({"unlabelled": "keep"}, **columns)
    assert [run(name, "a") for name in ("selection_rate", "label_coverage", "accuracy")] == [0.75, 0.5, 1]
    run = table({"unlabelled": "drop"}, **columns)
    assert (run("selection_rate", "a"), run.rows["dropped"], "dropped_rows" in run.warnings) == (0.5, 2, True)


def test_labels_for_the_approved_alone_give_no_error_rates(table):
    columns = {"y": "1,0,,1,1,", "p": "1,1,0,1,1,0", "g": "a,a,a,b,b,b"}
    run = table({"unlabelled": "keep", "metrics": ["recall_score"]}, **columns)
    for metric in ("tpr", "fpr", "fnr", "accuracy", "f1", "recall_score"):
        assert run.get(metric, "a").reason == "only rows that were predicted positive have labels"
    assert (run("ppv", "a"), run("equalized_odds_difference", by="g"), run("balanced_accuracy")) == (0.5, None, None)
    assert "selective_labels" in run.warnings
    assert "would make the error rates look perfect" in refusal(table, {"unlabelled": "drop"}, **columns)


def test_psi_is_taken_over_the_baselines_tenths(table):
    scores = np.arange(1000) / 1000
    first = table({"as_baseline": True}, s=scores)
    assert (first("psi"), table({"baseline": first}, s=scores)("psi"), table(s=scores)("psi")) == (0, 0, None)
    moved = np.concatenate([scores, scores[:100]])
    shares = np.array([2] + [1] * 9) / 11
    assert table({"baseline": first}, s=moved)("psi") == approx(((shares - 0.1) * np.log(shares / 0.1)).sum())


def test_a_users_function_gets_each_groups_rows(table, tmp_path):
    (tmp_path / "own.py").write_text("def cost(y, p):\n    return 5 * ((y == 1) & (p == 0)).sum() + (p > y).sum()\n")
    run = table({"metrics": ["own.py:cost"]}, y="1,1,0,0", p="0,0,1,0", g="a,a,b,b")
    assert (run("cost", "a"), run("cost", "b"), run("cost_gap", by="g")) == (10, 1, 9)
    assert "sha256" in run.prepared.pins.instrument["metrics"]["cost"]


def test_an_undefined_scikit_learn_metric_is_not_zero(table):
    run = table({"metrics": ["precision_score"]}, y="1,0,1,0", p="1,0,0,0", g="a,a,b,b")
    assert (run("precision_score", "a"), run("precision_score", "b")) == (1, None)


def test_a_tool_that_disagrees_with_the_counts_fails_the_check(tmp_path):
    class Wrong(InProcess):
        def run(self, script, request):
            result = super().run(script, request)
            result["frames"][-1]["tpr"]["0"] += 1e-6
            return result

    path = write(tmp_path / "t.csv", **confusions(a=(1, 1, 1, 1), b=(1, 1, 1, 1)))
    with pytest.raises(CheckFailed, match="true positive rate for g = a"):
        Run(path, label="y", prediction="p", sensitive=["g"], worker=Wrong(tmp_path))


@pytest.mark.parametrize(
    ("a", "b", "codes"),
    [
        ((10, 2, 2, 6), (10, 2, 2, 6), set()),
        ((10, 2, 2, 6), (10, 2, 2, 5), {"thin_groups"}),
        ((80, 4, 6, 10), (80, 2, 10, 8), {"nobody_selected"}),
        ((80, 4, 6, 10), (80, 2, 12, 6), set()),
        ((5, 10, 5, 80), (5, 12, 3, 80), {"everybody_selected"}),
        ((10, 10, 0, 0), (10, 2, 2, 6), {"undefined_rates"}),
        ((10, 2, 2, 6), (0, 0, 0, 0), {"single_group"}),
    ],
)
def test_warnings(table, a, b, codes):
    assert set(table(**confusions(a=a, b=b)).warnings) == codes


def test_a_jump_of_the_base_rate_is_a_warning_and_noise_is_not(table):
    first = table(**confusions(a=(500, 100, 100, 300)))
    assert "base_rate_shift" in table({"baseline": first}, **confusions(a=(700, 100, 50, 150))).warnings
    assert "base_rate_shift" not in table({"baseline": first}, **confusions(a=(520, 100, 100, 280))).warnings


@pytest.mark.parametrize(("b", "conflict"), [((160, 40, 160, 640), True), ((640, 160, 40, 160), False)])
def test_rules_that_the_base_rates_rule_out(table, b, conflict):
    bound = {"check": "c", "by": ["g"], "ceiling": 0.05, "action": "investigate"}
    rules = [Rule(metric=name, **bound) for name in ("demographic_parity_difference", "equalized_odds_difference")]
    run = table({"rules": tuple(rules)}, **confusions(a=(640, 160, 40, 160), b=b))
    assert ("conflicting_rules" in run.warnings) == conflict


def test_every_difference_and_ratio_has_an_interval_that_says_whether_it_is_certain(table):
    columns = confusions(a=(300, 100, 100, 300), b=(200, 20, 100, 60), c=(3, 1, 1, 3))
    run = table(s=np.random.default_rng(0).random(len(columns["y"])), **columns)
    compared = [m for m in run.measured.measurements if m.metric.endswith(("_difference", "_ratio", "_gap"))]
    compared = [m for m in compared if not m.metric.startswith("count") and m.group != ("a",)]
    assert {m.metric for m in compared if m.ci is None or m.certain is None} == set()
    for each in compared:
        parity, (low, high) = float(each.metric.endswith("_ratio")), each.ci
        assert each.certain == ((low is not None and low > parity) or (high is not None and high < parity)), each.key
        assert str(low) != "-0.0", each.key
    assert {each.certain for each in compared} == {True, False}


@pytest.mark.parametrize(("b", "decision"), [((65, 35, 50, 50), "block-release"), ((75, 25, 50, 50), "pass")])
def test_aequitas_shape_and_its_parity_band(tmp_path, b, decision):
    columns = confusions(a=(750, 250, 500, 500), b=b)
    write(tmp_path / "t.csv", score=columns["p"], label_value=columns["y"], race=columns["g"])
    path = plan(tmp_path, {}, {"metric": "fpr_ratio", "by": ["race"], "floor": 0.8, "ceiling": 1.25})
    assert trigpoint.run(path, direct=True, registry=tmp_path / "evidence").decision == decision


@pytest.mark.parametrize(
    ("check", "metric", "words"),
    [
        ({"prediction": "p"}, "accuracy", "needs label"),
        ({"label": "y", "score": "p"}, "tpr", "needs prediction. Add that key, or a threshold"),
        ({"label": "y", "prediction": "p"}, "auc", "needs score"),
        ({"prediction": "p"}, "impact_ratio", "needs sensitive"),
        ({"label": "y", "prediction": "p"}, "acuracy", 'Did you mean "accuracy"'),
    ],
)
def test_a_rule_whose_metric_lacks_a_column_is_told_which(tmp_path, check, metric, words):
    path = plan(tmp_path, check, {"metric": metric, "floor": 0.8})
    assert words in refusal(trigpoint.run, path, direct=True, registry=tmp_path / "evidence")


def test_prepare_computes_no_figure_and_its_payload_is_measured_elsewhere(tmp_path, monkeypatch):
    path = write(tmp_path / "t.csv", id="1,2,3,4", y="1,0,1,0", s=".9,.6,.2,.1", sex="f,f,m,m", race="a,b,a,b")
    keys = {"id": "id", "label": "y", "score": "s", "threshold": 0.5, "sensitive": ["sex", "race"]}
    run = Run(path, worker=InProcess(tmp_path), ll144={"sex": "sex", "race": "race"}, **keys)
    made = []
    construct = Measurement.__init__
    monkeypatch.setattr(Measurement, "__init__", lambda self, **fields: made.append(construct(self, **fields)))

    pickled = pickle.dumps(run.adapter.prepare(run.settings, run.context).payload)
    assert not made
    assert not [name for name in (b"Tallies", b"Series", b"BiasAudit", b"ScoreHistogram") if name in pickled]

    path.unlink()
    measured = run.adapter.measure(run.settings, pickle.loads(pickled), run.context, InProcess(tmp_path))
    assert made
    assert (measured.measurements, measured.details) == (run.measured.measurements, run.measured.details)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"intersections": True}, "would measure 3,600 groups"),
        ({"ll144": {"sex": "a", "race": "b"}}, "would measure 3,600 groups"),
        ({"reference": {"a": "nobody"}}, 'no group "nobody"'),
    ],
)
def test_what_the_groups_rule_out_is_refused_before_a_run_is_logged(tmp_path, keys, words):
    names = [f"g{number}" for number in range(60)]
    write(tmp_path / "t.csv", p=[0, 1] * 1800, a=names * 60, b=sorted(names * 60))
    check = {"prediction": "p", "sensitive": ["a", "b"]} | keys
    path = plan(tmp_path, check, {"metric": "selection_rate", "floor": 0.1})
    assert words in refusal(trigpoint.run, path, direct=True, registry=tmp_path / "evidence")
    assert not Registry(tmp_path / "evidence").models()
