"""Step 6, store: sign and log the record, or write it as a result file. Only this module writes to the registry."""

import uuid
from typing import Literal

from trigpoint.core.errors import TrigpointError
from trigpoint.core.record import RunStart, Trigger
from trigpoint.core.shape import canonical
from trigpoint.flows import resume
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.flows.steps.judge import Judged
from trigpoint.flows.steps.past import Past
from trigpoint.flows.steps.plan import WindowPlan
from trigpoint.registry.result_archive import write_result_archive
from trigpoint.registry.store import Registry
from trigpoint.system.identity import actor, now
from trigpoint.views.decision import with_decision


def log_start(request: RunRequest, plan: WindowPlan, flow_run: str | None) -> RunStart:
    """Logged before anything is measured, so that an abandoned run leaves a trace."""
    engine: Literal["prefect", "direct"] = "prefect" if flow_run else "direct"
    start = RunStart(
        id=uuid.uuid4().hex,
        model=plan.model,
        window=plan.window,
        started_at=now(),
        trigger=Trigger(actor=actor(), via=request.via, engine=engine, flow_run=flow_run),
        candidate=request.candidate,
    )
    if not request.out:
        Registry(request.registry).start_run(start)
    return start


def store_record(request: RunRequest, past: Past, judged: Judged) -> RunResult:
    """Store the record with the decision that today's waivers give and, if asked, accept it as the baseline."""
    registry = Registry(request.registry)
    record = judged.record
    notes = []
    try:
        record = with_decision(record, past.reader.approvals(record.model.id))
    except TrigpointError as error:
        notes.append(f"No waiver was applied: {error} `trigpoint gate` applies them later.")
    if request.out:
        write_result_archive(request.out, canonical(record.to_json()), judged.contents)
        notes.append(f"The result is in {request.out}. `trigpoint import` puts it on the log.")
    else:
        registry.add_record(record, judged.contents)
    resume.forget([record.id, *past.interrupted])
    if request.as_baseline is not None and record.gate.failed:
        notes.append("Not accepted as the baseline, because a check failed. Put that right and run again.")
    elif request.as_baseline is not None:
        notes.append(registry.accept_baseline(record.id, request.as_baseline).advice)
    return RunResult(record, tuple(filter(None, notes)))
