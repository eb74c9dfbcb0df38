"""How good scores are as probabilities: log loss, the Brier score, and the expected calibration error."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.distributions import BINS
from trigpoint.adapters.tabular.influences import INFLUENCE, labelled_weights, row_labels, with_influence, within
from trigpoint.adapters.tabular.means import Mean, group_means
from trigpoint.adapters.tabular.sampling import Sampling, StrataBlock
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split
from trigpoint.core import estimates
from trigpoint.core.intervals import Z95
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.datasets.classes import NONE
from trigpoint.stats.binning import bins_of
from trigpoint.stats.bounds import Vector

_LEAST_CHANCE = float(np.finfo(np.float64).eps)
"""scikit-learn's: a certain and wrong score has a loss of 36, and not an infinite one."""
_BEYOND_CHANCE = 2.0
_BEYOND_DOUBT = 2.4
"""The deviations above its mean that a sum of absolute normal errors exceeds in under 5% and 2.5% of samples."""
_LOSSES: dict[str, tuple[Callable[[Vector], Vector], float]] = {
    "log_loss": (lambda chance: -np.log(np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE)), math.inf),
    "brier": (lambda chance: (1 - chance) ** 2, 1.0),
}
"""A row's loss, from the chance that the model gave to what happened; and the most that it can be."""


def probability_figures(
    check: str, settings: FairnessSettings, sampling: Sampling, splits: Sequence[Split], *, probabilities: bool
) -> Iterator[Measurement]:
    """All three in each group. They are undefined unless the scores are `probabilities`."""
    metrics = settings.built_in("log_loss", "brier", "ece")
    if not probabilities:
        for metric in metrics:
            for split in splits:
                for group in split.groups:
                    subject = Subject(check=check, metric=metric, by=split.by, group=group)
                    yield estimates.undefined(subject, "the scores are not between 0 and 1", better="lower")
        return
    scores, labels = sampling.table.entries.output, row_labels(sampling.table)
    assert scores is not None
    chances = np.where(labels == 1, scores, 1 - scores)
    chances[labels == NONE] = np.nan
    for metric, (loss, most) in _LOSSES.items():
        if metric in metrics:
            figures = group_means(check, Mean(metric, "lower", INFLUENCE), sampling, splits, loss(chances))
            yield from (within(figure, (0.0, most)) for figure in figures)
    del chances
    if "ece" in metrics:
        calibration = _Calibration(sampling, scores, labels)
        for split in splits:
            yield from calibration.errors(check, split)


class _Calibration:
    """The expected calibration error over ten bins of equal width, less what chance alone would show.

    The plain estimate adds up absolute errors, so noise lifts it: 50 perfectly calibrated rows show about 0.16. What
    such rows would exceed in one sample of twenty is therefore taken off, in quadrature, as independent errors add.
    """

    def __init__(self, sampling: Sampling, scores: Vector, labels: NDArray[np.int16]) -> None:
        self.sampling = sampling
        self.weights = labelled_weights(sampling) if NONE in labels else sampling.weights
        self.residuals = labels - scores
        self.bins = bins_of(scores, np.arange(1, BINS) / BINS)
        self.sums = np.concatenate([self._sums(block, scores, labels) for block in sampling.blocks])

    def _sums(self, block: StrataBlock, scores: Vector, labels: NDArray[np.int16]) -> Vector:
        """By stratum, what `_error` takes in each bin."""
        weights, residuals, scores = self.weights[block.rows], self.residuals[block.rows], scores[block.rows]
        squares = weights**2
        by_row = (
            labels[block.rows] != NONE,
            weights,
            squares,
            weights * residuals,
            squares * residuals,
            squares * residuals**2,
            squares * scores * (1 - scores),
        )
        cells = self._cells(block)
        sums = [np.bincount(cells, each, len(block.sizes) * BINS).reshape(-1, BINS) for each in by_row]
        return np.stack(sums, axis=1).astype(np.float64)

    def _cells(self, block: StrataBlock) -> NDArray[np.intp]:
        """Each row's place among the bins of the block's strata."""
        return np.repeat(np.arange(len(block.sizes)) * BINS, block.sizes) + self.bins[block.rows]

    def errors(self, check: str, split: Split) -> list[Measurement]:
        sampling = self.sampling
        effects = np.ones(len(split.groups))
        if clusters := sampling.clusters(split):
            effects = clusters.effects(self.residuals, self.weights)
        found = [
            _error(Subject(check=check, metric="ece", by=split.by, group=group), sums, effect)
            for group, sums, effect in zip(split.groups, split.sums(self.sums), effects.tolist(), strict=True)
        ]
        figures = [figure for figure, _, _ in found]
        if sampling.pairs or clusters:
            slopes = np.array([slope for _, slope, _ in found])[split.member]
            offsets = np.array([offset for _, _, offset in found])[split.member]
            influence = np.empty(len(self.residuals))
            for block in sampling.blocks:
                sloped = slopes[block.strata].ravel()[self._cells(block)] * self.residuals[block.rows]
                influence[block.rows] = self.weights[block.rows] * (sloped - block.to_rows(offsets))
            figures = with_influence(figures, sampling, split, influence, least_rows=2)
        return [within(figure, (0.0, 1.0)) for figure in figures]


def _error(subject: Subject, sums: Vector, effect: float) -> tuple[Measurement, Vector, float]:
    """Also each bin's slope and the offset, which turn a row's residual into its influence."""
    rows, weight, squares, residual, first, second, calibrated = sums
    n, total = int(rows.sum()), float(weight.sum())
    if not total:
        reason = "every weight is 0" if n else "no row has a label"
        return estimates.undefined(subject, reason, better="lower", n=n), np.zeros(BINS), 0.0
    plain = float(np.abs(residual).sum()) / total
    chance = _lift(calibrated * effect, _BEYOND_CHANCE) / total
    value = math.sqrt(max(0.0, plain**2 - chance**2))

    means = residual / np.where(weight > 0, weight, 1)
    observed = second - 2 * means * first + means**2 * squares
    by_bin = np.maximum(observed, calibrated) * effect
    signs = np.sign(residual)
    scatter = max(0.0, float((second - 2 * plain * signs * first + plain**2 * squares).sum()))
    size = total**2 / float(squares.sum())
    error = math.sqrt(max(scatter * effect, float(by_bin.sum())) / total**2 + effect / size**2)
    low = min(value, max(0.0, plain - _lift(by_bin, _BEYOND_DOUBT) / total))
    high = plain + Z95 * error

    # Gaps and tests go by the variance and the influences, so those have to span the interval.
    deviation = max(value - low, high - value) / Z95
    scale = deviation / error / total
    figure = Measurement(
        **dict(subject),
        value=value,
        n=n,
        ci=(low, high),
        better="lower",
        kind="mean",
        variance=deviation**2,
        effective_n=None if math.isclose(size, n) else size,
        basis=INFLUENCE,
    )
    return figure, signs * scale, plain * scale


def _lift(variances: Vector, deviations: float) -> float:
    """A high value of the sum of the absolute errors of bins with these variances."""
    mean = math.sqrt(2 / math.pi) * float(np.sqrt(variances).sum())
    return mean + deviations * math.sqrt((1 - 2 / math.pi) * float(variances.sum()))
