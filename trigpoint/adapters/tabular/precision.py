"""Average precision: the area under one group's precision-recall curve, taken in steps as scikit-learn does."""

import numpy as np

from trigpoint.adapters.tabular.influences import AMPLE_ROWS, INFLUENCE, size_by_rarer_label
from trigpoint.adapters.tabular.ranking import Ranked, dot
from trigpoint.core import estimates
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.stats.bounds import Vector
from trigpoint.stats.clusters import unbiased


def average_precision(subject: Subject, rows: Ranked) -> tuple[Measurement, Vector]:
    """Also each row's influence on it."""
    n = len(rows.score)
    if not n or not all(weights.any() for weights, _ in rows.sides):
        reason = "it takes rows with each label" if n else "no row has a label"
        return estimates.undefined(subject, reason, better="higher", n=n), np.zeros(n)
    (negatives, negative_squares), (positives, positive_squares) = rows.sides
    recall = positives / positives.sum()
    selected = _from_the_top(negatives + positives)
    selected[selected == 0] = 1
    precision = _from_the_top(positives) / selected
    value = min(1.0, dot(recall, precision))

    # A row counts in the precision at its own score and at every lower one.
    of_negative = -np.cumsum(recall * precision / selected)
    of_positive = np.cumsum(recall * (1 - precision) / selected) + (precision - value) / positives.sum()
    sizes = [float(weights.sum() ** 2 / squares.sum()) for weights, squares in rows.sides]
    correction = unbiased(min(sizes))
    variance = dot(negative_squares, of_negative, of_negative) + dot(positive_squares, of_positive, of_positive)
    variance *= correction**2

    # Few positives show little of their own spread, so it is taken to be at least a rate's (Boyd and others, 2013).
    positive_rows = sizes[1]
    smoothed = (value * positive_rows + 1) / (positive_rows + 2)
    if min(sizes) < AMPLE_ROWS or variance <= 1e-24:
        variance = max(variance, smoothed * (1 - smoothed) / positive_rows)
    total = float(negatives.sum() + positives.sum())
    size = size_by_rarer_label(total**2 / float(negative_squares.sum() + positive_squares.sum()), min(sizes))
    figure = Measurement(
        **dict(subject),
        value=value,
        n=n,
        ci=estimates.wilson(value, smoothed * (1 - smoothed) / variance),
        better="higher",
        kind="mean",
        variance=variance,
        effective_n=None if size == n else size,
        basis=INFLUENCE,
    )
    return figure, rows.spread_out(of_negative, of_positive) * correction


def _from_the_top(weights: Vector) -> Vector:
    """The weight at or above each score."""
    return np.cumsum(weights[::-1])[::-1]
