"""Notices for a harm that no rule's own test can see: in a check with no rule, a new group, or its own variance."""

from collections.abc import Iterator, Sequence

from trigpoint.core.decision import Notice
from trigpoint.core.intervals import FEW_ITEMS, SampleEstimate
from trigpoint.core.measurement import Measurement
from trigpoint.core.wording import group_words, number, plural, subject_words
from trigpoint.diff.pair import RecordPair
from trigpoint.gate.findings import exceeds, moved_words
from trigpoint.gate.notices import notice, sentences
from trigpoint.gate.selection import is_too_small
from trigpoint.gate.shrinkage import FAR_SMALLER
from trigpoint.gate.spread import is_beyond_spread
from trigpoint.gate.stakes import Stake, in_baseline
from trigpoint.gate.thresholds import NEW_GROUP_SHARE, NO_RULE_SHARE, TINY, gross_harm, level
from trigpoint.stats.contrasts import unpaired
from trigpoint.stats.worsening import Worsening, direction, worsened_by

CLEAR_SHARE = 0.2
"""With no rule to give a tolerance, a worsening is clear from this share of a gross harm."""


def unseen_harms(pair: RecordPair, stakes: Sequence[Stake]) -> Iterator[Notice]:
    """At most one of each code for each check."""
    for name in pair.comparability:
        own = [stake for stake in stakes if stake.figure.check == name and pair.is_comparable(stake.figure)]
        if clauses := _clearly_worse(pair, [stake for stake in own if stake.rule is None]):
            message = (
                f'"{name}" got clearly worse, and the baseline has no rule for it. {sentences(clauses)} '
                "Accept the review, or a baseline with a rule that says what is acceptable."
            )
            yield notice("worse-without-rule", name, "open-review", message)
        if clauses := list(_bad_new_groups(pair, own)):
            message = f'A group that is new in "{name}" does worse than any in the baseline. {sentences(clauses)}'
            yield notice("new-group", name, "open-review", message)
        if clauses := list(_hidden_by_variance(pair, own)):
            message = (
                f'A figure of "{name}" moved by far more than the baseline\'s spread can explain. '
                f"{sentences(clauses)} Look for a few wild predictions."
            )
            yield notice("gross-harm", name, "open-review", message)


def _clearly_worse(pair: RecordPair, stakes: Sequence[Stake]) -> list[str]:
    """The largest worsening comes first."""
    threshold = level(pair, NO_RULE_SHARE, len(stakes))
    found = []
    for stake in stakes:
        old, new = stake.old, stake.figure
        if old is None or old.value is None or new.value is None:
            continue
        amount = worsened_by(old.value, new.value, direction(new))
        if not exceeds(amount, CLEAR_SHARE * stake.limit):
            continue
        # On fixed items an overall figure is a count of what happened, and a gross fall needs no test.
        is_counted = not new.by and pair.comparability[new.check].same_items and exceeds(amount, stake.limit)
        contrast = pair.contrast(new.key)
        if is_counted or (contrast and Worsening(contrast, direction(new)).p_over(0.0) <= threshold):
            found.append((amount / stake.limit, f"the {_subject(new)} {moved_words(old.value, new.value)}"))
    return [words for _, words in sorted(found, reverse=True)]


def _hidden_by_variance(pair: RecordPair, stakes: Sequence[Stake]) -> Iterator[str]:
    """For the means behind undecided figures. A regression rule on the mean itself has made this test already."""
    means = {part.key for stake in stakes for part in stake.parts if part.kind == "mean"}
    for stake in stakes:
        is_own_test = stake.rule and stake.bound == "max_regression" and stake.figure.formula is None
        if stake.decided or is_own_test:
            continue
        for new in stake.parts:
            old = in_baseline(new, pair)
            if old and is_beyond_spread(old, new, pair, 0.0, len(means)):
                yield f"the {_subject(new)} {moved_words(old.value or 0.0, new.value or 0.0)}"


def _bad_new_groups(pair: RecordPair, stakes: Sequence[Stake]) -> Iterator[str]:
    """A floor or a ceiling judges a new group as it does any other. A regression has nothing to compare it with."""
    regressions = [stake for stake in stakes if stake.bound == "max_regression"]
    newcomers = [(stake, part) for stake in regressions for part in stake.parts if _is_new(part, pair)]
    threshold = level(pair, NEW_GROUP_SHARE, len({part.key for _, part in newcomers}))
    for stake, new in newcomers:
        tolerance = CLEAR_SHARE * gross_harm(new)
        if stake.rule and stake.figure.formula is None:
            tolerance = stake.limit
        groups = _judged_groups(stake, new, pair)
        for sign in _worse_signs(new):
            worst = max(groups, key=lambda old: sign * (old.value or 0.0), default=None)
            if worst and _is_worse(worst, new, sign, tolerance, threshold, pair):
                yardstick = f"worst group, {group_words(worst.group)}," if worst.group else "overall figure"
                yield (
                    f"the {_subject(new)} is {number(new.value)} on {plural(new.n or 0, 'sample')}, "
                    f"and the baseline's {yardstick} had {number(worst.value)}"
                )


def _is_new(figure: Measurement, pair: RecordPair) -> bool:
    """A handful of samples in the baseline does not make a group known."""
    if not figure.group or (figure.n or 0) < FEW_ITEMS:
        return False
    old = in_baseline(figure, pair)
    if old is None:
        return True
    return (old.n or 0) < TINY <= (figure.n or 0) and FAR_SMALLER * (old.n or 0) < (figure.n or 0)


def _judged_groups(stake: Stake, new: Measurement, pair: RecordPair) -> list[Measurement]:
    """The baseline's groups that are large enough to be a yardstick, or else its overall figure."""
    groups = [
        old
        for old in pair.before.operands(new.key).get(new.metric, {}).values()
        if old.value is not None and old.group and None not in old.group and (old.n or 0) >= TINY
    ]
    if rule := stake.rule:
        groups = [old for old in groups if not is_too_small(rule, old)]
    overall = pair.before.measurements.get(new.key._replace(by=(), group=()))
    if not groups and overall and overall.value is not None:
        return [overall]
    return groups


def _worse_signs(figure: Measurement) -> tuple[int, ...]:
    if figure.better == "higher":
        return (-1,)
    if figure.better == "lower":
        return (1,)
    return (-1, 1)


def _is_worse(old: Measurement, new: Measurement, sign: int, margin: float, threshold: float, pair: RecordPair) -> bool:
    if not exceeds(sign * ((new.value or 0.0) - (old.value or 0.0)), margin):
        return False
    before, after = SampleEstimate.of(old), SampleEstimate.of(new)
    contrast = unpaired(before, after) if before and after else None
    if contrast is None:
        return (new.n or 0) >= TINY
    return contrast.p_moved(sign) <= threshold or is_beyond_spread(old, new, pair, margin, tests=1)


def _subject(figure: Measurement) -> str:
    return subject_words(figure.metric, figure.by, figure.group, figure.of)
