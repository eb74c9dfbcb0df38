"""Each model's last window and decision, with what is overdue first."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from trigpoint.core.wording import plural
from trigpoint.reports.console import HEADING_STYLES, plain, table
from trigpoint.views.status import Status

_LISTED = 8


def render_statuses(statuses: Sequence[Status]) -> Iterator[RenderableType]:
    overdue = [status for status in statuses if status.overdue]
    if overdue:
        for status in overdue:
            yield plain(f"overdue: {status.model} has no complete record of {status.overdue}", "bold red")
    elif any(status.next_due for status in statuses):
        yield "Nothing is overdue."
    else:
        yield "No model has a schedule."
    rows = [
        (
            each.model,
            each.revision or "",
            each.window or "no record",
            plain(each.heading or "", HEADING_STYLES.get(each.heading or "", "")),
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
