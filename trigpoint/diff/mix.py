"""An overall rate can move because the groups did, or only because there are now more of some than of others."""

from collections.abc import Iterator
from typing import NamedTuple

from trigpoint.core.comparison import MixSplit
from trigpoint.core.measurement import Group, Measurement
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.stats.contrasts import same_value


class _Part(NamedTuple):
    """One group's share of an overall figure's denominator, and its own value."""

    share: float
    value: float


def mix_splits(pair: RecordPair) -> Iterator[MixSplit]:
    """Kitagawa's decomposition of each overall rate or mean that was measured on new items, by each attribute."""
    groupings = dict.fromkeys((key.check, key.by) for key in pair.after.measurements if key.group)
    for key, new in pair.after.measurements.items():
        old = pair.before.measurements.get(key)
        if old is None or key.by or new.kind not in ("rate", "mean"):
            continue
        if not pair.is_comparable(new) or pair.comparability[key.check].can_pair:
            continue
        for by in (by for check, by in groupings if check == key.check):
            before, after = _parts(old, pair.before, by), _parts(new, pair.after, by)
            if before and after:
                # A group that only one record has cannot have changed within itself, so it is all mix.
                in_both = [(before[group], after[group]) for group in before if group in after]
                within = sum((was.share + now.share) / 2 * (now.value - was.value) for was, now in in_both)
                total = _average(after) - _average(before)
                yield MixSplit(check=key.check, metric=key.metric, by=by, of=new.of, mix=total - within, within=within)


def _parts(overall: Measurement, index: MeasurementIndex, by: tuple[str, ...]) -> dict[Group, _Part]:
    """Nothing, unless the overall figure is the average of its groups."""
    groups = index.operands(overall.key._replace(by=by)).get(overall.metric, {})
    values = {group: each.value for group, each in groups.items() if group and each.value is not None}
    weights = {group: groups[group].weight or groups[group].n or 0 for group in values}
    total = sum(weights.values())
    if overall.value is None or not total:
        return {}
    parts = {group: _Part(weights[group] / total, value) for group, value in values.items()}
    return parts if same_value(_average(parts), overall.value) else {}


def _average(parts: dict[Group, _Part]) -> float:
    return sum(part.share * part.value for part in parts.values())
