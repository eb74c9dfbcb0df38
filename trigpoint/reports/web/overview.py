"""The inventory: where each model stands and what needs a person, with the words that explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from trigpoint.core.approvals import Waiver
from trigpoint.core.errors import TrigpointError
from trigpoint.core.ledger import Ledger
from trigpoint.core.shape import Shape
from trigpoint.core.wording import plural
from trigpoint.evidence.wording import requirement_words
from trigpoint.registry.interface import Reader
from trigpoint.registry.opening import Evidence
from trigpoint.reports.html.decision import summarise
from trigpoint.system.identity import written
from trigpoint.views.cache import in_one_read
from trigpoint.views.decision import decision_under
from trigpoint.views.handing_on import handed_on
from trigpoint.views.private_text import error_words
from trigpoint.views.reviews import OpenReview, open_reviews
from trigpoint.views.status import Status, status_of

SOON = timedelta(days=14)
NeedKind = Literal["unreadable", "failing", "not measured", "overdue", "open-review", "expires soon", "held back"]
"""The most urgent first."""


class Concern(Shape):
    """Something that waits for a person."""

    kind: NeedKind
    words: str


class ModelState(Status):
    """A model, and its latest decision."""

    words: str | None = None
    """The decision in plain words."""
    standing: str | None = None
    """The decision, or for a pass that was not wholly earned, `undecided` or `waived`."""
    problem: str | None = None
    """Why its records cannot be read."""
    needs: tuple[Concern, ...] = ()
    """The most urgent first."""

    @property
    def urgency(self) -> int:
        """Lower is sooner."""
        kinds = get_args(NeedKind)
        return min((kinds.index(need.kind) for need in self.needs), default=len(kinds))


class WaiverState(Waiver):
    """A waiver that is in force."""

    words: str | None = None
    """What the rule asks, if the latest record has it."""
    soon: bool
    """Whether it expires within 14 days."""


class Holding(Shape):
    """One model's part of the inventory."""

    state: ModelState
    reviews: tuple[OpenReview, ...] = ()
    waivers: tuple[WaiverState, ...] = ()
    changes_at: str | None = None
    """When the passing of time alone may next change it."""


@dataclass(frozen=True)
class Overview:
    models: list[ModelState]
    reviews: list[OpenReview]
    waivers: list[WaiverState]
    """The first to expire first."""


def overview_of(holdings: Sequence[Holding]) -> Overview:
    waivers = sorted((waiver for each in holdings for waiver in each.waivers), key=lambda waiver: waiver.expires)
    reviews = [review for each in holdings for review in each.reviews]
    return Overview([each.state for each in holdings], reviews, waivers)


def holding_of(evidence: Evidence, model: str, moment: str, *, as_known_then: bool = False) -> Holding:
    """A model whose records cannot be read is listed with its problem, and does not hide the others."""
    try:
        with in_one_read(evidence) as reader:
            return _holding(reader, model, moment, as_known_then)
    except TrigpointError as error:
        problem = error_words(error)
        state = ModelState(model=model, problem=problem, needs=(Concern(kind="unreadable", words=problem),))
        return Holding(state=state, changes_at=moment)


def _holding(reader: Reader, model: str, moment: str, as_known_then: bool) -> Holding:
    then = datetime.fromisoformat(moment)
    ledger = reader.ledger(model, moment) if as_known_then else reader.ledger(model)
    state = ModelState(**dict(status_of(reader, model, {}, then, as_known_then=as_known_then)))
    rules = {}
    if state.record:
        record = handed_on(reader.find(state.record), reader)
        gate = decision_under(ledger, record, moment)
        summary = summarise(record, gate.model_copy(update={"decision": state.decision}))
        words = f"{summary.words}, under a waiver or a review" if summary.standing == "waived" else summary.words
        state = state.model_copy(update={"words": words, "standing": summary.standing})
        rules = {rule.id: requirement_words(rule) for rule in record.gate.rules}
    elif state.revision:
        state = state.model_copy(update={"words": f"The run of {state.revision} has not finished"})
    reviews = list(open_reviews(reader, ledger, moment, state.record))
    waivers = [
        WaiverState(
            **dict(waiver) | {"covers": ()},  # those may be the figures of a few people
            words=rules.get(waiver.rule),
            soon=datetime.fromisoformat(waiver.expires) - then <= SOON,
        )
        for waiver in ledger.approvals.in_force(moment).values()
    ]
    state = state.model_copy(update={"needs": tuple(_needs(state, reviews, waivers))})
    changes = [written(each) for each in _changes(reader, ledger, then) if each > then]
    return Holding(state=state, reviews=tuple(reviews), waivers=tuple(waivers), changes_at=min(changes, default=None))


def _needs(state: ModelState, reviews: Sequence[OpenReview], waivers: Sequence[WaiverState]) -> Iterator[Concern]:
    if state.first_measured:
        words = f"Revision {state.in_service} was in service, and had no record until {state.first_measured[:10]}."
        yield Concern(kind="not measured", words=words)
    elif state.service and not state.service.may_ship:
        yield Concern(kind="failing", words=f"Revision {state.in_service} is in service, and may not ship.")
    elif state.monitored and state.monitored.decision in ("block-release", "incomplete"):
        yield Concern(kind="failing", words=f"Monitoring gave {state.monitored.decision} in {state.monitored.window}.")
    if state.overdue:
        yield Concern(kind="overdue", words=f"Window {state.overdue} has no record.")
    if state.missed:
        yield Concern(kind="overdue", words=f"{plural(len(state.missed), 'earlier window')} never got a record.")
    if reviews:
        yield Concern(kind="open-review", words=f"{plural(len(reviews), 'finding')} to review.")
    for waiver in waivers:
        if waiver.soon:
            yield Concern(kind="expires soon", words=f"Rule {waiver.rule} is waived only {waiver.term}.")
    if state.decision in ("block-release", "incomplete") and state.revision != state.in_service:
        yield Concern(kind="held back", words=f"Revision {state.revision} may not ship.")


def _changes(reader: Reader, ledger: Ledger, then: datetime) -> Iterator[datetime]:
    for waiver in ledger.approvals.waivers:
        yield from (datetime.fromisoformat(waiver.expires) - early for early in (timedelta(), SOON))
    yield from (datetime.fromisoformat(each.at) for each in ledger.deployments)
    runs = [run for run in ledger.runs if run.finished and not run.candidate]
    if runs and (schedule := reader.find(runs[-1].id).schedule):
        for late in (timedelta(), timedelta(minutes=schedule.grace_minutes)):
            yield schedule.next_due(then - late) + late
