"""The main job through the real command and the real fairlearn."""

import json
import shutil
import subprocess
import sys

import duckdb
import jsonschema
import pytest

import trigpoint
from tests.conftest import ROOT
from tests.probing import write_outcomes, write_plan

COMPAS = """\
model: {id: compas, revision: "2016"}
checks:
  risk:
    tool: fairlearn
    data: compas.csv
    id: entity_id
    label: label_value
    prediction: score
    favourable: 0
    sensitive: [race, sex, age_cat]
    intersections: true
    rationale: A wrong flag is the harm.
policy:
  - {check: risk, metric: fpr, by: [race], max_regression: 0.03, action: block-release}
evidence:
  - {standard: aisvs, level: 2}
"""
# ProPublica's table: true negatives, false positives, false negatives, true positives.
PROPUBLICA = {"African-American": (990, 805, 532, 1369), "Caucasian": (1139, 349, 461, 505)}
SMALL = """\
model: {id: m, revision: v1}
checks:
  a:
    tool: fairlearn
    data: p.csv
    label: y
    prediction: p
"""


@pytest.fixture
def compas(tmp_path, shared):
    shutil.copyfile(shared / "data/compas_for_aequitas.csv", tmp_path / "compas.csv")
    (tmp_path / "trigpoint.yaml").write_text(COMPAS)


def assert_propublica(record):
    found = {(m["metric"], *m["group"]): m for m in record["measurements"] if m["by"] == ["race"]}
    for race, (tn, fp, fn, tp) in PROPUBLICA.items():
        assert (found["fpr", race]["value"], found["fpr", race]["n"]) == (pytest.approx(fp / (fp + tn)), fp + tn)
        assert (found["fnr", race]["value"], found["fnr", race]["n"]) == (pytest.approx(fn / (fn + tp)), fn + tp)


@pytest.mark.slow
def test_compas_gives_propublicas_table_and_passes_against_itself(compas, cli):
    printed = json.loads(cli("run", "--direct", "--json", "--as-baseline", "first", expect=0).stdout)
    assert_propublica(printed["record"])
    jsonschema.validate(printed["record"], json.loads((ROOT / "trigpoint/schemas/record.schema.json").read_text()))
    assert printed["diff"] is None
    assert printed["record"]["evidence_ref"][0]["standard"] == "aisvs-1.01"

    again = json.loads(cli("run", "--direct", "--json", expect=0).stdout)
    assert again["gate"]["rules"][0]["verdict"] == "pass"
    assert {metric["change"] for metric in again["diff"]["metrics"]} == {"unchanged"}
    assert json.loads(cli("show", "--json", expect=0).stdout) == again


@pytest.mark.slow
def test_prefect_gives_the_same_measurements_as_direct(compas, cli):
    ways = (["--as-baseline", "first"], ["--direct"])
    flow, direct = (json.loads(cli("run", "--json", *flags, expect=0).stdout)["record"] for flags in ways)
    assert_propublica(flow)
    assert flow["measurements"] == direct["measurements"]
    assert (flow["trigger"]["engine"], direct["trigger"]["engine"]) == ("prefect", "direct")


@pytest.mark.parametrize(("action", "code"), [("investigate", 0), ("block-release", 1), ("open-review", 3)])
def test_each_action_has_its_exit_code_and_comes_first(tmp_path, probe, cli, action, code):
    write_plan(tmp_path, policy=[{"floor": 0.95, "action": action}])
    assert cli("run", "--direct", expect=code).stdout.startswith(action)


@pytest.mark.parametrize(
    ("plan", "rows", "words"),
    [
        (SMALL.replace("p.csv", "q.csv"), "1,1", ["q.csv", "line 5"]),
        (SMALL.replace("label: y", "label: repaid"), "1,1", ['"repaid"', "p.csv"]),
        (SMALL.replace("label:", "lable:"), "1,1", ["line 6", '"label"']),
        (SMALL + "policy: [{check: a, metric: acuracy, floor: 1, action: investigate}]", "1,1", ["line 8", "accuracy"]),
        (SMALL, "maybe,1", ["p.csv line 4", '"maybe"']),
        (SMALL + "evidence: [{standard: mlsvs}]", "1,1", ["line 8", "MLSVS"]),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_record(tmp_path, cli, plan, rows, words):
    (tmp_path / "trigpoint.yaml").write_text(plan)
    (tmp_path / "p.csv").write_text(f"y,p\n1,0\n0,0\n{rows}\n")
    done = cli("run", expect=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert all(word in done.stderr for word in words), done.stderr
    assert not (tmp_path / "evidence").exists()


@pytest.mark.slow
def test_validate_measures_and_stores_nothing(tmp_path, probe, cli):
    write_plan(tmp_path, {"a": {"data": "{revision}.txt"}})
    assert "v1.txt does not exist" in cli("validate", expect=2).stderr
    write_outcomes(tmp_path / "v1.txt", 5)
    assert "is valid" in cli("validate", expect=0).stdout
    assert {path.name for path in tmp_path.iterdir()} == {"trigpoint.yaml", "outcomes.txt", "v1.txt"}


def test_a_crash_of_the_program_is_exit_4_and_not_a_blocked_release(tmp_path, probe, cli):
    write_plan(tmp_path)
    (tmp_path / "file").touch()
    assert cli("run", "--direct", expect=4, env={"TRIGPOINT_CONFIG": str(tmp_path / "file/config")}).stderr


@pytest.mark.slow
def test_run_refuses_a_baseline_that_was_tampered_with(tmp_path, probe, cli):
    write_plan(tmp_path, policy=[{"floor": 0.5}])
    record = json.loads(cli("--registry", "r", "run", "--direct", "--json", "--as-baseline", "x", expect=0).stdout)
    with duckdb.connect(tmp_path / "r/registry.duckdb") as database:
        database.execute("UPDATE log.bodies SET body = 'x'::BLOB")
    assert record["record"]["id"][:12] in cli("run", "--direct", "--registry", "r", expect=4).stderr


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], {"prefect", "duckdb", "scipy", "matplotlib", "numpy", "pydantic"}),
        (["run", "--direct"], {"prefect", "torch"}),
        (["gate"], {"prefect", "scipy", "numpy", "chardet", "tenacity"}),
        (["status"], {"prefect", "scipy", "numpy", "chardet", "tenacity"}),
    ],
)
def test_start_up_imports_nothing_that_it_does_not_need(tmp_path, probe, arguments, absent):
    write_plan(tmp_path, policy=[{"max_regression": 0.2, "action": "investigate"}])
    if arguments != ["--help"]:
        trigpoint.run(direct=True, as_baseline="first")
        trigpoint.run(direct=True, window="later")
    command = [sys.executable, "-X", "importtime", "-m", "trigpoint", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & absent
