"""May this revision ship? The one answer, worked out from the log. Every command, page and export asks here.

1. Its latest release record answers, by window. Candidates count; superseded records, monitoring records and results
   that were imported without `--release` clear nothing.
2. With no such record, or if the last such run did not finish, the answer is `incomplete`. So it is if the baseline
   that judged the record had been replaced by the time that the record was logged.
3. Its latest monitoring record can hold it back too.
4. Each is taken under the reviews and the waivers that hold at that moment, and a rejection of any record of the
   revision stands.
5. A file that is to ship must be one that the release record pins, and if that ran the model, one of the files must
   have run. No approval lifts that.
"""

from collections.abc import Callable, Iterator, Sequence

from pydantic import Field

from trigpoint.core.decision import EXIT_CODES, Decision, Gate, strongest
from trigpoint.core.ledger import Ledger, LoggedRun, in_window_order
from trigpoint.core.record import Record
from trigpoint.core.shape import Shape
from trigpoint.gate.approvals import decision_at, rejection_notice
from trigpoint.gate.model_files import Shipment, not_checked, why_not_measured

Loader = Callable[[str], Record]
"""Gives a record by its id."""


class Answer(Shape):
    """Whether a revision may ship."""

    model: str
    revision: str | None
    """Null when no revision has been put up for release."""
    decision: Decision
    may_ship: bool
    record: str | None = None
    """The record that the decision rests on most."""
    reasons: tuple[str, ...] = ()
    """What holds the revision back or qualifies the answer, apart from that record's own findings."""
    approvals: tuple[str, ...] = ()
    """The waivers and reviews that were applied, in words."""
    overrides: tuple[str, ...] = ()
    """Each time that an admin put it in service against the decision, in words."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each of the model's files that its release record pins, by path."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]

    @property
    def sentence(self) -> str:
        if self.revision is None:
            return f"No revision of {self.model} has been put up for release."
        verdict = "may ship" if self.may_ship else "may not ship"
        return f"Revision {self.revision} of {self.model} {verdict} ({self.decision})."


def newest_revision(ledger: Ledger) -> str | None:
    """The last to be put up for release, by the window in which each first was."""
    put_up = [run for run in ledger.runs if run.can_clear and not run.candidate]
    last_begun = max(put_up, key=lambda run: run.begun, default=None)
    runs = in_window_order(run for run in put_up if run.finished or run is last_begun)
    standing = {run.model.revision for run in runs if not run.superseded}
    by_first_window = dict.fromkeys(run.model.revision for run in runs if run.model.revision in standing)
    return next(reversed(by_first_window), None)


def latest(runs: Sequence[LoggedRun]) -> LoggedRun | None:
    """Of those that have a record which has not been corrected, the latest by window."""
    ordered = in_window_order(run for run in runs if run.finished)
    return next((run for run in reversed(ordered) if not run.superseded), None)


def gate_of(ledger: Ledger, record: Record, moment: str) -> Gate:
    """One record's own decision at that moment."""
    return decision_at(record, ledger.approvals, moment)


def answer(ledger: Ledger, revision: str | None, moment: str, load: Loader, shipping: Shipment | None = None) -> Answer:
    """With no revision, for the newest. `shipping` has the files that are to ship under its name."""
    if revision is None:
        revision = newest_revision(ledger)
    runs = [run for run in ledger.runs if run.model.revision == revision]
    clearing = [run for run in runs if run.can_clear]
    released = latest(clearing)

    gates: dict[str, Gate] = {}
    held: list[tuple[Decision, str]] = []
    unchecked: list[str] = []
    record = load(released.id) if released else None
    if released and record:
        gates[released.id] = gate_of(ledger, record, moment)
        if record.as_baseline and not record.gate.failed and not released.adopted:
            held.append(("incomplete", never_adopted(record)))
        if why := why_overtaken(released, record):
            held.append(("incomplete", why))
        if shipping:
            held += [("block-release", why) for why in why_not_measured(record, shipping)]
            unchecked += not_checked(record, shipping)
    elif revision is not None:
        held.append(("incomplete", _why_nothing_clears(runs, revision)))
        held += [("block-release", rejection_notice(each).message) for each in ledger.approvals.rejections(revision)]
        if imported := latest([run for run in runs if run.unvouched]):
            gates[imported.id] = gate_of(ledger, load(imported.id), moment)
    last_begun = max(clearing, key=lambda run: run.begun, default=None)
    if last_begun and not last_begun.finished:
        held.append(("incomplete", f"Its last run, {last_begun.id[:12]}, has not finished. Run it again."))
    if watched := _watching(runs, released):
        gate = gate_of(ledger, load(watched.id), moment)
        if record and released and runs.index(watched) < runs.index(released):
            gate = _less_what_was_measured_again(gate, record)
        gates[watched.id] = gate

    decision = strongest([*(gate.decision for gate in gates.values()), *(each for each, _ in held)])
    if revision is None:
        decision = "incomplete"
    deployments = [each for each in ledger.deployments if revision is not None and each.revision == revision]
    return Answer(
        model=ledger.model,
        revision=revision,
        decision=decision,
        may_ship=EXIT_CODES[decision] == 0,
        record=_deciding(gates, decision),
        reasons=tuple(dict.fromkeys([*(words for _, words in held), *unchecked, *_remarks(ledger, gates, moment)])),
        approvals=tuple(dict.fromkeys(words for gate in gates.values() for words in gate.approvals.values())),
        overrides=tuple(each.override_words for each in deployments if each.override_words),
        files=released.model_files if released else {},
    )


def _remarks(ledger: Ledger, gates: dict[str, Gate], moment: str) -> Iterator[str]:
    """What a reader of the bare decision would miss."""
    raising = {rule.id for gate in gates.values() for rule in gate.rules if rule.raised}
    for waiver in {waiver.rule: waiver for waiver in ledger.approvals.waivers}.values():
        if waiver.rule in raising and waiver.expires <= moment:
            ended = "was withdrawn" if waiver.is_withdrawal else f"held {waiver.term}"
            yield f"The waiver of rule {waiver.rule} {ended}, so the rule applies again."
    if gates and not any(gate.rules or gate.skipped or gate.exit_code for gate in gates.values()):
        yield "It was measured, but no rule was applied."


def never_adopted(record: Record) -> str:
    return (
        f"Record {record.id[:12]} was judged as a new baseline but never became one, so no baseline has judged it. "
        f"Run it again, or adopt it: `trigpoint baseline {record.id[:12]} --reason TEXT`."
    )


def why_overtaken(run: LoggedRun, record: Record) -> str | None:
    """None unless a check's baseline changed while the run was under way, and the record was judged without it."""
    later = run.overtaken_by
    if later is None or run.adopted:
        return None
    named = record.diff.baseline if record.diff else None
    if all(record.baselines.get(check, named) == later.kept.get(check, later.record) for check in record.checks):
        return None
    return (
        f"Record {later.record[:12]} became the baseline before record {record.id[:12]} reached the log, and has not "
        "judged it. Run it again."
    )


def _deciding(gates: dict[str, Gate], decision: Decision) -> str | None:
    """The release record, unless only the monitoring record has the decision."""
    first = next(iter(gates), None)
    return next((record for record, gate in gates.items() if gate.decision == decision), first)


def _why_nothing_clears(runs: Sequence[LoggedRun], revision: str) -> str:
    way_out = f"Measure it: `trigpoint run --revision {revision}`."
    standing = [run for run in runs if run.finished and not run.superseded]
    if any(run.unvouched for run in standing):
        return f"Its results were imported without --release, so they clear nothing. {way_out}"
    if standing:
        return f"It has only monitoring records, which clear no release. {way_out}"
    return f"Nothing has measured it. {way_out}"


def _watching(runs: Sequence[LoggedRun], released: LoggedRun | None) -> LoggedRun | None:
    """The latest record of the revision's monitoring checks. A candidate, or one that failed, hides nothing."""
    measured = [run for run in runs if not run.candidate and run.decision != "incomplete"]
    with_monitoring = [run for run in measured if run.stage != "release"]
    if monitored := latest([run for run in measured if run.stage == "monitor"]):
        return monitored
    return latest(with_monitoring) if released and released.stage == "release" else None


def _less_what_was_measured_again(gate: Gate, later: Record) -> Gate:
    """Of an earlier record, only the checks that the later one did not run still speak."""
    rules = [rule for rule in gate.rules if rule.check not in later.checks]
    notices = [each for each in gate.notices if each.check is not None and each.check not in later.checks]
    return Gate.of(rules, notices)
