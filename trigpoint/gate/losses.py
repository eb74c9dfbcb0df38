"""The losses of items that chance does not explain. Whether one matters to a figure is for `worst_case` to say."""

from collections.abc import Iterator
from dataclasses import dataclass

from trigpoint.core.coverage import LossCause
from trigpoint.core.measurement import Key
from trigpoint.core.record import CheckRecord
from trigpoint.core.wording import group_words, plural
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate.accounts import Account, InferredAccount, Place, Tally, account_of
from trigpoint.gate.thresholds import DELETED_ROWS_SHARE, GROWN_LOSS_SHARE, TINY, level
from trigpoint.stats.significance import fisher_test

USUAL_LOSS: dict[LossCause, float] = {"no_label": 0.5, "no_group": 0.5}
"""With no baseline, the share that may be lost for a cause that the model has no part in."""
USUAL_OTHER_LOSS = 0.1
DELETED_IN_ONE_GROUP = 0.15
"""The share of a label's rows that must be missing from a group, when the other groups have kept theirs."""
DELETED_EVERYWHERE = 1 / 3
"""The same when they have not, which a change in the base rate explains as well."""

_CAUSE_WORDS: dict[LossCause, str] = {
    "no_prediction": "no prediction",
    "no_label": "no label",
    "no_group": "no group",
    "no_id": "no id",
    "no_weight": "no weight",
    "skipped": "no score",
}
_POSITIVES = ("fn", "tp")
_NEGATIVES = ("tn", "fp")
_LABEL_WORDS = {frozenset(_POSITIVES): "positive ", frozenset(_NEGATIVES): "negative "}


@dataclass(frozen=True)
class Loss:
    """Items that are missing from a place."""

    place: Place
    cause: LossCause | None
    """None for rows that never reached the file."""
    excess: float
    """How many more than the baseline's share of them would be."""
    kept: int
    """How many of their kind were not lost for this cause."""
    words: str
    """Who is missing, as a clause."""


def grown_losses(pair: RecordPair, name: str) -> Iterator[Loss]:
    """Those that are a larger share than in the baseline, by more than chance."""
    check = pair.new.checks[name]
    now = account_of(name, check, pair.after)
    before = account_of(name, pair.old.checks[name], pair.before)
    same_items = pair.comparability[name].same_items
    losses = list(now.losses())
    threshold = level(pair, GROWN_LOSS_SHARE, len(losses))

    def p_grown(place: Place, cause: LossCause) -> float:
        new = now.tally(place, cause)
        return fisher_test(*new, *_earlier_tally(before, place, cause, new, same_items=same_items))

    for place, cause in losses:
        new = now.tally(place, cause)
        old = _earlier_tally(before, place, cause, new, same_items=same_items)
        if new.share <= old.share:
            continue
        grown = p_grown(place, cause) <= threshold
        if cause != "no_group" and place.group:
            p_overall = p_grown(place.overall, cause)
            if isinstance(before, InferredAccount) and p_overall > 0.5:
                grown = False  # the baseline's losses may have been in this group as well
            elif new.of >= TINY and p_overall <= threshold:
                grown = True  # a loss that is spread thinly shows only in the total
        if same_items and not old.lost and not before.ever_lost(cause):
            grown = True  # these very items were all counted before
        if grown:
            excess = (new.lost - old.share * new.of) / (1 - old.share)
            words = f"{_lost_words(check, place, cause, new)}, against {old.share:.1%} in the baseline"
            yield Loss(place, cause, excess, new.of - new.lost, words)


def _earlier_tally(before: Account, place: Place, cause: LossCause, new: Tally, *, same_items: bool) -> Tally:
    if isinstance(before, InferredAccount) and cause == "skipped" and same_items:
        return Tally(max(0, new.of - before.counted(place)), new.of)
    tally = before.tally(place, cause)
    return tally if tally.of else before.tally(place.overall, cause)


def large_losses(name: str, check: CheckRecord, index: MeasurementIndex) -> Iterator[Loss]:
    """For a check that has no baseline to say what is usual."""
    account = account_of(name, check, index)
    for place, cause in account.losses():
        tally = account.tally(place, cause)
        is_tiny_group = bool(place.group) and tally.of < TINY
        if tally.share > USUAL_LOSS.get(cause, USUAL_OTHER_LOSS) and not is_tiny_group:
            yield Loss(place, cause, tally.lost, tally.of - tally.lost, _lost_words(check, place, cause, tally))


def deleted_rows(pair: RecordPair, name: str) -> Iterator[Loss]:
    """Rows that were removed upstream are in no account, but they leave a group with far fewer of one label."""
    if pair.comparability[name].same_items or pair.comparability[name].obstacles:
        return
    keys = [each.key for each in pair.after.of_metric(name, "tpr") if not each.of and None not in each.group]
    threshold = level(pair, DELETED_ROWS_SHARE, 2 * len(keys))
    for key in keys:
        for states, metrics in ((_POSITIVES, ("tpr", "fpr")), (_NEGATIVES, ("fpr", "tpr"))):
            own = _label_counts(pair, key, metrics)
            missing = _missing_share(*own)
            if missing < DELETED_IN_ONE_GROUP:
                continue
            everyone = _label_counts(pair, key._replace(by=(), group=()), metrics)
            others = [total - part for total, part in zip(everyone, own, strict=True)]
            stands_out = bool(key.group) and _missing_share(*others) < missing / 2
            was, was_other, now, now_other = own
            p = fisher_test(was, was + was_other, now, now + now_other)
            if p <= threshold and (stands_out or missing >= DELETED_EVERYWHERE):
                place = Place(key.by, key.group, states)
                expected = was * now_other / was_other
                words = (
                    f"there are {_items_words(now, 'row', place)}, where the baseline's balance of labels would give "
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


def _lost_words(check: CheckRecord, place: Place, cause: LossCause, tally: Tally) -> str:
    unit = check.coverage.unit if check.coverage else "row"
    lacking = _CAUSE_WORDS[cause]
    if cause == "no_group":
        lacking = "no " + " or ".join(name for name, value in zip(place.by, place.group, strict=True) if value is None)
    if None in place.group:
        place = place.overall
    verb = "has" if tally.lost == 1 else "have"
    return f"{tally.lost:,} of {_items_words(tally.of, unit, place)} {verb} {lacking} ({tally.share:.1%})"


def _items_words(count: int, unit: str, place: Place) -> str:
    """Such as "8,000 positive rows of race = B"."""
    words = plural(count, _LABEL_WORDS.get(frozenset(place.states), "") + unit)
    if place.group:
        values = zip(place.by, place.group, strict=True)
        words += " of " + ", ".join(f"{name} = {group_words([value])}" for name, value in values)
    return words
