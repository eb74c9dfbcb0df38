"""What the gate calls a gross harm or a tiny group, and the share of `alpha` that each of its alarms may spend."""

import math

from trigpoint.core.measurement import Measurement
from trigpoint.core.running_costs import RUNNING_COSTS
from trigpoint.diff.budgets import alpha_of
from trigpoint.diff.pair import RecordPair

GROSS = 0.25
"""A gross harm to a figure that runs from 0 to 1. It is half the largest standard deviation that such items have."""
CLEAR_SHARE = 0.2
"""With no rule to give a tolerance, a worsening is clear from this share of a gross harm."""
TINY = 20
"""On rolling data, a group with fewer samples than this may be in one window and not in the next."""
MATERIAL_LOSS = 0.15
"""The share of a group's or a label's rows, or of their weight, that must be missing where no account shows it."""

# The shares add up to 1. A notice also needs a large effect, so it spends less than its share.
REGRESSION_SHARE = 0.7
GROWN_LOSS_SHARE = 0.04
THINNED_LABEL_SHARE = 0.09
THINNED_GROUP_SHARE = 0.06
FILTER_SHARE = 0.005
WEIGHT_SHARE = 0.005
SHRUNK_GROUP_SHARE = 0.02
NEW_GROUP_SHARE = 0.02
NO_RULE_SHARE = 0.03
"""In a check that has rules, `many-groups` spends it."""
SPREAD_SHARE = 0.03

MET_BY_A_COIN = ("adjusted_impact_ratio", "calibration_gap", "ece", "observed_to_expected")
"""A model with no skill does well on these, as on any comparison of groups, so a rule on one guards no quality."""
LOW_WHEN_FEW = ("ece",)
"""What chance could show is taken off these, so a small group's value is low whatever the model is."""

_UNBOUNDED = ("mae", "rmse", "mean_error", "mean_prediction", "log_loss", "mean_cost", *RUNNING_COSTS)


def level(pair: RecordPair, check: str, share: float, tests: int) -> float:
    """The p-value under which one of a check's `tests` raises an alarm that has this `share` (Bonferroni)."""
    return alpha_of(pair, check) * share / max(1, len(pair.comparability)) / max(1, tests)


def runs_from_0_to_1(figure: Measurement) -> bool:
    """Whether it is a rate, a score, or a comparison of those."""
    metrics = figure.formula.metrics if figure.formula else (figure.metric,)
    if figure.kind == "count" or any(metric in _UNBOUNDED for metric in metrics):
        return False
    return 0 <= (figure.value or 0.0) <= 1


def item_deviation(figure: Measurement) -> float:
    """The standard deviation of one item behind a mean; 0 where the figure has no variance."""
    return math.sqrt((figure.variance or 0.0) * figure.size)


def gross_harm(figure: Measurement) -> float:
    """In the figure's own units. With no fixed scale: half an item's deviation, and at least a quarter of the value."""
    if runs_from_0_to_1(figure) or (figure.formula and figure.formula.is_ratio):
        return GROSS
    return max(item_deviation(figure) / 2, GROSS * abs(figure.value or 0.0)) or GROSS
