"""Figures that others published, or that other tools computed."""

import csv
import json

import pytest

from tests.tables import InProcess, Run, write
from trigpoint.core.ll144 import BiasAudit
from trigpoint.core.scores import ScoreHistogram

OURS = {"pprev": "selection_rate", "precision": "ppv"}


def exactly(expected):
    return pytest.approx(expected, rel=0, abs=1e-9)


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "data" / "reference.json").read_text())


@pytest.fixture(scope="module")
def compas(shared, tmp_path_factory):
    worker = InProcess(tmp_path_factory.mktemp("scratch"))
    return Run(shared / "data" / "compas_for_aequitas.csv", reference={"race": "Caucasian"}, worker=worker)


def confusion(run, *group, by=None):
    tpr, fpr = run.get("tpr", *group, by=by), run.get("fpr", *group, by=by)
    tp, fp = round(tpr.value * tpr.n), round(fpr.value * fpr.n)
    return {"tn": fpr.n - fp, "fp": fp, "fn": tpr.n - tp, "tp": tp}


def test_propublicas_table(compas, reference):
    for name, expected in reference["propublica"].items():
        group = [name] * (name != "All")
        found = confusion(compas, *group) | {rate: compas(rate, *group) for rate in ("fpr", "fnr")}
        assert found == exactly({key: expected[key] for key in found})


def test_aequitas_group_rates(compas, reference):
    for name, expected in reference["aequitas_1.1.0"]["crosstabs"].items():
        by, group = name.split("=")
        found = confusion(compas, group, by=by)
        found |= {key: compas(OURS.get(key, key), group, by=by) for key in expected if key not in found}
        assert found == exactly(expected)


@pytest.mark.parametrize(
    ("table", "against"),
    [("caucasian", {"race": "Caucasian"}), ("hispanic", {"race": "Hispanic"}), ("majority", "largest")],
)
def test_aequitas_disparities(shared, reference, table, against):
    run = Run(shared / "data" / "compas_for_aequitas.csv", reference=against)
    for name, expected in reference["aequitas_1.1.0"][f"disparity_ref_{table}"].items():
        by, group = name.split("=")
        rates = {key: key.removesuffix("_disparity") for key in expected}
        assert {key: run(f"{OURS.get(rate, rate)}_ratio", group, by=by) for key, rate in rates.items()} == exactly(
            expected
        )


@pytest.mark.parametrize(("cell", "against"), [("48_ref_hispanic", {"race": "Hispanic"}), ("51_ref_major", "largest")])
def test_the_disparities_that_aequitas_published_to_six_places(shared, reference, cell, against):
    run = Run(shared / "data" / "compas_for_aequitas.csv", reference=against)
    published = reference["aequitas_1.1.0"][f"published_notebook_cell_{cell}"]
    groups = [name.split("=") for name in published["groups"]]
    for key, expected in published["values"].items():
        rate = key.removesuffix("_disparity")
        found = [run(f"{OURS.get(rate, rate)}_ratio", group, by=by) for by, group in groups]
        assert found == pytest.approx(expected, rel=0, abs=5.1e-7)


def test_against_the_lowest_each_rate_has_its_own_reference(shared, reference):
    run = Run(shared / "data" / "compas_for_aequitas.csv", reference="lowest")
    races = {name[5:]: rates for name, rates in reference["aequitas_1.1.0"]["crosstabs"].items() if "race" in name}
    for rate in ("fpr", "fnr", "fdr"):
        # Aequitas itself would take a rate of under 20 rows as the lowest, too.
        lowest = min(rates[rate] for race, rates in races.items() if run.get(rate, race).n >= 20)
        expected = {race: rates[rate] / lowest for race, rates in races.items()}
        assert {race: run(f"{rate}_ratio", race) for race in races} == exactly(expected)


def test_statsmodels_intervals(compas, reference):
    black, native = "African-American", "Native American"
    subjects = {"fpr": ("fpr", black), "fnr": ("fnr", black), "selection": ("selection_rate", black)}
    for name, (metric, group) in (subjects | {"fpr_native_american": ("fpr", native)}).items():
        expected, difference = (
            reference["statsmodels_0.15.0_vs_caucasian"][name],
            compas.get(f"{metric}_difference", group),
        )
        assert compas.get(metric, group).ci == exactly(expected["wilson_1"])
        assert [difference.value, *difference.ci] == exactly([expected["diff"], *expected["agresti-caffo"]])
        assert compas.get(f"{metric}_ratio", group).ci == exactly(expected["ratio_log"])


def test_bias_labs_loans(shared):
    settings = {"label": "label", "score": "score", "sensitive": ["group"]}
    runs = [Run(shared / "data" / "loan_scores.csv", threshold=cut, **settings) for cut in (0.4, 0.6)]
    assert [round(100 * run("accuracy"), 1) for run in runs] == [83.6, 83.4]
    assert [confusion(run, "Men")["fn"] for run in runs] == [102, 167]
    assert [(confusion(run, "Women")["fn"], run.get("fnr", "Women").n) for run in runs] == [(21, 47), (33, 47)]
    assert ScoreHistogram.of(runs[0].record).confusion(0.6, ("group",), ("Men",)).fn == 167


def test_bias_labs_medical_thresholds_buy_parity_by_flagging_almost_nobody(shared):
    settings = {"label": "label", "score": "score", "sensitive": ["group"]}
    path = shared / "data" / "medical_scores.csv"
    run = Run(path, thresholds={"group": {"White": 0.72, "Black": 0.67}}, **settings)
    gaps = [round(100 * run(f"{rate}_gap", by="group"), 1) for rate in ("selection_rate", "tpr", "fpr", "ppv")]
    assert gaps == [4.8, 3.4, 1.1, 2.3]
    assert [round(100 * run("selection_rate", group), 1) for group in ("White", "Black")] == [10.0, 5.2]
    assert run.warnings["nobody_selected"].startswith("Almost nobody is selected")
    assert "nobody_selected" not in Run(path, threshold=0.3, **settings).warnings


def bias_audit(folder, people, kind="selection", **asked):
    sex, race, outcome = zip(*people, strict=True)
    path = write(folder / "t.csv", sex=sex, race=race, outcome=outcome)
    output = {"prediction" if kind == "selection" else "score": "outcome"}
    run = Run(path, sensitive=["sex", "race"], ll144={"sex": "sex", "race": "race"} | asked, **output)
    return {table.categories: table for table in BiasAudit.of(run.record).tables if table.kind == kind}


@pytest.mark.parametrize("kind", ["selection", "scoring"])
@pytest.mark.parametrize("categories", ["sex", "race_ethnicity", "intersectional"])
def test_the_worked_examples_of_local_law_144(shared, tmp_path, kind, categories):
    with (shared / "standards" / "catalogs" / "nyc-ll144-worked-examples.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if (row["example"], row["table"]) == (kind, categories)]
    unknown = int(rows[0]["printed_unknown"])
    people = [("", "", 0)] * unknown
    for row in rows:
        outcomes = [int(at < int(row["count"])) for at in range(int(row["applicants"]))]
        people += [(row["sex"], row["race_ethnicity"], outcome) for outcome in outcomes]
    table = bias_audit(tmp_path, people, kind)[categories.replace("_", "/")]
    found = {row.group: row for row in table.rows}
    assert (table.unknown, len(found)) == (unknown, len(rows))
    for row in rows:
        ours, printed = found[tuple(filter(None, (row["sex"], row["race_ethnicity"])))], row["printed_impact_ratio"]
        assert (ours.applicants, ours.count) == (int(row["applicants"]), int(row["count"]))
        assert ours.rate == pytest.approx(float(row["exact_rate"]), abs=1e-6)
        assert round(ours.impact_ratio, len(printed.partition(".")[2])) == float(printed)


def test_a_category_under_two_percent_keeps_its_rate_and_sets_no_ratio(tmp_path):
    people = [("F", "A", at % 2) for at in range(60)] + [("F", "B", int(at < 10)) for at in range(40)] + [("F", "C", 1)]
    ratios = [row.impact_ratio for row in bias_audit(tmp_path, people)["race/ethnicity"].rows]
    assert ratios == [0.5, 0.25, 1]
    rows = bias_audit(tmp_path, people, exclude_small="One applicant.")["race/ethnicity"].rows
    assert [(row.rate, row.impact_ratio) for row in rows] == [(0.5, 1), (0.25, 0.5), (1, None)]


def test_a_scoring_rate_counts_those_strictly_above_everybodys_median(tmp_path):
    people = [("F", "A", 1), ("F", "A", 30), ("M", "A", 2), ("M", "A", 40), ("", "", 50), ("", "", 60), ("", "", 3)]
    assert [row.count for row in bias_audit(tmp_path, people, "scoring")["sex"].rows] == [0, 1]
