"""The flags, the frontier and the choice. Nothing here reads a figure of the test rows."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from trigpoint.adapters.tabular.definitions import RATES
from trigpoint.core.policy import Rule
from trigpoint.mitigation.experiment import Candidate, Performance
from trigpoint.mitigation.goal import rates_behind
from trigpoint.mitigation.judging import miss

NOTICEABLE = 0.005
"""A group whose rate moves by less is neither better nor worse off."""
FEW = 0.2
"""Of the share that should be selected."""


def levels_down(own: Performance, unmitigated: Performance, rule: Rule, positive_is_favourable: bool) -> bool:
    """Whether some group is worse off than with the unmitigated model, and none is better off."""
    rate, *more = rates_behind(rule)
    if more:
        # Equalized odds: one rate improves whenever the other worsens, so take that of people who were wronged.
        rate = "tpr" if positive_is_favourable else "fpr"
    higher_is_better = positive_is_favourable
    if RATES[rate].better:
        higher_is_better = RATES[rate].better == "higher"
    before = {each.group: each.rates[rate] for each in unmitigated.groups if None not in each.group}
    gains = []
    for after in own.groups:
        old, new = before.get(after.group), after.rates[rate]
        if old is not None and new is not None:
            gains.append(new - old)
    if not higher_is_better:
        gains = [-gain for gain in gains]
    return bool(gains) and max(gains) <= NOTICEABLE and min(gains) < -NOTICEABLE


def selection_flags(own: Performance, budget: float | None) -> Iterator[str]:
    """Flags a model that selects far fewer, or far more, than the base rate and the budget lead one to expect."""
    expected = own.base_rate if budget is None else budget
    if own.selection_rate < FEW * min(own.base_rate, expected):
        yield "selects-few"
    if 1 - own.selection_rate < FEW * (1 - max(own.base_rate, expected)):
        yield "selects-most"


def _quality(candidate: Candidate) -> float:
    return candidate.validation.quality.value or 0.0


def best_quality(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=_quality)


def frontier(candidates: Sequence[Candidate], rule: Rule) -> list[Candidate]:
    """Those that no other beats on both figures, from the fairest. Of equals, the one with the fewest flags stays."""
    found: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: (_miss(each, rule), -_quality(each), len(each.flags))):
        if math.isfinite(_miss(each, rule)) and (not found or _quality(each) > _quality(found[-1])):
            found.append(each)
    return found


def _miss(candidate: Candidate, rule: Rule) -> float:
    return miss(rule, candidate.validation.disparity.value)


@dataclass(frozen=True)
class Choice:
    """`closest` is given if none meets the rule, and `unflagged` if the chosen one has a flag."""

    chosen: Candidate | None
    closest: Candidate | None
    unflagged: Candidate | None


def allowed(candidates: Sequence[Candidate], avoid: Collection[str]) -> list[Candidate]:
    return [each for each in candidates if not set(each.flags) & set(avoid)]


def _drawbacks(candidate: Candidate) -> list[int]:
    """How many flags it has of each kind, from the gravest."""
    kinds = ({"selects-few", "selects-most"}, {"random", "needs-attribute"}, {"levels-down"})
    return [len(kind.intersection(candidate.flags)) for kind in kinds]


def choose(candidates: Sequence[Candidate], rule: Rule, caution: float) -> Choice:
    """No gain in quality makes up for a flag, and no lack of flags for breaching another rule.

    `caution` is the quality that a certain breach on new rows would be worth giving up to avoid.
    """

    def rank(each: Candidate) -> tuple[float, ...]:
        return len(each.validation.breaches), *_drawbacks(each), caution * each.risk - _quality(each)

    meeting = sorted((each for each in candidates if each.validation.meets), key=rank)
    if not meeting:
        return Choice(None, min(candidates, key=lambda each: (_miss(each, rule), -_quality(each)), default=None), None)
    if not meeting[0].flags:
        return Choice(meeting[0], None, None)
    return Choice(meeting[0], None, next((each for each in meeting if not each.flags), None))
