"""What the search maximises: quality, less a price for the risk that the rule fails on new rows.

This only steers and ranks. Whether a candidate meets the rule is decided outside, by the gate's own code.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

TN, FP, FN, TP = range(4)
_DRAWS = 2000


@dataclass(frozen=True)
class Objective:
    """A rule over group indices. Each of `rates` is the states in its numerator, then those in its denominator."""

    rates: dict[str, list[list[int]]]
    op: str
    complement: bool
    groups: int
    only: int | None
    reference: int | None
    floor: float | None
    ceiling: float | None
    min_n: int
    quality: str
    caution: float

    @property
    def slack(self) -> float:
        """About how far the rule lets groups be apart, as a difference of rates."""
        bounds = [bound for bound in (self.floor, self.ceiling) if bound is not None]
        if self.op == "level":
            return 0.05
        if "ratio" in self.op:
            room = min(abs(bound - 1) for bound in bounds) / 4
        else:
            room = min(abs(bound) for bound in bounds)
        return float(np.clip(room, 0.002, 0.2))

    def appraise(self, rows: Any, decisions: NDArray[Any]) -> dict[str, float]:
        """`rows` has labels, groups and weights. A group's index is -1 where a row has none."""
        states = 2 * rows.y + decisions
        quality = _quality(self.quality, np.bincount(states, rows.weights, 4))
        known = rows.groups >= 0
        cell, weights = 4 * rows.groups[known] + states[known], rows.weights[known]
        counts, sums, squares = (
            np.bincount(cell, amount, 4 * self.groups).reshape(-1, 4) for amount in (None, weights, weights**2)
        )
        noise = np.random.RandomState(0).standard_normal((len(self.rates), _DRAWS, self.groups))
        noise[:, 0] = 0
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            misses = []
            for (hits, among), shake in zip(self.rates.values(), noise, strict=True):
                total = sums[:, among].sum(axis=1)
                rate, size = sums[:, hits].sum(axis=1) / total, total**2 / squares[:, among].sum(axis=1)
                rate[counts[:, among].sum(axis=1) < self.min_n] = np.nan
                smoothed = (rate * size + 1) / (size + 2)
                # Twice the variance: these rows are one sample, and new rows are another.
                drawn = np.clip(rate + shake * np.sqrt(2 * smoothed * (1 - smoothed) / size), 0, 1)
                if self.complement:
                    drawn = 1 - drawn
                misses.append(self._miss(drawn))
        miss = np.nan_to_num(np.max(misses, axis=0), nan=1.0, posinf=1.0)
        risk = float(np.mean(miss[1:] > 0))
        worth = quality - self.caution * risk
        penalty = 0.05 + min(miss[0], 1.0) if miss[0] > 0 else 0.0
        return {"quality": quality, "risk": risk, "objective": worth - penalty}

    def _miss(self, rates: NDArray[Any]) -> NDArray[Any]:
        """For each draw, how far the worst figure is past a bound."""
        low, high = np.nanmin(rates, axis=1, keepdims=True), np.nanmax(rates, axis=1, keepdims=True)
        reference = low if self.reference is None else rates[:, [self.reference]]
        figures = {
            "gap": high - low,
            "min_ratio": low / high,
            "ratio_to_highest": rates / high,
            "difference": rates - reference,
            "ratio": rates / reference,
            "level": rates,
        }[self.op]
        if self.only is not None:
            figures = figures[:, [self.only]]
        past = []
        if self.floor is not None:
            past.append(self.floor - figures)
        if self.ceiling is not None:
            past.append(figures - self.ceiling)
        return np.asarray(np.nanmax(np.max(past, axis=0), axis=1))


def _quality(name: str, sums: NDArray[Any]) -> float:
    tn, fp, fn, tp = sums.tolist()
    if name == "f1":
        return float(2 * tp / (2 * tp + fp + fn)) if tp else 0.0
    if name == "balanced_accuracy":
        return float(tp / (tp + fn) + tn / (tn + fp)) / 2
    return float((tp + tn) / sums.sum())
