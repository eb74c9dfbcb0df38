"""Whether the validation and test rows are enough for the rule's `min_n`, which is known before any training."""

from collections import Counter

import numpy as np

from trigpoint.adapters.tabular.definitions import RATES
from trigpoint.core.errors import InputError
from trigpoint.core.measurement import Group
from trigpoint.core.policy import Rule
from trigpoint.core.wording import group_words, listed
from trigpoint.mitigation.goal import Goal, disparity_named, rates_behind
from trigpoint.mitigation.partitions import Partition, Partitions

_LABEL_OF = {"tn": 0, "fp": 0, "fn": 1, "tp": 1}


def check_group_sizes(goal: Goal, partitions: Partitions) -> list[str]:
    """Refuse rows on which the rule could not be judged, or not for a group at fault. Returns notes on the others."""
    rule = goal.rule
    if rule.min_n is None:
        return []
    needed = 2 if disparity_named(rule.metric) else 1
    notes = []
    for name, part in (("validation", partitions.validation), ("test", partitions.test)):
        sizes = _largest_denominators(rule, part)
        small = sorted((group for group, size in sizes.items() if size < rule.min_n), key=group_words)
        missed = [group for group in (rule.group, *goal.at_fault) if group and sizes[group] < rule.min_n]
        if missed or len(sizes) - len(small) < needed:
            counts = [f"{sizes[group]:,} for {group_words(group)}" for group in dict.fromkeys(missed or small)]
            raise InputError(
                f"The rule's min_n is {rule.min_n:,}, and the {name} rows can give it at most {listed(counts)}, so no "
                f"model could be judged. Give more rows, as with --{name} FILE, or state a rule with --metric."
            )
        if small:
            names = listed([group_words(group) for group in small])
            notes.append(f"Under the rule's min_n of {rule.min_n:,} in the {name} rows, so not judged: {names}.")
    return notes


def _largest_denominators(rule: Rule, part: Partition) -> Counter[Group]:
    """For each group, the most that the rule's smallest denominator can be, whatever a model decides."""
    groups = list(zip(*(part.groups[name] for name in rule.by), strict=True))
    by_rate = []
    for rate in rates_behind(rule):
        labels = [_LABEL_OF[state] for state in RATES[rate].among if state in _LABEL_OF]
        by_rate.append(Counter(groups[at] for at in np.flatnonzero(np.isin(part.labels, labels))))
    return Counter({group: min(sizes[group] for sizes in by_rate) for group in set(groups) if None not in group})
