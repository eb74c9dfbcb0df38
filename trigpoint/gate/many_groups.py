"""The notice `many-groups`: a harm that is spread over groups too small for any one of them to show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean, variance

from trigpoint.core.decision import Notice
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.policy import Action
from trigpoint.core.wording import listed, number, subject_words
from trigpoint.diff.pair import RecordPair
from trigpoint.gate.findings import exceeds
from trigpoint.gate.notices import notice, sentences
from trigpoint.gate.stakes import Stake
from trigpoint.gate.thresholds import NO_RULE_SHARE, item_deviation, level
from trigpoint.stats.direction import worse_signs

FEWEST_GROUPS = 10


def harm_across_groups(pair: RecordPair, check: str, stakes: Sequence[Stake]) -> Iterator[Notice]:
    """If the groups' average worsening is beyond a rule's tolerance, then so is that of at least one of them.

    Each group's change is one observation of a t test, so neither their sizes nor a change in their mix enters.
    """
    by_rule: dict[tuple[str | None, Key], list[Stake]] = defaultdict(list)
    for stake in filter(_is_averaged, stakes):
        by_rule[stake.rule_id, stake.figure.key._replace(group=())].append(stake)
    splits = [split for split in by_rule.values() if len(split) >= FEWEST_GROUPS]
    threshold = level(pair, check, NO_RULE_SHARE, len(splits))
    harmed = [split for split in splits if _p_beyond_tolerance(split) <= threshold]
    if harmed:
        holds = any(split[0].rule and split[0].rule.action != "investigate" for split in harmed)
        raised: Action = "open-review" if holds else "investigate"
        message = (
            f'The groups of "{check}" got worse together, by more than the tolerance, though few show it alone. '
            f"{sentences([_words(split) for split in harmed])}"
        )
        yield notice("many-groups", check, raised, message)


def _is_averaged(stake: Stake) -> bool:
    """A group that breaches has its own finding. One that passes stays in, or the average would lean to harm."""
    if stake.rule is None or stake.rule.max_regression is None or stake.bound != "max_regression" or not stake.old:
        return False
    breaches = stake.decided and (stake.overshoot(stake.figure.value or 0.0) or 0.0) > 0
    return bool(stake.figure.group) and _is_plain_mean(stake.figure) and not breaches


def _is_plain_mean(figure: Measurement) -> bool:
    """Any other figure is biased in a small group, and many groups would make that bias significant."""
    is_mean = figure.kind in ("rate", "mean") and (figure.basis is None or figure.basis.statistic == "mean")
    return is_mean and figure.formula is None and figure.better in ("higher", "lower", None)


def _changes(split: Sequence[Stake]) -> list[float]:
    return [(stake.figure.value or 0.0) - (stake.old.value or 0.0) for stake in split if stake.old]


def _p_beyond_tolerance(split: Sequence[Stake]) -> float:
    from scipy.special import stdtr  # slow to import

    changes, tolerance = _changes(split), split[0].limit
    signs = worse_signs(split[0].figure)
    worsening = max(sign * fmean(changes) for sign in signs)
    if not exceeds(worsening, tolerance):
        return 1.0
    # Tiny groups can all miss a rare outcome, and so agree far better than chance allows.
    sampling = fmean(_sampling_variance(stake.old, stake.figure) for stake in split if stake.old)
    error = sqrt(max(variance(changes), sampling) / len(changes))
    return len(signs) * float(stdtr(len(changes) - 1, (tolerance - worsening) / error)) if error else 0.0


def _sampling_variance(old: Measurement, new: Measurement) -> float:
    """Of one group's change, if its two samples are alike and independent."""
    sizes = [max(old.size, 1), max(new.size, 1)]
    if new.kind == "rate":
        rate = fmean([old.value or 0.0, new.value or 0.0], sizes)
        of_one_item = rate * (1 - rate)
    else:
        of_one_item = max(item_deviation(old), item_deviation(new)) ** 2
    return of_one_item * sum(1 / size for size in sizes)


def _words(split: Sequence[Stake]) -> str:
    figure, change = split[0].figure, fmean(_changes(split))
    return (
        f"over {len(split):,} groups by {listed(figure.by)}, the {subject_words(figure.metric, (), (), figure.of)} "
        f"{'fell' if change < 0 else 'rose'} by {number(abs(change))} on average, "
        f"against a tolerance of {number(split[0].limit)}"
    )
