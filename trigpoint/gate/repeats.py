"""Notices for a check that repeats the rows of another window, or the outputs of another revision."""

from collections.abc import Iterator, Sequence

from trigpoint.core.decision import Notice
from trigpoint.core.record import EarlierCheck, Record
from trigpoint.gate.notices import notice


def against_history(record: Record, baseline: Record | None, earlier: Sequence[EarlierCheck]) -> Iterator[Notice]:
    """For each check that repeats the rows of another window, or the outputs of another revision."""
    # Candidates are left out: a release is expected to repeat the run that tried it out.
    history = [past for past in earlier if not past.candidate and past.record != record.id]
    if baseline is not None and all(past.record != baseline.id for past in history):
        history += _checks_of(baseline)
    for name, check in record.checks.items():
        if check.status == "ok":
            on_same_items = [past for past in history if past.check == name and past.fingerprint == check.fingerprint]
            yield from _repeated_rows(record, baseline, name, on_same_items)
            yield from _stale_outputs(record, baseline, name, on_same_items)


def _repeated_rows(
    record: Record, baseline: Record | None, name: str, on_same_items: Sequence[EarlierCheck]
) -> Iterator[Notice]:
    check = record.checks[name]
    if record.candidate or record.as_baseline or not check.fingerprint or not on_same_items:
        return
    rolled_at_baseline = baseline is not None and name in baseline.checks and baseline.checks[name].rolling
    # A window may be run again on its own rows, but running it twice does not make another window's rows its own.
    first_window = on_same_items[0].window
    if (check.rolling or rolled_at_baseline) and first_window != record.window:
        yield notice(
            "repeated-rows",
            name,
            "open-review",
            f'"{name}" expects new rows each window, but these are the rows of window {first_window}; export the new '
            "ones, or run a challenger with --candidate.",
        )


def _stale_outputs(
    record: Record, baseline: Record | None, name: str, on_same_items: Sequence[EarlierCheck]
) -> Iterator[Notice]:
    outputs = record.checks[name].outputs
    if not outputs or (baseline is not None and _is_rerun(record, baseline, name)):
        return
    first = next((past for past in on_same_items if past.outputs == outputs), None)
    if first is not None and first.revision != record.model.revision:
        yield notice(
            "stale-outputs",
            name,
            "investigate",
            f'Revision {record.model.revision} gives exactly the outputs of revision {first.revision} in "{name}"; '
            "make sure that they came from the new model.",
        )


def _is_rerun(record: Record, baseline: Record, name: str) -> bool:
    outputs = baseline.checks[name].outputs if name in baseline.checks else None
    return record.model.revision == baseline.model.revision and record.checks[name].outputs == outputs


def _checks_of(record: Record) -> list[EarlierCheck]:
    return [
        EarlierCheck(
            record=record.id,
            window=record.window,
            revision=record.model.revision,
            candidate=False,
            check=name,
            fingerprint=check.fingerprint,
            outputs=check.outputs,
        )
        for name, check in record.checks.items()
        if check.status == "ok"
    ]
