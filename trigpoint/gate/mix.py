"""A group whose share of the items fell with a new revision, as it does when its failures are deleted upstream."""

from collections.abc import Iterator, Sequence

from trigpoint.core.measurement import Group
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate.accounts import CountedGroup
from trigpoint.gate.losses import Loss, items_words
from trigpoint.gate.shares import p_share_higher
from trigpoint.gate.stakes import Stake, parts_of
from trigpoint.gate.thin_data import is_new_revision
from trigpoint.gate.thresholds import MATERIAL_LOSS, THINNED_GROUP_SHARE, TINY, level


def thinned_groups(pair: RecordPair, name: str, stakes: Sequence[Stake]) -> Iterator[Loss]:
    """Under the baseline's own revision, a change of mix is taken to be the population's."""
    comparability = pair.comparability[name]
    if comparability.can_pair or comparability.obstacles or not is_new_revision(pair.new, pair, name):
        return
    before, after = _group_sizes(pair.before, name), _group_sizes(pair.after, name)
    places = dict.fromkeys(CountedGroup(part.by, part.group) for part in parts_of(stakes))
    judged = [place for place in places if before.get(place.by, {}).get(place.group, 0) >= TINY]
    threshold = level(pair, name, THINNED_GROUP_SHARE, len(judged))
    coverage = pair.new.checks[name].coverage

    # A group that has come or gone says nothing of the others' sizes.
    in_both = {by: sizes.keys() & after.get(by, {}).keys() for by, sizes in before.items()}
    old_totals = {by: sum(before[by][group] for group in groups) for by, groups in in_both.items()}
    new_totals = {by: sum(after[by][group] for group in groups) for by, groups in in_both.items()}
    for place in judged:
        was, old_total = before[place.by][place.group], old_totals[place.by]
        if place.group not in in_both[place.by] or was == old_total:
            continue
        now, new_total = after[place.by][place.group], new_totals[place.by]
        expected = was * (new_total - now) / (old_total - was)
        is_material = now <= (1 - MATERIAL_LOSS) * expected
        if is_material and p_share_higher(pair, name, was, old_total, now, new_total) <= threshold:
            items = items_words(now, coverage.unit if coverage else "row", place)
            words = f"there are {items}, where the baseline's mix of groups would give {round(expected):,}"
            yield Loss(place, None, expected - now, now, words)


def _group_sizes(index: MeasurementIndex, name: str) -> dict[tuple[str, ...], dict[Group, int]]:
    """By split, each group's count. In a check that has no counts, it is the group's largest denominator."""
    sizes: dict[tuple[str, ...], dict[Group, int]] = {}
    for figure in index.of_metric(name, "count") or index.of_check(name):
        if figure.group and None not in figure.group and figure.formula is None and figure.n:
            split = sizes.setdefault(figure.by, {})
            split[figure.group] = max(figure.n, split.get(figure.group, 0))
    return sizes
