"""What is at stake in a check: each figure that the gate answers for, with the bound that it is held to."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from trigpoint.core.decision import RuleResult
from trigpoint.core.features import OF_INPUTS
from trigpoint.core.measurement import Measurement
from trigpoint.core.policy import Bound, Rule
from trigpoint.core.running_costs import ABOUT_REPLIES
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate.findings import bounds_of, worse_sign
from trigpoint.gate.selection import is_too_small, select, taken_without
from trigpoint.gate.thresholds import MET_BY_A_COIN, gross_harm
from trigpoint.stats.direction import direction, worsened_by
from trigpoint.stats.disparities import OperandKey


@dataclass(frozen=True, eq=False)
class Stake:
    """One bound on one defined figure. With no `rule`, the bound is a regression as large as a gross harm."""

    rule: Rule | None
    bound: Bound
    limit: float
    figure: Measurement
    parts: tuple[Measurement, ...]
    """The figures that are counted from items: its operands, or itself if it has none."""
    old: Measurement | None
    """The baseline's figure, if it is defined and can be compared."""
    decided: bool = False
    """Whether the rule's finding is a pass or a breach."""
    rule_id: str | None = None

    def overshoot(self, value: float) -> float | None:
        """How far past the bound the figure would be at this value. None for a regression with no older value."""
        if self.bound != "max_regression":
            return worse_sign(self.bound) * (value - self.limit)
        if self.old is None or self.old.value is None:
            return None
        return worsened_by(self.old.value, value, direction(self.figure)) - self.limit


def stakes_of_rules(
    rules: Mapping[str, Rule], results: Sequence[RuleResult], index: MeasurementIndex, pair: RecordPair | None
) -> Iterator[Stake]:
    """For every figure that a rule judged."""
    for result in results:
        rule = rules[result.id]
        if rule.metric in OF_INPUTS:  # they count the rows that other figures lose, and vouch for no revision
            continue
        verdicts = {(each.bound, each.group, tuple(sorted(each.of.items()))): each.verdict for each in result.findings}
        for selected in select(rule, index):
            figure = selected.measurement
            if figure.value is None or is_too_small(rule, figure):
                continue
            old = in_baseline(figure, pair)
            if pair and old:
                old = taken_without(old, pair.before, selected.without)
            parts = _parts(figure, index, selected.without)
            for bound in bounds_of(rule):
                verdict = verdicts.get((bound, figure.group, figure.key.of))
                if verdict in (None, "no-evidence"):
                    continue
                if bound == "max_new_failures":
                    # To the notices it is a regression of one item too many. A count is decided on however few.
                    limit = (getattr(rule, bound) + 1) / (figure.n or 1)
                    yield Stake(rule, "max_regression", limit, figure, parts, old, True, result.id)
                else:
                    decided = verdict in ("pass", "breach")
                    yield Stake(rule, bound, getattr(rule, bound), figure, parts, old, decided, result.id)


def stakes_without_a_rule(pair: RecordPair) -> Iterator[Stake]:
    """For the checks on which the baseline has no rule on quality. One that the plan adds later is no excuse."""
    ruled = {rule.check for rule in pair.old.policy if rule.metric not in (*ABOUT_REPLIES, *OF_INPUTS)}
    for check in pair.comparability:
        if check in ruled:
            continue
        for figure in figures_of_quality(pair.after, check):
            old = in_baseline(figure, pair)
            parts = _parts(figure, pair.after, frozenset())
            yield Stake(None, "max_regression", gross_harm(old or figure), figure, parts, old)


def _parts(figure: Measurement, index: MeasurementIndex, without: frozenset[OperandKey]) -> tuple[Measurement, ...]:
    if figure.formula is None:
        return (figure,)
    return index.derivation(figure.key, figure.formula, without).parts(figure.group)


def parts_of(stakes: Iterable[Stake]) -> Iterator[Measurement]:
    """The stakes' parts. Every group's impact ratio has all the groups as its parts, and those are given once."""
    for parts in {id(stake.parts): stake.parts for stake in stakes}.values():
        yield from parts


def with_chosen_parts(
    stakes: Iterable[Stake], is_chosen: Callable[[Measurement], object]
) -> Iterator[tuple[Stake, Measurement]]:
    """Each stake with each of its parts that is chosen. Parts that many stakes share are looked at once."""
    chosen: dict[int, list[Measurement]] = {}
    for stake in list(stakes):  # held, so that no id is used again
        if id(stake.parts) not in chosen:
            chosen[id(stake.parts)] = list(filter(is_chosen, stake.parts))
        yield from ((stake, part) for part in chosen[id(stake.parts)])


def figures_of_quality(index: MeasurementIndex, check: str) -> list[Measurement]:
    """The defined figures that say how good the model is. The impact ratio speaks for a check with no labels."""
    figures = [
        figure
        for figure in index.of_check(check)
        if figure.value is not None
        and figure.better is not None
        and figure.metric not in ("label_coverage", *ABOUT_REPLIES, *OF_INPUTS)
    ]
    counted = [figure for figure in figures if figure.formula is None and figure.kind != "count"]
    if any(figure.group and figure.metric not in MET_BY_A_COIN for figure in counted):
        return counted
    return counted + [figure for figure in figures if figure.formula and figure.formula.op == "ratio_to_highest"]


def in_baseline(figure: Measurement, pair: RecordPair | None) -> Measurement | None:
    """The same figure in the baseline, if it is defined there and can be compared."""
    if pair is None or figure.check not in pair.comparability or not pair.is_comparable(figure):
        return None
    old = pair.before.measurements.get(figure.key)
    return None if old is None or old.value is None else old
