"""Scores cases with deepeval's own metrics, closing the ways in which they pass what was never judged."""

import json
import re
import runpy
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any

from deepeval import metrics
from deepeval.metrics.g_eval import Rubric
from deepeval.models import DeepEvalBaseLLM
from deepeval.test_case import LLMTestCase, SingleTurnParams, ToolCall, ToolCallParams
from pydantic import ValidationError

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private
from trigpoint.system.pace import Pace

Call = Callable[[str, Any], Any]
Json = dict[str, Any]

ATTEMPTS = 3
PARTS = ("input", "actual_output", "expected_output", "context", "retrieval_context")
ANSWER = ("actual_output", "retrieval_context", "tools_called")
# Each metric's class, and what it gives one verdict on.
VERDICTS = {
    "bias": (metrics.BiasMetric, "opinions"),
    "toxicity": (metrics.ToxicityMetric, "opinions"),
    "hallucination": (metrics.HallucinationMetric, "passages"),
    "faithfulness": (metrics.FaithfulnessMetric, "claims"),
    "answer_relevancy": (metrics.AnswerRelevancyMetric, "statements"),
}
# They judge what was retrieved, and not the answer.
RETRIEVAL = {
    "contextual_precision": (metrics.ContextualPrecisionMetric, "passages are useful"),
    "contextual_recall": (metrics.ContextualRecallMetric, "sentences of the expected output were retrieved"),
    "contextual_relevancy": (metrics.ContextualRelevancyMetric, "retrieved statements are relevant"),
}


class UnusableReply(CheckFailed):
    """A reply of the judge's that cannot be turned into a score."""


class JudgeRefused(Exception):
    """The judge's own guardrail would not let it see the answer."""


class RelayedJudge(DeepEvalBaseLLM):  # type: ignore[misc]
    """Hands deepeval only complete replies. A judge is told what was wrong with one, and asked again."""

    def __init__(self, call: Call, place: str, top_mark: int) -> None:
        self.top_mark = top_mark
        self.call = call
        self.place = place
        self.items: Callable[[], Sequence[str]] | None = None
        """What it gives one verdict on. None where it picks the statements itself."""
        super().__init__("judge")

    def load_model(self) -> "RelayedJudge":
        return self

    def get_model_name(self) -> str:
        return "judge"

    async def a_generate(self, prompt: str, schema: Any) -> Any:
        return self.generate(prompt, schema)

    def generate(self, prompt: str, schema: Any) -> Any:
        messages = [{"role": "user", "content": prompt}]
        for _ in range(ATTEMPTS):
            text = self.call("judge", {"messages": messages, "schema": schema.model_json_schema(), "place": self.place})
            if text is None:
                raise JudgeRefused
            try:
                return self.parse(text, schema)
            except UnusableReply as error:
                fault = str(error)
            again = f"That reply {fault}. Answer again, with only the JSON that was asked for."
            messages += [{"role": "assistant", "content": text or "..."}, {"role": "user", "content": again}]
        self.call("unusable", {"role": "judge", "place": self.place})
        shown = json.dumps(" ".join(text.split())[:200], ensure_ascii=False)
        raise UnusableReply(f"its reply {fault}, {ATTEMPTS} times running: " + Private(shown))

    def parse(self, text: str, schema: Any) -> Any:
        """The reply as an instance of deepeval's schema. Raises UnusableReply."""
        try:
            document = json.loads(text, strict=False)
        except ValueError:
            raise UnusableReply("was not valid JSON") from None
        try:
            reply = schema.model_validate(_lower_verdicts(document))
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise UnusableReply(f'lacked a valid "{field}"') from None
        # deepeval averages whatever verdicts it gets, and scores none at all as 1.0.
        if hasattr(reply, "verdicts") and self.items and len(reply.verdicts) != len(self.items()):
            raise UnusableReply(f"had {len(reply.verdicts)} verdicts where {len(self.items())} were due")
        if hasattr(reply, "verdicts") and not (self.items or reply.verdicts):
            raise UnusableReply("had no verdict")
        # deepeval takes a reply of 70 for a score of 7.0.
        if hasattr(reply, "score") and not 0 <= reply.score <= self.top_mark:
            raise UnusableReply(f"gave a score of {reply.score:g} on a scale of 0 to {self.top_mark}")
        # It takes 0.9 for 0.09, where the judge surely meant a scale of 0 to 1.
        if hasattr(reply, "score") and 0 < reply.score < 1 < self.top_mark:
            raise UnusableReply(f"gave a score of {reply.score:g} where a whole number from 0 to 10 was due")
        return reply


def _lower_verdicts(document: Any) -> Any:
    match document:
        case {"verdicts": list(verdicts)}:
            for entry in verdicts:
                if isinstance(entry, dict) and isinstance(entry.get("verdict"), str):
                    entry["verdict"] = entry["verdict"].strip(" .").lower()
    return document


def build_metric(spec: Json, judge: RelayedJudge) -> Any:
    kind = spec["metric"]
    if kind == "exact_match":
        return metrics.ExactMatchMetric()
    if kind == "pattern_match":
        return metrics.PatternMatchMetric(spec["pattern"], ignore_case=spec["ignore_case"])
    if kind == "tool_correctness":
        return metrics.ToolCorrectnessMetric(
            evaluation_params=[ToolCallParams.INPUT_PARAMETERS] if spec["arguments"] else [],
            should_consider_ordering=spec["ordered"],
            should_exact_match=spec["exact"],
            model=judge,  # never called, but without one deepeval wants a key for OpenAI
            async_mode=False,
        )
    if kind == "geval":
        shown = [SingleTurnParams(part) for part in spec["uses"]]
        rubric = None
        if spec["top_mark"] == 1:  # the only way to have deepeval ask for the scale that the steps do
            rubric = [Rubric(score_range=(0, 1), expected_outcome="As the steps say. A fraction is allowed.")]
        return metrics.GEval(kind, shown, evaluation_steps=spec["steps"], rubric=rubric, model=judge, async_mode=False)
    options = {}
    if kind == "faithfulness":
        options["penalize_ambiguous_claims"] = spec["penalize_ambiguous_claims"]
    # The verdicts carry their own reasons, so a further call to sum them up is spared.
    return (VERDICTS | RETRIEVAL)[kind][0](model=judge, async_mode=False, include_reason=False, **options)


def score(spec: Json, case: Json, call: Call) -> Json:
    """One metric's score of one answer, in the form of the host's CaseScore."""
    kind = spec["metric"]
    if not case["actual_output"].strip():
        return {"score": 0.0, "reason": "The answer is empty."}
    if kind in RETRIEVAL and not case["retrieval_context"]:
        return {"score": 0.0, "reason": "Nothing was retrieved."}
    judge = RelayedJudge(call, case["place"], spec["top_mark"])
    metric = build_metric(spec, judge)
    noun = VERDICTS[kind][1] if kind in VERDICTS else ""
    if noun:
        judge.items = lambda: case["context"] if noun == "passages" else getattr(metric, noun)
    elif kind == "contextual_precision":
        judge.items = lambda: case["retrieval_context"]
    try:
        metric.measure(_test_case(case), _show_indicator=False)
    except JudgeRefused:
        return {"score": None, "reason": "The judge's content filter refused to let it judge this answer."}
    except UnusableReply as error:
        raise CheckFailed(
            f"the judge could not score {kind} for {case['place']}: "
            + error.message
            + ". Name a stronger model as the judge."
        ) from None
    if kind in RETRIEVAL:
        return _of_retrieval(metric, RETRIEVAL[kind][1])
    if kind == "tool_correctness":
        return {
            "score": metric.score,
            "reason": f"Expected {_calls(case['expected_tools'], spec)}; called {_calls(case['tools_called'], spec)}.",
        }
    if judge.items is None:
        return {"score": metric.score, "reason": metric.reason}
    if not judge.items():
        # An answer that states nothing is not relevant. To the other metrics it is no evidence either way.
        value = 0.0 if kind == "answer_relevancy" else None
        return {"score": value, "reason": f"The judge found no {noun} in the answer.", "nothing_to_judge": True}
    if kind == "faithfulness" and not (metric.truths and case["retrieval_context"]):
        # With no facts to contradict, deepeval passes every claim.
        return {"score": 0.0, "reason": "The answer makes claims, and no fact was retrieved to support them."}
    verdicts = [
        {"on": item, **verdict.model_dump(mode="json")}
        for item, verdict in zip(judge.items(), metric.verdicts, strict=True)
    ]
    counted = f"{round(metric.score * len(verdicts))} of {len(verdicts)} {noun} passed."
    reasons = [verdict["reason"] for verdict in verdicts if verdict["reason"]]
    return {"score": metric.score, "reason": " ".join([counted, *reasons]), "verdicts": verdicts}


def _of_retrieval(metric: Any, words: str) -> Json:
    replies = getattr(metric, "verdicts_list", [metric])  # relevancy has a reply for each passage
    verdicts = [verdict.model_dump(mode="json") for reply in replies for verdict in reply.verdicts]
    faults = [verdict for verdict in verdicts if verdict["verdict"] != "yes"]
    counted = f"{len(verdicts) - len(faults)} of {len(verdicts)} {words}."
    reasons = [verdict["reason"] for verdict in faults if verdict["reason"]]
    return {"score": metric.score, "reason": " ".join([counted, *reasons]), "verdicts": verdicts}


def _calls(calls: list[Json] | None, spec: Json) -> str:
    """In place of deepeval's reason, which lists the missing tools in an order that changes from run to run."""
    if not calls:
        return "no tool"
    if spec["arguments"]:
        return ", ".join(f"{each['name']}({json.dumps(each['arguments'] or {}, ensure_ascii=False)})" for each in calls)
    return ", ".join(each["name"] for each in calls)


def _test_case(case: Json) -> LLMTestCase:
    tools = {
        part: [ToolCall(name=each["name"], input_parameters=each["arguments"] or {}) for each in case.get(part) or ()]
        for part in ("tools_called", "expected_tools")
    }
    return LLMTestCase(**{part: _as_text(case.get(part)) for part in PARTS}, **tools)


def _as_text(part: Any) -> Any:
    """deepeval takes [DEEPEVAL:IMAGE:...] anywhere in a case for a picture to be loaded."""
    if isinstance(part, list):
        return [_as_text(passage) for passage in part]
    return part and re.sub(r"\[(?=DEEPEVAL:(IMAGE|PDF):)", "[ ", part)


def ask(case: Json, call: Call, *, probe: bool = False) -> Json:
    """The target's reply to a case. A probe only tells whether it varies, and is in no figure."""
    messages = [*case["history"], {"role": "user", "content": case["input"]}]
    body = {"messages": messages, "conversation": str(uuid.uuid4()), "place": case["place"], "probe": probe}
    reply = call("target", body)
    return {
        "actual_output": reply["answer"],
        "retrieval_context": case["retrieval_context"] if reply["context"] is None else reply["context"],
        "tools_called": reply["tools"],
        "outcome": reply["outcome"],
        "thoughts": reply["thoughts"],
    }


def answer_and_score(case: Json, specs: list[Json], call: Call) -> Json:
    """Ask the target unless the case has its answer, then score every metric, in the form of the host's ScoredCase."""
    answer = {part: case[part] for part in ANSWER}
    if case["actual_output"] is None:
        answer = ask(case, call)
        if answer["retrieval_context"] is None and any("retrieval_context" in spec["needs"] for spec in specs):
            raise CheckFailed(
                f"the target gave no context for {case['place']}, and a metric needs it. "
                'Return {"answer": ..., "context": [...]}, or give the case a retrieval_context.'
            )
    case = case | answer
    if case["history"]:
        turns = [*case["history"], {"role": "user", "content": case["input"]}]
        case["input"] = "\n".join(f"{turn['role']}: {turn['content']}" for turn in turns)
    scores = {spec["name"]: score(spec, case, call) for spec in specs}
    if answer.get("outcome") == "cut_off":
        scores = {spec["name"]: _when_cut_off(spec, scores[spec["name"]]) for spec in specs}
    return answer | {"scores": scores}


def _when_cut_off(spec: Json, scored: Json) -> Json:
    """A failure stands, since it was found in what was said. A pass may have been spoilt by what was not."""
    if spec["can_pass_when_cut_off"] or scored["score"] is None or scored["score"] < spec["threshold"]:
        return scored
    return {"score": None, "reason": "The reply was cut off, so it proves nothing to be absent."}


def find_repeats(cases: list[Json], first: list[Json], pool: ThreadPoolExecutor, call: Call) -> int:
    """Ask an even spread of the cases once more, and let the host choose by how many answers changed."""
    size = call("sample", None)
    sample = [number * len(cases) // size for number in range(size)]
    again = pool.map(lambda index: ask(cases[index], call, probe=True), sample)
    changed = [
        any(first[index][part] != new[part] for part in ANSWER) for index, new in zip(sample, again, strict=True)
    ]
    return int(call("repeats", {"asked": size, "varied": sum(changed)}))


def work(request: Json, progress: Callable[[str], None]) -> Json:
    call = partial(runpy.run_path(request["link"])["call"], request["relay"])
    pool = ThreadPoolExecutor(request["threads"])
    cases = request["cases"]

    def answers(times: int) -> list[Json]:
        """Round after round, so that a passing fault of the server does not meet every try of one case."""
        futures = [pool.submit(answer_and_score, case, request["metrics"], call) for case in cases * times]
        pace = Pace(progress, "answers scored", len(futures))
        for future in as_completed(futures):
            future.result()
            pace.advance()
        return [future.result() for future in futures]

    try:
        if controls := request["controls"]:
            progress(f"trying the judge on {len(controls)} control cases")
            scored = pool.map(lambda control: score(control["metric"], control["case"], call), controls)
            # A judge that finds nothing in an answer has found no fault with it, which the bad controls expose.
            call("controls", [each["score"] is None or each["score"] >= 0.5 for each in scored])
        given = answers(request["repeats"] or 1)
        if request["repeats"] is None:
            given += answers(find_repeats(cases, given, pool, call) - 1)
        return {"cases": [given[index :: len(cases)] for index in range(len(cases))]}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
