"""Step 6, store: sign and log the record, or write it as a result file. Only this module writes to the registry."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Literal

from trigpoint.core.canonical import written
from trigpoint.core.errors import TrigpointError
from trigpoint.core.ledger import Ledger
from trigpoint.core.record import Record, RunStart, Trigger
from trigpoint.flows import resume
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.flows.steps.judge import Judged
from trigpoint.flows.steps.past import Past, with_todays_baseline
from trigpoint.flows.steps.plan import WindowPlan
from trigpoint.gate.adoption import holds_back
from trigpoint.gate.release import Loader
from trigpoint.registry.result_archive import write_result_archive
from trigpoint.registry.store import Outdated, Registry
from trigpoint.system.identity import actor, now
from trigpoint.views.decision import with_decision

Judge = Callable[[Past], Judged]
"""Judges a run's results by that past."""


def start_of(request: RunRequest, plan: WindowPlan, flow_run: str | None) -> RunStart:
    """A run that begins now."""
    engine: Literal["prefect", "direct"] = "prefect" if flow_run else "direct"
    return RunStart(
        id=uuid.uuid4().hex,
        model=plan.model,
        window=plan.window,
        started_at=now(),
        trigger=Trigger(actor=actor(), via=request.via, engine=engine, flow_run=flow_run),
        candidate=request.candidate,
        stage=plan.stage,
    )


def log_start(request: RunRequest, start: RunStart) -> None:
    """Logged before anything is measured, so that an abandoned run leaves a trace."""
    if not request.out:
        Registry(request.registry).start_run(start)


def store_record(request: RunRequest, plan: WindowPlan, past: Past, judged: Judged, judge: Judge) -> RunResult:
    """Store the record as today's baseline and waivers decide it. A new baseline is adopted in the same write."""
    while True:
        with suppress(Outdated):
            return _store(request, plan, past, judged, judge)


def _store(request: RunRequest, plan: WindowPlan, past: Past, judged: Judged, judge: Judge) -> RunResult:
    notes = list(judged.notes)
    registry = Registry(request.registry)
    stamp = None
    try:
        # Read again, for what was logged while this run measured.
        if isinstance(past.reader, Registry):
            registry = past.reader
            stamp = registry.decisions_stamp(judged.record.model.id)
            today = with_todays_baseline(request, plan, past)
            if today is not past:
                past, judged = today, judge(today)
                notes.append("The baseline changed while this run measured, so the new one judged it.")
        record = _decided(judged, past, past.reader.ledger(judged.record.model.id), cache(past.reader.find))
    except TrigpointError as error:
        notes.append(f"The waivers and reviews are those of the run's start: {error} `trigpoint gate` has today's.")
        record = _decided(judged, past, past.ledger, past.attempts.__getitem__)

    if request.out:
        write_result_archive(request.out, written(record.to_lazy_json()).content, judged.contents)
        notes.append(
            f"The result is in {request.out}. `trigpoint import` puts it on the log. It holds per-row numbers and any "
            f"transcripts, so publish `trigpoint report --registry {request.out}` in its place."
        )
    elif request.as_baseline is None:
        registry.add_record(record, judged.contents, decided_by=stamp)
    elif record.as_baseline and not record.gate.failed:
        replaces = past.baseline.id if past.baseline else None
        notes.append(registry.add_baseline(record, judged.contents, request.as_baseline, replaces).advice)
    else:
        registry.add_record(record, judged.contents, decided_by=stamp)
        notes.append(_why_not_adopted(record))
    resume.forget([record.id, *past.interrupted])
    return RunResult(record, tuple(filter(None, notes)))


def _decided(judged: Judged, past: Past, ledger: Ledger, load: Loader) -> Record:
    """A run that was to become the baseline keeps the standing baseline's judgement if that holds it back."""
    if past.baseline and judged.as_release:
        as_release = with_decision(judged.as_release, ledger, load)
        if holds_back(past.baseline, as_release):
            return as_release
    return with_decision(judged.record, ledger, load)


def _why_not_adopted(record: Record) -> str:
    if record.gate.failed:
        return "Not accepted as the baseline, because a check failed. Put that right and run again."
    return (
        "Not accepted as the baseline, because the standing baseline holds it back. If you have read the findings and "
        f"still want it: `trigpoint baseline {record.id[:12]} --reason TEXT`."
    )
