"""Releases whose checks run the model, through the real commands."""

import base64
import hashlib
import json
import pickle
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression

from tests.adapters.predictors.scenes import LINEAR, applicants, check_of, function, measured, under
from tests.mitigation import hiring
from tests.tables import Run, plan, refusal
from tests.upkeep import in_process
from trigpoint.adapters.fairlearn.adapter import Fairlearn

pytestmark = pytest.mark.slow
STEADY = {"metric": "flip_rate", "of": {"perturbation": "noise"}, "max_regression": 0.02}


@pytest.fixture(autouse=True)
def _no_second_count(tmp_path):
    with in_process(tmp_path), patch.object(Fairlearn, "consult", return_value=()):  # it only confirms the counts
        yield


def _run(trigpoint, revision, *flags, expect=0):
    return json.loads(trigpoint("run", "--direct", "--json", "--revision", revision, *flags, expect=expect).out)


def _notices(document):
    return {notice["code"]: notice["raised"] for notice in document["gate"]["notices"]}


def _overall(document, metric):
    return next(each["value"] for each in document["record"]["measurements"] if each["metric"] == metric)


def test_a_brittle_model_that_is_as_accurate_is_blocked_and_one_changed_byte_fails_the_gate(tmp_path, trigpoint):
    people = applicants(3000)
    people["net"] = people["income"] - 1000
    people.to_csv(tmp_path / "t.csv", index=False)
    inputs = ["income", "net", "debt"]
    model = LogisticRegression(solver="newton-cholesky").fit(
        people[inputs].assign(net=0, income=people["income"] / 1e4), people["y"]
    )
    model.coef_[0, 0] /= 1e4
    (tmp_path / "v1.pkl").write_bytes(pickle.dumps(model))
    # Two large weights that cancel on every real row, and on no noisy one.
    model.coef_ += [[0.002, -0.002, 0]]
    model.intercept_ -= 2.001
    (tmp_path / "v2.pkl").write_bytes(pickle.dumps(model))
    predictor = {"file": "{revision}.pkl", "inputs": inputs, "interpreter": sys.executable}
    check = check_of(predictor, perturb={"noise": 0.05})
    plan(tmp_path, check, {"metric": "accuracy", "max_regression": 0.005}, STEADY)

    first = _run(trigpoint, "v1", "--as-baseline", "Launch")
    second = _run(trigpoint, "v2", expect=1)
    assert _overall(second, "accuracy") == pytest.approx(_overall(first, "accuracy"), abs=0.001)
    verdicts = {rule["metric"]: rule["verdict"] for rule in second["gate"]["rules"]}
    assert verdicts == {"accuracy": "pass", "flip_rate": "breach"}
    assert second["diff"]["changed"] == ["model"]
    change = next(each for each in second["diff"]["metrics"] if each["metric"] == "flip_rate")
    assert change["paired"]
    assert "flipped with noise" in trigpoint("diff", "--flips").out
    trigpoint("report", "--out", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    perturbations = page.partition("<h3>With changed inputs</h3>")[2].partition("</table>")[0]
    assert f"{_overall(second, 'flip_rate'):.3f}" in perturbations
    assert hashlib.sha256((tmp_path / "v2.pkl").read_bytes()).hexdigest() in page

    trigpoint("gate", "--revision", "v1", "--file", "v1.pkl")
    content = bytearray((tmp_path / "v1.pkl").read_bytes())
    content[-40] ^= 1
    (tmp_path / "shipped.pkl").write_bytes(content)
    trigpoint("gate", "--revision", "v1", "--file", "shipped.pkl", expect=1)
    assert json.loads(trigpoint("replay", first["record"]["id"], "--json").out)["reproduced"]


def test_a_hurried_team_gets_no_pass_from_the_new_keys(tmp_path, trigpoint):
    people = applicants(1500)
    people.assign(s=people["debt"] < 0).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "helper.py").write_text("SHIFT = 0")
    predictor = function(tmp_path, "import helper\n" + LINEAR.replace("- 3.2", "- 3.2 + helper.SHIFT"))
    rule = {"metric": "flip_rate", "ceiling": 0.2}

    def attempt(revision, own=(), **keys):
        plan(tmp_path, check_of(predictor | dict(own), **{"perturb": {"noise": 0.1}} | keys), rule)
        return _notices(_run(trigpoint, revision, expect=3))

    plan(tmp_path, check_of(predictor, perturb={"noise": 0.1}), rule)
    _run(trigpoint, "v1", "--as-baseline", "Launch")
    assert attempt("the old file again") == {"stale-outputs": "open-review"}
    (tmp_path / "helper.py").write_text("SHIFT = 0.01")
    assert attempt("v1") == {"other-bytes": "open-review"}
    assert attempt("less noise", perturb={"noise": 0.001})["incomparable"] == "open-review"

    source = LINEAR.replace('rows["debt"]', 'rows["debt"].astype(float)')
    spared = function(tmp_path, source, types={"debt": "category"})
    assert attempt("no noise on debt", spared)["incomparable"] == "open-review"
    plan(tmp_path, check_of(None, threshold=None, prediction="s"), rule | {"metric": "accuracy", "ceiling": 1})
    assert _notices(_run(trigpoint, "a file of predictions", expect=1))["model-not-pinned"] == "open-review"


def test_robustness_counts_for_a_control_only_under_a_rule_of_its_own(tmp_path, trigpoint):
    applicants(1500).to_csv(tmp_path / "t.csv", index=False)
    check = check_of(function(tmp_path), perturb={"noise": 0.1, "swap": ["sex"]})

    def control(rule):
        document = json.loads(plan(tmp_path, check, rule).read_text()) | {"evidence": [{"standard": "nist-ai-rmf-1.0"}]}
        (tmp_path / "trigpoint.yaml").write_text(json.dumps(document))
        _run(trigpoint, "v1")
        (matrix,) = json.loads(trigpoint("evidence", "--json").out)["standards"]
        return next(row for row in matrix["controls"] if row["id"] == "MEASURE 2.5")

    assert control({"metric": "accuracy", "floor": 0.5})["missing"]
    row = control({"metric": "perturbed_accuracy", "of": {"perturbation": "noise"}, "floor": 0.5})
    assert not row["missing"]
    assert {each["of"]["perturbation"] for each in row["sources"][0]["measurements"]} == {"noise"}


def test_rows_that_were_added_leave_the_flips_comparable(tmp_path, trigpoint):
    people = applicants(1500)
    people[:1400].to_csv(tmp_path / "t.csv", index=False)
    plan(tmp_path, check_of(function(tmp_path), perturb={"noise": 0.1}), STEADY)
    _run(trigpoint, "v1", "--as-baseline", "Launch")
    people.to_csv(tmp_path / "t.csv", index=False)
    document = _run(trigpoint, "v1", "--window", "later", expect=3)
    assert _notices(document) == {"rows-changed": "open-review"}
    assert [rule["verdict"] for rule in document["gate"]["rules"]] == ["pass"]


def test_a_table_as_a_german_spreadsheet_saves_it_gives_the_same_figures(tmp_path):
    people = applicants(1500).assign(part=lambda rows: np.where(rows["id"] % 3, "test", "train"))
    keys = {"perturb": {"noise": 0.1, "blank": 0.1, "swap": ["sex"]}, "control": ["part"], "rationale": "By part."}
    keys["features"] = ["income", "debt"]
    clean = measured(tmp_path, people[people["part"] == "test"], function(tmp_path), **keys)
    people.rename(columns=str.upper).to_csv(tmp_path / "de.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    saved = Run(tmp_path / "de.csv", **check_of(function(tmp_path), where={"part": "test"}, decimal="comma", **keys))
    assert saved.measured.measurements == clean.measured.measurements
    assert saved.rows["filtered"] == 500
    assert not saved.rows.get("other_windows")  # or the gate would not notice a `where` that takes more


def test_the_folder_that_mitigate_wrote_decides_as_predict_does(tmp_path, trigpoint):
    hiring.applicants().drop(columns="part").to_csv(tmp_path / "train.csv", index=False)
    rows = hiring.applicants(seed=1)
    rows.to_csv(tmp_path / "t.csv", index=False)
    rows.assign(sex=rows["sex"].map({"F": "M", "M": "F"})).to_csv(tmp_path / "swapped.csv", index=False)
    keys = {"id": "person", "label": "hired", "sensitive": ["sex"]}
    perturb = {"noise": 0.1, "swap": ["sex"]}
    unfair = function(tmp_path, "def predict(rows): return 1.5 * rows.skill + rows.years > 1.2", ["skill", "years"])
    parity = {"metric": "demographic_parity_difference", "by": "sex", "ceiling": 0.1}
    plan(tmp_path, keys | {"predictor": unfair, "perturb": perturb}, parity, STEADY | {"max_regression": 0.1})
    _run(trigpoint, "v1", "--as-baseline", "As it is", expect=1)
    trigpoint("mitigate", "train.csv", "--test", "t.csv", "--methods", "group-thresholds", *hiring.QUICK)
    ready = json.loads(trigpoint("run", "mitigation/trigpoint.yaml", "--direct", "--json").out)
    assert [rule["verdict"] for rule in ready["gate"]["rules"]] == ["pass", "pass"]
    trigpoint("gate", "--file", "mitigation")
    for name in ("t", "swapped"):
        trigpoint("predict", "mitigation", f"{name}.csv", "--out", f"{name}-out.csv")
    own, swapped = (pd.read_csv(tmp_path / f"{name}-out.csv") for name in ("t", "swapped"))
    rows.assign(s=own["score"], p=own["decision"]).to_csv(tmp_path / "written.csv", index=False)

    written = Run(tmp_path / "written.csv", score="s", prediction="p", **keys)
    keys["predictor"] = {"file": "mitigation", "scores": True}
    run = Run(tmp_path / "t.csv", perturb={"swap": ["sex"]}, **keys)
    assert run.prepared.outputs == written.prepared.outputs
    assert under(run, "swap").value == (own["decision"] != swapped["decision"]).mean() > 0.1
    assert "scikit-learn" in run.prepared.pins.model["packages"]
    assert "the rule that mitigate chose" in refusal(Run, tmp_path / "t.csv", threshold=0.5, **keys)


def test_rows_of_other_windows_are_told_from_those_that_where_takes(tmp_path, trigpoint):
    people = applicants(1200)
    people["month"] = np.where(people["id"] < 400, "2026-01", "2026-02")
    people["part"] = np.where(people["id"] % 4, "test", "train")
    people.to_csv(tmp_path / "t.csv", index=False)
    check = check_of(function(tmp_path), rolling=True, where={"month": "{window}", "part": "test"})
    plan(tmp_path, check, {"metric": "accuracy", "floor": 0.5})
    rows = _run(trigpoint, "v1", "--window", "2026-02")["record"]["checks"]["c"]["details"]["rows"]
    assert (rows["used"], rows["filtered"], rows["other_windows"]) == (600, 600, 400)


def test_a_file_that_was_only_hashed_does_not_pass_for_the_model_that_ran(tmp_path, trigpoint):
    applicants(600).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/good.txt").write_text("3.2")
    (tmp_path / "models/untried.txt").write_text("9")
    predictor = function(tmp_path, LINEAR.replace("3.2", 'float(open("models/good.txt").read())'))
    written = plan(tmp_path, check_of(predictor), {"metric": "accuracy", "floor": 0.5})
    document = json.loads(written.read_text())
    document["model"]["files"] = ["models/*.txt", "models"]
    written.write_text(json.dumps(document))
    _run(trigpoint, "v1", "--as-baseline", "Launch")

    def reasons(*files, expect=0):
        flags = [word for name in files for word in ("--file", name)]
        return " ".join(json.loads(trigpoint("gate", "--json", *flags, expect=expect).out)["release"]["reasons"])

    assert "only hashed models/untried.txt" in reasons("models/untried.txt", expect=1)
    assert not reasons("model.py")
    (tmp_path / "dist/models").mkdir(parents=True)
    (tmp_path / "dist/main.py").write_bytes((tmp_path / "model.py").read_bytes())
    assert "also has models/good.txt" in reasons("dist/main.py")
    (tmp_path / "dist/models/good.txt").write_text("9")
    assert "lies where the model reads models/good.txt" in reasons("dist/main.py", expect=1)
    assert "lies where" in reasons("dist/main.py", "dist/models/good.txt", expect=1)
    assert not reasons("model.py", "models/good.txt", "models/untried.txt")
    assert not reasons("model.py", "models")
    statement = json.loads(base64.b64decode(json.loads(trigpoint("export", "--format", "in-toto").out)["payload"]))
    assert {each["name"] for each in statement["subject"][:-1]} == {"model.py", "models/good.txt", "models/"}
    assert "input:models/untried.txt" in {each["name"] for each in statement["predicate"]["configuration"]}

    (tmp_path / "models/good.txt").write_text("3.3")
    assert "is not the file that was measured" in reasons("model.py", expect=1)
    plan(tmp_path, check_of(predictor), {"metric": "accuracy", "floor": 0.5})
    assert "other-bytes" in _notices(_run(trigpoint, "v1", expect=3))


def test_leaving_the_blanks_out_is_held_and_no_waiver_is_offered_for_what_was_not_measured(tmp_path, trigpoint):
    applicants(600).to_csv(tmp_path / "t.csv", index=False)
    predictor = function(tmp_path, "def predict(rows): return (rows['debt'] < 0) * 1.0")
    plan(tmp_path, check_of(predictor, perturb={"noise": 0.1, "blank": 0.1}), STEADY)
    _run(trigpoint, "v1", "--as-baseline", "Launch")
    plan(tmp_path, check_of(predictor, perturb={"noise": 0.1}), STEADY)
    assert _notices(_run(trigpoint, "v1", expect=3)) == {"fewer-blanks": "open-review"}
    plan(tmp_path, check_of(predictor, perturb={"noise": 0.01, "blank": 0.1}), STEADY)
    assert "trigpoint waive" not in trigpoint("run", "--direct", expect=1).out


@pytest.mark.parametrize(("file", "model", "revision"), [("loans-v7.2.pkl", "loans", "v7.2"), ("v7.pkl", "t", "v7")])
def test_init_takes_a_version_in_the_files_name_for_the_revision(tmp_path, trigpoint, file, model, revision):
    applicants(600).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / file).write_bytes(pickle.dumps(len))
    keys = ["--predictor", file, "--inputs", "debt", "--interpreter", sys.executable]
    trigpoint("init", "t.csv", "--label", "y", *keys)
    written = yaml.safe_load((tmp_path / "trigpoint.yaml").read_text())
    assert written["model"] == {"id": model, "revision": revision}
    assert written["checks"]["fairness"]["predictor"]["file"] == file.replace(revision, "{revision}")
