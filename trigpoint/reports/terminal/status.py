"""`status` and `replay` on the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from trigpoint.core.replay import Replay
from trigpoint.core.wording import plural
from trigpoint.reports.console import STYLES, plain, table
from trigpoint.views.status import Status

_LISTED = 8


def render_statuses(statuses: Sequence[Status]) -> Iterator[RenderableType]:
    overdue = [status for status in statuses if status.overdue]
    if overdue:
        yield from (
            plain(f"overdue: {each.model} has no complete record of {each.overdue}", "bold red") for each in overdue
        )
    else:
        yield "Nothing is overdue." if any(each.next_due for each in statuses) else "No model has a schedule."
    rows = [
        (
            each.model,
            each.revision or "",
            each.window or "no record",
            plain(each.decision or "", STYLES.get(each.decision or "", "")),
            each.created_at or "",
            each.next_due or "no schedule",
        )
        for each in statuses
    ]
    yield from ("", table(["model", "revision", "window", "decision", "recorded", "next due"], rows))
    for each in statuses:
        if each.missed:
            lately = ", ".join(each.missed[-_LISTED:])
            yield f"{each.model} missed {plural(len(each.missed), 'window')}, lately {lately}."


def render_replay(replay: Replay) -> Iterator[RenderableType]:
    verdict, style = ("reproduces", "bold green") if replay.reproduced else ("was not reproduced", "bold red")
    yield plain(f"Record {replay.record[:12]} {verdict}.", style)
    for name, check in replay.checks.items():
        yield f"{name}: {check.outcome}. {check.message}"
        yield from (f"  {difference}" for difference in check.differences[:_LISTED])
        if len(check.differences) > _LISTED:
            yield f"  and {len(check.differences) - _LISTED:,} more, which --json lists"
