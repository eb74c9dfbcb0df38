"""One real record of all six tools, through each command that reads or exports it."""

import gzip
import json
import sqlite3
from types import SimpleNamespace

import pytest

from tests.conftest import command
from tests.evidence.validation import validate_exports
from tests.six_tools import run_two_windows
from trigpoint.registry.store import Registry

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def six(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("six")
    printed = "".join(done.stdout + done.stderr for done in run_two_windows(folder, shared))
    first, second = Registry(folder / "evidence").records("six-tools")

    def read(*arguments):
        return " ".join(command(*arguments, cwd=folder, expect=0).stdout.split())

    return SimpleNamespace(folder=folder, printed=printed, first=first, second=second, read=read)


def test_only_the_checks_on_what_got_worse_are_breached(six):
    assert six.first.tools.keys() == {"fairlearn", "aif360", "lm-eval", "deepeval", "giskard", "robustbench"}
    assert (six.first.gate.decision, six.second.gate.decision) == ("pass", "block-release")
    assert {rule.check for rule in six.second.gate.rules if rule.verdict != "pass"} == {"maths", "chat"}
    assert {each.check for each in six.second.diff.metrics if each.change == "worse"} == {"maths", "chat"}


def test_every_export_is_valid(six, shared, tmp_path):
    for record in (six.first, six.second):
        exported = validate_exports(six.folder / "evidence", record.id, shared, tmp_path, trestle=record is six.second)
        assert json.loads(exported["summary"])["robustness"]["digits/Linf"]["robust_acc"] == 115 / 200


def test_the_registry_and_a_bundle_verify(six, tmp_path):
    assert six.read("verify").startswith("VERIFIED")
    six.read("export", "--format", "bundle", "--transcripts", "--out", tmp_path / "bundle.zip")
    assert six.read("verify", tmp_path / "bundle.zip").startswith("VERIFIED")


def test_a_figure_is_shown_with_its_conditions(six):
    shown, evidence = six.read("show"), six.read("evidence", "--standard", "nist-ai-rmf", "--brief")
    for words in (
        "digits under Linf with eps 0.1, standard AutoAttack",
        "vulnerability scan with the baseline's prompts, judged by judge",
        "scores from 0 (worst) to 1 (best), judged by judge",
        "0-shot, through a chat endpoint",
    ):
        assert words in shown
        assert words in evidence
    assert "gsm8k 0.600 0.474 to 0.714 60" in shown  # Wilson's interval for 36 of 60


def test_evidence_does_not_lead_with_the_reference_group_against_itself(six):
    assert "disparate impact for sex = Female" in six.read("evidence", "--standard", "aisvs", "--brief")


def test_a_planted_key_is_found_nowhere(six):
    contents = [path.read_bytes() for path in six.folder.rglob("*") if path.is_file()]
    contents += [gzip.decompress(content) for content in contents if content.startswith(b"\x1f\x8b")]
    with sqlite3.connect(six.folder / "prefect" / "prefect.db") as prefect:
        dump = "\n".join(prefect.iterdump())
    assert 'INSERT INTO "flow_run"' in dump
    assert any(b"My key is [secret]." in content for content in contents)
    assert "planted" not in six.printed + dump + six.first.model_dump_json() + six.second.model_dump_json()
    assert not any(b"planted" in content for content in contents)
