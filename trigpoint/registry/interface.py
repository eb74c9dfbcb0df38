"""What the reading commands need of stored evidence, whether it is a registry or a bundle."""

from collections.abc import Callable, Iterator
from typing import Protocol

from trigpoint.core.comparison import Change
from trigpoint.core.decision import Decision
from trigpoint.core.ledger import Ledger
from trigpoint.core.measurement import Interval, Subject
from trigpoint.core.outcomes import Outcomes, decode_outcomes
from trigpoint.core.policy import Stage
from trigpoint.core.record import Artifact, EarlierCheck, Record, RunStart
from trigpoint.core.shape import Shape


class Entry(RunStart):
    """One record in a model's history."""

    created_at: str
    """When it was finished."""
    decision: Decision
    """The gate's decision, as it was taken then."""
    baseline: bool = False
    """Whether it is the baseline of some check now."""
    was_baseline: bool = False
    """Whether it was ever accepted as one."""
    imported: bool = False
    """Whether it was measured elsewhere and taken in."""
    superseded_by: str | None = None
    """The id of the record that corrects it."""


class Point(Subject):
    """One figure of one record."""

    value: float | None
    reason: str | None
    n: int | None
    ci: Interval | None
    change: Change | None
    """Against the record's baseline."""


class TrendEntry(Entry):
    """A record with the figures of one metric."""

    measurements: tuple[Point, ...]


class Verification(Shape):
    """What a verification found. The registry's own result adds to this."""

    ok: bool
    """Whether the evidence holds."""
    signer_known: bool = False
    """Whether its key was given, or is one that this machine knows. If not, `ok` means only that it is consistent."""
    problem: str | None = None
    """The first thing that is wrong."""
    events: int = 0
    """How many events were checked."""
    records: int = 0
    """How many records were checked."""


class Reader(Protocol):
    """Every answer is held against the signed log, and no call keeps the log open after it returns."""

    def models(self) -> list[str]: ...

    def find(self, reference: str | None = None, model: str | None = None) -> Record:
        """A record by id, unique prefix or MODEL@WINDOW; else the latest by window that is no candidate."""

    def loader(self, model: str) -> Callable[[str], Record]:
        """Gives any record that the model has by now, by its whole id. Quicker than `find` for many."""

    def history(self, model: str | None = None) -> list[Entry]:
        """One model's records, or every model's, oldest first."""

    def records(self, model: str, last: int | None = None) -> Iterator[Record]:
        """A model's records, or its `last` so many, oldest first, read a few at a time."""

    def baseline(self, model: str, stage: Stage | None = None) -> Record | None:
        """The baselines of the model's checks, or of one stage's, as one record; EvidenceError if they do not hold."""

    def baseline_then(self, record: Record) -> Record | None:
        """The baseline that a record was judged by, which need not be today's."""

    def earlier(self, model: str) -> list[EarlierCheck]:
        """Every finished check of the model's records, oldest first."""

    def artifact(self, artifact: Artifact) -> bytes | None:
        """The bytes, checked against the digest; None if withheld; EvidenceError if changed or missing."""

    def ledger(self, model: str, until: str | None = None) -> Ledger:
        """The model's runs, approvals and deployments, or those that had been logged by that moment."""

    def latest_time(self, model: str) -> str | None:
        """The time of the log's last write, or of an event of this model if that is later; None with no log."""

    def unfinished(self, model: str | None = None) -> list[RunStart]:
        """The runs that started and have no record."""

    def verify(self) -> Verification: ...


def outcomes_of(reader: Reader, record: Record) -> dict[str, Outcomes]:
    """The per-item outcomes of each check that kept them."""
    artifacts = {name: check.artifacts.get("outcomes") for name, check in record.checks.items()}
    stored = {name: reader.artifact(artifact) for name, artifact in artifacts.items() if artifact}
    return {name: decode_outcomes(content) for name, content in stored.items() if content is not None}
