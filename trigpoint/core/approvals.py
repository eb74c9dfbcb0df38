"""What people decided about a record's findings. `views.decision` sets these beside the gate's judgement."""

from typing import Literal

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
