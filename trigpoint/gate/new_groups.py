"""A group that the baseline does not know has no past of its own, so it is held against the baseline's worst."""

from collections.abc import Iterator, Sequence
from statistics import fmean, variance

from trigpoint.core.intervals import FEW_ITEMS, SampleEstimate
from trigpoint.core.measurement import Measurement
from trigpoint.core.wording import group_words, number, plural, subject_words
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate.findings import exceeds, subject_of
from trigpoint.gate.selection import is_too_small
from trigpoint.gate.spread import is_beyond_spread
from trigpoint.gate.stakes import Stake, in_baseline
from trigpoint.gate.thresholds import CLEAR_SHARE, NEW_GROUP_SHARE, TINY, gross_harm, level
from trigpoint.gate.usual_size import FAR_SMALLER
from trigpoint.stats.contrasts import unpaired
from trigpoint.stats.direction import worse_signs


def bad_new_groups(pair: RecordPair, check: str, stakes: Sequence[Stake]) -> Iterator[str]:
    """A clause for each new group that is worse than every judged group of the baseline, by more than chance."""
    limits = _first_and_last([stake for stake in stakes if stake.bound != "max_regression" and stake.decided])
    judged_by_limit = {(stake.rule_id, part.key) for stake in limits for part in stake.parts}
    splits = {
        (stake.rule_id, stake.bound, part.key._replace(group=())): (stake, part)
        for stake in _first_and_last(stakes)
        for part in stake.parts
        if part.group
    }
    newcomers = [
        (stake, new, name)
        for stake, part in splits.values()
        for new, name in _newcomers(stake, part, pair)
        if stake.bound == "max_regression" or (stake.rule_id, new.key) not in judged_by_limit
    ]

    threshold = level(pair, check, NEW_GROUP_SHARE, len({name for _, _, name in newcomers}))
    for stake, new, name in newcomers:
        groups = _yardsticks(stake, new, pair)
        for sign in worse_signs(new):
            worst = max(groups, key=lambda old: sign * (old.value or 0.0), default=None)
            if worst and _is_worse(worst, new, sign, _tolerance(stake, worst), threshold, pair):
                yardstick = f"worst group, {group_words(worst.group)}," if worst.group else "overall figure"
                yield (
                    f"the {name} is {number(new.value)} on {plural(new.n or 0, 'sample')}, "
                    f"and the baseline's {yardstick} had {number(worst.value)}"
                )


def _newcomers(stake: Stake, part: Measurement, pair: RecordPair) -> Iterator[tuple[Measurement, str]]:
    """The new groups of the part's split, with their names. Those too small to judge alone are taken together."""
    least = max(FEW_ITEMS, (stake.rule.min_n or 0) if stake.rule else 0)
    small = []
    for new in _groups_beside(part, pair.after):
        if _is_new(new, pair) and (new.n or 0) >= least:
            yield new, subject_of(new)
        elif in_baseline(new, pair) is None:
            small.append(new)
    if len(small) > 1 and sum(new.n or 0 for new in small) >= max(least, TINY):
        yield _pooled(small), f"{subject_words(part.metric, part.by, (), part.of)} in {len(small)} small new groups"


def _first_and_last(stakes: Sequence[Stake]) -> list[Stake]:
    """Of each bound's stakes that share their parts, as every group's impact ratio does. The others add no split."""
    alike = [(stake.rule_id, stake.bound, id(stake.parts)) for stake in stakes]
    last = dict(zip(alike, stakes, strict=True))
    first = dict(zip(reversed(alike), reversed(stakes), strict=True))
    kept = {*first.values(), *last.values()}
    return [stake for stake in stakes if stake in kept]


def _groups_beside(part: Measurement, index: MeasurementIndex) -> list[Measurement]:
    figures = index.operands(part.key).get(part.metric, {}).values()
    return [figure for figure in figures if figure.group and figure.value is not None and figure.size]


def _is_new(figure: Measurement, pair: RecordPair) -> bool:
    """A handful of samples in the baseline does not make a group known."""
    old = in_baseline(figure, pair)
    is_rolling = not pair.comparability[figure.check].can_pair
    if old is None or (figure.kind != "rate" and (old.n or 0) < FEW_ITEMS <= (figure.n or 0) and is_rolling):
        return True
    return (old.n or 0) < TINY <= (figure.n or 0) and FAR_SMALLER * (old.n or 0) < (figure.n or 0)


def _pooled(figures: Sequence[Measurement]) -> Measurement:
    """Several groups as one. A mean's variance is that between the groups, which holds whatever their sizes."""
    values = [figure.value or 0.0 for figure in figures]
    sizes = [figure.size for figure in figures]
    fields = {"n": sum(figure.n or 0 for figure in figures), "value": fmean(values, sizes), "effective_n": sum(sizes)}
    if figures[0].kind != "rate":
        fields |= {"value": fmean(values), "variance": variance(values) / len(values), "effective_n": len(values)}
        return figures[0].model_copy(update={**fields, "kind": "mean"})
    return figures[0].model_copy(update=fields)


def _yardsticks(stake: Stake, new: Measurement, pair: RecordPair) -> list[Measurement]:
    """The baseline's groups that are large enough to be one, or else its overall figure."""
    groups = [old for old in _groups_beside(new, pair.before) if None not in old.group and (old.n or 0) >= TINY]
    if rule := stake.rule:
        groups = [old for old in groups if not is_too_small(rule, old)]
    overall = pair.before.measurements.get(new.key._replace(by=(), group=()))
    if not groups and overall and overall.value is not None:
        return [overall]
    return groups


def _tolerance(stake: Stake, yardstick: Measurement) -> float:
    if stake.rule and stake.bound == "max_regression" and stake.figure.formula is None:
        return stake.limit
    return CLEAR_SHARE * gross_harm(yardstick)


def _is_worse(old: Measurement, new: Measurement, sign: int, margin: float, threshold: float, pair: RecordPair) -> bool:
    amount = sign * ((new.value or 0.0) - (old.value or 0.0))
    if not exceeds(amount, margin):
        return False
    before, after = SampleEstimate.of(old), SampleEstimate.of(new)
    contrast = unpaired(before, after) if before and after else None
    if contrast is None:
        return (new.n or 0) >= TINY and amount > gross_harm(old)
    return contrast.p_moved(sign) <= threshold or is_beyond_spread(old, new, pair, margin, tests=1)
