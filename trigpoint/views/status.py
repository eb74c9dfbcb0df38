"""Where each model stands, and which scheduled windows have no record: silence is not health."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from trigpoint.core.decision import Decision
from trigpoint.core.schedule import Schedule
from trigpoint.core.shape import Shape
from trigpoint.plans.reader import read_plan
from trigpoint.registry.interface import Entry, Reader
from trigpoint.views.decision import decision_today
from trigpoint.views.heading import Heading, heading_of


class Status(Shape):
    """One model."""

    model: str
    record: str | None = None
    """Its latest record."""
    revision: str | None = None
    window: str | None = None
    created_at: str | None = None
    decision: Decision | None = None
    """That record's decision, with today's waivers and reviews."""
    heading: Heading | None = None
    """The decision, or `undecided` or `not judged` where it lets the release go with no rule decided."""
    next_due: str | None = None
    """When its schedule fires next; null without a schedule."""
    overdue: str | None = None
    """The window that is due, past its grace, and has no complete record."""
    missed: tuple[str, ...] = ()
    """The earlier windows, since its first record, that never got one."""


def is_done(schedule: Schedule, due: datetime, history: Sequence[Entry]) -> bool:
    """Whether the run that fell due then, or a later one of the schedule's, has left a complete record."""
    for entry in filter(_counts_as_done, history):
        started = datetime.fromisoformat(entry.started_at)
        if started >= due and entry.window in (schedule.label(due), schedule.label(schedule.last_due(started))):
            return True
    return False


def _counts_as_done(entry: Entry) -> bool:
    return not entry.candidate and entry.decision != "incomplete"


def missed_windows(schedule: Schedule, due: datetime, history: Sequence[Entry]) -> tuple[str, ...]:
    """The windows before the one that fell due then."""
    if not history:
        return ()
    covered = {entry.window for entry in history if _counts_as_done(entry)}
    windows = schedule.windows(datetime.fromisoformat(history[0].started_at), due)
    return tuple(window for window in windows if window not in covered and window != schedule.label(due))


def statuses(reader: Reader, plans: Sequence[Path], now: datetime) -> list[Status]:
    """A model's schedule is its plan's where that is given, and otherwise the one in its latest record."""
    planned = [read_plan(path, window="status", needs_revision=False).plan for path in plans]
    schedules = {plan.model.id: plan.schedule for plan in planned}
    return [status_of(reader, model, schedules, now) for model in schedules or reader.models()]


def status_of(reader: Reader, model: str, schedules: dict[str, Schedule | None], now: datetime) -> Status:
    """`schedules` holds, by model, those that replace the schedule in the latest record."""
    history = []
    if model in reader.models():
        history = [entry for entry in reader.history(model) if not entry.candidate]
    status = Status(model=model)
    schedule = schedules.get(model)
    if history:
        record = reader.find(history[-1].id)
        schedule = schedules.get(model, record.schedule)
        gate = decision_today(reader, record)
        status = Status(
            model=model,
            record=record.id,
            revision=record.model.revision,
            window=record.window,
            created_at=record.created_at,
            decision=gate.decision,
            heading=heading_of(gate),
        )
    if schedule is None:
        return status
    due = schedule.last_due(now - timedelta(minutes=schedule.grace_minutes))
    # Nothing was owed before the model's first record; a planned model with none at all is overdue.
    owed = not history or due > datetime.fromisoformat(history[0].started_at)
    overdue = schedule.label(due) if owed and not is_done(schedule, due, history) else None
    next_due = schedule.next_due(now).isoformat()
    missed = missed_windows(schedule, due, history)
    return status.model_copy(update={"next_due": next_due, "overdue": overdue, "missed": missed})
