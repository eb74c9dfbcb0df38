"""The findings that wait for a person."""

from collections.abc import Iterator

from trigpoint.core.decision import Gate, Notice, RuleResult
from trigpoint.core.ledger import Ledger, LoggedRun
from trigpoint.core.shape import Shape
from trigpoint.registry.interface import Reader
from trigpoint.views.breaches import closings_of, still_answers
from trigpoint.views.decision import decision_under, reviewable
from trigpoint.views.handing_on import handed_on

_MOST_RECORDS = 50


class OpenReview(Shape):
    """A finding that raises `open-review`, and that nothing has closed."""

    model: str
    revision: str
    window: str
    record: str
    finding: str
    """The id that `trigpoint review` takes."""
    message: str


def open_reviews(reader: Reader, ledger: Ledger, moment: str, latest: str | None) -> Iterator[OpenReview]:
    """Those of the record whose id is `latest`, and of the last records that were held for review, newest first."""
    held = [run for run in ledger.runs if run.decision == "open-review" or run.id == latest]
    held += _blocked_until_waived(reader, ledger, moment)
    ids = {run.id for run in held if not run.superseded}
    for run in [run for run in reversed(ledger.runs) if run.id in ids][:_MOST_RECORDS]:
        record = handed_on(reader.find(run.id), reader)
        gate = decision_under(ledger, record, moment)
        waiting = _waiting(run, gate, ledger, moment, reader)
        about = {"model": ledger.model, "revision": run.model.revision, "window": run.window, "record": run.id}
        for finding, message in reviewable(record, gate).items():
            if finding in waiting:
                yield OpenReview(**about, finding=finding, message=message)


def _waiting(run: LoggedRun, gate: Gate, ledger: Ledger, moment: str, reader: Reader) -> set[str]:
    """The ids of the findings that hold a release for review, or that a period's report would give as open."""
    parts: list[RuleResult | Notice] = [*gate.rules, *gate.notices]
    parts = [part for part in parts if part.raised == "open-review"]
    if not parts or still_answers(run, ledger, moment):
        return {part.id for part in parts}
    if run.candidate:
        return set()
    return {part.id for part in parts if not any(closings_of(run, part, ledger, moment, reader.find))}


def _blocked_until_waived(reader: Reader, ledger: Ledger, moment: str) -> list[LoggedRun]:
    """The last blocked records that a waiver has left with only a review to wait for."""
    if not ledger.approvals.in_force(moment):
        return []
    blocked = [run for run in ledger.runs if run.decision == "block-release"][-_MOST_RECORDS:]
    return [run for run in blocked if decision_under(ledger, reader.find(run.id), moment).decision == "open-review"]
