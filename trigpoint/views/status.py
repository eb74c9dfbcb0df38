"""Where each model stands, and which scheduled windows have no record: silence is not health."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from trigpoint.core.decision import Decision
from trigpoint.core.ledger import Deployment, Ledger
from trigpoint.core.schedule import Schedule
from trigpoint.core.shape import Shape
from trigpoint.gate.release import Answer, Loader, answer, gate_of, latest
from trigpoint.registry.interface import Reader
from trigpoint.system.identity import written
from trigpoint.views.heading import Badge, Heading, badge_of, heading_of
from trigpoint.views.windows_due import missed_windows, overdue_window


class LastMonitoring(Shape):
    """A model's latest monitoring record."""

    record: str
    revision: str
    window: str
    decision: Decision


class Status(Shape):
    """One model, at one moment."""

    model: str
    owner: str | None = None
    tier: str | None = None
    record: str | None = None
    """The record that answers for `revision`."""
    revision: str | None = None
    """The newest revision that was put up for release."""
    window: str | None = None
    created_at: str | None = None
    decision: Decision | None = None
    """Whether that revision may ship, as `gate` answers."""
    heading: Heading | None = None
    """The decision, or `undecided` or `not judged` where it lets the release go with no rule decided."""
    in_service: str | None = None
    """The revision that was in service; null if none was deployed, or the model was retired."""
    deployment: Deployment | None = None
    """The deployment or retirement that says so. It may have been logged after the moment that is asked about."""
    service: Answer | None = None
    """The answer for the revision in service, by what had been logged at that moment."""
    service_heading: str | None = None
    """As `heading`, for that answer; or `not measured` where the revision got its first record afterwards."""
    service_standing: str | None = None
    """That heading, or for a pass that was not wholly earned, `undecided` or `waived`."""
    first_measured: str | None = None
    """When that revision's first record was logged, if that was after the moment that is asked about."""
    monitored: LastMonitoring | None = None
    next_due: str | None = None
    """When its schedule fires next; null without a schedule, or once it is retired."""
    overdue: str | None = None
    """The window that is due, past its grace, and has no complete record."""
    missed: tuple[str, ...] = ()
    """The earlier windows, since its first record, that never got one."""


def statuses(reader: Reader, plans: Sequence[Path], now: datetime, *, as_known_then: bool = False) -> list[Status]:
    """A model's schedule is its plan's where that is given, and otherwise the one in its latest record."""
    schedules = dict(map(_schedule_in, plans))
    models = schedules or reader.models()
    return [status_of(reader, model, schedules, now, as_known_then=as_known_then) for model in models]


def _schedule_in(path: Path) -> tuple[str, Schedule | None]:
    from trigpoint.plans.reader import read_plan  # slow to load, and most calls name no plan

    plan = read_plan(path, window="status", needs_revision=False).plan
    return plan.model.id, plan.schedule


def status_of(
    reader: Reader, model: str, schedules: dict[str, Schedule | None], now: datetime, *, as_known_then: bool = False
) -> Status:
    """`schedules` holds, by model, those that replace the schedule in the latest record.

    With `as_known_then`, what was logged after `now` counts only for what was in service, and for whose that was.
    """
    moment = written(now)
    whole = reader.ledger(model)
    known = reader.ledger(model, moment) if as_known_then else whole
    load = cache(reader.find)
    fields = _newest(known, moment, load) | _monitored(known, moment, load)

    if deployment := whole.service_at(moment):
        fields |= {"deployment": deployment, "in_service": deployment.revision}
        if deployment.revision is not None:
            fields |= _service(deployment.revision, known, whole, moment, load)

    runs = [run for run in known.runs if run.finished and not run.candidate]
    schedule = schedules.get(model)
    if runs:
        last = load(runs[-1].id)
        schedule = schedules.get(model, last.schedule)
        fields |= {"owner": last.owner, "tier": last.tier}
    elif deployment and (first := next((run for run in whole.runs if run.finished and not run.candidate), None)):
        fields |= {"owner": load(first.id).owner, "tier": load(first.id).tier}
    if schedule and not whole.retirement_at(moment):
        due = schedule.last_due(now - timedelta(minutes=schedule.grace_minutes))
        fields["next_due"] = schedule.next_due(now).isoformat()
        fields["overdue"] = overdue_window(schedule, due, known)
        fields["missed"] = missed_windows(schedule, due, known)
    return Status(model=model, **fields)


def _service(revision: str, known: Ledger, whole: Ledger, moment: str, load: Loader) -> dict[str, Any]:
    """A deployment that was entered with an earlier time may be older than every record of its revision."""
    found = answer(known, revision, moment, load)
    fields: dict[str, Any] = {"service": found}
    badge = Badge(found.decision, found.decision)
    first = next((run for run in whole.runs if run.finished and run.model.revision == revision), None)
    if found.record:
        badge = badge_of(gate_of(known, load(found.record), moment), found)
    elif first and first.time > moment:
        badge = Badge("not measured", "undecided")
        fields["first_measured"] = first.time
    return fields | {"service_heading": badge.word, "service_standing": badge.standing}


def _newest(ledger: Ledger, moment: str, load: Loader) -> dict[str, Any]:
    found = answer(ledger, None, moment, load)
    if found.revision is None:
        return {}
    fields: dict[str, Any] = {"revision": found.revision, "decision": found.decision, "heading": found.decision}
    if found.record:
        record = load(found.record)
        gate = gate_of(ledger, record, moment).model_copy(update={"decision": found.decision})
        fields |= {"record": record.id, "window": record.window, "created_at": record.created_at}
        fields["heading"] = heading_of(gate)
    return fields


def _monitored(ledger: Ledger, moment: str, load: Loader) -> dict[str, Any]:
    run = latest([run for run in ledger.runs if run.stage == "monitor" and not run.candidate])
    if run is None:
        return {}
    decision = gate_of(ledger, load(run.id), moment).decision
    return {
        "monitored": LastMonitoring(record=run.id, revision=run.model.revision, window=run.window, decision=decision)
    }
