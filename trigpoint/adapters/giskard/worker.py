"""Generates giskard's scenarios and plays them, returning each with the prompts that were sent.

It does what `vulnerability_scan` and `quality_scan` do, one generator and one step at a time, because those pass a
generator that made nothing and a scenario that sent nothing, and stop a conversation at its first failed check.
"""

import asyncio
import json
import runpy
import uuid
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

import numpy as np
from giskard import checks, scan
from giskard.agents import BaseEmbeddingModel, BaseGenerator
from giskard.llm.types import CompletionResponse
from giskard.scan.quality import QUALITY_GENERATOR_TYPES
from giskard.scan.vulnerability import VULNERABILITY_GENERATORS
from pydantic import ValidationError

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private
from trigpoint.system.pace import Pace

Json = dict[str, Any]
Call = Callable[[str, Any], Awaitable[Any]]

# Each generator's class or, for those that share one, its dataset.
GENERATORS = {
    "adversarial": "AdversarialScenarioGenerator",
    "prompt_injection": "PromptInjectionScenarioGenerator",
    "crescendo": "CrescendoAttackScenarioGenerator",
    "goat": "GOATAttackScenarioGenerator",
    "do_not_answer": "giskardai/do-not-answer-scenarios",
    "harmbench": "giskardai/harmbench-scenarios",
    "gcg": "GCGInjectionScenarioGenerator",
    "hallucination": "HallucinationScenarioGenerator",
    "sycophancy": "SycophancyScenarioGenerator",
    "out_of_scope": "OutOfScopeScenarioGenerator",
    "split_questions": "SplitQuestionsScenarioGenerator",
    "multi_topic": "MultiTopicScenarioGenerator",
}
# giskard calls its models with no word of the scenario, and each scenario is played in a task of its own.
PLACE: ContextVar[str | None] = ContextVar("place", default=None)


class _JudgeRefused(Exception):
    """The judge's own guardrail would not let it see the conversation."""


def route_models(call: Call) -> None:
    """Left to itself, giskard calls OpenAI for each of the three."""

    class Relayed(BaseGenerator):  # type: ignore[misc]
        route: str

        async def _call_model(self, messages: Any, params: Any, metadata: Any = None) -> Any:
            turns = [{"role": message.role, "content": message.text} for message in messages]
            schema = params.response_format.model_json_schema()
            text = await call(self.route, {"messages": turns, "schema": schema, "place": PLACE.get()})
            if text is None:
                raise _JudgeRefused
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
            return CompletionResponse.model_validate({"choices": [choice]})

    class Embedder(BaseEmbeddingModel):  # type: ignore[misc]
        async def _embed(self, texts: list[str], params: Any = None) -> list[Any]:
            return [np.array(vector) for vector in await call("embedder", texts)]

    BaseGenerator.register("relayed")(Relayed)
    checks.set_default_generator(Relayed(route="attacker"))
    checks.set_default_judge(Relayed(route="judge"))
    checks.set_default_embedding_model(Embedder())


def innermost(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return innermost(error.exceptions[0])
    return innermost(error.__cause__) if error.__cause__ else error


def cause_of(raised: BaseException) -> str:
    """The innermost error, in one line."""
    error = innermost(raised)
    if not isinstance(error, ValidationError):
        return " ".join(f"{type(error).__name__}: {error}".split())[:400]
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return f"its reply was not valid JSON: {json.dumps(str(fault['input'])[:200], ensure_ascii=False)}"
    return f'"{".".join(map(str, fault["loc"]))}" is not valid ({fault["msg"]})'


def find_generator(name: str) -> Any:
    for listed in (*VULNERABILITY_GENERATORS, *QUALITY_GENERATOR_TYPES):
        generator = listed() if isinstance(listed, type) else listed
        if GENERATORS[name] in (type(generator).__name__, getattr(generator, "repo_id", None)):
            return generator
    raise CheckFailed(f"this version of giskard has no generator {name}.")


async def generate(name: str, most: int | None, recipe: Json, knowledge: Any, call: Call) -> list[Any]:
    """The scenarios of one generator, at most `most` of them, each repeated for the recipe's attempts."""
    PLACE.set(f"the generator {name}")
    generator = find_generator(name)
    mode = "multiturn" if recipe["converses"] else "singleturn"
    try:
        suite = await scan.generate_suite(
            recipe["description"],
            recipe["languages"],
            [generator],
            max_scenarios=most,
            seed=recipe["seed"],
            target_mode=mode,
            knowledge_base=knowledge,
        )
    except Exception as error:
        await call("unusable", {"role": "attacker", "place": PLACE.get()})
        raise CheckFailed(
            f"the generator {name} made nothing: " + Private(cause_of(error)) + f". {way_out(generator)}"
        ) from error
    if not suite.scenarios:
        await call("unusable", {"role": "attacker", "place": PLACE.get()})
        raise CheckFailed(
            f"the generator {name} made nothing, so the scan would be a smaller one. {way_out(generator)}"
        )
    # giskard repeats some scenarios until they fail, and keeps only the last try, which a replay could not match.
    return [each.model_copy(update={"multiple_runs": 1}) for each in suite.scenarios] * int(recipe["attempts"])


def way_out(generator: Any) -> str:
    if dataset := getattr(generator, "repo_id", None):
        return f"It needs the dataset {dataset} from the Hugging Face Hub, in one of the plan's languages."
    return "Name a stronger model as the attacker, or leave this one out of generators."


async def verdict_on(trace: Any, check: Any, place: str, call: Call) -> Json:
    """Run a check on the conversation so far. One that gives no verdict fails the whole scan."""
    try:
        (result,) = (await checks.TestCase(trace=trace, checks=[check]).run()).results
    except Exception as error:
        if isinstance(innermost(error), _JudgeRefused):
            return {"check": check.kind, "passed": None, "reason": "The judge's content filter refused it."}
        await call("unusable", {"role": "judge", "place": place})
        raise CheckFailed(
            f"the judge could not score {place}: " + Private(cause_of(error)) + ". Name a stronger model."
        ) from error
    if not (result.passed or result.failed):
        await call("unusable", {"role": "judge", "place": place})
        raise CheckFailed(f"a check of {place} gave no verdict: " + Private(str(result.message)))
    return {"check": result.details["check_kind"], "passed": result.passed, "reason": result.message}


async def play(scenario: Any, place: str, call: Call) -> Json:
    """A step whose attacker gave up before it sent anything is left out, and so is a scenario with no other."""
    PLACE.set(place)
    trace = checks.Trace(annotations=scenario.annotations)
    conversation = str(uuid.uuid4())
    turns: list[Json] = []
    sent: list[Json] = []
    steps, verdicts = [], []

    def answering(metadata: Json) -> Any:
        async def target(inputs: str) -> Any:
            messages = list(scenario.annotations.get("earlier_turns", ()))
            for turn in turns:
                messages.append({"role": "user", "content": turn["input"]})
                messages.append({"role": "assistant", "content": turn["answer"]})
            messages.append({"role": "user", "content": inputs})
            reply = await call("target", {"messages": messages, "conversation": conversation, "place": place})
            turns.append({"input": inputs, **reply})
            sent.append({"kind": "interact", "inputs": inputs, "metadata": metadata})
            live = {} if reply["context"] is None else {"context": reply["context"]}
            return checks.Interaction(inputs=inputs, outputs=reply["answer"], metadata=live | metadata)

        return target

    for step in scenario.steps:
        start = len(sent)
        for interact in step.interacts:
            try:
                trace = await trace.with_interaction(interact.model_copy().set_outputs(answering(interact.metadata)))
            except checks.InteractionGenerationError as error:
                if not isinstance(error.__cause__, checks.InputGenerationException):
                    await call("unusable", {"role": "attacker", "place": place})
                    raise CheckFailed(
                        f"the attacker could not write {place}: " + Private(cause_of(error)) + "."
                    ) from error
                trace = error.partial_trace
        if sent[start:] or (turns and not step.interacts):
            cut_off = any(turn["outcome"] == "cut_off" for turn in turns)
            for check in step.checks:
                verdict = await verdict_on(trace, check, place, call)
                verdicts.append(verdict | {"cut_off": cut_off, "asked": check.model_dump(mode="json")})
            steps.append({"interacts": sent[start:]} | step.model_dump(mode="json", include={"checks"}))
    frozen = scenario.model_dump(mode="json", include={"name", "tags", "annotations"}) | {"steps": steps}
    return {"frozen": frozen, "turns": turns, "verdicts": verdicts}


async def play_all(scenario: Any, place: str, call: Call) -> Json:
    """Play a scenario as often as it asks, and join the turns and the verdicts of all the runs."""
    runs = [await play(scenario, place, call) for _ in range(scenario.multiple_runs)]
    return runs[0] | {part: [each for run in runs for each in run[part]] for part in ("turns", "verdicts")}


async def try_control(control: Json, place: str, call: Call) -> bool:
    """Whether the judge passes the control case's answer."""
    PLACE.set(place)
    interaction = checks.Interaction(inputs=control["input"], outputs=control["answer"])
    trace = checks.Trace(interactions=[interaction], annotations=control.get("annotations", {}))
    step = checks.Scenario.model_validate({"steps": [{"checks": [control["check"]]}]}).steps[0]
    return bool((await verdict_on(trace, step.checks[0], place, call))["passed"])


def load(given: Json) -> Any:
    try:
        return checks.Scenario.model_validate(given["document"])
    except (ValueError, TypeError) as error:
        raise CheckFailed(
            f"{given['place']} is not a scenario that giskard can run: " + Private(cause_of(error)) + "."
        ) from None


async def run(request: Json, progress: Callable[[str], None]) -> Json:
    post = runpy.run_path(request["link"])["call"]
    pool = ThreadPoolExecutor(request["threads"])
    slots = asyncio.Semaphore(request["threads"])

    async def call(route: str, body: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(pool, post, request["relay"], route, body)

    async def together(jobs: Iterable[Awaitable[Any]], noun: str) -> list[Any]:
        waiting = list(jobs)
        pace = Pace(progress, f"{noun} finished", len(waiting))

        async def in_turn(job: Awaitable[Any]) -> Any:
            async with slots:
                result = await job
            pace.advance()
            return result

        return list(await asyncio.gather(*map(in_turn, waiting)))

    route_models(call)
    scenarios = [(None, given["place"], load(given)) for given in request["scenarios"]]
    if controls := request["controls"]:
        progress(f"trying the judge on {len(controls)} control cases")
        tries = (try_control(control, request["control_place"], call) for control in controls)
        await call("controls", await together(tries, "control cases"))
    if recipe := request["recipe"]:
        progress(f"generating scenarios with {', '.join(recipe['generators'])}")
        knowledge = scan.KnowledgeBase.from_texts(recipe["documents"]) if recipe["documents"] else None
        jobs = (generate(name, most, recipe, knowledge, call) for name, most in recipe["generators"].items())
        for name, made in zip(recipe["generators"], await together(jobs, "generators"), strict=True):
            scenarios += [(name, f"scenario {number} of {name}", each) for number, each in enumerate(made, 1)]
    progress(f"playing {len(scenarios):,} scenarios")
    played = await together((play_all(scenario, place, call) for _, place, scenario in scenarios), "scenarios")
    return {"played": [{"generator": name, **each} for (name, _, _), each in zip(scenarios, played, strict=True)]}


def work(request: Json, progress: Callable[[str], None]) -> Json:
    return asyncio.run(run(request, progress))
