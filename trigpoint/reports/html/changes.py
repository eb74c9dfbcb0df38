"""What a diff says, arranged for a page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trigpoint.core.comparison import Diff, MetricChange
from trigpoint.core.decision import RuleResult
from trigpoint.core.measurement import Key
from trigpoint.core.wording import listed, plural
from trigpoint.reports.figures.charts import Chart
from trigpoint.views.handing_on import HandedOn
from trigpoint.views.judged import count_raised, flagged_moves, is_own_diff, rule_covers

_FIRST = 5
_MOST = 200
_WORDS = {
    "worse": "worse",
    "flagged": "flagged by a rule",
    "better": "better",
    "shifted": "shifted",
    "gone": "gone",
    "new": "new",
    "incomparable": "not comparable",
    "untested": "untested",
    "noise": "within noise",
    "unchanged": "unchanged",
}
_NOTABLE = ("worse", "flagged", "better", "shifted", "gone", "new")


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
    labels: Mapping[Key, str]
    """What each move amounts to: its `change`, or `flagged` where a rule saw more than noise."""
    rules: Sequence[RuleResult]


def changes_of(new: HandedOn, diff: Diff, charts: Sequence[Chart]) -> Changes:
    """The diff's tally and its notable changes: the worse first, and of those the ones with a rule."""
    flagged = flagged_moves(new, diff)
    labels = {each.key: "flagged" if each.key in flagged else each.change for each in diff.metrics}
    counts = Counter(labels.values())
    parts = [f"{counts[change]:,} {words}" for change, words in _WORDS.items() if counts[change]]
    tally = "There is no figure to compare."
    if parts:
        tally = f"Of {plural(len(diff.metrics), 'figure')}: {listed(parts, len(_WORDS))}."
    raised = count_raised(new.gate) if is_own_diff(new, diff) else 0
    if raised and not counts["worse"] and not flagged:
        tally = f"The gate raised {plural(raised, 'finding')}, which these comparisons do not clear. {tally}"
    ruled = {(rule.check, rule.metric) for rule in new.gate.rules}
    derived = {(each.check, each.metric) for each in new.measurements if each.formula}

    def order(each: MetricChange) -> tuple[object, ...]:
        name = each.check, each.metric
        label = labels[each.key]
        is_judged = name in ruled and any(rule_covers(rule, each) for rule in new.gate.rules)
        telling = label in ("worse", "flagged"), is_judged, name in ruled, name not in derived, not each.of
        return *(not holds for holds in telling), _NOTABLE.index(label), each.p or 0

    notable = sorted((each for each in diff.metrics if labels[each.key] in _NOTABLE), key=order)
    several = len({each.check for each in diff.metrics}) > 1
    return Changes(
        diff,
        tally,
        charts,
        notable[:_FIRST],
        notable[_FIRST:_MOST],
        len(notable[_MOST:]),
        several,
        labels,
        new.gate.rules,
    )
