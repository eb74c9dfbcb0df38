"""Each model's newest revision and what is in service, with what is overdue first."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from trigpoint.core.wording import plural
from trigpoint.reports.console import HEADING_STYLES, plain, table
from trigpoint.views.status import Status

_LISTED = 8


def render_statuses(statuses: Sequence[Status], as_of: str | None = None) -> Iterator[RenderableType]:
    if as_of:
        yield f"As of {as_of}, by what had been logged then."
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
            _in_service(each),
            each.next_due or "no schedule",
        )
        for each in statuses
    ]
    yield from ("", table(["model", "revision", "window", "decision", "in service", "next due"], rows))
    for each in statuses:
        yield from _details(each, as_of)
        if each.missed:
            lately = ", ".join(each.missed[-_LISTED:])
            yield f"{each.model} missed {plural(len(each.missed), 'window')}, lately {lately}."


def _in_service(status: Status) -> str:
    if status.deployment is None:
        return ""
    if status.deployment.revision is None:
        return "retired"
    return status.deployment.revision + (" (override)" if status.deployment.override else "")


def _details(status: Status, as_of: str | None) -> Iterator[RenderableType]:
    if status.owner or status.tier:
        yield f"{status.model}: owner {status.owner or 'not named'}, tier {status.tier or 'not named'}."
    if watched := status.monitored:
        words = f"{status.model}: monitoring of {watched.revision} in {watched.window} gives {watched.decision}."
        yield plain(words, HEADING_STYLES[watched.decision])
    deployment = status.deployment
    if deployment is None:
        return
    by = f"logged on {deployment.time} by {deployment.author} ({deployment.signature})"
    if deployment.revision is None:
        yield f"{status.model}: retired from {deployment.at}, {by}: {deployment.reason}"
        return
    yield f"{status.model}: {deployment.revision} in service from {deployment.at}, {by}, on {deployment.decision}."
    if as_of and deployment.time > as_of:
        yield "  That was logged afterwards."
    yield from (f"  {words}" for words in deployment.approvals)
    if deployment.override_words:
        yield plain(f"  {deployment.override_words}", "bold red")
    if status.first_measured:
        yield f"  It had no record then. Its first was logged on {status.first_measured}."
    elif status.service and not status.service.may_ship:
        yield plain(f"  {status.service.sentence}", "bold red")
