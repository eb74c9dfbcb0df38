"""Where every model stands, and what waits for a person."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from trigpoint.core.approvals import Waiver
from trigpoint.core.errors import TrigpointError
from trigpoint.core.shape import Shape
from trigpoint.evidence.wording import rule_words
from trigpoint.registry.interface import Reader, Verification
from trigpoint.registry.storage.database import FILE
from trigpoint.reports.html.decision import answer
from trigpoint.system.identity import now
from trigpoint.views.decision import decision_today, reviewable
from trigpoint.views.status import Status

SOON_DAYS = 14
MOST_REVIEWED = 50
_REUSE = 10


class ModelState(Status):
    """A model, and its latest decision."""

    words: str | None = None
    """The decision in plain words."""
    standing: str | None = None
    """The decision, or for a pass that was not wholly earned, `undecided` or `waived`."""
    problem: str | None = None
    """Why its records cannot be read."""


class OpenReview(Shape):
    """A finding that raises `open-review`, and that nobody has closed."""

    model: str
    revision: str
    window: str
    record: str
    finding: str
    """The id that `trigpoint review` takes."""
    message: str


class WaiverState(Waiver):
    """A waiver that is in force."""

    words: str | None = None
    """What the rule asks, if the latest record has it."""
    soon: bool
    """Whether it expires within 14 days."""


class Overview(Shape):
    """The front page."""

    models: list[ModelState]
    reviews: list[OpenReview]
    waivers: list[WaiverState]
    """The first to expire first."""


def overview(reader: Reader, status_of: Callable[[Reader, str], Status]) -> Overview:
    models, reviews, waivers = list[ModelState](), list[OpenReview](), list[WaiverState]()
    moment = now()
    for model in reader.models():
        try:
            state, rules = ModelState(**dict(status_of(reader, model))), {}
            if state.record:
                record = reader.find(state.record)
                found = answer(record, decision_today(reader, record))
                state = state.model_copy(update={"words": found.words, "standing": found.standing})
                rules = {rule.id: rule_words(rule) for rule in record.gate.rules}
            reviews += _open_reviews(reader, model, state.record)
            for waiver in reader.approvals(model).in_force(moment).values():
                left = datetime.fromisoformat(waiver.expires) - datetime.fromisoformat(moment)
                waivers.append(
                    WaiverState(**dict(waiver), words=rules.get(waiver.rule), soon=left <= timedelta(SOON_DAYS))
                )
        except TrigpointError as error:
            state = ModelState(model=model, problem=str(error))
        models.append(state)
    return Overview(models=models, reviews=reviews, waivers=sorted(waivers, key=lambda waiver: waiver.expires))


def _open_reviews(reader: Reader, model: str, latest: str | None) -> Iterator[OpenReview]:
    """Of the latest record, and of the last ones that were held for review."""
    entries = [each for each in reader.history(model) if each.decision == "open-review" or each.id == latest]
    for entry in [each for each in reversed(entries) if not each.superseded_by][:MOST_REVIEWED]:
        record = reader.find(entry.id)
        gate = decision_today(reader, record)
        raised = {rule.id: rule.raised for rule in gate.rules} | {notice.id: notice.raised for notice in gate.notices}
        about = {"model": model, "revision": entry.model.revision, "window": entry.window, "record": entry.id}
        for finding, message in reviewable(record).items():
            if raised[finding] == "open-review":
                yield OpenReview(**about, finding=finding, message=message)


class Checked(Verification):
    """A verification of the whole log."""

    checked_at: str
    """When it began."""


class Verifier:
    """Verifies again when the log has changed, and otherwise for at most a tenth of the time."""

    def __init__(self, reader: Reader, path: Path) -> None:
        self._reader, self._file = reader, path if path.is_file() else path / FILE
        self._lock = threading.Lock()
        self._kept: tuple[object, float, Checked] | None = None

    def __call__(self) -> Checked:
        with self._lock:
            stamp = self._file.stat().st_mtime_ns if self._file.exists() else None
            if self._kept is None or self._kept[0] != stamp or time.monotonic() > self._kept[1]:
                began, moment = time.monotonic(), now()
                found = self._reader.verify()
                checked = Checked(**found.model_dump(include=set(Verification.model_fields)), checked_at=moment)
                self._kept = stamp, began + _REUSE * (time.monotonic() - began), checked
            return self._kept[2]
