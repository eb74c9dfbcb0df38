"""Whether a plan's fairness rules can all hold, given the groups' base rates.

With unequal base rates, equal selection rates, equal error rates and equal predictive values exclude each other, short
of a perfect or a useless model (Chouldechova 2017; Kleinberg, Mullainathan and Raghavan 2016). Whether bounds with some
slack do is found by search: the two groups whose base rates differ most may each take any true and false positive
rate at which the model has about its present skill, tpr - fpr.
"""

from collections.abc import Sequence

import numpy as np

from trigpoint.core.measurement import Measurement
from trigpoint.core.policy import Rule
from trigpoint.core.wording import group_words

_STEP = 0.01
_LEEWAY = 0.05
_NAMED = {
    "demographic_parity_difference": ("gap", "selection_rate"),
    "statistical_parity_difference": ("gap", "selection_rate"),
    "demographic_parity_ratio": ("ratio", "selection_rate"),
    "equal_opportunity_difference": ("gap", "tpr"),
    "equalized_odds_difference": ("gap", "tpr", "fpr"),
    "predictive_parity_difference": ("gap", "ppv"),
    "impact_ratio": ("ratio", "favoured"),
    "disparate_impact": ("ratio", "favoured"),
}
_SUFFIXES = {"_gap": "gap", "_difference": "gap", "_min_ratio": "ratio", "_ratio": "ratio"}
_FAMILIES = ({"selection_rate", "favoured"}, {"tpr", "fpr", "fnr", "tnr"}, {"ppv", "npv", "fdr", "for"})


def _bounds(rule: Rule) -> list[tuple[str, str, float]]:
    """What the rule asks of two groups: a largest gap or a smallest ratio, of some rates."""
    suffix = next((suffix for suffix in _SUFFIXES if rule.metric.endswith(suffix)), "")
    kind, *rates = _NAMED.get(rule.metric) or (_SUFFIXES.get(suffix, ""), rule.metric.removesuffix(suffix))
    floor, ceiling = rule.floor, rule.ceiling
    if rule.group:
        return []
    if kind == "gap" and ceiling is not None:
        bound = max(abs(floor or 0.0), ceiling)
    elif kind == "ratio" and floor is not None:
        bound = min(floor, 1 / ceiling) if ceiling else floor
    else:
        return []
    return [(kind, rate, bound) for rate in rates if any(rate in family for family in _FAMILIES)]


def conflicting_rules(figures: Sequence[Measurement], rules: Sequence[Rule]) -> str | None:
    """A warning for the first attribute whose rules exclude each other, if there is one."""
    values = {(each.metric, each.by, each.group): each.value for each in figures if not each.of}
    tpr, fpr = values.get(("tpr", (), ())), values.get(("fpr", (), ()))
    complement = any(each.metric == "impact_ratio" and each.formula and each.formula.complement for each in figures)
    for by in dict.fromkeys(rule.by for rule in rules):
        asked = [rule for rule in rules if rule.by == by and _bounds(rule)]
        bounds = [bound for rule in asked for bound in _bounds(rule)]
        bases = [each for each in figures if (each.metric, each.by) == ("base_rate", by) and not each.of]
        known = [
            (each.value, each.group) for each in bases if each.value and each.size >= 20 and None not in each.group
        ]
        families = sum(any(rate in family for _, rate, _ in bounds) for family in _FAMILIES)
        if tpr is None or fpr is None or len(known) < 2 or families < 2:
            continue
        (low, lowest), (high, highest) = min(known), max(known)
        if not _can_hold(bounds, (low, high), tpr - fpr, complement):
            names = list(dict.fromkeys(rule.metric for rule in asked))
            return (
                f"Base rates by {' and '.join(by)} run from {low:.1%} ({group_words(lowest)}) to {high:.1%} "
                f"({group_words(highest)}). At this model's accuracy, no choice of thresholds lets the rules on "
                f"{', '.join(names[:-1])} and {names[-1]} all hold. Decide which matters most, and loosen the others."
            )
    return None


def _can_hold(bounds: list[tuple[str, str, float]], bases: tuple[float, float], skill: float, complement: bool) -> bool:
    fpr, extra = (
        grid.ravel() for grid in np.meshgrid(np.arange(0, 1, _STEP), np.arange(-_LEEWAY, _LEEWAY * 1.1, _STEP))
    )
    tpr = fpr + skill + extra
    fpr, tpr = fpr[(tpr >= 0) & (tpr <= 1)], tpr[(tpr >= 0) & (tpr <= 1)]
    sides = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for base in bases:
            selected = base * tpr + (1 - base) * fpr
            ppv, omitted = base * tpr / selected, base * (1 - tpr) / (1 - selected)
            favoured = 1 - selected if complement else selected
            rates = {"selection_rate": selected, "favoured": favoured}
            rates |= {"tpr": tpr, "fnr": 1 - tpr, "fpr": fpr, "tnr": 1 - fpr}
            sides.append(rates | {"ppv": ppv, "fdr": 1 - ppv, "for": omitted, "npv": 1 - omitted})
    holds = np.ones((len(tpr), len(tpr)), dtype=np.bool_)
    for kind, rate, bound in bounds:
        first, second = sides[0][rate][:, None], sides[1][rate][None, :]
        # Half a step of slack, so that the grid's coarseness raises no warning.
        if kind == "gap":
            holds &= np.abs(first - second) <= bound + _STEP / 2
        else:
            holds &= np.minimum(first, second) + _STEP / 2 >= bound * np.maximum(first, second)
    return bool(holds.any())
