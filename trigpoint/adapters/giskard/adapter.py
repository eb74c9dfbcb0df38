"""The host half of the giskard adapter."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from trigpoint.adapters.endpoints.access import read_access
from trigpoint.adapters.endpoints.asking import check_target
from trigpoint.adapters.endpoints.items import content_digest, fingerprint_of, json_lines, keys_for, topic_kinds
from trigpoint.adapters.endpoints.session import Parties, open_session
from trigpoint.adapters.giskard.controls import controls_for
from trigpoint.adapters.giskard.knowledge import read_documents
from trigpoint.adapters.giskard.results import Played, tally
from trigpoint.adapters.giskard.settings import GENERATORS, ONE_TURN, RECIPE, GiskardSettings
from trigpoint.adapters.giskard.suites import JUDGED, Scenario, read_suite, thaw
from trigpoint.adapters.interface import Adapter, Context, Measured, MetricSpec, Prepared, Worker
from trigpoint.adapters.locks import Lock, bundled
from trigpoint.core.errors import CheckFailed, SettingError
from trigpoint.core.record import CheckWarning
from trigpoint.core.shape import digest

Json = dict[str, Any]


@dataclass(frozen=True)
class ScanInputs:
    """With no `scenarios`, they are to be generated. `frozen` travels with a generated suite."""

    parties: Parties
    scenarios: tuple[Scenario, ...]
    documents: tuple[str, ...]
    frozen: Json


class Giskard(Adapter[GiskardSettings, ScanInputs]):
    name = "giskard"
    summary = "Vulnerability and quality scans of a language-model application, frozen and replayed"
    licence = "Apache-2.0"
    homepage = "https://github.com/Giskard-AI/giskard-oss"
    settings = GiskardSettings

    def locks(self) -> tuple[Lock, ...]:
        return (bundled("giskard"),)

    def metrics(self, settings: GiskardSettings, context: Context) -> Mapping[str, MetricSpec]:
        return dict.fromkeys(("pass_rate", "count"), MetricSpec(frozenset({(), ("category",)})))

    def prepare(self, settings: GiskardSettings, context: Context) -> Prepared[ScanInputs]:
        files, folder = check_target(settings.target, context.folder), context.folder
        scenarios: tuple[Scenario, ...] = ()
        documents: tuple[str, ...] = ()
        data: Json = {}
        frozen: Json = {}
        if settings.suite:
            scenarios = read_suite(folder / settings.suite, settings.suite)
            files[settings.suite] = digest((folder / settings.suite).read_bytes())
        else:
            if settings.knowledge_base:
                documents, sources = read_documents(folder, settings.knowledge_base)
                files |= sources
            data = _recipe_pins(settings, documents)
            scenarios, frozen = _inherited(settings, context, content_digest(data))
        parties = _parties(settings, scenarios)
        for role in ("judge", "attacker", "embedder"):
            if endpoint := getattr(parties, role):
                read_access(endpoint, folder, role)
        if not (settings.target.function or settings.target.converses) and (fault := _too_long(scenarios)):
            raise SettingError(fault, "target")
        return Prepared(
            ScanInputs(parties, scenarios, () if scenarios else documents, frozen),
            pins=parties.pins({}).model_copy(update={"data": data}),
            fingerprint=fingerprint_of(keys_for(each.content for each in scenarios)) if scenarios else None,
            files=files,
            resumable=False,
        )

    def measure(self, settings: GiskardSettings, payload: ScanInputs, context: Context, worker: Worker) -> Measured:
        with open_session(payload.parties, context.folder, worker.scratch) as session:
            converses = bool(session.target and session.target.converses)
            if not converses and (fault := _too_long(payload.scenarios)):
                raise CheckFailed(fault)
            recipe = None if payload.scenarios else _recipe(settings, payload.documents, converses)
            kinds = (
                {GENERATORS[name].judged_by for name in recipe["generators"]} if recipe else _judged(payload.scenarios)
            )
            controls = controls_for(kinds)
            request = {
                "recipe": recipe,
                "scenarios": [asdict(scenario) for scenario in payload.scenarios],
                "controls": [{"input": each.input, "answer": each.answer, **each.given} for each in controls],
            }
            results = session.run(worker, Path(__file__).with_name("worker.py"), request, controls)["played"]

        scenarios, frozen = payload.scenarios, payload.frozen
        if recipe:
            frozen = frozen | _counted(settings, recipe, results)
            results = [each for each in results if each["turns"]]
            scenarios = tuple(Scenario("", each["frozen"]) for each in results)
        played = [Played(s, each["turns"], each["verdicts"]) for s, each in zip(scenarios, results, strict=True)]
        measured = tally(context.check, played)
        topics = Counter(scenario.topic for scenario in scenarios if scenario.topic)
        # Not marked as a transcript: later windows and replays cannot run without it.
        suite = {} if settings.suite else {"suite": json_lines([each.document for each in scenarios], transcript=False)}
        origin = "own" if settings.suite else "generated" if recipe else "replayed"
        prompts = "newly written prompts" if recipe else "the baseline's prompts"
        conditions = f"the suite {settings.suite}" if settings.suite else f"{settings.scan} scan with {prompts}"
        return replace(
            measured,
            warnings=(*session.warnings(), *_warnings(frozen)),
            pins=session.pins(),
            grows=bool(settings.suite),
            frozen=frozen,
            provides=(*_provides(settings, topics, judged=bool(controls)), *topic_kinds(topics)),
            details=session.details(conditions) | {"suite": origin, "topics": dict(topics)},
            attachments={**measured.attachments, **suite},
        )


def _recipe_pins(settings: GiskardSettings, documents: Sequence[str]) -> Json:
    pins = {name: value for name, value in settings.given().items() if name in RECIPE}
    if settings.generators:
        pins["generators"] = sorted(set(settings.generators))
    return pins | ({"knowledge_base": content_digest(documents)} if documents else {})


def _inherited(settings: GiskardSettings, context: Context, recipe: str) -> tuple[tuple[Scenario, ...], Json]:
    """The baseline's suite, if this check would have made it. A rolling check makes a new one, except in a replay."""
    source = context.replaying or (None if settings.rolling else context.baseline)
    stored = context.baseline_artifacts.get("suite")
    if source and stored and source.frozen.get("recipe") == recipe:
        return thaw(stored), dict(source.frozen)
    return (), {"recipe": recipe}


def _parties(settings: GiskardSettings, scenarios: Sequence[Scenario]) -> Parties:
    if not scenarios:
        return Parties(settings.target, settings.judge, settings.attacker, settings.embedder)
    judged = next((scenario for scenario in scenarios if _judged([scenario])), None)
    if judged and not settings.judge:
        raise SettingError(f"{judged.place} needs a judge, and none is named. Add judge: {{url: ..., model: ...}}.")
    return Parties(settings.target, settings.judge if judged else None)


def _judged(scenarios: Sequence[Scenario]) -> set[str]:
    """The kinds of judged check, with giskard's own prompts going by their names."""
    checks = (check for scenario in scenarios for check in scenario.checks() if check["kind"] in JUDGED)
    return {Path(str(check.get("prompt_path") or check["kind"])).name.removesuffix("_eval.j2") for check in checks}


def _too_long(scenarios: Sequence[Scenario]) -> str | None:
    return next((f"{each.place} has {each.turns} turns. {ONE_TURN}" for each in scenarios if each.turns > 1), None)


def _recipe(settings: GiskardSettings, documents: Sequence[str], converses: bool) -> Json:
    names = settings.running(converses=converses)
    if not converses and (unfit := [name for name in names if GENERATORS[name].needs_turns]):
        raise CheckFailed(f"{unfit[0]} needs several turns. {ONE_TURN}")
    # giskard shares the budget out at random, which can leave a generator nothing.
    most = settings.max_scenarios
    shares = {name: most and (most + len(names) - 1 - position) // len(names) for position, name in enumerate(names)}
    given = settings.model_dump(mode="json", include={"description", "languages", "seed", "attempts"})
    return given | {"generators": shares, "documents": documents, "converses": converses}


def _counted(settings: GiskardSettings, recipe: Json, results: Sequence[Json]) -> Json:
    sent = Counter(each["generator"] for each in results if each["turns"])
    if idle := [name for name in recipe["generators"] if not sent[name]]:
        raise CheckFailed(
            f"the generator {idle[0]} made nothing: the attacker declined to write any of its prompts. "
            "Name another model as the attacker, or leave this one out of generators."
        )
    return {
        "generators": dict(sent),
        "unsent": len(results) - sent.total(),
        "left_out": [name for name in settings.running(converses=True) if name not in recipe["generators"]],
        "attacker": writer.model if (writer := settings.attacker or settings.judge) else None,
    }


def _warnings(frozen: Json) -> Iterator[CheckWarning]:
    if unsent := frozen.get("unsent"):
        message = f"The attacker declined to write {unsent:,} of the scenarios, which count neither way."
        yield CheckWarning(code="unsent-scenarios", message=message)
    if left_out := frozen.get("left_out"):
        message = f"{' and '.join(left_out)} need several turns, and were left out. {ONE_TURN}"
        yield CheckWarning(code="single-turn", message=message)


def _provides(settings: GiskardSettings, topics: Mapping[str, int], *, judged: bool) -> Iterator[str]:
    """Questions about documents are no attack, and nor is a suite of one's own that names no risk."""
    if topics.keys() - {"hallucination"} or (not settings.suite and settings.scan == "vulnerability"):
        yield "vuln_scan"
    elif judged:
        yield "judge_metrics"
    if not settings.rolling:
        yield "frozen_suite"
    if judged:
        yield "pinned_judge"


ADAPTER = Giskard()
