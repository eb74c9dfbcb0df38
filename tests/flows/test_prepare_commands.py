import json
import sys

import pytest

import trigpoint
from tests.probing import write_plan

pytestmark = pytest.mark.usefixtures("probe")

SCRIPT = """\
import json, os, sys
with open("calls.log", "a") as log:
    print(json.dumps([sys.argv[1:], "TRIGPOINT_SIGNING_KEY" in os.environ]), file=log)
open(sys.argv[1], "w").write("1 1 1 0")
"""
PREPARE = [sys.executable, "-c", SCRIPT, "{out}", "{revision}", "{window}"]


def calls(folder):
    return [json.loads(line)[0] for line in (folder / "calls.log").read_text().splitlines()]


@pytest.mark.parametrize(("revision", "file"), [("v1; rm x", "v1; rm x"), ("../x", "..%2Fx"), ("$(id)", "$(id)")])
def test_a_revision_stays_text_in_the_command_and_in_file_names(tmp_path, revision, file):
    write_plan(tmp_path, {"a": {"data": "out/{revision}.txt", "prepare": PREPARE}})
    record = trigpoint.run(direct=True, revision=revision, window="../w").record
    assert calls(tmp_path) == [[f"out/{file}.txt", revision, "../w"]]
    assert [path.name for path in (tmp_path / "out").iterdir()] == [f"{file}.txt"]
    assert record.measurements[0].value == 0.75
    assert list(record.checks["a"].prepared_by[3:]) == calls(tmp_path)[0]
    assert list(record.checks["a"].files) == [f"out/{file}.txt"]


def test_the_period_reaches_the_command_and_the_record(tmp_path):
    write_plan(tmp_path, {"a": {"prepare": [*PREPARE, "{period_start}", "{period_end}"]}})
    record = trigpoint.run(direct=True, window="2024-Q1").record
    assert calls(tmp_path)[0][3:] == [record.period.start, record.period.end] == ["2024-01-01", "2024-03-31"]
    with pytest.raises(trigpoint.InputError, match="no period"):
        trigpoint.run(direct=True, window="spring")


def test_checks_that_share_a_command_run_it_once(tmp_path):
    write_plan(tmp_path, {"a": {}, "b": {"prepare": PREPARE}, "c": {"prepare": PREPARE}})
    assert [each.value for each in trigpoint.run(direct=True, jobs=2).record.measurements] == [0.75] * 3
    assert len(calls(tmp_path)) == 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise SystemExit(3)", "code 3"),
        ("pass", "did not write"),
        ("import time; time.sleep(600)", "within 3 seconds"),
    ],
)
def test_a_failed_command_fails_every_check_on_its_file_rather_than_measure_the_old_one(tmp_path, code, cause):
    (tmp_path / "other.txt").write_text("1")
    write_plan(
        tmp_path, {"a": {"prepare": [sys.executable, "-c", code], "timeout": 3}, "b": {}, "c": {"data": "other.txt"}}
    )
    result = trigpoint.run(direct=True)
    assert (result.exit_code, result.record.gate.failed) == (4, ("a", "b"))
    assert cause in result.record.checks["b"].error


def test_a_shell_line_is_refused_and_validate_runs_no_command(tmp_path, cli):
    write_plan(tmp_path, {"a": {"data": "new.txt", "prepare": "python score.py > {out}"}})
    assert "not made yet" in cli("validate", expect=0).stdout
    with pytest.raises(trigpoint.InputError, match=r"line \d+: .* no shell"):
        trigpoint.run(direct=True)
