"""What waivers and reviews make of a judgement. The judgement itself is never changed."""

from trigpoint.core.approvals import Approvals, Review, Waiver
from trigpoint.core.decision import Gate, Notice, RuleResult, strongest_raised


def apply_approvals(judgement: Gate, approvals: Approvals, record: str, now: str) -> Gate:
    """The decision at the moment `now`, from a judgement to which no approval has been applied."""
    waivers = approvals.in_force(now)
    reviews = approvals.of_record(record)
    rules = tuple(_approved(rule, waivers.get(rule.id), reviews.get(rule.id)) for rule in judgement.rules)
    notices = tuple(_reviewed(notice, reviews.get(notice.id)) for notice in judgement.notices)
    if (rules, notices) == (judgement.rules, judgement.notices):
        return judgement
    decision = Gate.of(rules, notices, judgement.failed).decision
    return judgement.model_copy(update={"rules": rules, "notices": notices, "decision": decision})


def _approved(rule: RuleResult, waiver: Waiver | None, review: Review | None) -> RuleResult:
    """A review closes only an open review. A waiver lifts only what was measured."""
    if review is not None and rule.raised == "open-review":
        milder = strongest_raised(finding for finding in rule.findings if finding.raised == "investigate")
        raised = milder if review.outcome == "accepted" else "block-release"
        return rule.model_copy(update={"raised": raised, "approval": _in_words(review)})
    if waiver is None or rule.raised is None or rule.verdict == "no-evidence":
        return rule
    unmeasured = strongest_raised(finding for finding in rule.findings if finding.verdict == "no-evidence")
    words = f"Waived by {waiver.author} until {waiver.expires}: {waiver.reason}"
    verdict = "no-evidence" if unmeasured else "waived"
    return rule.model_copy(update={"verdict": verdict, "raised": unmeasured, "approval": words})


def _reviewed(notice: Notice, review: Review | None) -> Notice:
    if review is None or notice.raised != "open-review":
        return notice
    raised = None if review.outcome == "accepted" else "block-release"
    return notice.model_copy(update={"raised": raised, "approval": _in_words(review)})


def _in_words(review: Review) -> str:
    return f"Review {review.outcome} by {review.reviewer} on {review.time[:10]}: {review.reason}"
