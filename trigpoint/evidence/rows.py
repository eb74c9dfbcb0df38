"""What an evidence matrix holds. `evidence.matrix` computes it."""

from typing import Literal

from pydantic import Field

from trigpoint.core.decision import Verdict
from trigpoint.core.measurement import Interval, Subject
from trigpoint.core.record import Model
from trigpoint.core.shape import Shape
from trigpoint.core.wording import WITHHELD, interval_words, number_against, subject_words
from trigpoint.evidence.controls import Support

ControlStatus = Literal["evidenced", "partial", "failing", "not-covered"]
STATUSES: tuple[ControlStatus, ...] = ("evidenced", "partial", "failing", "not-covered")


class CitedMeasurement(Subject):
    """A measurement that a control rests on."""

    value: float | None
    """Null where it is withheld, as it may tell of fewer than 5 people."""
    n: int | None = None
    ci: Interval | None = None
    bounds: tuple[float, ...] = ()
    """What it is held against: the bounds of its rules and of the control and, for a ratio, four fifths."""
    without_small_groups: bool = False
    """Whether it is the figure that a rule judged without the groups that are too small, and not the measured one."""

    @property
    def words(self) -> str:
        """Such as "accuracy: 0.850 (0.794 to 0.893, n = 200)"."""
        value = WITHHELD if self.value is None else number_against(self.value, *self.bounds)
        words = f"{subject_words(self.metric, self.by, self.group, self.of)}: {value}"
        aside = []
        if self.ci:
            aside.append(interval_words(self.ci))
        if self.n is not None:
            aside.append(f"n = {self.n:,}")
        if self.without_small_groups:
            aside.append("without small groups")
        return f"{words} ({', '.join(aside)})" if aside else words


class CitedCheck(Shape):
    """A check that a control rests on."""

    check: str
    """Its name in the plan."""
    tool: str
    version: str
    conditions: str | None = None
    """What its figures must be read with, such as a threat model or a judge."""
    measurements: tuple[CitedMeasurement, ...] = ()
    """The most telling of its measurements that bear on the control."""
    measured: int = 0
    """How many bear on it in all."""
    rules: dict[str, Verdict] = Field(default_factory=dict)
    """The verdict of each rule on those measurements, by the rule's id."""
    cases: dict[str, int] = Field(default_factory=dict)
    """How many cases ran on each topic that the control asks for."""

    def words(self, figures: int) -> str:
        """The check, its tool and its conditions, then its cases and at most so many figures."""
        about = f"{self.tool} {self.version}"
        if self.conditions:
            about += f"; {self.conditions}"
        name = f"{self.check} ({about})"

        facts = []
        if self.cases:
            facts.append("cases run: " + ", ".join(f"{count:,} on {topic}" for topic, count in self.cases.items()))
        shown = self.measurements[:figures]
        facts += [figure.words for figure in shown]
        if figures and (more := self.measured - len(shown)):
            facts.append(f"{more:,} more")
        return f"{name}: {'; '.join(facts)}" if facts else name


class Step(Shape):
    """Something to add, for a control to be covered."""

    kind: Literal["check", "setting", "rule", "window", "declaration"]
    words: str
    """What to do, as one sentence."""
    provides: tuple[str, ...] = ()
    """The kinds of new check of which any one would do; `a+b` is both."""
    check: str | None = None
    """The check to change."""
    metrics: tuple[str, ...] = ()
    """For a rule, the metrics that it must be on, if not just any."""


class ControlRow(Shape):
    """One control, against one record."""

    id: str
    """The standard's own id."""
    oscal_id: str
    title: str
    level: int | None = None
    section: str | None = None
    status: ControlStatus
    support: Support
    """The most that any record could do for it."""
    sources: tuple[CitedCheck, ...] = ()
    """The checks behind it."""
    shown: tuple[str, ...] = ()
    """What else the record and the history before it show."""
    problems: tuple[str, ...] = ()
    """The failed checks, and the breached, waived or undecided rules, that count against it."""
    declared: dict[str, str] = Field(default_factory=dict)
    """The conditions that it takes on the plan's word, in the plan's words."""
    undeclared: dict[str, str] = Field(default_factory=dict)
    """The conditions that no record can show and that the plan does not declare, with their meanings."""
    missing: tuple[Step, ...] = ()
    """What would cover it, or raise it from partial to evidenced."""
    not_shown: str | None = None
    """What stays unproven whatever the status."""

    def account(self, figures: int = 3) -> list[tuple[str, str]]:
        """All that there is to say of it, as labels and sentences."""
        lines = [("Against", problem) for problem in self.problems]
        lines += [("Check", source.words(figures)) for source in self.sources]
        lines += [("Shown", fact) for fact in self.shown]
        lines += [("Declared", f"{name}: {words}") for name, words in self.declared.items()]
        lines += [("Undeclared", f"{name}: {meaning}") for name, meaning in self.undeclared.items()]
        lines += [("Needs", step.words) for step in self.missing if step.kind != "declaration"]
        if self.not_shown:
            lines.append(("Unproven", self.not_shown))
        return lines


class Matrix(Shape):
    """Every control of a standard, up to a level, against one record."""

    standard: str
    """The pack's id."""
    name: str
    edition: str
    level: int | None = None
    """The level asked for, which takes in those below it; null for every control."""
    digest: str
    """The SHA-256 of the pack that was applied."""
    record: str
    """The record's id."""
    model: Model
    window: str
    counts: dict[ControlStatus, int]
    """How many controls have each status."""
    summary: str
    """The counts as one sentence."""
    notes: tuple[str, ...] = ()
    """What else a reader should know."""
    disclaimer: str
    """Who made the mapping, and what the matrix does not say."""
    controls: tuple[ControlRow, ...]

    @property
    def title(self) -> str:
        """The standard, its edition and the level. An edition that is not a plain number goes in brackets."""
        is_number = self.edition[:1].isdigit() and " " not in self.edition
        title = f"{self.name} {self.edition}" if is_number else f"{self.name} ({self.edition})"
        if self.level:
            title += f", level {self.level}"
        return title
