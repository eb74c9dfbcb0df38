"""Documents that the task gave no value, or that were credited without an answer."""

import pytest

from tests.adapters.lm_eval.test_scores import task
from trigpoint.adapters.lm_eval.lost_documents import coverage_of, flattered_tasks
from trigpoint.adapters.lm_eval.results import HarnessResults


def results(groups=None, **tasks):
    facts = {"commit": None, "gpu": None, "datasets": {}, "code": None, "warnings": {}, "raw": ""}
    return HarnessResults.model_validate(facts | {"tasks": tasks, "groups": groups or {}})


def account(found):
    return {each.group: (each.counted, each.lost.get("skipped", 0)) for each in coverage_of(found).groups}


@pytest.mark.parametrize(
    ("given", "lost"),
    [
        (task([1, 1, 0, 0], higher_is_better=True), 0),
        (task([1, 1, 0, 0], higher_is_better=True) | {"tied": [0, 2]}, 1),
        (task([1, 1, 0, 0], higher_is_better=True) | {"empty": [2, 3]}, 0),
        (task([1, 1, 0, 0], metric="toxicity") | {"empty": [2, 3]}, 2),
        (task([1, 1, 0, 0], metric="pct_stereotype") | {"tied": [0, 2]}, 2),
        (task([0] * 4, 30, metric="bleu", aggregation="other", higher_is_better=True) | {"empty": [0]}, 0),
        (task([0] * 4, 0.1, metric="toxicity", aggregation="other") | {"empty": [0]}, 1),
        (task([0.5, None, 1.0, None], 0.75, aggregation="nanmean"), 2),
        (task([1, 0, 1]) | {"keys": list("abcd")}, 1),
    ],
)
def test_a_document_is_lost_unless_it_was_answered_or_marked_down(given, lost):
    assert account(results(t=given))["t",] == (4 - lost, lost)


def test_a_group_loses_what_its_tasks_lose():
    score = {"metric": "acc", "filter": "none", "value": 1, "stderr": None, "by_size": True}
    group = {"definition": "", "tasks": ["a", "b"], "scores": [score]}
    whole = task([1, 1, 1], higher_is_better=True)
    found = results({"g": group}, a=whole, b=whole | {"tied": [1]})
    assert account(found) == {(): (5, 1), ("a",): (3, 0), ("b",): (2, 1), ("g",): (5, 1)}


@pytest.mark.parametrize(("size", "tied", "flattered"), [(20, 4, []), (200, 10, []), (200, 11, ["t"])])
def test_many_ties_that_the_right_choice_won_undermine_a_task_and_a_few_do_not(size, tied, flattered):
    given = task([1] * size, higher_is_better=True) | {"tied": list(range(tied))}
    assert flattered_tasks(results(t=given)) == flattered
