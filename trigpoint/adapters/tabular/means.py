"""Weighted means over the rows of each group: a regression's errors and predictions."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.splits import Split
from trigpoint.core import estimates
from trigpoint.core.measurement import Basis, Better, Measurement, Subject
from trigpoint.datasets.table import Table


def group_means(
    check: str,
    metric: str,
    table: Table,
    splits: Sequence[Split],
    values: NDArray[np.float64],
    better: Better,
    series: str,
) -> Iterator[Measurement]:
    """The mean of `values`, leaving out NaN, with the variance of a ratio estimator. Unweighted, that is s²/n."""
    known = ~np.isnan(values)
    stratum = table.entries.stratum[known]
    weighted = table.entries.weight is not None
    weights = np.ones(len(stratum)) if table.entries.weight is None else table.entries.weight[known]
    values = values[known]
    for split in splits:
        member, size = split.member[stratum], len(split.groups)
        counts, totals, squares = (np.bincount(member, part, size) for part in (None, weights, weights**2))
        means = np.bincount(member, weights * values, size) / np.where(totals > 0, totals, 1)
        scatter = np.bincount(member, (weights * (values - means[member])) ** 2, size)
        for at, group in enumerate(split.groups):
            subject, n = Subject(check=check, metric=metric, by=split.by, group=group), int(counts[at])
            if not squares[at]:
                reason = "every weight is 0" if n else "no row has a label"
                yield estimates.undefined(subject, reason, better=better, n=n)
                continue
            effective = float(totals[at] ** 2 / squares[at])
            variance = None
            if effective >= 2:
                variance = float(scatter[at] / totals[at] ** 2) * effective / (effective - 1)
            weighting = {"weight": float(totals[at]), "effective_n": effective} if weighted else {}
            basis = Basis(series=series)
            yield estimates.estimate(subject, float(means[at]), variance, n, better=better, basis=basis, **weighting)


def regression_figures(check: str, table: Table, splits: Sequence[Split]) -> Iterator[Measurement]:
    estimate, target = table.entries.output, table.entries.target
    assert estimate is not None
    yield from group_means(check, "mean_prediction", table, splits, estimate, None, "prediction")
    if target is not None:
        errors = estimate - target
        yield from group_means(check, "mean_error", table, splits, errors, 0.0, "error")
        yield from group_means(check, "mae", table, splits, np.abs(errors), "lower", "absolute error")
        yield from map(_root, group_means(check, "rmse", table, splits, errors**2, "lower", "squared error"))


def _root(squared: Measurement) -> Measurement:
    if squared.value is None:
        return squared
    spread = squared.variance and squared.variance / (4 * squared.value)
    ci = squared.ci and tuple(math.sqrt(max(0.0, end or 0.0)) for end in squared.ci)
    basis = Basis(series="error", statistic="root_mean_square")
    return squared.model_copy(update={"value": math.sqrt(squared.value), "variance": spread, "ci": ci, "basis": basis})
