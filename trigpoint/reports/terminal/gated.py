"""What `gate` and `deploy` print: today's answer, and how it differs from the decision on record."""

from collections.abc import Iterator
from typing import Any

from trigpoint.core.ledger import Deployment
from trigpoint.reports.console import HEADING_STYLES, plain, progress, show
from trigpoint.reports.terminal.long_json import show_long_json
from trigpoint.reports.terminal.record import render_gate
from trigpoint.views.decision import Gated
from trigpoint.views.heading import heading_of


def show_gated(gated: Gated, *, as_json: bool, more: dict[str, Any] | None = None) -> None:
    """With `as_json`, standard output holds only the record with today's gate; the notes go to standard error."""
    found = gated.answer
    answer = [found.sentence, *found.reasons]
    if found.decision != gated.gate.decision:
        answer = []  # a record was asked about, and another answers for its revision
    if as_json:
        for note in (*answer, *_notes(gated)):
            progress(note)
        document = gated.record.document(lazy=True) if gated.record else {"record": None, "diff": None}
        show_long_json(document | {"gate": gated.gate.to_json(), "release": found.to_json()} | (more or {}))
        return
    if answer:
        show(plain(answer[0], HEADING_STYLES[found.decision]), *answer[1:], "")
    if gated.record:
        show(*render_gate(gated.record, gated.gate))
    for note in _notes(gated):
        show("", note)


def show_deployed(gated: Gated, deployment: Deployment | None, in_service: Deployment | None, *, as_json: bool) -> None:
    """`deployment` is None if the revision was refused."""
    if as_json or deployment is None:
        show_gated(gated, as_json=as_json, more={"deployment": deployment and deployment.to_json()})
    say = progress if as_json else show
    if deployment is None:
        say("It was not logged as in service. An admin can log it all the same, with --override REASON.")
        return
    say(f"Revision {deployment.revision} of {deployment.model} is logged as in service from {deployment.at}.")
    for path, sha256 in deployment.files.items():
        say(f"The log names {path} with the SHA-256 {sha256}.")
    for words in (*deployment.approvals, deployment.override_words):
        if words:
            say(words)
    if in_service and in_service != deployment:
        what = "The retirement" if in_service.revision is None else f"The deployment of {in_service.revision}"
        say(f"{what} at {in_service.at} came after that, and still holds.")


def _notes(gated: Gated) -> Iterator[str]:
    yield from gated.answer.overrides
    if gated.record is None:
        return
    then = gated.record.gate
    if gated.answer.decision != gated.gate.decision:
        yield f"That is this record's decision alone. {gated.answer.sentence} Before shipping, ask `gate --revision`."
    if gated.gate.decision != then.decision:
        yield f"The run's own decision was {heading_of(then)}. Both are on the log."
    if gated.answer.decision != gated.gate.decision:
        yield from gated.answer.reasons
    if later := gated.later:
        state = "has a record" if later.finished else "has not finished"
        yield (
            f"This is not the model's last run: {later.id[:12]} (revision {later.model.revision}, "
            f"window {later.window}) came later, and {state}."
        )
