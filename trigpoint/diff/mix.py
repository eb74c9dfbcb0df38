"""An overall rate can move because the groups did, or only because there are now more of some than of others."""

from collections.abc import Iterator, Mapping

from trigpoint.core.comparison import MixSplit
from trigpoint.core.measurement import Group, Measurement
from trigpoint.diff.pair import RecordPair
from trigpoint.stats.contrasts import same_value


def mix_splits(pair: RecordPair) -> Iterator[MixSplit]:
    before, after = pair.before, pair.after
    splits = dict.fromkeys((key.check, key.by) for key in after.measurements if key.group)
    for key, new in after.measurements.items():
        stand = pair.comparability.get(key.check)
        if key.by or new.kind not in ("rate", "mean") or stand is None or key not in before.measurements:
            continue
        if stand.same_items or stand.added or stand.obstacles or pair.method_moved(new):
            continue
        for by in (by for check, by in splits if check == key.check):
            was = _shares(before.measurements[key], before.operands(key._replace(by=by)).get(key.metric, {}))
            now = _shares(new, after.operands(key._replace(by=by)).get(key.metric, {}))
            if was and now:
                # A group that only one record has cannot have changed within itself, so it is all mix.
                both = [(was[group], now[group]) for group in was if group in now]
                within = sum((old[0] + new[0]) / 2 * (new[1] - old[1]) for old, new in both)
                total = sum(share * value for share, value in now.values()) - sum(a * b for a, b in was.values())
                yield MixSplit(check=key.check, metric=key.metric, by=by, of=new.of, mix=total - within, within=within)


def _shares(overall: Measurement, groups: Mapping[Group, Measurement]) -> dict[Group, tuple[float, float]]:
    """Each group's share of the denominator and its value; nothing unless the overall figure is their average."""
    parts = {
        group: (each.weight or each.n or 0, each.value)
        for group, each in groups.items()
        if group and each.value is not None
    }
    total = sum(weight for weight, _ in parts.values())
    if overall.value is None or not total:
        return {}
    shares = {group: (weight / total, value) for group, (weight, value) in parts.items()}
    return shares if same_value(sum(share * value for share, value in shares.values()), overall.value) else {}
