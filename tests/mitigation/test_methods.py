import json

import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference

from tests.conftest import command
from tests.mitigation.hiring import QUICK, RULE, applicants, found

METHODS = [
    *("reweighing", "prevalence-sampling", "correlation-remover", "exponentiated-gradient", "grid-search", "fairgbm"),
    *("threshold-optimizer", "reject-option", "group-thresholds"),
]
EVERYTHING = ("mitigate", "a.csv", *RULE, "--ceiling", 0.1, "--id", "person", "--drop", "part", "--size", "test")


def search_all(folder, table, *more):
    table.to_csv(folder / "a.csv", index=False)
    return found(command(*EVERYTHING, "--jobs", 2, "--json", *more, cwd=folder).stdout)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-method")
    return folder, search_all(folder, applicants(), "--direct")


def without_test(experiment):
    return {name: each | {"test": None} for name, each in experiment["candidates"].items()}


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_a_model_of_its_own(searched, method):
    candidates = searched[1]["candidates"]
    assert not searched[1]["failures"]
    own, plain = candidates[f"{method} 1"], candidates["unmitigated 1"]
    assert own["validation"]["groups"] != plain["validation"]["groups"]
    # FairGBM constrains error rates, and not selection rates.
    assert method == "fairgbm" or own["validation"]["disparity"]["value"] < plain["validation"]["disparity"]["value"]
    by_group = method in ("correlation-remover", "threshold-optimizer", "reject-option", "group-thresholds")
    assert ("needs-attribute" in own["flags"]) == by_group
    assert method in ("exponentiated-gradient", "threshold-optimizer") or "random" not in own["flags"]


@pytest.mark.slow
def test_the_reported_figures_are_fairlearns_and_the_gates(searched):
    folder, experiment = searched
    chosen, rows = experiment["candidates"][experiment["chosen"]], pd.read_csv(folder / "mitigation/predictions.csv")
    gap = demographic_parity_difference(rows.hired == "yes", rows.decision == "yes", sensitive_features=rows.sex)
    assert chosen["test"]["disparity"]["value"] == pytest.approx(gap)
    assert chosen["test"]["quality"]["value"] == pytest.approx((rows.hired == rows.decision).mean())
    record = json.loads(command("run", "mitigation/trigpoint.yaml", "--direct", "--json", cwd=folder).stdout)
    ((finding,),) = [rule["findings"] for rule in record["gate"]["rules"]]
    assert {key: finding[key] for key in ("value", "ci")} == chosen["test"]["disparity"]


@pytest.mark.slow
def test_no_test_label_reaches_a_model_or_the_choice_under_prefect_either(searched, tmp_path):
    folder, first = searched
    table = applicants()
    tested = table.person.isin(pd.read_csv(folder / "mitigation/predictions.csv").person)
    table.loc[tested, "hired"] = table.hired[tested].map({"yes": "no", "no": "yes"})
    second = search_all(tmp_path, table)
    assert without_test(second) == without_test(first)
    assert second["chosen"] == first["chosen"]
    assert (tmp_path / "mitigation/model.pkl").read_bytes() == (folder / "mitigation/model.pkl").read_bytes()
    accuracies = [each["candidates"][each["chosen"]]["test"]["quality"]["value"] for each in (first, second)]
    assert sum(accuracies) == pytest.approx(1)


@pytest.mark.slow
def test_a_seed_fixes_the_frontier(tmp_path, trigpoint):
    applicants().to_csv(tmp_path / "a.csv", index=False)
    arguments = ("mitigate", "a.csv", *RULE, "--ceiling", 0.15, "--split", "part", "--methods", "group-thresholds")
    arguments += ("--learner", "logistic", "--direct", "--json")
    first, again, other = (found(trigpoint(*arguments, "--seed", seed)) for seed in (3, 3, 4))
    assert first == again
    assert len({each["digest"] for each in first["candidates"].values()}) == 11
    assert without_test(first) != without_test(other)


OWN = """
import os, time
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

def learner():
    return make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=3))

class SkillAlone:
    def __init__(self, cut):
        self.cut = cut
    def predict(self, x):
        return x[:, 0] > self.cut

def unsteady(trial, learner, train, validation):
    if trial.number == 1:
        raise ValueError("no luck")
    if trial.number == 2:
        os._exit(9)
    if trial.number == 3:
        time.sleep(600)
    return SkillAlone(trial.suggest_float("cut", 0, 0.6))
"""


@pytest.mark.slow
def test_an_error_a_crash_and_a_hang_each_cost_one_model_of_a_users_method(tmp_path, trigpoint):
    applicants().to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "own.py").write_text(OWN)
    arguments = ("--learner", "own.py:learner", "--methods", "own.py:unsteady,prevalence-sampling", "--timeout", 25)
    arguments += ("--avoid", "levels-down", "--split", "part", "--direct", "--json")
    experiment = found(trigpoint("mitigate", "a.csv", *RULE, "--ceiling", 0.09, *arguments))
    errors = {each["trial"]: each["error"] for each in experiment["failures"]}
    assert list(errors) == [2, 3, 4]
    assert errors[2] == "ValueError: [withheld]" and "9" in errors[3] and "--timeout" in errors[4]
    assert sum(name.startswith("own.py:unsteady") for name in experiment["candidates"]) == 7
    (tmp_path / "own.py").unlink()
    assert len(trigpoint("predict", "mitigation", "a.csv").out.splitlines()) == 3001


@pytest.mark.slow
def test_a_random_model_gives_a_row_the_same_decision_in_any_batch(tmp_path, trigpoint):
    table = applicants()
    table.to_csv(tmp_path / "a.csv", index=False)
    arguments = (
        *RULE[:-1],
        "equalized_odds_difference",
        "--ceiling",
        0.12,
        "--id",
        "person",
        "--split",
        "part",
        *QUICK,
    )
    printed = trigpoint("mitigate", "a.csv", *arguments, "--methods", "threshold-optimizer").out
    assert "Take care: it decides some cases at random" in printed
    new = table[table.part == "test"].sample(frac=1, random_state=0).drop(columns=["hired", "part"])
    new.assign(sex=new.sex.str.lower()).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    trigpoint("predict", "mitigation", "new.csv", "--out", "decided.csv")
    decided, tested = (
        pd.read_csv(tmp_path / name, index_col="person") for name in ("decided.csv", "mitigation/predictions.csv")
    )
    assert decided.decision.to_dict() == tested.decision.to_dict()
