"""The one measurement type that every tool reports in, so that nothing downstream knows a tool by name."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from trigpoint.core.shape import Shape
from trigpoint.core.sharing import share_subject, shared

Group = tuple[str | None, ...]
Interval = tuple[float | None, float | None]
Better = Literal["higher", "lower"] | float | None
Yardstick = Literal["highest", "lowest"] | None
ANY = "*"
REPLY_SHARES = ("refused_rate", "cut_off_rate")
"""They tell how an endpoint's replies ended, and not how good they were. Only a rule that names one judges it."""


class Key(NamedTuple):
    """What identifies a measurement within a record, and finds it again in another."""

    check: str
    metric: str
    by: tuple[str, ...]
    group: Group
    of: tuple[tuple[str, str], ...]


class Subject(Shape):
    """What a figure is about."""

    check: str
    """The check's name in the plan."""
    metric: str
    """The metric's name, which has one meaning whatever the tool."""
    by: tuple[str, ...] = ()
    """The attributes that split the items, in the plan's order; empty for an overall value."""
    group: Group = ()
    """One value per attribute, null where a row has none; empty for an overall or across-group figure."""
    of: dict[str, str] = Field(default_factory=dict)
    """Tells apart figures that would otherwise collide, such as a class or a filter."""

    @property
    def key(self) -> Key:
        of = tuple(sorted(self.of.items())) if self.of else ()
        return Key(self.check, self.metric, self.by, self.group, of)

    def is_selected_by(self, of: Mapping[str, str]) -> bool:
        """Whether a rule with these qualifiers speaks of it. "*" stands for any value."""
        return all(name in self.of and value in (ANY, self.of[name]) for name, value in of.items())


class Basis(Shape):
    """How a rate or mean follows from the items' outcomes: for pairing, and to tell that two are one hypothesis."""

    series: str
    """The series of the check's outcomes. It is named even when the outcomes are not kept."""
    hits: tuple[str, ...] = ()
    """For a rate, the states counted in its numerator."""
    among: tuple[str, ...] = ()
    """For a rate, the states counted in its denominator."""
    statistic: Literal["mean", "f1", "root_mean_square", "perplexity"] = "mean"
    """f1: 2J / (1 + J), J being the share of `hits` in `among`. perplexity: e to the minus mean."""


class Formula(Shape):
    """How a figure follows from other measurements of the same check, `by` and `of`."""

    op: Literal["difference", "ratio", "ratio_to_highest", "gap", "min_ratio", "mean"]
    """difference and ratio: this group against `reference`. ratio_to_highest: against the group with the highest
    value. gap: largest minus smallest. min_ratio: smallest over largest. mean: of this group's `metrics`."""
    metrics: tuple[str, ...]
    """The operands. With several, a gap is the largest of their gaps, and a difference the mean of theirs."""
    reference: Group = ()
    """The group that a difference or ratio is taken against."""
    complement: bool = False
    """Whether each operand is taken as one minus its value."""
    yardstick: Yardstick = None
    """Which end of the groups' values the others are set against, where the data choose that group. One with fewer
    than 20 items is passed over while two larger ones exist."""

    @property
    def is_ratio(self) -> bool:
        return self.op in ("ratio", "min_ratio", "ratio_to_highest")

    @property
    def parity(self) -> float:
        """The value that a disparity has when the groups are equal."""
        return 1.0 if self.is_ratio else 0.0


class Clustering(Shape):
    """The clusters that a figure's items fall into, where items of one cluster are not independent."""

    size: float
    """Their effective number: Kish's, from each cluster's weight in the figure."""
    shared: float = 0.0
    """The part of the figure's variance that rests on clusters with items in another group as well."""


class Divergence(Shape):
    """The test of whether a histogram is the baseline's."""

    p: float
    """The chance of so large a difference if nothing changed, before any correction for other tests."""
    freedom: int
    """Its degrees of freedom."""
    size: float
    """The effective size of the comparison: the product of the two samples' sizes, over their sum."""


class Measurement(Subject):
    """One figure, with what a later comparison needs."""

    value: float | None
    """Null when undefined; never a stand-in."""
    reason: str | None = None
    """Why the value is undefined."""
    n: int | None = None
    """The metric's own denominator, in items."""
    ci: Interval | None = None
    """The 95% interval; an unbounded end is null."""
    better: Better = None
    """The direction of improvement, a target number, or null when there is none."""
    kind: Literal["rate", "mean", "function", "count", "value"] = "value"
    """rate: a share of `n`. mean: an estimate with a `variance`. function: see `formula`. count: a number of items.
    value: a figure that has no confidence interval."""
    effective_n: float | None = None
    """With sample weights, Kish's effective sample size; for a mean of rates, the size of one rate that is no
    more precise. With clusters, a rate's size after its design effect, and a mean's number of clusters. Otherwise
    null, and `n` holds."""
    clustering: Clustering | None = None
    """With `cluster`, what the interval rests on."""
    weight: float | None = None
    """With sample weights, their sum over the denominator."""
    variance: float | None = None
    """For a mean, the variance of the estimate: its standard error squared."""
    divergence: Divergence | None = Field(default=None, exclude_if=lambda test: test is None)
    """For an index that is taken against the baseline, its test."""
    basis: Basis | None = None
    """How the figure follows from per-item outcomes."""
    formula: Formula | None = None
    """How the figure follows from other measurements."""
    certain: bool | None = None
    """For a disparity, whether its interval excludes parity."""
    is_level: bool = False
    """Whether it is of one level of a control factor, which `of` names. The figure of all the rows stands beside it."""

    def is_selected_by(self, of: Mapping[str, str]) -> bool:
        """A rule judges levels only if it names a factor, so that adding `control` changes no rule's meaning."""
        if self.is_level and of.keys() <= {"class"}:
            return False
        return super().is_selected_by(of)

    @model_validator(mode="after")
    def _undefined_has_a_reason(self) -> Self:
        if self.value is None and not self.reason:
            raise ValueError(f"{self.metric} is undefined and gives no reason")
        return self

    @model_validator(mode="after")
    def _in_little_memory(self) -> Self:
        share_subject(self)
        if self.basis:
            vars(self)["basis"] = shared(self.basis)
        if self.formula:
            vars(self)["formula"] = shared(self.formula)
        return self

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        """What a reader looks for, so that a notebook can show many of them."""
        for name in ("metric", "by", "group", "of", "value", "ci", "n", "certain", "reason"):
            if name == "value" or getattr(self, name) not in (None, (), {}):
                yield name, getattr(self, name)

    @property
    def size(self) -> float:
        """The sample size that intervals and tests rest on."""
        return self.effective_n if self.effective_n is not None else float(self.n or 0)
