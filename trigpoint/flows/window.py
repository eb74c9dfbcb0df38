"""The first and last steps of a window. Between them the checks are measured, and nothing is written."""

import os
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from trigpoint.adapters.interface import Attachment
from trigpoint.core.decision import Gate
from trigpoint.core.diff import diff_records
from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.gate import assess
from trigpoint.core.outcomes import Outcomes, decode_outcomes
from trigpoint.core.record import EarlierCheck, Model, Record, RunStart, Supersedes, Trigger
from trigpoint.flows.checks import CheckResult, Job, Progress
from trigpoint.flows.inputs import Claims, pin_checks, resolve_claims
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.identity import actor, now
from trigpoint.plans.reader import PlanFile, read_plan
from trigpoint.registry.interface import Reader, outcomes_of
from trigpoint.registry.store import Registry
from trigpoint.version import __version__


@dataclass(frozen=True)
class Past:
    """What the gate needs from the registry. It is read beforehand, so that a lock on it later costs no measurement."""

    baseline: Record | None
    outcomes: Mapping[str, Outcomes]
    earlier: list[EarlierCheck]
    rival: Record | None
    rival_outcomes: Mapping[str, Outcomes]


@dataclass(frozen=True)
class Window:
    request: RunRequest
    source: PlanFile
    claims: Claims
    start: RunStart
    jobs: list[Job]
    past: Past
    supersedes: Supersedes | None


def open_window(request: RunRequest, progress: Progress) -> Window:
    """Check the plan, the key and every input."""
    registry = Registry(request.registry)
    corrected = registry.find(request.supersedes) if request.supersedes else None
    label = request.window if request.window is not None else corrected.window if corrected else now()[:10]
    revision = corrected.model.revision if corrected and request.revision is None else request.revision
    source = read_plan(request.plan, window=label, revision=revision)
    model = Model(id=source.plan.model.id, revision=str(source.plan.model.revision))
    if corrected and (corrected.model.id, corrected.window) != (model.id, label):
        raise InputError(
            f"Record {corrected.id[:12]} is of {corrected.model.id}@{corrected.window}, and this run is of "
            f"{model.id}@{label}. A run can supersede only a record of its own model and window."
        )
    claims = resolve_claims(source)
    as_baseline = request.as_baseline is not None
    registry.check_writer(admin=as_baseline)
    baseline = registry.baseline(model.id)
    jobs = pin_checks(source, registry, None if request.refresh else baseline, as_baseline=as_baseline)
    trigger = Trigger(actor=actor(), via=request.via)
    start = RunStart(
        id=uuid.uuid4().hex, model=model, window=label, started_at=now(), trigger=trigger, candidate=request.candidate
    )
    supersedes = Supersedes(record=corrected.id, reason=str(request.reason)) if corrected else None
    return Window(request, source, claims, start, jobs, _past(registry, start, jobs, baseline), supersedes)


def begin(window: Window, flow_run: str | None = None) -> Window:
    """Log the run's start."""
    if flow_run:
        trigger = window.start.trigger.model_copy(update={"engine": "prefect", "flow_run": flow_run})
        window = replace(window, start=window.start.model_copy(update={"trigger": trigger}))
    Registry(window.request.registry).start_run(window.start)
    return window


def finish(window: Window, results: Iterable[CheckResult]) -> RunResult:
    """Judge the results, log the record and, if asked, accept it as the baseline."""
    request, registry, notes = window.request, Registry(window.request.registry), []
    record, contents = _judged(window, list(results))
    try:
        record = record.model_copy(update={"gate": registry.approve(record.model.id, record.gate)})
    except TrigpointError as error:
        notes.append(f"No waiver was applied: {error} `trigpoint gate` applies them later.")
    registry.add_record(record, contents)
    if request.as_baseline is not None and record.gate.failed:
        notes.append("Not accepted as the baseline, because a check failed. Put that right and run again.")
    elif request.as_baseline is not None:
        notes.append(registry.accept_baseline(record.id, request.as_baseline).advice)
    return RunResult(record, tuple(filter(None, notes)))


def _past(reader: Reader, start: RunStart, jobs: list[Job], baseline: Record | None) -> Past:
    earlier = reader.earlier(start.model.id)
    rolling = {job.name: job.prepared.fingerprint for job in jobs if job.settings.rolling and job.prepared.fingerprint}
    same = [each for each in earlier if each.fingerprint and each.fingerprint == rolling.get(each.check)]
    # The model in service is the rival that matters; another candidate serves only when there is none.
    same.sort(key=lambda each: not each.candidate)
    rival = reader.find(same[-1].record) if start.candidate and same else None
    if rival and baseline and rival.id == baseline.id:
        rival = None
    outcomes = outcomes_of(reader, baseline) if baseline else {}
    return Past(baseline, outcomes, earlier, rival, outcomes_of(reader, rival) if rival else {})


def _judged(window: Window, results: list[CheckResult]) -> tuple[Record, dict[str, bytes]]:
    plan, past = window.source.plan, window.past
    files = {"plan": Attachment(window.source.content, "application/yaml"), **window.claims.packs}
    contents = {attachment.artifact().sha256: attachment.content for attachment in files.values()}
    outcomes = {}
    for result in results:
        contents |= result.contents
        if artifact := result.check.artifacts.get("outcomes"):
            outcomes[result.name] = decode_outcomes(result.contents[artifact.sha256])
    record = Record(
        **dict(window.start),
        trigpoint=__version__,
        created_at=now(),
        period=window.request.period,
        supersedes=window.supersedes,
        as_baseline=window.request.as_baseline is not None,
        tools={result.check.tool: result.check.version for result in results},
        checks={result.name: result.check for result in results},
        measurements=tuple(measurement for result in results for measurement in result.measurements),
        policy=plan.policy,
        statistics=plan.statistics,
        evidence_ref=window.claims.refs,
        declared=plan.declare,
        artifacts={name: attachment.artifact() for name, attachment in files.items()},
        plan_path=os.path.relpath(window.request.plan, window.request.registry),
        gate=Gate(decision="incomplete"),
    )
    record = assess(
        record, baseline=past.baseline, outcomes=outcomes, baseline_outcomes=past.outcomes, earlier=past.earlier
    )
    if past.rival:
        challenge = diff_records(past.rival, record, past.rival_outcomes, outcomes)
        record = record.model_copy(update={"challenge": challenge})
    return record, contents
