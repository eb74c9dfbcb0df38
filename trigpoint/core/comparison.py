"""What a diff of two records holds. `diff.changes` computes it."""

from typing import Literal, Self

from pydantic import JsonValue, model_validator

from trigpoint.core.measurement import Interval, Subject
from trigpoint.core.shape import Shape
from trigpoint.core.sharing import share_subject

Change = Literal["worse", "better", "shifted", "noise", "unchanged", "untested", "incomparable", "new", "gone"]
Cause = Literal["model", "data", "tool", "settings", "policy"]


class MetricChange(Subject):
    """One measurement against the same one in the older record."""

    old: float | None = None
    """The older value."""
    new: float | None = None
    """The newer value."""
    delta: float | None = None
    """New minus old."""
    ci: Interval | None = None
    """The 95% interval of the delta, uncorrected."""
    paired: bool = False
    """Whether the items were compared one by one."""
    change: Change
    """What the move amounts to, corrected for the number of comparisons."""
    p: float | None = None
    """The p-value of no change, corrected for the number of comparisons."""
    method: str | None = None
    """The test and interval that were used."""

    @model_validator(mode="after")
    def _in_little_memory(self) -> Self:
        share_subject(self)
        return self


class PinChange(Shape):
    """One thing that differs between the two runs."""

    cause: Cause
    """Which kind of thing it is."""
    check: str | None = None
    """The check that it belongs to, if any."""
    pin: str
    """Its name."""
    old: JsonValue = None
    """What it was."""
    new: JsonValue = None
    """What it is."""


class Remark(Shape):
    """Something about a diff that a reader should know."""

    code: str
    """A stable name."""
    check: str | None = None
    """The check that it is about, if any."""
    message: str
    """The remark in words."""


class MixSplit(Subject):
    """The change of an overall figure on new items, split by the groups of `by` (Kitagawa's decomposition)."""

    mix: float
    """The part that comes from the groups' shares of the items."""
    within: float
    """The part that comes from the figure changing within the groups."""


class Diff(Shape):
    """A record against an older one."""

    baseline: str
    """The older record's id."""
    changed: tuple[Cause, ...] = ()
    """What differs between the two runs."""
    pins: tuple[PinChange, ...] = ()
    """Each difference, with its old and new value."""
    incomparable: tuple[str, ...] = ()
    """The checks whose data or instrument differ."""
    remarks: tuple[Remark, ...] = ()
    """What else a reader should know."""
    mix: tuple[MixSplit, ...] = ()
    """For rolling data, how much of each overall change is due to the mix of groups."""
    metrics: tuple[MetricChange, ...] = ()
    """Every measurement of either record."""
