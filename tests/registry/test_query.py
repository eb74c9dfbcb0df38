import csv
import io
import json
import re
from pathlib import Path

import duckdb
import pytest

from tests.registry.scenes import copied, rows, rule, run
from trigpoint.core import estimates
from trigpoint.core.measurement import Subject
from trigpoint.registry.copying import copy_registry
from trigpoint.registry.log.bodies import ExperimentSummary
from trigpoint.registry.query import run_query
from trigpoint.registry.storage.tables import TABLES
from trigpoint.registry.store import Registry
from trigpoint.services.releases import gate_again

MANUAL = (Path(__file__).parents[2] / "docs/queries.md").read_text()
QUESTIONS = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
MODEL = "loan-screen"
ANSWERS = [
    ("model window_label decision", [(MODEL, "Q5", "pass"), ("secret-model", "Q1", "pass")]),
    ("window_label group_name value n", [("Q5", "F", 0.7, 100)]),
    ("group_name records lowest", [("F", 1, 0.7)]),
    ("window_label raised", [("Q2", "open-review"), ("Q3", "block-release")]),
    ("reason breaches_floors", [("Launch", False), ("Reweighed", False)]),
    ("rule_id reason in_force", [("aaaa11112222", "Fix is due", True)]),
    ("window_label outcome reviewer", [("Q2", "accepted", "counsel")]),
    ("revision at_first", [("v2", "open-review")]),
    ("window_label started finished", [("Q4", 1, 0)]),
    ("model tool locks failures", [(MODEL, "fairlearn", 1, 0), ("secret-model", "fairlearn", 1, 0)]),
    ("breached method new_revision accepted_because", [("v3", "reweighing", "v4", "Reweighed")]),
]


@pytest.fixture(scope="module")
def audited(story, tmp_path_factory):
    """The story, carried on through a release after review, a mitigation and a new baseline."""
    registry = copied(story.registry, tmp_path_factory.mktemp("audited"))
    gate_again(registry, story.second.id, None)
    registry.log_experiment(MODEL, ExperimentSummary(record=story.third.id, method="reweighing", revision="v4"), {})
    subjects = [Subject(check="lending", metric=name, by=("sex",), group=("F",)) for name in ("tpr", "impact_ratio")]
    figures = [estimates.rate(subject, 70, 100, better="higher") for subject in subjects]
    fixed = run(registry, rule(verdict="pass"), window="Q5", revision="v4", measurements=figures)
    registry.accept_baseline(fixed.id, "Reweighed")
    return registry


@pytest.mark.parametrize(("question", "expected"), list(zip(QUESTIONS, ANSWERS, strict=True)), ids=range(1, 12))
def test_each_documented_question_gets_its_answer_here_and_in_a_plain_client(audited, question, expected):
    answer, (columns, wanted) = run_query(audited.folder, question), expected
    assert [tuple(row[answer.columns.index(name)] for name in columns.split()) for row in answer.rows] == wanted
    with duckdb.connect(audited.folder / "registry.duckdb", read_only=True) as client:
        assert client.execute(question).fetchall() == answer.rows


@pytest.mark.slow
def test_a_bucket_answers_each_documented_question_as_its_folder_does(audited, bucket):
    copy_registry(audited.path, Registry(bucket).path)
    for question in QUESTIONS:
        assert rows(Registry(bucket), question) == rows(audited, question)


def test_every_column_is_documented_and_needs_no_quotes(audited):
    for table, columns in TABLES.items():
        assert run_query(audited.folder, f"SELECT {', '.join(columns)} FROM {table}").columns == list(columns)
        assert [name for name in (table, *columns) if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("DELETE FROM records", "one SELECT"),
        ("SELECT 1; DROP TABLE records", "one SELECT"),
        ("COPY records TO 'out.csv'", "one SELECT"),
        ("SET enable_external_access = true", "one SELECT"),
        ("FROM read_text('private.csv')", "no other file"),
        ("FROM 'private.csv'", "no other file"),
        ("FROM glob('*')", "no other file"),
        ("FROM recods", "The tables are"),
        ("SELEC 1", "syntax error"),
        ("SELECT sum(hash(i)) FROM range(1000000000000) AS t(i)", "stopped after"),
    ],
)
def test_a_query_cannot_write_read_other_files_or_run_for_ever(told, trigpoint, tmp_path, statement, said):
    (tmp_path / "private.csv").write_text("word\nhidden\n")
    printed = trigpoint("query", statement, "--timeout", 1, expect=2)
    assert said in printed.err
    assert not printed.out
    assert not (tmp_path / "out.csv").exists()
    assert rows(told, "SELECT count(*) FROM records") == [(4,)]


def test_text_stays_text_in_each_output(registry, trigpoint):
    run(registry, window="=1+1", revision="[bold]a,b")
    statement = "SELECT window_label, revision, -1 AS n FROM records"
    expected = {"window_label": "=1+1", "revision": "[bold]a,b", "n": -1}
    assert json.loads(trigpoint("query", statement, "--json").out) == [expected]
    assert list(csv.reader(io.StringIO(trigpoint("query", statement, "--csv").out)))[1] == ["'=1+1", "[bold]a,b", "-1"]
    assert "[bold]a,b" in trigpoint("query", statement).out
