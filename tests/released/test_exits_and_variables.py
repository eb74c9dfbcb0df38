"""Exit codes and environment variables mean what the docs of 0.1.0 say."""

import json
import socket
import time

import duckdb
import pytest

from tests.released.promises import PROMISES

EXITS = PROMISES["exit codes"]
ACTORS = PROMISES["variables"]["actor"].split()
COUNT = "SELECT count(*) AS records FROM records"


def write_plan(folder, check=None, rules=(), **more):
    """A plan for the probe tool, on 360 ones in 400."""
    plan = {
        "model": {"id": "other", "revision": "v1"},
        "checks": {"ones": {"tool": "probe", "data": "v1.txt"} | (check or {})},
        "policy": [{"check": "ones", "metric": "accuracy"} | rule for rule in rules],
    }
    (folder / "trigpoint.yaml").write_text(json.dumps(plan | more))


@pytest.mark.slow
@pytest.mark.parametrize(("decision", "code"), EXITS["decisions"].items())
def test_a_run_exits_with_the_code_of_its_decision(cli, outside_tool, decision, code):
    if decision == "incomplete":
        write_plan(outside_tool, {"behaviour": "raise"})
    elif decision == "pass":
        write_plan(outside_tool, rules=[{"floor": 0.5, "action": "block-release"}])
    else:
        write_plan(outside_tool, rules=[{"floor": 0.99, "action": decision}])
    done = cli("run", "--direct", "--json", cwd=outside_tool, expect=code)
    assert json.loads(done.stdout)["gate"]["decision"] == decision


@pytest.mark.parametrize("arguments", [("--no-such-flag",), ("absent.yaml",), ("--revision", "absent")])
def test_bad_input_has_its_code_and_leaves_no_record(trigpoint, printed, arguments):
    trigpoint("run", "--direct", *arguments, expect=EXITS["bad input"])
    assert printed("query", COUNT) == [{"records": 3}]


def test_an_altered_artifact_does_not_verify(trigpoint, release, stored):
    digest = stored("Q1")["checks"]["census"]["artifacts"]["outcomes"]["sha256"]
    (artifact,) = (release / "evidence/artifacts").rglob(f"*{digest[-32:]}*")
    artifact.unlink()
    artifact.write_text("altered")
    trigpoint("verify", expect=EXITS["evidence does not hold"])


def test_status_has_its_code_for_a_model_that_never_ran(trigpoint, release):
    trigpoint("status")
    plan = (release / "trigpoint.yaml").read_text().replace("id: income", "id: idle")
    (release / "idle.yaml").write_text(plan + 'schedule: {cron: "0 0 1 * *", window: month, grace_minutes: 0}\n')
    trigpoint("status", "idle.yaml", expect=EXITS["overdue"])


@pytest.mark.slow
def test_mitigate_has_its_code_when_no_model_meets_the_rule(trigpoint, release):
    search = ("--methods", "reweighing", "--learner", "logistic", "--size", "test", "--ceiling", "0.000001")
    trigpoint("mitigate", "train.csv", "--direct", *search, "--out", "today", expect=EXITS["no model meets the rule"])


def test_the_registry_is_found_by_its_flag_and_else_by_its_variable(printed, monkeypatch):
    monkeypatch.setenv("TRIGPOINT_REGISTRY", "baseline.zip")
    assert printed("query", COUNT) == [{"records": 1}]
    assert printed("query", COUNT, "--registry", "evidence") == [{"records": 3}]


def test_the_signing_key_is_a_path_or_pem_or_in_the_config_folder(trigpoint, release, monkeypatch):
    public = (release / "admin.pub").read_text()
    assert trigpoint("key", "show").out == public
    monkeypatch.setenv("TRIGPOINT_SIGNING_KEY", (release / "admin.key").read_text())
    assert trigpoint("key", "show").out == public
    monkeypatch.delenv("TRIGPOINT_SIGNING_KEY")
    (release / "config").mkdir()
    (release / "admin.key").rename(release / "config/signing.key")
    monkeypatch.setenv("TRIGPOINT_CONFIG", str(release / "config"))
    assert trigpoint("key", "show").out == public


@pytest.mark.parametrize("first", range(len(ACTORS)), ids=ACTORS)
def test_the_name_on_the_log_comes_from_the_first_variable_that_is_set(trigpoint, printed, monkeypatch, first):
    for name in ACTORS[:first]:
        monkeypatch.delenv(name, raising=False)
    for name in ACTORS[first:]:
        monkeypatch.setenv(name, name.lower())
    trigpoint("baseline", "income@Q1", "--reason", "Again")
    assert printed("query", "SELECT author FROM baselines WHERE reason = 'Again'") == [
        {"author": ACTORS[first].lower()}
    ]


def test_a_traceback_is_shown_only_on_request(trigpoint, monkeypatch):
    assert "Traceback" not in trigpoint("validate", "absent.yaml", expect=2).err
    monkeypatch.setenv("TRIGPOINT_DEBUG", "1")
    assert "Traceback" in trigpoint("validate", "absent.yaml", expect=2).err


@pytest.mark.slow
def test_environments_are_built_in_the_cache_folder(cli, outside_tool):
    cli("tools", "install", "probe", env={"TRIGPOINT_CACHE": str(outside_tool / "cache")}, expect=0)
    assert list((outside_tool / "cache").rglob("pyvenv.cfg"))


@pytest.mark.slow
def test_a_busy_registry_is_waited_for_as_long_as_the_variable_says(cli, release):
    seconds = 20  # longer than the default, so that a slow machine cannot fail the test
    with duckdb.connect(release / "evidence/registry.duckdb"):
        began = time.monotonic()
        cli("gate", env={"TRIGPOINT_REGISTRY_WAIT": str(seconds)}, expect=4)
    assert time.monotonic() - began >= seconds


@pytest.mark.slow
def test_the_prefect_server_is_the_one_that_the_variable_names(cli, outside_tool):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        done = cli("run", cwd=outside_tool, env={"PREFECT_API_URL": f"http://{address}/api"})
    assert done.returncode != 0
    assert address in done.stderr


@pytest.mark.slow
def test_a_worker_sees_the_variables_of_its_libraries(cli, outside_tool):
    variables = dict.fromkeys(PROMISES["variables"]["passed to workers"].split(), "given")
    (outside_tool / "plugin/probe_worker.py").write_text(
        "import os\n"
        "def work(request, progress):\n"
        f"    return {{'hits': sum(os.environ.get(name) == 'given' for name in {list(variables)})}}\n"
    )
    write_plan(outside_tool)
    done = cli("run", "--direct", "--json", cwd=outside_tool, env=variables, expect=0)
    assert json.loads(done.stdout)["record"]["measurements"][0]["value"] == len(variables) / 400
