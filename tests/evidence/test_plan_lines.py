"""The lines that a matrix offers run when pasted, and give each control the status that it promised."""

import json
import re
import sys

import pandas
import pytest

from tests.evidence.models import answers_in, train
from tests.evidence.pasting import ANSWERS, PLAN, controls, pasted, write_table
from tests.evidence.validation import csv_rows
from trigpoint.evidence.recipes import _RECIPES, BLANKS

SEVERAL_CLASSES = "6 RCNY § 5-301(b)(4)"


def start(team, standards=None, plan=PLAN, **table):
    write_table(team.folder, **table)
    (team.folder / "trigpoint.yaml").write_text(plan)
    team.do("run", "--direct", expect=0)
    return controls(team.folder, standards)


def paste(team, rows, plan=PLAN, answers=ANSWERS):
    for row in rows:
        plan = pasted(plan, row.plan_lines, answers)
    (team.folder / "trigpoint.yaml").write_text(plan)


def two_months(team):
    """Every step that is no line of a plan: a baseline, a deployment, and a scheduled window of a new revision."""
    team.clock("2026-12-02T09:00:00Z")
    team.do("run", "--direct", "--window", "2026-11", "--as-baseline", "Launch", expect=0)
    team.do("deploy", "v1", expect=0)
    team.clock("2027-01-01T07:00:00Z")
    write_table(team.folder, seed=1)
    train(team.folder, 2)
    team.do("run", "--direct", "--window", "2026-12", "--revision", "v2", expect=0)


def assert_as_promised(team, before):
    after = controls(team.folder)
    broken = [(row.id, row.then, after[row.id]) for row in before if after[row.id].status != row.then]
    assert [(name, then, row.status, row.problems, row.missing) for name, then, row in broken] == []
    assert {row.id: after[row.id].missing for row in before if after[row.id].missing} == {}


@pytest.mark.slow
def test_lines_that_need_no_later_window_work_in_the_next_run(team):
    before = start(team, ["aisvs"])
    paste(team, rows := [before["v1.01-C1.3.3"], before["v1.01-C6.1.4"]])
    team.do("run", "--direct", expect=0)
    after = controls(team.folder, ["aisvs"])
    assert [row.status for row in rows] == ["partial", "not-covered"]
    assert [after[row.id].status for row in rows] == [row.then for row in rows] == ["evidenced", "partial"]


@pytest.mark.slow
def test_a_rule_that_todays_figures_breach_is_promised_to_fail(team):
    row = start(team, ["eeoc-four-fifths"], approved_of_b=0.4)["29 CFR 1607.4(D)"]
    paste(team, [row])
    team.do("run", "--direct", expect=3)
    assert controls(team.folder, ["eeoc-four-fifths"])[row.id].status == row.then == "failing"


@pytest.mark.slow
def test_a_placeholder_that_is_left_in_earns_nothing(team):
    row = start(team, ["nyc-ll144"])["6 RCNY § 5-302(b)"]
    paste(team, [row], answers={})
    team.do("run", "--direct", expect=0)
    assert controls(team.folder, ["nyc-ll144"])[row.id].status == "not-covered"


@pytest.mark.slow
def test_every_form_of_the_matrix_has_the_lines_and_counts_the_rest_apart(team):
    lines = start(team, ["eu-ai-act"], PLAN + "evidence: [{standard: eu-ai-act}]\n")["Art. 10(2)(g)"].plan_lines
    assert "metric: base_rate_gap" in lines
    printed = team.do("evidence").out
    assert printed.index(lines) < printed.index("No test can show these 126") < printed.index("Art. 4a(1)")
    assert "metric: base_rate_gap" in team.do("evidence", "--gaps").out
    table = csv_rows(team.do("export", "--format", "csv", "--standard", "eu-ai-act").out.encode())
    assert [row["support"] for row in table] == ["partial"] * 26 + ["none"] * 126
    assert lines in [row["plan_lines"] for row in table]
    (result,) = json.loads(team.do("export", "--format", "oscal").out)["assessment-results"]["results"]
    assert lines in result["remarks"]
    assert "No test can show the other 126." in team.do("export", "--format", "markdown").out
    team.do("report", "--out", "report.html")
    assert "metric: base_rate_gap" in (team.folder / "report.html").read_text()


def plan_of(check):
    return "model: {id: loans, revision: v1}\nchecks:\n  holdout:\n" + "".join(f"    {line}\n" for line in check)


ROWS = ("data: holdout.csv", "id: id", "label: repaid", "sensitive: [race, sex]", "rationale: Refusal is the harm.")
PREDICTOR = f"predictor: {{function: model.py:score, inputs: [income], interpreter: {sys.executable}}}"
NETWORK = ("tool: robustbench", "classifier: net.py:build", 'weights: "{revision}.npz"')
LIVE = ("tool: fairlearn", "data: live.csv", "prediction: approved", "rolling: true")
CHAT = ("tool: deepeval", "cases: cases.jsonl", "metrics: [bias]", "target: YOUR_TARGET", "judge: YOUR_JUDGE")
TABLES = {"fairness_metrics", "input_robustness", None}
LANGUAGE = {"benchmark", "judge_metrics", "vuln_scan"}
CASES = {
    "table": (PLAN, TABLES),
    "predictor": (plan_of(("tool: fairlearn", *ROWS, PREDICTOR, "threshold: 0.5")), TABLES),
    "labels": (plan_of(("tool: aif360", *ROWS)), {"fairness_metrics"}),
    "rolling": (plan_of(LIVE), {"fairness_metrics", "dataset_bias", None}),
    "endpoint": (plan_of(CHAT), {*LANGUAGE, "fairness_metrics"}),
    "attack": (plan_of((*NETWORK, "data: images.npz", "threat_model: Linf", "eps: 0.03")), {"corruption_robustness"}),
    "corruptions": (
        plan_of((*NETWORK, "data: weather", "clean_data: images.npz", "threat_model: corruptions")),
        {"adversarial_robustness"},
    ),
}
"""A plan, and the kinds of check whose lines are pasted into it. None is drift, which any rolling table can show."""


def offered_checks(row):
    return [step for step in row.missing if step.plan and step.plan.under[:1] == ("checks",) and step.kind != "rule"]


def kinds_of(row):
    return {step.plan_gives for step in offered_checks(row) if "rationale:" not in step.plan.text.split("\n")[0]}


def filled(text, answers):
    return re.sub("YOUR_TARGET|YOUR_JUDGE", lambda blank: answers[blank[0]], text)


def test_every_kind_of_offered_check_and_every_placeholder_has_a_case():
    assert {kind for _, kinds in CASES.values() for kind in kinds} == {*_RECIPES, None}
    assert [blank for blank in BLANKS if not any(blank in each for each in ANSWERS)] == []


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_offered_step_does_what_it_promised(team, case):
    plan, kinds = CASES[case]
    with answers_in(team.folder) as answers:
        plan = filled(plan, answers)
        offered = [row for row in start(team, plan=plan).values() if row.missing]
        assert {kind for row in offered for kind in kinds_of(row)} <= {*_RECIPES, None}
        # The steps with no new check are the same for every tool, and so are the probes of every topic.
        rows = [row for row in offered if kinds_of(row) <= kinds and (kinds_of(row) or case == "table")]
        rows = [row for row in rows if set(re.findall(r"(\S+)-probes:", row.plan_lines)) <= {"system-prompt"}]
        rows = [row for row in rows if row.id != SEVERAL_CLASSES]
        assert {kind for row in rows for kind in kinds_of(row)} == kinds
        paste(team, rows, plan, answers)
        if any(step.kind == "window" for row in rows for step in row.missing):
            two_months(team)
        else:
            team.do("run", "--direct", expect=0)
    assert_as_promised(team, rows)


@pytest.mark.slow
def test_the_tables_of_local_law_144_cover_each_class_of_a_model_that_has_several(team):
    write_table(team.folder)
    table = pandas.read_csv(team.folder / "holdout.csv")
    grades = pandas.cut(table.score, [-1, 0.3, 0.6, 1], labels=["low", "middle", "high"])
    table.assign(repaid=grades.mask(table.id % 7 == 0, "low"), approved=grades).to_csv(team.folder / "grades.csv")
    plan = PLAN.replace("holdout.csv", "grades.csv\n    task: multiclass")
    row = start(team, ["nyc-ll144"], plan)[SEVERAL_CLASSES]
    paste(team, [row], plan)
    team.do("run", "--direct", expect=0)
    assert_as_promised(team, [row])


def test_an_export_names_a_predictors_score_in_words(team):
    train(team.folder, 1)
    start(team, ["aisvs"], CASES["predictor"][0])
    model = json.loads(team.do("export", "--format", "cyclonedx").out)["metadata"]["component"]
    assert {"name": "trigpoint:holdout:score", "value": "the model's score"} in model["properties"]


def test_the_baseline_is_not_told_to_accept_a_baseline(team):
    team.launch()
    steps = {row.id: [step.words for step in row.missing] for row in controls(team.folder, ["eu-ai-act"]).values()}
    assert steps["Art. 9(6)"][0] == "Run a later window against the baseline."
    assert "Accept a baseline" not in team.do("evidence", "--standard", "eu-ai-act", "--gaps").out
