"""What a diff says, arranged for a page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from trigpoint.core.comparison import Diff, MetricChange
from trigpoint.core.record import Record
from trigpoint.core.wording import listed, plural
from trigpoint.reports.figures.charts import Chart

_FIRST = 5
_MOST = 200
_WORDS = {
    "worse": "worse",
    "better": "better",
    "shifted": "shifted",
    "gone": "gone",
    "new": "new",
    "incomparable": "not comparable",
    "untested": "untested",
    "noise": "within noise",
    "unchanged": "unchanged",
}
_NOTABLE = ("worse", "better", "shifted", "gone", "new")


@dataclass(frozen=True)
class Changes:
    diff: Diff
    tally: str
    charts: Sequence[Chart]
    first: list[MetricChange]
    rest: list[MetricChange]
    left_out: int
    several: bool
    """Whether a figure needs its check's name to be told from others."""


def changes_of(new: Record, diff: Diff, charts: Sequence[Chart]) -> Changes:
    """The diff's tally and its notable changes: the worse first, and of those the ones with a rule."""
    counts = Counter[str](each.change for each in diff.metrics)
    parts = [f"{counts[change]:,} {words}" for change, words in _WORDS.items() if counts[change]]
    tally = "There is no figure to compare."
    if parts:
        tally = f"Of {plural(len(diff.metrics), 'figure')}: {listed(parts, 9)}."
    ruled = {(rule.check, rule.metric) for rule in new.gate.rules}
    derived = {(each.check, each.metric) for each in new.measurements if each.formula}

    def order(each: MetricChange) -> tuple[object, ...]:
        name = each.check, each.metric
        return each.change != "worse", name not in ruled, name in derived, _NOTABLE.index(each.change), each.p or 0

    notable = sorted((each for each in diff.metrics if each.change in _NOTABLE), key=order)
    several = len({each.check for each in diff.metrics}) > 1
    return Changes(diff, tally, charts, notable[:_FIRST], notable[_FIRST:_MOST], len(notable[_MOST:]), several)
