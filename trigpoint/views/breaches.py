"""Each breach of a model, with how and when it was closed, and by whose key."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from trigpoint.core.approvals import Approvals
from trigpoint.core.decision import Notice, RuleResult
from trigpoint.core.ledger import Deployment, Ledger, LoggedRun, in_window_order
from trigpoint.core.policy import AGAINST_BASELINE, Action
from trigpoint.core.record import Record
from trigpoint.gate.judgement import judgement_of
from trigpoint.gate.release import Loader, latest, newest_revision
from trigpoint.views.decision import decision_under
from trigpoint.views.handing_on import HandedOn
from trigpoint.views.judged import judged_worst_first


@dataclass(frozen=True)
class Closing:
    """What ended a breach. A waiver only sets it aside, and a rejected review confirms it."""

    time: str
    how: str
    by: str


@dataclass(frozen=True)
class Breach:
    """A rule or a notice that raised an action in one record, before any approval."""

    run: LoggedRun
    finding: str
    action: Action
    message: str
    closings: tuple[Closing, ...]
    """Oldest first: each waiver and any rejection, and then whatever closed it for good."""
    is_open: bool


def breaches_of(
    runs: Sequence[LoggedRun], ledger: Ledger, moment: str, load: Loader, hand_on: Callable[[Record], HandedOn]
) -> list[Breach]:
    """Those of these runs. `ledger` is as it stood at `moment`, and says what became of them."""
    breaches = []
    for run in runs:
        record = load(run.id)
        if not any(_raising(record)):
            continue
        shown = hand_on(record)
        today = decision_under(ledger, record, moment)
        lifted = {rule.id for rule in today.rules if rule.raised is None}
        for part, action in _raising(shown):
            final = min(closings_of(run, part, ledger, moment, load), key=lambda each: each.time, default=None)
            steps = [*_waivers(run, record, part, ledger), *_reviews(run, part, ledger, "rejected")]
            steps = [each for each in steps if final is None or each.time <= final.time]
            closings = (*sorted(steps, key=lambda each: each.time), *filter(None, [final]))
            is_open = final is None and part.id not in lifted
            breaches.append(Breach(run, part.id, action, _message(part, shown), closings, is_open))
    return breaches


def _raising(record: Record) -> Iterator[tuple[RuleResult | Notice, Action]]:
    judgement = judgement_of(record)
    parts: tuple[RuleResult | Notice, ...] = (*judgement.rules, *judgement.notices)
    return ((part, part.raised) for part in parts if part.raised)


def _message(part: RuleResult | Notice, record: HandedOn) -> str:
    if isinstance(part, Notice):
        return part.message
    raising = [finding.message for finding in judged_worst_first(part, record.measurements) if finding.raised]
    others = f" The worst of {len(raising):,}." if len(raising) > 1 else ""
    return f"{part.check}: {next(iter(raising), 'the rule had nothing to judge.')}{others}"


def _waivers(run: LoggedRun, record: Record, part: RuleResult | Notice, ledger: Ledger) -> Iterator[Closing]:
    """Each waiver that lifted the finding, and each withdrawal of one that had."""
    own = [waiver for waiver in ledger.approvals.waivers if waiver.rule == part.id]
    at_the_run = [waiver for waiver in own if waiver.time < run.time][-1:]
    was_lifted = False
    for waiver in (*at_the_run, *(waiver for waiver in own if waiver.time >= run.time)):
        since = max(waiver.time, run.time)
        alone = Ledger(ledger.model, approvals=Approvals(waivers=(waiver,)))
        lifts = any(rule.id == part.id and not rule.raised for rule in decision_under(alone, record, since).rules)
        if lifts:
            yield Closing(since, f"Waived {waiver.term}: {waiver.reason}", waiver.signer)
        elif was_lifted:
            yield Closing(since, f"The waiver was withdrawn or replaced: {waiver.reason}", waiver.signer)
        was_lifted = lifts


def _reviews(run: LoggedRun, part: RuleResult | Notice, ledger: Ledger, outcome: str) -> Iterator[Closing]:
    """The review that holds for the finding, if it has this outcome."""
    review = ledger.approvals.of_record(run.id).get(part.id)
    if review and review.outcome == outcome:
        yield Closing(review.time, f"Review {outcome} by {review.reviewer}: {review.reason}", review.signer)


def still_answers(run: LoggedRun, ledger: Ledger, moment: str) -> bool:
    """Whether `gate` answers from this release record for the newest revision, the one in service or a candidate."""
    service = ledger.service_at(moment)
    if service and service.revision is None:
        return False
    revision = run.model.revision
    if latest([each for each in ledger.runs if each.can_clear and each.model.revision == revision]) != run:
        return False
    return run.candidate or revision in (service and service.revision, newest_revision(ledger))


def closings_of(
    run: LoggedRun, part: RuleResult | Notice, ledger: Ledger, moment: str, load: Loader
) -> Iterator[Closing]:
    """Each thing that closed this breach of the run for good. The run is no candidate."""
    yield from _reviews(run, part, ledger, "accepted")
    # A rejection stands against its revision, whatever that revision's later records show.
    is_rejected = any(_reviews(run, part, ledger, "rejected"))
    for other in ledger.runs:
        if other.supersedes == run.id and (correction := load(other.id).supersedes):
            yield Closing(other.time, f"Corrected by {other.id[:12]}: {correction.reason}", ledger.runner_of(other))
    for adoption in ledger.adoptions:
        if adoption.time <= run.time or not _starts_afresh(part, baseline := load(adoption.record)):
            continue
        if since := _speaks_since(baseline.model.revision, run, ledger, is_rejected):
            how = f"Record {adoption.record[:12]} became the baseline, so the rule starts afresh: {adoption.reason}"
            yield Closing(max(adoption.time, since), how, adoption.signer)
    for later in _later_windows(run, ledger, moment):
        since = _speaks_since(later.model.revision, run, ledger, is_rejected)
        if since and _is_without(part, load(later.id), ledger):
            how = f"Revision {later.model.revision} no longer had it in window {later.window} ({later.id[:12]})."
            yield Closing(max(later.time, since), how, ledger.runner_of(later))
            break
    for service in _since_last_deployed(run, ledger):
        if service.revision is None and service.time >= run.time:
            yield Closing(service.time, f"The model was retired: {service.reason}", service.signer)


def _starts_afresh(part: RuleResult | Notice, baseline: Record) -> bool:
    """Whether the breach was only against the baseline that this one replaces. It is closed, and not mended."""
    if not isinstance(part, RuleResult) or part.check not in baseline.checks:
        return False
    return all(each.bound in AGAINST_BASELINE for each in part.findings if each.raised)


def _later_windows(run: LoggedRun, ledger: Ledger, moment: str) -> list[LoggedRun]:
    """Those that can clear something: no candidate, no corrected record, and no result that nobody vouches for."""
    if still_answers(run, ledger, moment):
        return []  # whatever came later, its breach holds the release
    ordered = in_window_order(each for each in ledger.runs if each.finished and not each.candidate)
    return [each for each in ordered[ordered.index(run) + 1 :] if not each.superseded and not each.unvouched]


def _is_without(part: RuleResult | Notice, later: Record, ledger: Ledger) -> bool:
    """Whether a record passes the rule where it was breached, or measured the check and had no such notice."""
    judgement = judgement_of(later)
    if isinstance(part, Notice):
        codes = {(notice.code, notice.check) for notice in judgement.notices}
        is_measured = not judgement.failed and part.check in (None, *later.checks)
        return is_measured and not codes & {(part.code, part.check), ("earlier-attempt", None)}
    rule = next((rule for rule in judgement.rules if rule.id == part.id and rule.verdict == "pass"), None)
    if rule is None or _is_in_doubt(part.check, later, ledger):
        return False
    # A rule also passes when the harmed group is gone, or is now under min_n.
    passed = {rule.key_of(each) for each in rule.findings if each.verdict == "pass"}
    return all(part.key_of(each) in passed for each in part.findings if each.verdict != "no-evidence" and each.raised)


def _is_in_doubt(check: str, record: Record, ledger: Ledger) -> bool:
    """Whether a notice that nobody has accepted, such as lost rows, holds back the record's figures of that check."""
    reviews = ledger.approvals.of_record(record.id)
    accepted = {finding for finding, review in reviews.items() if review.outcome == "accepted"}
    notices = [each for each in judgement_of(record).notices if each.check in (None, check)]
    return any(each.raised in ("open-review", "block-release") and each.id not in accepted for each in notices)


def _speaks_since(revision: str, run: LoggedRun, ledger: Ledger, is_rejected: bool) -> str | None:
    """From when that revision's records can close the run's breaches; None if they cannot.

    Once the run's revision has gone into service, another's pass mends nothing until that one has taken its place.
    Before that, an older revision's pass mends nothing either.
    """
    if revision == run.model.revision:
        return None if is_rejected else run.time
    if all(each.revision != run.model.revision for each in ledger.deployments):
        by_first_run = list(dict.fromkeys(each.model.revision for each in ledger.runs))
        is_older = by_first_run.index(revision) < by_first_run.index(run.model.revision)
        return None if is_older else run.time
    replacing = (each for each in _since_last_deployed(run, ledger) if each.revision == revision)
    return next((max(each.at, run.time) for each in replacing), None)


def _since_last_deployed(run: LoggedRun, ledger: Ledger) -> list[Deployment]:
    """What followed the last deployment of the run's revision, so that a rollback brings its breaches back."""
    following: list[Deployment] = []
    for each in sorted(ledger.deployments, key=lambda each: each.at):
        following = [] if each.revision == run.model.revision else [*following, each]
    return following
