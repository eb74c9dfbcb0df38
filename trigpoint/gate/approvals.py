"""What people decided about a gate's findings, and the decision that follows."""

from collections.abc import Iterable
from typing import Literal

from trigpoint.core.decision import WORST_FIRST, Finding, Gate, Notice, RuleResult, strongest_action
from trigpoint.core.policy import Action
from trigpoint.core.shape import Shape


class Waiver(Shape):
    """Lifts one rule for one model, for a time."""

    model: str
    rule: str
    """The rule's id."""
    reason: str
    expires: str
    """The moment from which it no longer holds, in UTC, as RFC 3339."""
    author: str
    time: str
    """When it was logged."""


class Review(Shape):
    """Closes one `open-review` finding of one record."""

    model: str
    record: str
    finding: str
    """The id of the rule or the notice."""
    outcome: Literal["accepted", "rejected"]
    reviewer: str
    """Who decided."""
    reason: str
    author: str
    """Who logged it."""
    time: str
    """When it was logged."""


class Approvals(Shape):
    """A model's waivers and reviews, oldest first. Of two about the same thing, the later holds."""

    waivers: tuple[Waiver, ...] = ()
    reviews: tuple[Review, ...] = ()

    def in_force(self, now: str) -> dict[str, Waiver]:
        """The waivers that hold at that moment, by rule."""
        latest = {waiver.rule: waiver for waiver in self.waivers}
        return {rule: waiver for rule, waiver in latest.items() if now < waiver.expires}

    def of_record(self, record: str | None) -> dict[str, Review]:
        """The reviews that hold for a record, by finding."""
        return {review.finding: review for review in self.reviews if review.record == record}


def apply_approvals(gate: Gate, approvals: Approvals, record: str | None, now: str) -> Gate:
    """The gate as of `now`. A waiver that was applied when the record was made counts only if it still holds."""
    waivers, reviews = approvals.in_force(now), approvals.of_record(record)
    rules = tuple(_approved(_as_judged(rule), waivers.get(rule.id), reviews.get(rule.id)) for rule in gate.rules)
    notices = tuple(_reviewed(notice, reviews.get(notice.id)) for notice in gate.notices)
    if (rules, notices) == (gate.rules, gate.notices):
        return gate
    decision = Gate.of(rules, notices, gate.failed).decision
    return gate.model_copy(update={"rules": rules, "notices": notices, "decision": decision})


def reviewable(gate: Gate) -> dict[str, str]:
    """What raises `open-review` before any approval, in words, by the id that a review names."""
    rules = [rule for rule in map(_as_judged, gate.rules) if rule.raised == "open-review"]
    words = {
        rule.id: next((finding.message for finding in rule.findings if finding.raised == rule.raised), rule.metric)
        for rule in rules
    }
    return words | {notice.id: notice.message for notice in gate.notices if notice.raised == "open-review"}


def _raised(findings: Iterable[Finding]) -> Action | None:
    return strongest_action(*(finding.raised for finding in findings))


def _as_judged(rule: RuleResult) -> RuleResult:
    """Approvals never touch the findings, so what they lifted can be read back from those."""
    if rule.approval is None:
        return rule
    found = {finding.verdict for finding in rule.findings}
    verdict = next((verdict for verdict in WORST_FIRST if verdict in found), "no-evidence")
    raised = _raised(rule.findings) if rule.findings else rule.action
    return rule.model_copy(update={"verdict": verdict, "raised": raised, "approval": None})


def _approved(rule: RuleResult, waiver: Waiver | None, review: Review | None) -> RuleResult:
    if review is not None and rule.raised == "open-review":
        milder = _raised(finding for finding in rule.findings if finding.raised == "investigate")
        raised = milder if review.outcome == "accepted" else "block-release"
        return rule.model_copy(update={"raised": raised, "approval": _in_words(review)})
    if waiver is None or rule.raised is None or rule.verdict == "no-evidence":
        return rule
    unmeasured = _raised(finding for finding in rule.findings if finding.verdict == "no-evidence")
    words = f"Waived by {waiver.author} until {waiver.expires}: {waiver.reason}"
    verdict = "no-evidence" if unmeasured else "waived"
    return rule.model_copy(update={"verdict": verdict, "raised": unmeasured, "approval": words})


def _reviewed(notice: Notice, review: Review | None) -> Notice:
    if review is None or (notice.raised != "open-review" and notice.approval is None):
        return notice
    raised = None if review.outcome == "accepted" else "block-release"
    return notice.model_copy(update={"raised": raised, "approval": _in_words(review)})


def _in_words(review: Review) -> str:
    return f"Review {review.outcome} by {review.reviewer} on {review.time[:10]}: {review.reason}"
