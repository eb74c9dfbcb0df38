"""The groups and windows that the baseline could judge, and that are now gone or far too small."""

import math
from collections.abc import Iterator, Sequence

from trigpoint.core.intervals import as_bounds
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.outcomes import PASS_FAIL
from trigpoint.core.policy import Rule
from trigpoint.core.wording import listed, number, plural, subject_words
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate.pool import CheckPool
from trigpoint.gate.selection import is_too_small, judged_by
from trigpoint.gate.stakes import Stake, figures_of_quality, in_baseline, parts_of, with_chosen_parts
from trigpoint.gate.thresholds import SHRUNK_GROUP_SHARE, TINY, gross_harm, level
from trigpoint.gate.usual_size import FAR_SMALLER, LUCKY, usual_share
from trigpoint.stats.direction import direction
from trigpoint.stats.significance import fisher_test
from trigpoint.stats.worsening import Worsening

SMALLEST_USUAL_WINDOW = 0.5
"""As a share of the size that a window is expected to have."""
SIZEABLE = 50
"""On a check with no rule, which has many more figures, only a group of this size is missed."""


def may_come_and_go(old: Measurement, pair: RecordPair) -> bool:
    """Whether it is no loss that this figure of the baseline is gone: a tiny group's, or that of rows with no group."""
    return _comes_and_goes(old, pair, usual_share(old, pair))


def _comes_and_goes(old: Measurement, pair: RecordPair, usual: float) -> bool:
    if None in old.group:
        return True
    comparability = pair.comparability.get(old.check)
    has_new_items = comparability is not None and not comparability.can_pair
    return bool(old.group) and has_new_items and old.n is not None and old.n * usual < TINY


def lost_groups(pair: RecordPair, name: str, rules: Sequence[Rule]) -> Iterator[str]:
    """A clause for each group that is gone, undefined or under `min_n`. `rules` are those of this check."""
    judged: list[tuple[Rule | None, Measurement]] = [
        (rule, old) for rule in rules for old in judged_by(rule, pair.before)
    ]
    if all(rule.check != name for rule in pair.old.policy):
        figures = figures_of_quality(pair.before, name)
        judged += [(None, old) for old in figures if (old.n or 0) >= SIZEABLE]

    threshold = level(pair, name, SHRUNK_GROUP_SHARE / 2, 2 * len(judged))
    for rule, old in judged:
        if may_come_and_go(old, pair) or not pair.is_comparable(old):
            continue
        new = pair.after.measurements.get(old.key)
        was = f"{_subject(old)} was {number(old.value)} on {plural(old.n or 0, 'sample')} in the baseline"
        if new is None or new.value is None:
            if old.group or rule is None:  # a rule's only figure leaves it with nothing to judge, which it says itself
                yield f"{was}, and is no longer measured, so it could be anything"
        elif rule and is_too_small(rule, new) and _fell_out(old, new, pair, threshold):
            yield f"{was}, and its {plural(new.n or 0, 'sample')} are now under min_n, {_could_be(new)}"


def lost_metrics(pair: RecordPair, name: str) -> Iterator[str]:
    """A clause for each metric that judged most items at the baseline, and now judges none."""
    old, new = pair.old.checks[name].coverage, pair.new.checks[name].coverage
    if not (old and new):
        return
    before = {entry.metrics: entry for entry in old.groups if not entry.by}
    for entry in new.groups:
        was = before.get(entry.metrics)
        if entry.by or entry.counted or not was or was.counted <= sum(was.lost.values()):
            continue
        if was.states == entry.states == PASS_FAIL:
            judged = listed([f'"{metric}"' for metric in entry.metrics]) or "it"
            yield f"{judged} rested on {plural(was.counted, old.unit)} in the baseline, and now none could be judged"


def _fell_out(old: Measurement, new: Measurement, pair: RecordPair, threshold: float) -> bool:
    """A group near `min_n` crosses it by chance. That is no loss, unless its figure also got worse."""
    if pair.comparability[new.check].same_items or _p_shrunk(old, new, pair, usual_share(old, pair)) <= threshold:
        return True
    contrast = pair.contrast(new.key)
    return contrast is not None and Worsening(contrast, direction(new)).p_over(0.0) <= threshold


def _p_shrunk(old: Measurement, new: Measurement, pair: RecordPair, usual: float) -> float:
    """The chance of so few samples, were the group's share the same and the window of a usual size."""
    was, now = round(_units(old)), round(_units(new))
    old_total = max(was, _total(old, pair.before))
    new_total = max(now, _total(new, pair.after), math.ceil(SMALLEST_USUAL_WINDOW * usual * old_total))
    return fisher_test(was, old_total, now, new_total)


def _total(figure: Measurement, index: MeasurementIndex) -> int:
    overall = index.measurements.get(figure.key._replace(by=(), group=()))
    return round(_units(overall)) if overall else 0


def _units(figure: Measurement) -> float:
    """How many independent things it rests on: its clusters, if it has any."""
    if figure.clustering:
        return min(figure.size, figure.clustering.size)
    return figure.size


def shrunk_figures(pair: RecordPair, name: str, stakes: Sequence[Stake], pool: CheckPool | None) -> Iterator[str]:
    """A clause for each figure that rests on far fewer samples than it did, and on too few for its bound."""
    threshold = level(pair, name, SHRUNK_GROUP_SHARE / 2, len({part.key for part in parts_of(stakes)}))

    def has_shrunk(new: Measurement) -> bool:
        old = in_baseline(new, pair)
        if old is None or new.kind == "count":
            return False
        usual = usual_share(old, pair, pool)
        if _comes_and_goes(old, pair, usual):
            return False
        is_far_smaller = FAR_SMALLER * _units(new) < usual * _units(old)
        return is_far_smaller and _p_shrunk(old, new, pair, usual) <= threshold

    told: set[Key] = set()
    for stake, new in with_chosen_parts(stakes, has_shrunk):
        old = pair.before.measurements[new.key]
        if new.key not in told and _is_too_few(stake, old, new):
            told.add(new.key)
            yield (
                f"{_subject(new)} rests on {_samples(new)} where the baseline had {round(_units(old)):,}, "
                f"{_could_be(new)}"
            )


def _is_too_few(stake: Stake, old: Measurement, new: Measurement) -> bool:
    if _units(new) < LUCKY:
        return True
    if stake.bound == "max_regression" and stake.decided:
        return False
    return _reach(old, new) > _room(stake, old)


def _reach(old: Measurement, new: Measurement) -> float:
    """How far the newer figure may be from the truth. A few items can agree by luck, so the older spread counts too."""
    scaled = _half_width(old) * math.sqrt(_units(old) / max(1.0, _units(new)))
    return max(_half_width(new), scaled)


def _half_width(figure: Measurement) -> float:
    low, high = as_bounds(figure.ci)
    return (high - low) / 2


def _room(stake: Stake, part: Measurement) -> float:
    """The error in one of its parts that the stake's bound can bear."""
    room = stake.limit
    if stake.bound != "max_regression":
        room = abs(stake.limit - (stake.figure.value or 0.0))
    if stake.figure.formula and stake.figure.formula.is_ratio:
        room *= abs(part.value or 0.0)
    gross = gross_harm(part)
    return min(max(room, gross / 25), gross / 2)


def _samples(figure: Measurement) -> str:
    if _units(figure) < figure.size:
        return plural(round(_units(figure)), "cluster")
    return plural(round(figure.size), "sample" if figure.effective_n is None else "effective sample")


def _could_be(figure: Measurement) -> str:
    low, high = as_bounds(figure.ci)
    if not math.isfinite(high - low):
        return "so it could be anything"
    return f"so it could be anywhere from {number(low)} to {number(high)}"


def _subject(figure: Measurement) -> str:
    return "the " + subject_words(figure.metric, figure.by, figure.group, figure.of)
