"""What a mitigation found. It is printed by `--json`, written to the folder and kept on the log, and holds no row."""

from typing import Literal

from pydantic import JsonValue

from trigpoint.core.decision import Verdict
from trigpoint.core.measurement import Group, Interval
from trigpoint.core.policy import Rule
from trigpoint.core.shape import Shape

FLAGS = {
    "levels-down": "no group is better off than with the unmitigated model, and some group is worse off",
    "selects-few": "it selects almost nobody",
    "selects-most": "it selects almost everybody",
    "random": "it decides some cases at random",
    "needs-attribute": "it needs the sensitive attribute at decision time, which may be unlawful in hiring and lending",
}


class Estimate(Shape):
    value: float | None = None
    ci: Interval | None = None


class GroupRates(Shape):
    group: Group
    rates: dict[str, float | None]


class Performance(Shape):
    """A candidate's figures on one part of the rows."""

    quality: Estimate
    disparity: Estimate
    """The rule's figure; where it judges each group, the worst group's."""
    of_few: bool = False
    """Whether that figure may tell of fewer than 5 people, so that the plot leaves it out."""
    verdict: Verdict
    meets: bool
    """Whether the gate raises nothing on the rule."""
    breaches: tuple[str, ...] = ()
    """The ids of the record's other floors and ceilings on which the gate raises an action."""
    selection_rate: float
    base_rate: float
    groups: tuple[GroupRates, ...]


class Candidate(Shape):
    name: str
    method: str
    trial: int
    settings: dict[str, JsonValue]
    digest: str
    """The SHA-256 of the fitted model."""
    risk: float
    """The estimated chance that it breaches the rule on as many new rows as validation has."""
    validation: Performance
    test: Performance | None = None
    """Measured after the choice, and only for the candidates that are shown."""
    flags: tuple[str, ...] = ()
    on_frontier: bool = False


class Failure(Shape):
    method: str
    trial: int
    error: str


class Experiment(Shape):
    """`unmitigated`, `chosen`, `closest` and `unflagged` name candidates."""

    format: Literal[1] = 1
    trigpoint: str
    model: str
    record: str | None
    breached: str | None
    """The id of the record's rule that the goal comes from."""
    rule: Rule
    others: dict[str, Rule]
    quality: str
    search: dict[str, JsonValue]
    files: dict[str, str]
    """The SHA-256 of each file that was read."""
    rows: dict[str, int]
    split: str
    features: tuple[str, ...]
    candidates: tuple[Candidate, ...]
    failures: tuple[Failure, ...]
    unmitigated: str
    chosen: str | None
    closest: str | None
    unflagged: str | None
    """The best that meets the rule with no flag, if the chosen one has a flag."""
    revision: str | None = None
    notes: tuple[str, ...] = ()

    def named(self, name: str) -> Candidate:
        return next(each for each in self.candidates if each.name == name)

    @property
    def holds(self) -> bool:
        """Whether a candidate was chosen, and meets the rule on the test rows too."""
        test = self.named(self.chosen).test if self.chosen else None
        return test is not None and test.meets
