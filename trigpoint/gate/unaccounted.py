"""Losses that no account shows: rows that were deleted upstream, filtered out, or given next to no weight."""

import math
from collections.abc import Iterator, Sequence

from trigpoint.core.details import Details, RowAccount
from trigpoint.core.intervals import tail_of
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.record import CheckRecord
from trigpoint.core.wording import subject_words
from trigpoint.diff.budgets import alpha_of
from trigpoint.diff.pair import RecordPair
from trigpoint.gate.accounts import CountedGroup
from trigpoint.gate.losses import NEGATIVES, POSITIVES, Loss, items_words
from trigpoint.gate.shares import p_share_higher
from trigpoint.gate.stakes import Stake, in_baseline, parts_of
from trigpoint.gate.thin_data import is_new_revision
from trigpoint.gate.thresholds import FILTER_SHARE, MATERIAL_LOSS, THINNED_LABEL_SHARE, TINY, WEIGHT_SHARE, level

BASE_RATE_DRIFT = 0.2
"""Under the baseline's own revision, the share of a label's rows that may go if they go from every group alike."""
IDLE_FILTER = 0.05
"""A filter that took more than this share at the baseline selects from a wider file, whose rest may grow freely."""


def unaccounted_losses(pair: RecordPair, name: str, stakes: Sequence[Stake]) -> Iterator[Loss]:
    """For a check on new items. On the baseline's own items, any of these makes it incomparable."""
    comparability = pair.comparability[name]
    if comparability.same_items or comparability.obstacles:
        return
    parts = list({part.key: part for part in parts_of(stakes)}.values())
    yield from _deleted_rows(pair, name, parts)
    yield from _filtered_rows(pair, name, parts)
    yield from _weightless_rows(pair, name, parts)


def _deleted_rows(pair: RecordPair, name: str, parts: Sequence[Measurement]) -> Iterator[Loss]:
    """A group is left with far fewer rows of one label than its rows of the other would lead one to expect."""
    sizeable = [part for part in parts if max(part.n or 0, (in_baseline(part, pair) or part).n or 0) >= TINY]
    groups = dict.fromkeys((part.by, part.group) for part in sizeable if None not in part.group)
    threshold = level(pair, name, THINNED_LABEL_SHARE, 2 * len(groups))
    is_new = is_new_revision(pair.new, pair, name)
    for by, group in groups:
        for states, metrics in ((POSITIVES, ("tpr", "fpr")), (NEGATIVES, ("fpr", "tpr"))):
            own = _label_counts(pair, Key(name, "", by, group, ()), metrics)
            everyone = _label_counts(pair, Key(name, "", (), (), ()), metrics)
            others = [total - part for total, part in zip(everyone, own, strict=True)]
            missing = _missing_share(*own)
            stands_out = bool(group) and _missing_share(*others) < missing / 2
            if missing < (MATERIAL_LOSS if stands_out or is_new else BASE_RATE_DRIFT):
                continue

            # The whole window is the steadier yardstick. The group's other label tells that from a change of mix.
            was, was_other, now, now_other = own
            p_in_window = p_share_higher(pair, name, was, max(was, sum(everyone[:2])), now, max(now, sum(everyone[2:])))
            p_in_group = p_share_higher(pair, name, was, was + was_other, now, now + now_other)
            if p_in_window <= threshold and p_in_group <= alpha_of(pair, name):
                place = CountedGroup(by, group, states)
                expected = was * now_other / was_other
                words = (
                    f"there are {items_words(now, 'row', place)}, where the baseline's balance of labels would give "
                    f"{round(expected):,}"
                )
                yield Loss(place, None, expected - now, now, words)


def _label_counts(pair: RecordPair, key: Key, metrics: tuple[str, str]) -> list[int]:
    """The denominators of the two metrics in the baseline, and then now."""
    sides = (pair.before, pair.after)
    figures = [side.measurements.get(key._replace(metric=metric)) for side in sides for metric in metrics]
    return [(figure.n or 0) if figure else 0 for figure in figures]


def _missing_share(was: int, was_other: int, now: int, now_other: int) -> float:
    if min(was, was_other, now_other) <= 0:
        return 0.0
    return 1 - (now / now_other) / (was / was_other)


def _filtered_rows(pair: RecordPair, name: str, parts: Sequence[Measurement]) -> Iterator[Loss]:
    """A filter that took next to nothing at the baseline takes far more. Its rows could be of any group."""
    old, new = (_own_rows(record.checks[name]) for record in (pair.old, pair.new))
    if old is None or new is None or not old.read or old.filtered > IDLE_FILTER * old.read:
        return
    p_grown = p_share_higher(pair, name, new.filtered, new.read, old.filtered, old.read)
    if p_grown > level(pair, name, FILTER_SHARE, 1):
        return
    usual = old.filtered / old.read
    words = f"`where` leaves out {new.filtered:,} of {new.read:,} rows, against {usual:.1%} in the baseline"
    for by in dict.fromkeys(part.by for part in parts):
        yield Loss(CountedGroup(by, (None,) * len(by)), None, new.filtered - usual * new.read, new.used, words)


def _own_rows(check: CheckRecord) -> RowAccount | None:
    """Without the rows of other windows, of which a table that grows has ever more."""
    rows = Details.of(check).rows
    if rows is None:
        return None
    others = rows.other_windows
    return rows.model_copy(update={"read": rows.read - others, "filtered": rows.filtered - others})


def _weightless_rows(pair: RecordPair, name: str, parts: Sequence[Measurement]) -> Iterator[Loss]:
    """Such rows lower the mean weight and the effective share of rows alike. A change of units moves only the first."""
    weighed = [(part, figure) for part in parts for figure in _with_weights(part, pair)]
    threshold = level(pair, name, WEIGHT_SHARE, len(weighed))
    for part, new in weighed:
        old = in_baseline(new, pair)
        if old is None or not (old.weight and new.weight and old.n and new.n) or min(old.n, new.n) < TINY:
            continue
        weight_left = (new.weight / new.n) / (old.weight / old.n)
        size_left = (new.size / new.n) / (old.size / old.n)
        missing = 1 - max(weight_left, size_left)
        if missing < MATERIAL_LOSS:
            continue
        error = math.sqrt(max(0.0, 1 / old.size - 1 / old.n) + max(0.0, 1 / new.size - 1 / new.n))
        if error and tail_of(-math.log(weight_left) / error) <= threshold:
            subject = subject_words(new.metric, new.by, new.group, new.of)
            words = f"about {missing:.0%} of the rows behind the {subject} have next to no weight"
            place = CountedGroup(new.by, new.group, metrics=(part.metric,))
            yield Loss(place, None, new.n * missing / (1 - missing), new.n, words)


def _with_weights(part: Measurement, pair: RecordPair) -> list[Measurement]:
    """The figures that give the weight of its rows. One such as AUC keeps none, so others of its group stand in."""
    if part.weight:
        return [part]
    for metrics in (("tpr", "fpr"), ("base_rate",)):
        found = [pair.after.measurements.get(part.key._replace(metric=metric)) for metric in metrics]
        if weighted := [figure for figure in found if figure and figure.weight]:
            return weighted
    return []
