"""`run --windows`: one record for each period of a span, oldest first, on one start-up."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from trigpoint.core.errors import InputError
from trigpoint.core.progress import Progress
from trigpoint.core.schedule import labels_between
from trigpoint.core.settings import Settings
from trigpoint.core.wording import listed
from trigpoint.flows.head_start import HeadStart
from trigpoint.flows.request import RunRequest, RunResult
from trigpoint.flows.run import run_with
from trigpoint.flows.steps.plan import plan_window
from trigpoint.system.pace import time_left
from trigpoint.system.scratch import scratch_folder, sweep_scratch

MAX_WINDOWS = 1000
_PLACEHOLDER = re.compile(r"[{:](window|period_start|period_end|next_period_start)\b")


def windows_of(span: str, request: RunRequest) -> list[str]:
    """The labels of a span such as 2026-01..2026-06. Refuses the flags that are about one window."""
    if request.wants_baseline:
        raise InputError(
            "With --windows, each window would be the next one's baseline. Run the first with --window and "
            "--as-baseline, and then the rest."
        )
    for flag in ("window", "supersedes", "against"):
        if getattr(request, flag) is not None:
            raise InputError(f"--{flag} is for one window. Drop --{flag} or --windows.")
    first, _, last = span.partition("..")
    labels = labels_between(first.strip(), last.strip())
    if labels is None:
        raise InputError(
            f'--windows is "{span}". Give two periods of one length, as in 2026-01..2026-06, 2026-Q1..2026-Q3, '
            "2026-W01..2026-W13, 2026-01-01..2026-01-31 or 2016..2018."
        )
    windows = list(islice(labels, MAX_WINDOWS + 1))
    if not windows:
        raise InputError(f"--windows {span} ends before it starts. Write {last}..{first}.")
    if len(windows) > MAX_WINDOWS:
        raise InputError(f"--windows {span} has over {MAX_WINDOWS:,} windows. Give a shorter span.")
    return windows


def run_windows(
    request: RunRequest, windows: Sequence[str], progress: Progress, head_start: HeadStart
) -> Iterator[RunResult]:
    """Each result as it is logged. Bad input ends the span at its window, and the earlier records stay."""
    sweep_scratch()
    if len(windows) > 1:
        _refuse_unchanging_data(request, windows)
    with scratch_folder() as cache, head_start:
        began = time.monotonic()
        for at, window in enumerate(windows):
            line = f"Window {window}, {at + 1} of {len(windows)}"
            if at == 1:
                began = time.monotonic()  # the first window's time is mostly start-up
            elif at > 1:
                line += f", {time_left(at - 1, len(windows) - 1, time.monotonic() - began)}"
            progress(line)
            try:
                yield run_with(replace(request, window=window, span_cache=cache), progress, head_start)
            except InputError:
                if at:
                    progress(f"Stopped at {window}. To go on, pass --windows {window}..{windows[-1]}.")
                raise


def _refuse_unchanging_data(request: RunRequest, windows: Sequence[str]) -> None:
    """The same rows under each label would be a history that nobody measured."""
    checks, next_checks = (plan_window(replace(request, window=window)).source.plan.checks for window in windows[:2])
    unchanging = [name for name, check in checks.items() if check == next_checks[name] and not _uses_the_period(check)]
    if len(unchanging) < len(checks):
        unchanging = [name for name in unchanging if checks[name].rolling]
    if unchanging:
        raise InputError(
            f"{listed(unchanging)} would read the same data in every window. Name the column of dates with date, or "
            "use {window} or {period_start} in data, where or prepare."
        )


def _uses_the_period(check: Settings) -> bool:
    """A query, `where` and `prepare` keep their placeholders until they are used."""
    given = check.given() | {"rationale": None}
    return check.needs_period or _PLACEHOLDER.search(json.dumps(given)) is not None
