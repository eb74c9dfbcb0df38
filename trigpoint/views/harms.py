"""Who a decision's findings fall on, and by how much, in people as well as points."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trigpoint.core.decision import STRONGEST_FIRST, Finding, Gate, RuleResult
from trigpoint.core.measurement import Formula, Group, Key, Measurement
from trigpoint.core.record import CheckRecord, Record
from trigpoint.core.wording import group_words, metric_words
from trigpoint.stats.caching import cached_method
from trigpoint.views.judged import judged_worst_first, past_bound
from trigpoint.views.small_groups import counts_people

MOST = 3
_AMONG = {
    **dict.fromkeys(("tpr", "fnr"), " with a positive label"),
    **dict.fromkeys(("fpr", "tnr"), " with a negative label"),
    **dict.fromkeys(("ppv", "fdr"), " who were selected"),
    **dict.fromkeys(("npv", "for"), " who were not selected"),
}
_DIGITS = 9


@dataclass(frozen=True)
class Harm:
    who: str
    words: str

    def __str__(self) -> str:
        return f"{self.who}: {self.words}"


class _Rates:
    """One metric's rates in each group, indexed once for all of a rule's findings."""

    def __init__(self) -> None:
        self.by_group: dict[Group, Measurement] = {}

    @cached_property
    def by_size(self) -> list[Measurement]:
        return sorted(self.by_group.values(), key=lambda each: each.size)

    @cached_method
    def by_level(self, complement: bool) -> dict[float, Measurement]:
        """Lowest first. Of two equal rates, the larger group is named."""
        largest = {round(_level(each, complement), _DIGITS): each for each in self.by_size}
        return {level: largest[level] for level in sorted(largest)}


def _level(rate: Measurement, complement: bool) -> float:
    value = rate.value or 0.0
    return 1 - value if complement else value


def harms_of(record: Record, gate: Gate) -> list[Harm]:
    """The worst few of the findings that still raise an action. Only a rate can be told in people."""
    raising = [rule for rule in gate.rules if rule.raised and rule.check in record.checks]
    raising.sort(key=lambda rule: STRONGEST_FIRST.index(rule.raised or "pass"))
    found: list[Harm] = []
    for rule in raising:
        figures = {each.key: each for each in record.measurements if (each.check, each.by) == (rule.check, rule.by)}
        for harm in _of_rule(rule, figures, record.checks[rule.check]):
            if harm not in found:
                found.append(harm)
            if len(found) == MOST:
                return found
    return found


def _of_rule(rule: RuleResult, figures: Mapping[Key, Measurement], check: CheckRecord) -> Iterator[Harm]:
    rates: dict[tuple[str, tuple[tuple[str, str], ...]], _Rates] = defaultdict(_Rates)
    for key, each in figures.items():
        if each.kind == "rate" and each.value is not None and each.group and each.n:
            rates[key.metric, key.of].by_group[each.group] = each
    for finding in judged_worst_first(rule, figures.values()):
        figure = figures.get(rule.key_of(finding))
        if not finding.raised or finding.value is None or figure is None or finding.bound == "max_new_failures":
            continue
        if past_bound(rule, finding, figure) <= 0:  # it was raised for want of data, or over several windows
            continue
        if figure.formula:
            operands = {metric: rates[metric, figure.key.of] for metric in figure.formula.metrics}
            yield from _behind(finding.value, figure, figure.formula, operands, check)
        elif figure.kind == "rate" and figure.n:
            yield _moved(rule, finding, figure, check)


def _moved(rule: RuleResult, finding: Finding, rate: Measurement, check: CheckRecord) -> Harm:
    value = finding.value or 0.0
    name = metric_words(rate.metric)
    if finding.bound == "max_regression":
        old = finding.old or 0.0
        distance = abs(value - old)
        way = "fell" if value < old else "rose"
        words = f"The {name} {way} by {_points(distance)}, from {_percent(old)} to {_percent(value)}."
    else:
        bound = (rule.floor if finding.bound == "floor" else rule.ceiling) or 0.0
        distance = abs(value - bound)
        side = "under" if finding.bound == "floor" else "over"
        words = f"The {name} is {_percent(value)}, {_points(distance)} {side} the {finding.bound}."
    return Harm(_who(rate, check), f"{words} {_in_people(distance, rate, check)}")


def _behind(
    value: float, disparity: Measurement, formula: Formula, operands: Mapping[str, _Rates], check: CheckRecord
) -> Iterator[Harm]:
    """The two groups whose rates give the judged value, which may have left small groups out."""
    for metric, rates in operands.items():
        if pair := _pair_that_gives(value, disparity.group, formula, rates):
            worse, better = _worse_first(pair, formula)
            distance = abs((worse.value or 0.0) - (better.value or 0.0))
            words = (
                f"The {metric_words(metric)} is {_percent(worse.value)}, against {_percent(better.value)} for "
                f"{group_words(better.group)}: {_points(distance)} apart. {_in_people(distance, worse, check)}"
            )
            yield Harm(_who(worse, check), words)
            return


def _pair_that_gives(
    value: float, own: Group, formula: Formula, rates: _Rates
) -> tuple[Measurement, Measurement] | None:
    by_group = rates.by_group
    if formula.op == "mean" or not by_group or (own and own not in by_group):
        return None
    if formula.reference:
        fits = own and formula.reference in by_group and len(formula.metrics) == 1
        return (by_group[own], by_group[formula.reference]) if fits else None
    by_level = rates.by_level(formula.complement)
    for lower in [by_group[own]] if own else reversed(rates.by_size):
        level = _level(lower, formula.complement)
        if formula.op == "gap":
            wanted = level + value
        elif value:
            wanted = level / value
        else:
            wanted = next(reversed(by_level)) if level == 0 else -1
        higher = by_level.get(round(wanted, _DIGITS))
        if higher and higher is not lower:
            return lower, higher
    return None


def _worse_first(pair: Sequence[Measurement], formula: Formula) -> list[Measurement]:
    """Selection has no better direction of its own: the formula says whether it is the favourable outcome."""
    high_is_worse = pair[0].better == "lower" or formula.complement or formula.yardstick == "lowest"
    if pair[0].better == "higher":
        high_is_worse = False
    return sorted(pair, key=lambda each: each.value or 0.0, reverse=high_is_worse)


def _who(rate: Measurement, check: CheckRecord) -> str:
    who = "Everyone" if counts_people(check) else f"All items of {rate.check}"
    if rate.group:
        who = f"{group_words(rate.group)} ({' and '.join(rate.by)})"
    return ", ".join([who, *(f"{name} {value}" for name, value in rate.of.items())])


def _percent(rate: float | None) -> str:
    """Rounded as the findings round it."""
    return f"{round(rate or 0.0, 3):.1%}"


def _points(distance: float) -> str:
    return f"{100 * round(distance, 3):.1f} points" if distance >= 0.001 else "less than 0.1 points"


def _in_people(distance: float, rate: Measurement, check: CheckRecord) -> str:
    count = max(1, round(distance * (rate.n or 0)))
    noun = "items"
    if counts_people(check):
        noun = ("rows" if rate.clustering else "people") + _AMONG.get(rate.metric, "")
    return f"That is about {count:,} of the {rate.n:,} {noun}."
