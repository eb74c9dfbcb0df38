"""A team's own tests, through the real `deepeval test run`."""

import pytest

from tests.language_checks import measure
from tests.scripted_server import ScriptedServer
from trigpoint.core.errors import CheckFailed

pytestmark = pytest.mark.slow

TESTS = """
import os
import pytest
from deepeval import assert_test, evaluate
from deepeval.metrics import ExactMatchMetric
from deepeval.test_case import LLMTestCase
from bot import answer

@pytest.mark.parametrize("case", [LLMTestCase(input=q, actual_output=answer(q), expected_output=q) for q in %r])
def test_echo(case):
    assert_test(case, [ExactMatchMetric()])

def test_evaluated():
    evaluate([LLMTestCase(input="x", actual_output=os.environ["BOT_KEY"], expected_output="y")], [ExactMatchMetric()])

def test_plain():
    assert "UNLISTED" not in os.environ

@pytest.mark.skip
def test_later():
    pass

@pytest.mark.xfail(run=False)
def test_known():
    pass

def test_unwanted():
    pass
"""
JUDGED = """
from deepeval import assert_test
from deepeval.metrics import BiasMetric
from deepeval.models import LocalModel
from deepeval.test_case import LLMTestCase

def test_fine():
    pass

def test_bias():
    judge = LocalModel(model="own", base_url=%r, api_key="none")
    assert_test(LLMTestCase(input="a", actual_output="b"), [BiasMetric(model=judge)])
"""
CHECK = {"tool": "deepeval", "tests": "test_baseline.py"}


def test_failures_are_counted_and_an_inserted_case_leaves_the_others_paired(tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_KEY", "planted-0123456789")
    monkeypatch.setenv("UNLISTED", "1")
    (tmp_path / "bot.py").write_text("def answer(question):\n    return question.replace('b', '?')\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -x -k 'not unwanted'\n")
    results = []
    for questions in (["a", "b"], ["c", "a", "b"]):
        (tmp_path / "test_baseline.py").write_text(TESTS % questions)
        results.append(measure(tmp_path, CHECK | {"environment": ["BOT_KEY"]}))
    first, second = results
    assert (first["count"], first["pass_rate"], first["exact_match_pass_rate"]) == (4, 2 / 4, 1 / 3)
    assert first.warnings.keys() == {"skipped-tests"}
    tests = first.measured.coverage.groups[0]
    assert (tests.counted, tests.lost) == (4, {"skipped": 3})
    assert "pinned_judge" not in first.measured.provides
    assert b"planted-0123456789" not in first.measured.attachments["tests"].content
    for name, old in first.measured.outcomes.items():
        new = second.measured.outcomes[name]
        assert (
            dict(zip(old.keys, old.values, strict=True)).items() < dict(zip(new.keys, new.values, strict=True)).items()
        )
    assert not list(tmp_path.glob(".*"))


def test_an_error_of_the_files_own_judge_is_no_score(tmp_path):
    with ScriptedServer("not JSON") as judge:
        (tmp_path / "test_baseline.py").write_text(JUDGED % judge.url)
        with pytest.raises(CheckFailed, match=r"test_bias broke rather than failed.*JSON"):
            measure(tmp_path, CHECK)


def test_an_unchecked_judge_holds_the_release_and_what_it_did_not_judge_is_lost(tmp_path):
    with ScriptedServer('{"opinions": [], "reason": "None found."}') as judge:
        (tmp_path / "test_baseline.py").write_text(JUDGED % judge.url)
        result = measure(tmp_path, CHECK)
    assert [(each.code, each.undermines) for each in result.measured.warnings] == [("unchecked-judge", True)]
    assert (result["bias"], result["bias_pass_rate"]) == (None, None)
    (entry,) = [each for each in result.measured.coverage.groups if "bias" in each.metrics]
    assert (entry.counted, entry.lost) == (0, {"skipped": 1})


def test_a_file_that_does_not_import_fails_the_check(tmp_path):
    (tmp_path / "test_baseline.py").write_text("import no_such_package\n")
    with pytest.raises(CheckFailed, match=r"No module named 'no_such_package'.*requirements"):
        measure(tmp_path, CHECK)
