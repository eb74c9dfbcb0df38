"""Whether a record's figures came out the same when they were measured again."""

from collections.abc import Iterator

from rich.console import RenderableType

from trigpoint.core.replay import Replay
from trigpoint.reports.console import plain

_LISTED = 8


def render_replay(replay: Replay) -> Iterator[RenderableType]:
    """The answer, then each check with its first few differences."""
    if replay.reproduced:
        yield plain(f"Record {replay.record[:12]} reproduces.", "bold green")
    else:
        yield plain(f"Record {replay.record[:12]} was not reproduced.", "bold red")
    for name, check in replay.checks.items():
        yield f"{name}: {check.outcome}. {check.message}"
        yield from (f"  {difference}" for difference in check.differences[:_LISTED])
        if len(check.differences) > _LISTED:
            yield f"  and {len(check.differences) - _LISTED:,} more, which --json lists"
