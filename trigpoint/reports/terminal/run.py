"""What a finished run prints."""

from collections.abc import Iterable, Sequence

from trigpoint.core.decision import Decision, strongest
from trigpoint.core.record import Record
from trigpoint.gate.power import power_of_baseline
from trigpoint.reports.console import progress, show, show_json
from trigpoint.reports.terminal.long_json import show_long_json
from trigpoint.reports.terminal.power import render_power
from trigpoint.reports.terminal.record import render_gate


def show_run(record: Record, notes: Sequence[str], *, as_json: bool) -> None:
    """With `as_json`, standard output holds only the record, and the notes go to standard error."""
    if as_json:
        for note in notes:
            progress(note)
        show_long_json(record.document(lazy=True))
        return
    show(*render_gate(record, record.gate))
    if record.as_baseline and not record.gate.failed:
        show(*render_power(power_of_baseline(record)))
    for note in notes:
        show("", note)


def show_runs(runs: Iterable[tuple[Record, Sequence[str]]], *, as_json: bool) -> Decision:
    """Each record with its notes as it comes, then a line for each. Returns the strongest decision.

    The lines, or the list of `as_json`, are printed even if bad input ends the span, since those records are logged.
    """
    records = []
    try:
        for record, notes in runs:
            records.append(record)
            if as_json:
                for note in notes:
                    progress(note)
            else:
                show_run(record, notes, as_json=False)
                show("")
    finally:
        if records and as_json:
            show_json([record.document() for record in records])
        elif records:
            show(*(f"{record.window}  {record.id[:12]}  {record.gate.decision}" for record in records))
    return strongest(record.gate.decision for record in records)
