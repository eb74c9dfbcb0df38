"""An interval for the area under the ROC curve that holds when one label has few rows.

DeLong's variance is taken at the estimate, and shrinks with it as the area nears 1: a lucky sample looks precise.
Here, as in Wilson's interval for a rate, each end is an area from which the estimate is 1.96 errors away, by the
variance at that end. Hanley and McNeil's formula gives how the variance goes with the area, and DeLong's its scale.
"""

from trigpoint.core.intervals import Z95, Bounds

_PRIOR_ROWS = 20
"""DeLong's variance is believed to be under the formula's as far as the rarer label's rows outnumber these."""
_HALVINGS = 45


def _formula_variance(area: float, negatives: float, positives: float) -> float:
    """With both labels taken at their mean size in the numerator, which makes it the same for either label."""
    others = max(0.0, (negatives + positives) / 2 - 1)
    dependence = (1 - area) / (2 - area) + area / (1 + area)
    return area * (1 - area) * (1 + others * dependence) / (negatives * positives)


def auc_interval(area: float, variance: float, negatives: float, positives: float) -> Bounds:
    """The 95% score interval, from DeLong's `variance` and each label's effective size."""
    scale = 1.0
    if (expected := _formula_variance(area, negatives, positives)) > 1e-15:
        scale = variance / expected
    if scale < 1:
        scale += (1 - scale) * _PRIOR_ROWS / (_PRIOR_ROWS + min(negatives, positives))

    def end_towards(outside: float) -> float:
        inside = area
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            if (middle - area) ** 2 <= Z95**2 * scale * _formula_variance(middle, negatives, positives):
                inside = middle
            else:
                outside = middle
        return outside

    return end_towards(0.0), end_towards(1.0)
