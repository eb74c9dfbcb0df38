"""Weighted means over the rows of each group: scores, and a regression's errors and predictions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trigpoint.adapters.tabular.influences import INFLUENCE
from trigpoint.adapters.tabular.sampling import FEWER_SUMS, SUMS_OF_ROWS, Sampling
from trigpoint.adapters.tabular.splits import Split
from trigpoint.core import estimates
from trigpoint.core.measurement import Basis, Better, Measurement, Subject
from trigpoint.stats.bounds import Vector
from trigpoint.stats.clusters import clustered_mean, unbiased


class Mean(NamedTuple):
    """A metric that is the mean of a number on each row, or the root of that mean."""

    metric: str
    better: Better
    basis: Basis
    unseen_step: float = 0.0
    """How far a row of a kind that a group happens to lack would be from the others."""

    @property
    def rooted(self) -> bool:
        return self.basis.statistic == "root_mean_square"


MEAN_SCORE = Mean("mean_score", None, Basis(series="score"))


def group_means(
    check: str,
    mean: Mean,
    sampling: Sampling,
    splits: Sequence[Split],
    values: Vector,
    own_weights: Vector | None = None,
) -> Iterator[Measurement]:
    """The mean of `values`, leaving out NaN, with the variance of a ratio estimator. Unweighted, that is s²/n.

    `own_weights` multiply the table's.
    """
    entries = sampling.table.entries
    known = ~np.isnan(values)
    weights = sampling.weights if own_weights is None else sampling.weights * own_weights
    is_weighted = entries.weight is not None or own_weights is not None
    if not known.all():
        weights, values = weights * known, np.where(known, values, 0.0)
    stratum_sums = np.zeros((len(sampling.table.strata), 4))
    for block in sampling.blocks:
        weight = weights[block.rows]
        parts = (known[block.rows], weight, weight**2, weight * values[block.rows])
        stratum_sums[block.strata] = np.column_stack([block.sums(part) for part in parts])
    influence, scatter = np.empty(len(values)), np.zeros(len(stratum_sums))
    for split in splits:
        subject = Subject(check=check, metric=mean.metric, by=split.by)
        counts, totals, squares, sums = split.sums(stratum_sums).T
        divisors = np.where(totals > 0, totals, 1)
        means, sizes = sums / divisors, totals**2 / np.where(squares > 0, squares, 1)
        centres = means[split.member]
        scales = (np.array([unbiased(size) for size in sizes]) / divisors)[split.member]
        for block in sampling.blocks:
            part = np.subtract(values[block.rows], block.to_rows(centres), out=influence[block.rows])
            part *= weights[block.rows]
            part *= block.to_rows(scales)
            scatter[block.strata] = block.sums(part**2)
        variances = split.sums(scatter) + (mean.unseen_step / sizes.clip(1)) ** 2

        figures = []
        for at, group in enumerate(split.groups):
            own, n = subject.model_copy(update={"group": group}), int(counts[at])
            if not squares[at]:
                reason = "every weight is 0" if n else "no row has a label"
                figures.append(estimates.undefined(own, reason, better=mean.better, n=n))
                continue
            weighting = {}
            if is_weighted:
                weighting = {"weight": float(totals[at]), "effective_n": float(sizes[at])}
            value, variance = float(means[at]), float(variances[at])
            figures.append(
                estimates.estimate(own, value, variance, n, better=mean.better, basis=mean.basis, **weighting)
            )

        if sampling.pairs and mean.basis in (MEAN_SCORE.basis, INFLUENCE):
            # Two rows or more go into each sum, so that no row's score is stored.
            most = SUMS_OF_ROWS if mean == MEAN_SCORE else FEWER_SUMS
            sampling.keep_rows(subject, split, influence, least_rows=2, most=most)
        if clusters := sampling.clusters(split):
            spreads = clusters.of_ratios(clusters.sums(weights * values), clusters.sums(weights))
            figures = list(map(clustered_mean, figures, spreads))
            slopes = [_slope(mean, value) for value in means]
            influences = [spread.influence * slope for spread, slope in zip(spreads, slopes, strict=True)]
            if mean.metric != "mean_prediction":  # which is never paired
                sampling.keep_clusters(subject, split, influences)
        yield from map(_root, figures) if mean.rooted else figures


def regression_figures(check: str, sampling: Sampling, splits: Sequence[Split]) -> Iterator[Measurement]:
    estimate, target = sampling.table.entries.output, sampling.table.entries.target
    assert estimate is not None
    yield from group_means(check, Mean("mean_prediction", None, Basis(series="prediction")), sampling, splits, estimate)
    if target is None:
        return
    errors = estimate - target
    yield from group_means(check, Mean("mean_error", 0.0, Basis(series="error")), sampling, splits, errors)
    yield from group_means(
        check, Mean("mae", "lower", Basis(series="absolute error")), sampling, splits, np.abs(errors)
    )
    rmse = Mean("rmse", "lower", Basis(series="error", statistic="root_mean_square"))
    yield from group_means(check, rmse, sampling, splits, errors**2)


def _slope(mean: Mean, value: float) -> float:
    """Of the metric against the mean behind it."""
    if mean.rooted and value > 0:
        return 0.5 / math.sqrt(value)
    return 1.0


def _root(squared: Measurement) -> Measurement:
    if squared.value is None:
        return squared
    spread = squared.variance and squared.variance / (4 * squared.value)
    ci = squared.ci and tuple(end and math.sqrt(max(0.0, end)) for end in squared.ci)
    return squared.model_copy(update={"value": math.sqrt(squared.value), "variance": spread, "ci": ci})
