"""What `gate` prints: today's decision, and how it differs from the one on record."""

from collections.abc import Iterator

from trigpoint.reports.console import progress, show, show_json
from trigpoint.reports.terminal.record import render_gate
from trigpoint.views.decision import Gated
from trigpoint.views.heading import heading_of


def show_gated(gated: Gated, *, as_json: bool) -> None:
    """With `as_json`, standard output holds only the record with today's gate; the notes go to standard error."""
    if as_json:
        for note in _notes(gated):
            progress(note)
        show_json(gated.record.document() | {"gate": gated.gate.to_json()})
        return
    show(*render_gate(gated.record, gated.gate))
    for note in _notes(gated):
        show("", note)


def _notes(gated: Gated) -> Iterator[str]:
    then = gated.record.gate
    if gated.gate.decision != then.decision:
        yield f"The run's own decision was {heading_of(then)}. Both are on the log."
    for before, today in zip(then.rules, gated.gate.rules, strict=True):
        if before.approval and not today.approval:
            yield f"The waiver of rule {today.id} has ended, so the rule applies again."
    if later := gated.later:
        state = "has a record" if gated.later_finished else "has not finished"
        yield (
            f"This is not the model's last run: {later.id[:12]} (revision {later.model.revision}, "
            f"window {later.window}) came later, and {state}."
        )
