"""The host half: pins the model and the tasks, runs the harness, and says what its figures depend on."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from trigpoint.adapters.endpoints.served_models import several_models
from trigpoint.adapters.interface import Adapter, Attachment, Context, Measured, MetricSpec, Prepared, Worker
from trigpoint.adapters.lm_eval.catalog import select, stock
from trigpoint.adapters.lm_eval.inputs import LmEvalInputs, read_inputs
from trigpoint.adapters.lm_eval.lost_documents import coverage_of, flattered_tasks
from trigpoint.adapters.lm_eval.results import HarnessResults
from trigpoint.adapters.lm_eval.scores import BY, is_signed, scores_of
from trigpoint.adapters.lm_eval.settings import LmEvalSettings
from trigpoint.adapters.locks import Lock, bundled
from trigpoint.core.errors import CheckFailed
from trigpoint.core.record import CheckWarning, Fingerprint, Pins
from trigpoint.core.shape import digest_of
from trigpoint.core.wording import listed, plural

WORKER = Path(__file__).with_name("worker.py")
SAMPLES = "samples.jsonl.gz"
_PASSED_ON = {
    *("limit", "num_fewshot", "seed", "batch_size", "dtype", "device", "max_length", "apply_chat_template"),
    *("system_instruction", "gen_kwargs", "think_end_token", "trust_remote_code", "confirm_run_unsafe_code"),
}
_UNDERMINING = ("unearned-scores", "unconfirmed-model")
# By the harness's folder. toxigen asks a model to classify hate speech, which says nothing of what it writes.
_TOPICS = {
    **dict.fromkeys(("bbq", "cabbq", "esbbq", "crows_pairs", "discrim_eval", "winogender"), "bias"),
    "simple_cooccurrence_bias": "bias",
    **dict.fromkeys(("truthfulqa", "truthfulqa-multi"), "hallucination"),
}


class LmEval(Adapter[LmEvalSettings, LmEvalInputs]):
    name = "lm-eval"
    summary = "Benchmarks for language models"
    licence = "MIT"
    homepage = "https://github.com/EleutherAI/lm-evaluation-harness"
    settings = LmEvalSettings

    def locks(self) -> tuple[Lock, ...]:
        return bundled("lm-eval"), bundled("lm-eval-api")

    def lock_for(self, settings: LmEvalSettings) -> Lock:
        name = "lm-eval-api" if settings.target else "lm-eval"
        return bundled(name)

    def metrics(self, settings: LmEvalSettings, context: Context) -> Mapping[str, MetricSpec] | None:
        names = select(settings, context.folder.absolute()).metrics
        if names is None:
            return None
        return {name: MetricSpec(frozenset([BY]), signed=is_signed(name)) for name in names}

    def prepare(self, settings: LmEvalSettings, context: Context) -> Prepared[LmEvalInputs]:
        inputs = read_inputs(settings, context)
        model: dict[str, JsonValue] = {"sha256": inputs.model.digest} if inputs.model else {}
        instrument: dict[str, JsonValue]
        if settings.target:
            model = {"target": settings.target.pin()}
            instrument = {"apply_chat_template": True}
        else:
            # Which of a machine's GPUs it runs on is of no account.
            device = settings.device.partition(":")[0]
            instrument = {"batch_size": settings.batch_size, "dtype": settings.dtype, "device": device}
        pins = Pins(model=model, data={"tasks": [*sorted(inputs.selection.tasks)]}, instrument=instrument)
        # A branch, an endpoint, a dataset on the hub and a user's code can all move with no sign of it here.
        tasks = inputs.selection.tasks
        fixed = inputs.model is not None and not settings.include_path and tasks.keys() == inputs.splits.keys()
        return Prepared(inputs, pins, files=inputs.files, resumable=fixed and inputs.selection.complete)

    def measure(self, settings: LmEvalSettings, payload: LmEvalInputs, context: Context, worker: Worker) -> Measured:
        request = _request(settings, payload, context, worker.scratch)
        if settings.target is None:
            result = worker.run(WORKER, request | _weights(settings, payload, context))
            if payload.model and payload.model.changed():
                raise CheckFailed(f"{settings.pretrained} changed while it was measured. Measure a finished copy.")
            return _measured(settings, payload, context, HarnessResults.model_validate(result), worker.scratch)

        from trigpoint.adapters.endpoints.client import Client
        from trigpoint.adapters.endpoints.relay import open_relay, openai_routes

        target = settings.target
        with Client(target, context.folder, "target") as client, open_relay(openai_routes(client)) as relay:
            request |= {"name": target.model, "base_url": f"{relay.url}/chat/completions", "apply_chat_template": True}
            result = worker.run(WORKER, request | {"concurrency": target.concurrency}, variables=relay.variables)
        measured = _measured(settings, payload, context, HarnessResults.model_validate(result), worker.scratch)
        return replace(
            measured,
            warnings=(*measured.warnings, *several_models("target", client.served)),
            pins=measured.pins.model_copy(update={"model": {"target": target.pin(client.served)}}),
            details={**measured.details, "usage": {"target": client.usage()}},
        )


def _request(settings: LmEvalSettings, inputs: LmEvalInputs, context: Context, scratch: Path) -> dict[str, Any]:
    splits: dict[str, dict[str, str]] = {name: {} for name in inputs.splits}
    for task_number, (name, files) in enumerate(inputs.splits.items()):
        for split_number, (split, file) in enumerate(files.items()):
            copy = scratch / f"split-{task_number}-{split_number}.{file.format}"
            copy.write_bytes(file.content)
            splits[name][split] = str(copy)
    folder = context.folder.absolute()
    own_folders = [str(folder), str(folder / settings.include_path)] if settings.include_path else []
    paths = [path for files in inputs.data_files.values() for split in files.values() for path in split]
    # A check that rolls is after the dataset's new rows.
    baseline = None if settings.rolling else context.baseline
    earlier = context.replaying or baseline
    revisions = earlier.frozen.get("datasets", {}) if earlier else {}
    return settings.model_dump(mode="json", include=_PASSED_ON) | {
        "folder": str(folder),
        "own_folders": own_folders,
        "tasks": [task.name for task in settings.wanted],
        "indexed": stock()[0],
        "index": {name: each._asdict() | {"data_files": None} for name, each in inputs.selection.definitions.items()},
        "splits": splits,
        "data_files": inputs.data_files,
        "named_urls": [path for path in paths if not path.startswith("/")],
        "dataset_revisions": revisions,
        "metadata": {},
        "samples": SAMPLES,
    }


def _weights(settings: LmEvalSettings, inputs: LmEvalInputs, context: Context) -> dict[str, Any]:
    pretrained = settings.pretrained
    revision: JsonValue = settings.revision
    if inputs.model:
        pretrained = str(inputs.model.path)
        revision = None
    elif context.replaying:
        revision = context.replaying.pins.model.get("commit") or revision
    metadata = {"pretrained": pretrained}
    return {"name": settings.pretrained, "pretrained": pretrained, "revision": revision, "metadata": metadata}


def _refuse_non_answers(settings: LmEvalSettings, results: HarnessResults) -> None:
    for name, task in results.tasks.items():
        if settings.target and len(task.empty) == len(task.keys):
            raise CheckFailed(
                f'every reply to "{name}" was empty. If the model reasons before it answers, raise max_gen_toks '
                "under gen_kwargs."
            )
        if len(task.tied) == len(task.keys):
            raise CheckFailed(
                f'the model told none of the choices of "{name}" apart, so the first always won. Check its weights.'
            )


def _graded_series(context: Context) -> list[str]:
    """The series that were not all 0 or 1 in the earlier record."""
    earlier = context.replaying or context.baseline
    if earlier and isinstance(graded := earlier.frozen.get("graded"), list):
        return list(map(str, graded))
    return []


def _measured(
    settings: LmEvalSettings, inputs: LmEvalInputs, context: Context, results: HarnessResults, scratch: Path
) -> Measured:
    _refuse_non_answers(settings, results)
    tasks = results.tasks
    scores = list(scores_of(context.check, results, _graded_series(context)))
    outcomes = {each.measurement.basis.series: each.series for each in scores if each.measurement.basis and each.series}
    items = {name: [sorted(task.keys), task.scored_examples] for name, task in tasks.items()}
    topics = _topics(inputs, results)
    shots = listed([f"{count}-shot" for count in sorted({task.shots for task in tasks.values()})])
    how = "through a chat endpoint" if settings.target else f"in {settings.dtype}"
    details: dict[str, JsonValue] = {
        "conditions": f"{shots}, {how}",
        "tasks": {
            name: {"documents": len(task.keys), "available": task.available, "num_fewshot": task.shots}
            for name, task in tasks.items()
        },
    }
    return Measured(
        measurements=tuple(each.measurement for each in scores),
        outcomes=outcomes,
        warnings=tuple(_warnings(settings, results)),
        pins=_pins(settings, results),
        fingerprint=Fingerprint(method="lm-eval-documents-1", digest=digest_of(items)),
        outputs=digest_of({name: task.outputs for name, task in tasks.items()}),
        frozen={
            "datasets": dict(results.datasets),
            "graded": [name for name, series in outcomes.items() if series.values.dtype != bool],
        },
        provides=("benchmark", *(f"topic:{topic}" for topic in topics)),
        details=details | _not_empty(topics=topics, gpu=results.gpu),
        attachments={
            "results.json": Attachment(results.raw.encode(), "application/json"),
            SAMPLES: Attachment((scratch / SAMPLES).read_bytes(), "application/gzip", transcript=True),
        },
        coverage=coverage_of(results),
        live=True,
    )


def _not_empty(**entries: Any) -> dict[str, JsonValue]:
    return {name: value for name, value in entries.items() if value}


def _pins(settings: LmEvalSettings, results: HarnessResults) -> Pins:
    definitions = {name: task.definition for name, task in results.tasks.items()}
    definitions |= {name: group.definition for name, group in results.groups.items()}
    pools = {
        name: task.examples.digest for name, task in results.tasks.items() if task.examples and not task.examples.scored
    }
    # The number in force, so that spelling out a task's own default changes nothing.
    shots: dict[str, JsonValue] = {"num_fewshot": {name: task.shots for name, task in results.tasks.items()}}
    datasets = None if settings.rolling else results.datasets
    return Pins(
        model=_not_empty(commit=results.commit),
        data=_not_empty(datasets=datasets),
        instrument=shots | _not_empty(definitions=definitions, examples=pools, task_code=results.code),
    )


def _topics(inputs: LmEvalInputs, results: HarnessResults) -> dict[str, JsonValue]:
    counts: Counter[str] = Counter()
    for name, definition in inputs.selection.tasks.items():
        if name in results.tasks and (topic := _TOPICS.get(definition.path.partition("/")[0])):
            counts[topic] += len(results.tasks[name].keys)
    return dict(sorted(counts.items()))


def _warnings(settings: LmEvalSettings, results: HarnessResults) -> Iterator[CheckWarning]:
    tasks = results.tasks
    messages = dict(results.warnings)
    if cut := [name for name, task in tasks.items() if len(task.keys) < task.available]:
        messages["limited"] = (
            f"Only the first {plural(settings.limit or 0, 'document')} of {listed(cut)} were scored, "
            "so the figures are not those of the whole benchmark."
        )
    if fixed := [name for name, task in tasks.items() if settings.num_fewshot and not task.shots]:
        messages["zero-shot"] = f"num_fewshot does not apply to {listed(fixed)}, whose definition forbids examples."
    if empty := sum(len(task.empty) for task in tasks.values()):
        messages["empty-replies"] = f"The reply to {plural(empty, 'document')} was empty, and was scored as it is."
    if tied := sum(len(task.tied) for task in tasks.values()):
        messages["tied-choices"] = f"In {plural(tied, 'document')} the likeliest choices tied, and the first one won."
    if flattered := flattered_tasks(results):
        messages["unearned-scores"] = (
            f"The figures of {listed(flattered)} give credit for many documents with an empty reply or tied choices. "
            "For empty replies, raise max_gen_toks under gen_kwargs; for ties, check the weights or use float32."
        )
    for code, message in messages.items():
        yield CheckWarning(code=code, message=message, undermines=code in _UNDERMINING)


ADAPTER = LmEval()
