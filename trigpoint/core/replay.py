"""What `status` and `replay` report."""

from typing import Literal

from trigpoint.core.decision import Decision
from trigpoint.core.shape import Shape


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
    next_due: str | None = None
    """When its schedule fires next; null without a schedule."""
    overdue: str | None = None
    """The window that is due, past its grace, and has no complete record."""
    missed: tuple[str, ...] = ()
    """The earlier windows, since its first record, that never got one."""


class CheckReplay(Shape):
    outcome: Literal["reproduced", "differs", "input-gone", "input-changed", "failed", "skipped"]
    """skipped: the check had failed in the record, so there is nothing to reproduce."""
    message: str
    differences: tuple[str, ...] = ()


class Replay(Shape):
    record: str
    reproduced: bool
    """Whether there was a finished check, and every one reproduced."""
    checks: dict[str, CheckReplay]
