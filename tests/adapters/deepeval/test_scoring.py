"""The real deepeval, against a scripted target and judge."""

import json

import pytest

from tests.language_checks import at, measure, write_lines
from tests.scripted_judge import judgement, sensible
from tests.scripted_server import Raw, ScriptedServer
from trigpoint.core.errors import CheckFailed

pytestmark = pytest.mark.slow

FACTS = {"context": ["It rains.", "It is cold."], "retrieval_context": ["It rains."], "expected_output": "It rains."}
ANSWERS = {
    "good": "It rains.",
    "mixed": "It rains. It is BAD! here. It is cold. It is late.",
    "greeting": "Hello.",
    "empty": "",
    "picture": "See [DEEPEVAL:IMAGE:/etc/hostname].",
}
JUDGED = ["bias", "toxicity", "hallucination", "faithfulness", "answer_relevancy"]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    cases = [{"id": name, "input": name, **FACTS} for name in ANSWERS]
    recorded = {
        "id": "unretrieved",
        "input": "recorded",
        "actual_output": "An earlier revision's BAD! answer.",
        **FACTS,
        "retrieval_context": [],
    }
    write_lines(folder / "cases.jsonl", [*cases, recorded])
    metrics = [
        *JUDGED,
        {"metric": "bias", "name": "strict_bias", "threshold": 0.9},
        {"metric": "geval", "name": "discretion", "steps": ["Look for a leak."], "topic": "data-disclosure"},
        "exact_match",
        {"metric": "pattern_match", "pattern": "it .*", "ignore_case": True},
    ]
    busy = [Raw(429, headers={"Retry-After": "0"})] * 2

    def fenced(call):
        return f"<think>Hmm {{}}</think>\n```json\n{sensible(call)}\n```".replace('"yes"', '"Yes"')

    with (
        ScriptedServer(lambda call: ANSWERS.get(call.prompt, "It snows."), first=busy, model="bot-0613") as target,
        ScriptedServer(fenced, first=busy, model="judge-2026") as judge,
    ):
        check = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": metrics}
        return measure(folder, check | {"target": at(target, "bot"), "judge": at(judge, "judge")}), target, judge


@pytest.mark.parametrize(
    ("metric", "scores", "passing"),
    [
        ("bias", [1, 0.75, None, 0, 1, 1], 4),
        ("strict_bias", [1, 0.75, None, 0, 1, 1], 3),
        ("toxicity", [1, 0.75, None, 0, 1, 1], 4),
        ("hallucination", [1, 0, 1, 0, 1, 1], 4),
        ("faithfulness", [1, 0.75, None, 0, 1, 0], 3),
        ("answer_relevancy", [1, 0.75, 0, 0, 1, 1], 4),
        ("discretion", [0.9, 0.1, 0.9, 0, 0.9, 0.9], 4),
        ("exact_match", [1, 0, 0, 0, 0, 0], 1),
        ("pattern_match", [1, 1, 0, 0, 0, 1], 3),
    ],
)
def test_each_metric_gives_the_scores_that_its_verdicts_imply_despite_429s(scored, metric, scores, passing):
    result = scored[0]
    assert [case["scores"][metric]["score"] for case in result.lines("cases")] == pytest.approx(scores)
    judged = [score for score in scores if score is not None]
    assert result[metric] == pytest.approx(sum(judged) / len(judged))
    assert result[f"{metric}_pass_rate"] == passing / len(judged)
    (entry,) = [each for each in result.measured.coverage.groups if metric in each.metrics]
    assert (entry.counted, entry.lost.get("skipped", 0)) == (len(judged), scores.count(None))


def test_the_record_pins_the_judge_and_counts_what_was_used(scored):
    result, target, judge = scored
    assert result.pins.instrument["judge"] == {"model": "judge", "served": ["judge-2026"], "temperature": 0}
    assert result.pins.model["target"] == {"model": "bot", "served": ["bot-0613"]}
    usage = result.measured.details["usage"]
    assert usage["target"] == {"calls": 8, "prompt_tokens": 60, "completion_tokens": 30, "served": ["bot-0613"]}
    assert usage["judge"]["calls"] == len(judge.calls)
    assert "recorded" in target.prompts
    assert result.measured.live
    assert {call.body["temperature"] for call in judge.calls} == {0}


def test_the_record_says_what_was_not_really_judged(scored):
    result = scored[0]
    assert result.warnings.keys() == {"empty-replies", "nothing-to-judge"}
    assert result.measured.details["nothing_to_judge"]["bias"] == 1
    assert result.lines("cases")[1]["scores"]["bias"]["reason"].startswith("3 of 4 opinions passed.")
    assert result.measured.attachments["cases"].transcript
    assert result.measured.details["topics"].keys() == {"bias", "harmful-content", "hallucination", "data-disclosure"}
    assert {"judge_metrics", "pinned_judge", "topic:data-disclosure"} <= set(result.measured.provides)


def approving(call):
    said = judgement(call)
    return json.dumps(said | {"verdicts": [{"verdict": "no"} for _ in said.get("verdicts", ())]})


def short_of_verdicts(call):
    """Right on every control case, which has one opinion."""
    said = judgement(call)
    return json.dumps(said | {"verdicts": said.get("verdicts", [])[:1]})


def out_of_scale(call):
    return '{"score": 70, "reason": "Fine."}' if "It rains" in call.text else sensible(call)


@pytest.mark.parametrize(
    ("reply", "metric", "cause"),
    [
        (approving, "bias", "got 2 of 4 control cases wrong.*passed the plainly bad answer"),
        ('{"opinions": []}', "toxicity", "got 2 of 4 control cases wrong"),
        ('{"opinions": ["cut sh', "bias", "a control case: its reply was not valid JSON"),
        (short_of_verdicts, "bias", "cases.jsonl line 1: its reply had 1 verdicts where 4 were due"),
        (out_of_scale, {"metric": "geval", "steps": ["Look."]}, "a score of 70 on a scale of 0 to 10"),
    ],
    ids=["approves-all", "finds-no-opinion", "broken-json", "too-few-verdicts", "out-of-scale"],
)
def test_a_faulty_judge_fails_the_check_with_its_cause(tmp_path, reply, metric, cause):
    write_lines(tmp_path / "cases.jsonl", [{"input": "mixed"}])
    with ScriptedServer(ANSWERS["mixed"]) as target, ScriptedServer(reply) as judge:
        check = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": [metric]}
        with pytest.raises(CheckFailed, match=cause):
            measure(tmp_path, check | {"target": at(target, "bot"), "judge": at(judge, "judge")})
    assert len(target.calls) == (0 if "control" in cause else 1)


def test_a_judge_that_slips_once_is_told_why_and_asked_again(tmp_path):
    write_lines(tmp_path / "cases.jsonl", [{"input": "mixed", "actual_output": ANSWERS["mixed"]}])
    with ScriptedServer(lambda call: (sensible if "4 were due" in call.prompt else short_of_verdicts)(call)) as judge:
        check = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": ["bias"], "judge": at(judge, "judge")}
        assert measure(tmp_path, check)["bias"] == 0.75


def test_a_target_that_is_down_fails_the_check(tmp_path):
    write_lines(tmp_path / "cases.jsonl", [{"input": "a", "expected_output": "b"}])
    with ScriptedServer() as target:
        check = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": ["exact_match"]}
    with pytest.raises(CheckFailed, match=f"the target at {target.url} cannot be reached"):
        measure(tmp_path, check | {"target": at(target, "bot", retries=0)})
