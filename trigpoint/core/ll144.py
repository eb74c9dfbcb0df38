"""The tables of a bias audit under New York City's Local Law 144 (6 RCNY § 5-301), kept in `details["ll144"]`."""

from collections.abc import Mapping
from typing import Literal, Self

from trigpoint.core.record import CheckRecord
from trigpoint.core.shape import Shape

SMALL_SHARE = 0.02
FOUR_FIFTHS = 0.8
"""The rule sets no passing ratio, but readers hold each against this one."""


class Category(Shape):
    """One row of a table."""

    group: tuple[str, ...]
    """Its sex, its race or ethnicity, or both."""
    applicants: int
    """The people in it."""
    count: int
    """Those who were selected, or who scored on the favourable side of the median."""
    rate: float
    """The selection or scoring rate."""
    impact_ratio: float | None
    """Its rate over the highest; null when it is excluded, when no rate is above zero, or for the table's reason."""
    excluded: bool = False
    """Whether it is left out of the ratios, as under 2% of the data."""


class CategoryTable(Shape):
    """One of the three tables, for one kind of rate."""

    kind: Literal["selection", "scoring"]
    """What is counted."""
    categories: Literal["sex", "race/ethnicity", "intersectional"]
    """What splits the people."""
    by: tuple[str, ...]
    """The attributes that hold it."""
    classification: str | None = None
    """For a tool that sorts people into several classes, the one that is counted."""
    unknown: int
    """The people who are left out of this table because their category is not known."""
    rows: tuple[Category, ...]
    """The categories."""
    reason: str | None = None
    """Why it has no impact ratios, where tied scores are the cause."""


class BiasAudit(Shape):
    """The arithmetic of a bias audit. It is one only when an independent auditor conducts it."""

    source: str | None = None
    """Where the data came from."""
    exclusion: str | None = None
    """Why categories under 2% of the data are left out of the ratios."""
    median: float | None = None
    """The median score of the whole sample, people of unknown category included."""
    below_median: bool = False
    """Whether the scoring tables count those below the median, since a low score is the favourable one."""
    counted_as_unknown: tuple[str, ...] = ()
    """The values of sex or race that say there is no answer, and so are no category."""
    tables: tuple[CategoryTable, ...]
    """Three for selection rates, and three for scoring rates."""

    def counted(self, table: CategoryTable) -> str:
        """The heading of a table's column of counts."""
        if table.kind == "selection":
            return "Selected"
        return "Below the median" if self.below_median else "Above the median"

    @classmethod
    def of(cls, check: CheckRecord) -> Self | None:
        """The tables in a check's details, if it has them."""
        stored = check.details.get("ll144")
        return None if stored is None else cls.model_validate(stored)


def categories(counts: Mapping[tuple[str, ...], tuple[int, int]], *, exclude_small: bool) -> tuple[Category, ...]:
    """From each category's applicants and count. A small category's share is of the people in this table."""
    total = sum(applicants for applicants, _ in counts.values())
    small = {group for group, (applicants, _) in counts.items() if exclude_small and applicants < SMALL_SHARE * total}
    rates = {group: count / applicants for group, (applicants, count) in counts.items()}
    highest = max((rate for group, rate in rates.items() if group not in small), default=0.0)
    return tuple(
        Category(
            group=group,
            applicants=applicants,
            count=count,
            rate=rates[group],
            impact_ratio=rates[group] / highest if highest and group not in small else None,
            excluded=group in small,
        )
        for group, (applicants, count) in counts.items()
    )
