"""Deterministic thresholds: one that fits a budget, or one for each group that balances a rate within it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def cuts_of(scores: Vector) -> tuple[Vector, NDArray[np.int64]]:
    """The thresholds that select different rows, from nobody to everybody, and the first that selects each row."""
    values, place = np.unique(-scores, return_inverse=True)
    return np.concatenate([[np.nextafter(-values[0], np.inf)], -values]), place + 1


def within_budget(scores: Vector, share: float) -> float:
    """The lowest threshold that selects at most this share. Equal scores are never parted."""
    cuts, place = cuts_of(scores)
    return float(cuts[np.searchsorted(np.cumsum(np.bincount(place)), share * len(scores) + 1e-9, side="right") - 1])


class _Curve:
    """One group's rate as its threshold falls, made never to fall. Precision falls by nature, so it is negated."""

    def __init__(self, scores: Vector, labels: NDArray[Any], weights: Vector, rate: str) -> None:
        self.cuts, place = cuts_of(scores)
        self.selected = np.cumsum(np.bincount(place))
        tp, fp = (np.cumsum(np.bincount(place, np.where(labels == label, weights, 0))) for label in (1, 0))
        with np.errstate(all="ignore"):
            if rate == "ppv":
                precision = np.nan_to_num(tp / (tp + fp), nan=1.0)
                self.rates = -np.maximum.accumulate(precision[::-1])[::-1]
            elif rate == "npv":
                left = fp[-1] - fp
                self.rates = np.maximum.accumulate(np.nan_to_num(left / (left + tp[-1] - tp), nan=1.0))
            else:
                counted = {"selection_rate": tp + fp, "tpr": tp, "fpr": fp}[rate]
                self.rates = counted / counted[-1]

    def at(self, threshold: float) -> float:
        return float(self.rates[max(0, int(np.searchsorted(-self.cuts, -threshold, side="right")) - 1)])

    def reaching(self, level: float) -> int:
        """The highest threshold with the highest rate that does not exceed the level."""
        last = max(0, int(np.searchsorted(self.rates, level, side="right")) - 1)
        return int(np.searchsorted(self.rates, self.rates[last]))


def balanced(scores: Vector, rows: Any, rate: str, share: float, strength: float) -> tuple[float, dict[int, float]]:
    """A threshold for rows of no group, and each group's. `strength` is the part of the gap in `rate` to close."""
    common = within_budget(scores, share)
    curves = {}
    for group in np.unique(rows.groups[rows.groups >= 0]).tolist():
        own = rows.groups == group
        curve = _Curve(scores[own], rows.y[own], rows.weights[own], rate)
        if np.isfinite(curve.rates).all():
            curves[group] = curve
    others = int(((scores >= common) & ~np.isin(rows.groups, list(curves))).sum())

    def places(level: float) -> dict[int, int]:
        return {group: curve.reaching(level + (1 - strength) * curve.at(common)) for group, curve in curves.items()}

    low, high = -3.0, 3.0
    for _ in range(50):
        middle = (low + high) / 2
        selected = others + sum(curves[group].selected[place] for group, place in places(middle).items())
        if selected <= share * len(scores) + 1e-9:
            low = middle
        else:
            high = middle
    return common, {group: float(curves[group].cuts[place]) for group, place in places(low).items()}
