"""The first and last steps of a window. Between them the checks are measured, and nothing is written."""

import os
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from trigpoint.adapters.interface import Attachment
from trigpoint.core.decision import Gate
from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.progress import Progress
from trigpoint.core.record import EarlierCheck, Model, Record, RunStart, Supersedes, Trigger
from trigpoint.core.schedule import Period
from trigpoint.core.shape import canonical
from trigpoint.diff.changes import diff_records
from trigpoint.flows import resume
from trigpoint.flows.checks import CheckResult, Job, outcomes_in
from trigpoint.flows.steps.pins import Claims, pin_checks, resolve_claims
from trigpoint.flows.prepare_commands import make_data, period_of, prepare_commands
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.gate.rules import assess
from trigpoint.plans.reader import PlanFile, read_plan
from trigpoint.registry.interface import Reader, outcomes_of
from trigpoint.registry.opening import open_reader
from trigpoint.registry.result_archive import write_result_archive
from trigpoint.registry.store import Registry
from trigpoint.system.identity import actor, now
from trigpoint.version import __version__
from trigpoint.views.decision import with_decision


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
    period: Period | None
    reader: Reader
    interrupted: list[str]
    """The unfinished runs of this model, revision and window."""

    def resumed(self, job: Job, progress: Progress) -> CheckResult | None:
        result = resume.recall(self.interrupted, job) if self.request.resume else None
        if result:
            progress(f"{job.name}: reusing the result of the interrupted run")
        return result


def open_window(request: RunRequest, progress: Progress) -> Window:
    """Check the plan, the key and every input."""
    registry = Registry(request.registry)
    reader = open_reader(request.against, request.key) if request.against else registry
    corrected = registry.find(request.supersedes) if request.supersedes else None
    named = corrected.window if corrected and request.window is None else request.window
    label = now()[:10] if named is None else named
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
    baseline = reader.baseline(model.id)
    if request.out:
        _check_detached(request, request.out, model, baseline)
    else:
        registry.check_writer(admin=as_baseline)
    period = period_of(source.plan.schedule, named)
    made = make_data(source, prepare_commands(source, label, period), request.jobs, progress)
    jobs = pin_checks(source, reader, None if request.refresh else baseline, made, as_baseline=as_baseline)
    trigger = Trigger(actor=actor(), via=request.via)
    start = RunStart(
        id=uuid.uuid4().hex, model=model, window=label, started_at=now(), trigger=trigger, candidate=request.candidate
    )
    unfinished = registry.unfinished(model.id) if request.resume else []
    interrupted = [run.id for run in reversed(unfinished) if (run.model, run.window) == (model, label)]
    supersedes = Supersedes(record=corrected.id, reason=str(request.reason)) if corrected else None
    past = _past(reader, start, jobs, baseline)
    return Window(request, source, claims, start, jobs, past, supersedes, period, reader, interrupted)


def begin(window: Window, flow_run: str | None = None) -> Window:
    """Log the run's start."""
    if flow_run:
        trigger = window.start.trigger.model_copy(update={"engine": "prefect", "flow_run": flow_run})
        window = replace(window, start=window.start.model_copy(update={"trigger": trigger}))
    if not window.request.out:
        Registry(window.request.registry).start_run(window.start)
    return window


def finish(window: Window, results: Iterable[CheckResult]) -> RunResult:
    """Judge the results, log the record and, if asked, accept it as the baseline."""
    request, registry, notes = window.request, Registry(window.request.registry), []
    record, contents = _judged(window, list(results))
    try:
        record = with_decision(record, window.reader.approvals(record.model.id))
    except TrigpointError as error:
        notes.append(f"No waiver was applied: {error} `trigpoint gate` applies them later.")
    if request.out:
        write_result_archive(request.out, canonical(record.to_json()), contents)
        notes.append(f"The result is in {request.out}. `trigpoint import` puts it on the log.")
    else:
        registry.add_record(record, contents)
    resume.forget([record.id, *window.interrupted])
    if request.as_baseline is not None and record.gate.failed:
        notes.append("Not accepted as the baseline, because a check failed. Put that right and run again.")
    elif request.as_baseline is not None:
        notes.append(registry.accept_baseline(record.id, request.as_baseline).advice)
    return RunResult(record, tuple(filter(None, notes)))


def _check_detached(request: RunRequest, out: Path, model: Model, baseline: Record | None) -> None:
    if baseline is None:
        raise InputError(
            f"{request.against} holds no baseline of {model.id}. Export that model's baseline as a bundle."
        )
    if (
        out.is_dir()
        or not os.access(out.absolute().parent, os.W_OK)
        or out.resolve() == Path(str(request.against)).resolve()
    ):
        raise InputError(f"--out {out} cannot be written. Name a new file in a folder that exists.")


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
    for result in results:
        contents |= result.contents
    checks = {result.name: result.check for result in results}
    outcomes = outcomes_in(checks, contents)
    record = Record(
        **dict(window.start),
        trigpoint=__version__,
        created_at=now(),
        period=window.period,
        supersedes=window.supersedes,
        as_baseline=window.request.as_baseline is not None,
        refreshed=window.request.refresh,
        schedule=plan.schedule,
        tools={result.check.tool: result.check.version for result in results},
        checks=checks,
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
