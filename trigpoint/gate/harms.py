"""Notices for a harm that no rule's own test can see: in a check with no rule, a new group, or its own variance."""

from collections.abc import Iterator, Sequence

from trigpoint.core.decision import Notice
from trigpoint.core.measurement import Measurement
from trigpoint.core.running_costs import ABOUT_REPLIES
from trigpoint.diff.pair import RecordPair
from trigpoint.gate.findings import exceeds, moved_words, subject_of
from trigpoint.gate.many_groups import harm_across_groups
from trigpoint.gate.new_groups import bad_new_groups
from trigpoint.gate.notices import notice, sentences
from trigpoint.gate.spread import is_beyond_spread
from trigpoint.gate.stakes import Stake, figures_of_quality, in_baseline, parts_of
from trigpoint.gate.thresholds import CLEAR_SHARE, MET_BY_A_COIN, NO_RULE_SHARE, gross_harm, level
from trigpoint.stats.direction import direction, worsened_by
from trigpoint.stats.worsening import Worsening


def unseen_harms(pair: RecordPair, stakes: Sequence[Stake]) -> Iterator[Notice]:
    """At most one of each code for each check."""
    for name in pair.comparability:
        own = [stake for stake in stakes if stake.figure.check == name and pair.is_comparable(stake.figure)]
        if clauses := _clearly_worse(pair, name, [stake for stake in own if stake.rule is None]):
            message = (
                f'"{name}" got clearly worse, and the baseline has no rule for it. {sentences(clauses)} '
                "Accept the review, or a baseline with a rule that says what is acceptable."
            )
            yield notice("worse-without-rule", name, "open-review", message)
        elif clauses := list(_grossly_worse_beside_the_rules(pair, name, own)):
            message = (
                f'"{name}" got grossly worse where no rule of the baseline looks. {sentences(clauses)} '
                "Accept the review, or a baseline with a rule that says what is acceptable."
            )
            yield notice("worse-without-rule", name, "open-review", message)
        yield from harm_across_groups(pair, name, own)
        if clauses := list(bad_new_groups(pair, name, own)):
            message = f'A group that is new in "{name}" does worse than any in the baseline. {sentences(clauses)}'
            yield notice("new-group", name, "open-review", message)
        if clauses := list(_hidden_by_variance(pair, own)):
            message = (
                f'A figure of "{name}" moved by far more than the baseline\'s spread can explain. '
                f"{sentences(clauses)} Look for a few wild predictions."
            )
            yield notice("gross-harm", name, "open-review", message)


def _clearly_worse(pair: RecordPair, check: str, stakes: Sequence[Stake]) -> list[str]:
    """The largest worsening comes first."""
    threshold = level(pair, check, NO_RULE_SHARE, len(stakes))
    found = []
    for stake in stakes:
        old, new = stake.old, stake.figure
        if old is None or old.value is None or new.value is None:
            continue
        amount = worsened_by(old.value, new.value, direction(new))
        if not exceeds(amount, CLEAR_SHARE * stake.limit):
            continue
        # On fixed items an overall figure is a count of what happened, and a gross fall needs no test.
        is_counted = (
            pair.after.is_overall(new) and pair.comparability[new.check].same_items and exceeds(amount, stake.limit)
        )
        contrast = pair.contrast(new.key)
        if is_counted or (contrast and Worsening(contrast, direction(new)).p_over(0.0) <= threshold):
            found.append((amount / stake.limit, f"the {subject_of(new)} {moved_words(old.value, new.value)}"))
    return [words for _, words in sorted(found, reverse=True)]


def _grossly_worse_beside_the_rules(pair: RecordPair, check: str, stakes: Sequence[Stake]) -> Iterator[str]:
    """A coin toss meets every rule on fairness, and a regression rule does not see the cases that were added.

    So the overall figures are held to a gross harm where the rules only compare groups, or miss the added cases.
    """
    comparability = pair.comparability[check]
    standing = {rule.id for rule in pair.old.policy}
    ruled = [stake for stake in stakes if stake.rule_id in standing and stake.figure.metric not in ABOUT_REPLIES]
    if not ruled:
        return
    if comparability.added:
        is_watched = any(stake.bound != "max_regression" for stake in ruled)
    else:
        is_watched = any(_tells_skill(stake.figure) for stake in ruled)
    if is_watched:
        return
    figures = [figure for figure in figures_of_quality(pair.after, check) if pair.after.is_overall(figure)]
    threshold = level(pair, check, NO_RULE_SHARE, len(figures))
    for new in filter(pair.is_comparable, figures):
        old = in_baseline(new, pair)
        if old is None or old.value is None or new.value is None:
            continue
        if not exceeds(worsened_by(old.value, new.value, direction(new)), gross_harm(old)):
            continue
        contrast = pair.contrast(new.key)
        if comparability.added or (contrast and Worsening(contrast, direction(new)).p_over(0.0) <= threshold):
            yield f"the {subject_of(new)} {moved_words(old.value, new.value)}"


def _tells_skill(figure: Measurement) -> bool:
    return figure.formula is None and figure.better is not None and figure.metric not in MET_BY_A_COIN


def _hidden_by_variance(pair: RecordPair, stakes: Sequence[Stake]) -> Iterator[str]:
    """For the means behind undecided figures. A regression rule on the mean itself has made this test already."""
    means = {part.key for part in parts_of(stakes) if part.kind == "mean"}

    def is_open(stake: Stake) -> bool:
        is_own_test = stake.rule and stake.bound == "max_regression" and stake.figure.formula is None
        return not stake.decided and not is_own_test

    for new in parts_of(filter(is_open, stakes)):
        old = in_baseline(new, pair)
        if old and is_beyond_spread(old, new, pair, 0.0, len(means)):
            yield f"the {subject_of(new)} {moved_words(old.value or 0.0, new.value or 0.0)}"
