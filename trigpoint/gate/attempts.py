"""No retry until lucky: the notice for a revision that was held back before, and now is not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from trigpoint.core.approvals import Approvals
from trigpoint.core.decision import EXIT_CODES, Gate, Notice, RuleResult
from trigpoint.core.ledger import Ledger, LoggedRun
from trigpoint.core.policy import Stage
from trigpoint.core.record import Model, Record
from trigpoint.gate.approvals import EARLIER_ATTEMPT, decision_at
from trigpoint.gate.notices import notice

_MOST_ATTEMPTS = 20
"""How far back to look. The oldest of them answers for any before it, by its own notice."""
_OF_THE_MODEL = ("worse-without-rule", "many-groups", "new-group", "gross-harm")
"""The notices that speak of the model. The others speak of its inputs, and a new run is their way out."""


@dataclass(frozen=True)
class _Attempt:
    run: LoggedRun
    record: Record
    gate: Gate
    """Under its reviews, but no waiver: a waiver ends, and a lucky run would outlast it."""


def with_earlier_attempt(record: Record, ledger: Ledger, load: Callable[[str], Record]) -> Record:
    """A record that has just been judged, with the notice if its revision was held back before.

    It opens a review when nothing explains the other result: no correction, no new baseline, no new window's data.
    """
    rivals = _rivals(record.model, record.stage, record.window, ledger)
    attempts = list(islice(_since_it_last_passed(rivals, ledger, load), _MOST_ATTEMPTS))
    unexplained = next((each for each in attempts if _is_unexplained(each, record, ledger)), None)
    if unexplained is None and len(attempts) == _MOST_ATTEMPTS and not record.supersedes:
        carried = [part for part in _holding(attempts[-1].gate) if isinstance(part, Notice)]
        unexplained = attempts[-1] if any(part.code == EARLIER_ATTEMPT for part in carried) else None
    if unexplained:
        way_out = f"correct it with `trigpoint run --supersedes {unexplained.run.id[:12]} --reason TEXT`"
        message = (
            f"{_told(unexplained)} This run may just be luckier. Review the two, or if that one was wrong, {way_out}."
        )
        raised = notice(EARLIER_ATTEMPT, None, "open-review", message)
    elif attempts and record.gate.exit_code == 0:
        raised = notice(EARLIER_ATTEMPT, None, "investigate", _told(attempts[0]))
    else:
        return record
    gate = record.gate
    return record.model_copy(update={"gate": Gate.of(gate.rules, (*gate.notices, raised), gate.failed, gate.skipped)})


def records_looked_at(
    model: Model, stage: Stage | None, window: str, ledger: Ledger, load: Callable[[str], Record]
) -> dict[str, Record]:
    """By id, the records that the notice needs for a new run of this revision."""
    records: dict[str, Record] = {}
    rivals = _rivals(model, stage, window, ledger)
    attempts = _since_it_last_passed(rivals, ledger, lambda record: records.setdefault(record, load(record)))
    list(islice(attempts, _MOST_ATTEMPTS))
    return records


def _rivals(model: Model, stage: Stage | None, window: str, ledger: Ledger) -> list[LoggedRun]:
    """The runs that a new one tries again: the revision's release runs, or for monitoring, those of that window."""
    own = [run for run in ledger.runs if run.model == model and run.finished]
    if stage == "monitor":
        return [run for run in own if run.stage == "monitor" and run.window == window and not run.candidate]
    return [run for run in own if run.stage != "monitor"]


def _since_it_last_passed(runs: list[LoggedRun], ledger: Ledger, load: Callable[[str], Record]) -> Iterator[_Attempt]:
    """The attempts that were blocked or held, newest first."""
    for run in reversed(runs):
        earlier = load(run.id)
        own_reviews = Approvals(reviews=tuple(ledger.approvals.of_record(run.id).values()))
        gate = decision_at(earlier, own_reviews, run.time)
        if any(_holding(gate)):
            yield _Attempt(run, earlier, gate)
        elif gate.exit_code == 0 and not run.unvouched and not run.superseded:
            return


def _holding(gate: Gate) -> Iterator[RuleResult | Notice]:
    parts: tuple[RuleResult | Notice, ...] = (*gate.rules, *gate.notices)
    return (part for part in parts if part.raised and EXIT_CODES[part.raised])


def _is_unexplained(attempt: _Attempt, record: Record, ledger: Ledger) -> bool:
    if record.as_baseline or _is_corrected(attempt.run, record, ledger):
        return False
    held_now = {part.id: part.raised for part in _holding(record.gate)}
    return any(
        held_now.get(part.id) not in (part.raised, "block-release")
        and _is_of_the_model(part)
        and not _has_a_new_baseline(attempt.record, record, part.check)
        and not _is_a_later_window(attempt.record, record, part.check, ledger)
        for part in _holding(attempt.gate)
    )


def _is_corrected(run: LoggedRun, record: Record, ledger: Ledger) -> bool:
    """A correction answers for every earlier run of its revision and window."""
    later: list[LoggedRun | Record] = [*ledger.runs[ledger.runs.index(run) + 1 :], record]
    corrected = {(each.model, each.window) for each in later if each.supersedes}
    return run.superseded or (run.model, run.window) in corrected


def _is_of_the_model(part: RuleResult | Notice) -> bool:
    if isinstance(part, Notice):
        return part.code in _OF_THE_MODEL
    return any(finding.raised and finding.value is not None for finding in part.findings)


def _has_a_new_baseline(earlier: Record, record: Record, check: str | None) -> bool:
    def baseline_of(judged: Record) -> str | None:
        return judged.baselines.get(check or "", judged.diff.baseline if judged.diff else None)

    return baseline_of(earlier) != baseline_of(record)


def _is_a_later_window(earlier: Record, record: Record, check: str | None, ledger: Ledger) -> bool:
    """New data may honestly give a revision that has been released another result. One that never was is on trial."""
    if earlier.window == record.window or check not in earlier.checks or not earlier.checks[check].rolling:
        return False
    if any(each.revision == record.model.revision for each in ledger.deployments):
        return True
    own = [run for run in ledger.runs if run.model == record.model and run.can_clear and not run.candidate]
    return any(_was_cleared(run, ledger.approvals) for run in own)


def _was_cleared(run: LoggedRun, approvals: Approvals) -> bool:
    if run.decision is None:
        return False
    accepted = any(review.outcome == "accepted" for review in approvals.of_record(run.id).values())
    waived = any(waiver.record == run.id for waiver in approvals.waivers)
    return EXIT_CODES[run.decision] == 0 or run.adopted or accepted or waived


def _told(attempt: _Attempt) -> str:
    held = "blocked" if attempt.gate.decision == "block-release" else "held"
    if any(
        part.raised == "block-release" and "Review rejected" in (part.approval or "") for part in _holding(attempt.gate)
    ):
        held = "rejected by a reviewer"
    run = attempt.run
    return f"Revision {run.model.revision} was {held} before, in record {run.id[:12]} of window {run.window}."
