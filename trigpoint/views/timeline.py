"""All that happened to one model, in words: its runs, baselines, approvals and deployments."""

from collections.abc import Iterator
from typing import Literal

from trigpoint.core.approvals import Signed, Waiver
from trigpoint.core.ledger import Deployment, Ledger, LoggedRun
from trigpoint.core.shape import Shape
from trigpoint.core.wording import time_words


class Happening(Shape):
    """One line of a model's timeline."""

    time: str
    """When it was logged."""
    kind: Literal["run", "baseline", "waiver", "review", "deployment", "override", "retirement"]
    label: str
    """A run's decision as it was taken then, a review's outcome, or else the kind."""
    words: str
    by: str
    """The name that it claims, and the key that signed it."""
    record: str | None = None


def timeline(ledger: Ledger) -> list[Happening]:
    """Newest first."""
    return sorted(_happenings(ledger), key=lambda each: each.time)[::-1]


def _happenings(ledger: Ledger) -> Iterator[Happening]:
    """Within one second, a run comes before what is decided about it."""
    revisions = {run.id: run.model.revision for run in ledger.runs}
    yield from (_run(run, ledger) for run in ledger.runs)
    for adoption in ledger.adoptions:
        words = f"Revision {revisions.get(adoption.record)} became the baseline: {adoption.reason}"
        if adoption.loosened:
            words += f" It loosened the policy: {'; '.join(adoption.loosened)}."
        yield Happening(**_signed(adoption), kind="baseline", label="baseline", words=words, record=adoption.record)
    for review in ledger.approvals.reviews:
        words = f"Finding {review.finding} of {review.revision} was {review.outcome} by {review.reviewer}: "
        words += review.reason
        yield Happening(**_signed(review), kind="review", label=review.outcome, words=words, record=review.record)
    yield from map(_waiver, ledger.approvals.waivers)
    yield from map(_service, ledger.deployments)


def _signed(event: Signed) -> dict[str, str]:
    return {"time": event.time, "by": event.signer}


def _run(run: LoggedRun, ledger: Ledger) -> Happening:
    marks = {
        "monitoring": run.stage == "monitor",
        "candidate": run.candidate,
        "imported, clearing nothing": run.unvouched,
        "a correction": run.supersedes is not None,
        "superseded": run.superseded,
    }
    words = f"Revision {run.model.revision}, window {run.window}"
    if said := [mark for mark, holds in marks.items() if holds]:
        words += f" ({', '.join(said)})"
    return Happening(
        time=run.time,
        kind="run",
        label=run.decision or "unfinished",
        words=words,
        by=ledger.runner_of(run),
        record=run.id if run.finished else None,
    )


def _waiver(waiver: Waiver) -> Happening:
    label, words = "waiver", f"Rule {waiver.rule} is waived {waiver.term}: {waiver.reason}"
    if waiver.is_withdrawal:
        label, words = "withdrawn", f"The waiver of rule {waiver.rule} was withdrawn: {waiver.reason}"
    return Happening(**_signed(waiver), kind="waiver", label=label, words=words, record=waiver.record)


def _service(deployment: Deployment) -> Happening:
    signed = _signed(deployment)
    if deployment.revision is None:
        words = f"Retired from {time_words(deployment.at)}: {deployment.reason}"
        return Happening(**signed, kind="retirement", label="retired", words=words)
    if deployment.override_words:
        words = deployment.override_words
        return Happening(**signed, kind="override", label="override", words=words, record=deployment.record)
    since = f"Revision {deployment.revision} is in service from {time_words(deployment.at)}."
    words = " ".join([since, *deployment.approvals])
    return Happening(**signed, kind="deployment", label="deployed", words=words, record=deployment.record)
