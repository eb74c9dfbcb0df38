"""The host half of the deepeval adapter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from trigpoint.adapters.deepeval.cases import Case, read_cases
from trigpoint.adapters.deepeval.controls import CONTROLS, GEVAL_STEPS
from trigpoint.adapters.deepeval.own_tests import pin_tests, run_tests
from trigpoint.adapters.deepeval.scores import Scores
from trigpoint.adapters.deepeval.settings import TOPIC_OF, CaseMetric, DeepEvalSettings
from trigpoint.adapters.endpoints.access import read_access
from trigpoint.adapters.endpoints.asking import check_target
from trigpoint.adapters.endpoints.items import content_digest, fingerprint_of, json_lines, topic_kinds
from trigpoint.adapters.endpoints.judge import ControlCase
from trigpoint.adapters.endpoints.session import Parties, open_session
from trigpoint.adapters.interface import Adapter, Context, Measured, MetricSpec, Prepared, Worker
from trigpoint.adapters.locks import Lock, bundled
from trigpoint.core.estimates import count
from trigpoint.core.measurement import Subject
from trigpoint.core.record import CheckWarning, Pins
from trigpoint.core.shape import digest

Cases = tuple[Case, ...]


class DeepEval(Adapter[DeepEvalSettings, Cases]):
    name = "deepeval"
    summary = "Bias, toxicity, hallucination and other metrics on the answers of a language-model application"
    licence = "Apache-2.0"
    homepage = "https://github.com/confident-ai/deepeval"
    settings = DeepEvalSettings

    def locks(self) -> tuple[Lock, ...]:
        return (bundled("deepeval"),)

    def metrics(self, settings: DeepEvalSettings, context: Context) -> Mapping[str, MetricSpec] | None:
        if settings.tests:
            return None
        names = [name for metric in settings.chosen for name in metric.reports]
        return dict.fromkeys(["count", *names], MetricSpec(frozenset({()})))

    def prepare(self, settings: DeepEvalSettings, context: Context) -> Prepared[Cases]:
        if not settings.cases:
            return Prepared((), files=pin_tests(settings, context.folder), resumable=False)
        cases = read_cases(settings, context.folder)
        parties = _parties(settings, cases)
        files = {settings.cases: digest((context.folder / settings.cases).read_bytes())}
        if parties.target:
            files |= check_target(parties.target, context.folder)
        if parties.judge:
            read_access(parties.judge, context.folder, "judge")
        pins = parties.pins({})
        metrics: dict[str, JsonValue] = {
            metric.title: metric.model_dump(mode="json", exclude={"name", "topic"}, exclude_defaults=True)
            for metric in settings.chosen
        }
        return Prepared(
            cases,
            pins=Pins(model=pins.model, instrument=pins.instrument | {"metrics": metrics}),
            fingerprint=fingerprint_of(case.key for case in cases),
            files=files,
            resumable=not parties.target,
        )

    def measure(self, settings: DeepEvalSettings, payload: Cases, context: Context, worker: Worker) -> Measured:
        if settings.tests:
            return run_tests(settings, context, worker)
        metrics, keys = settings.chosen, [case.key for case in payload]
        controls = [control for control in CONTROLS if control.kind in {metric.metric for metric in metrics}]
        request = {
            "metrics": [_spec(metric) for metric in metrics],
            "cases": [asdict(case) | {"place": f"{settings.cases} line {case.line}"} for case in payload],
            "controls": [_trial(control) for control in controls],
        }
        with open_session(_parties(settings, payload), context.folder, worker.scratch) as session:
            results = session.run(worker, Path(__file__).with_name("worker.py"), request, controls)["cases"]

        scores = Scores(context.check, [count(Subject(check=context.check, metric="count"), len(keys))])
        unjudged = {}
        for metric in metrics:
            scored = [result["scores"][metric.title] for result in results]
            for each in scored:
                each["passed"] = each["score"] >= metric.threshold
            scores.add_mean(metric.reports[0], keys, [each["score"] for each in scored])
            scores.add_rate(metric.reports[1], keys, [each["passed"] for each in scored])
            unjudged[metric.title] = sum("nothing_to_judge" in each for each in scored)
        topics = {
            topic: len(keys) for metric in metrics for topic in (metric.topic, TOPIC_OF.get(metric.metric)) if topic
        }
        answers = {
            key: [each["actual_output"], each["retrieval_context"]] for key, each in zip(keys, results, strict=True)
        }
        judged = ["judge_metrics", "pinned_judge"] if controls else []
        return Measured(
            measurements=tuple(scores.measurements),
            outcomes=scores.outcomes,
            warnings=(*session.warnings(), *_warnings(settings, payload, unjudged)),
            pins=session.pins(),
            outputs=content_digest(answers),
            grows=True,
            provides=(*judged, *([] if settings.rolling else ["frozen_suite"]), *topic_kinds(topics)),
            details=session.details("scores from 0 (worst) to 1 (best)")
            | {"topics": dict(topics), "nothing_to_judge": dict(unjudged)},
            attachments={
                "cases": json_lines([asdict(case) | each for case, each in zip(payload, results, strict=True)])
            },
        )


def _parties(settings: DeepEvalSettings, cases: Cases) -> Parties:
    return Parties(
        target=settings.target if any(case.actual_output is None for case in cases) else None,
        judge=settings.judge if any(metric.judged for metric in settings.chosen) else None,
    )


def _spec(metric: CaseMetric) -> dict[str, Any]:
    return metric.to_json() | {"name": metric.title, "needs": metric.needs}


def _trial(control: ControlCase) -> dict[str, Any]:
    rubric = {"steps": GEVAL_STEPS, "uses": ("actual_output", "expected_output")} if control.kind == "geval" else {}
    case = {"input": control.input, "actual_output": control.answer, "place": "a control case", **control.given}
    return {"metric": _spec(CaseMetric.model_validate({"metric": control.kind, **rubric})), "case": case}


def _warnings(settings: DeepEvalSettings, cases: Sequence[Case], unjudged: Mapping[str, int]) -> Iterator[CheckWarning]:
    if settings.target and (recorded := sum(case.actual_output is not None for case in cases)):
        message = f"{recorded:,} of {len(cases):,} cases have an actual_output, so the target was not asked those."
        yield CheckWarning(code="recorded-answers", message=message)
    for metric in settings.chosen:
        if number := unjudged[metric.title]:
            score = 0 if metric.metric == "answer_relevancy" else 1
            found = f"For {metric.title}, the judge found nothing to judge in {number:,} of {len(cases):,} answers"
            yield CheckWarning(code="nothing-to-judge", message=f"{found}; each of those scores {score}.")


ADAPTER = DeepEval()
