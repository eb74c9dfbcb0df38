"""Everything that is measured from a column of scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.interface import Context
from trigpoint.adapters.tabular import distributions
from trigpoint.adapters.tabular.means import group_means
from trigpoint.adapters.tabular.ranking import Ranked, observed_to_expected, separation
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split
from trigpoint.adapters.tabular.tallies import Tallies
from trigpoint.core import estimates
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.core.scores import ScoreHistogram
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table


@dataclass(frozen=True)
class ScoreMeasurements:
    figures: tuple[Measurement, ...]
    histogram: ScoreHistogram


def measure_scores(
    settings: FairnessSettings, table: Table, splits: Sequence[Split], context: Context
) -> ScoreMeasurements:
    entries, check = table.entries, context.check
    assert entries.output is not None
    order = np.argsort(entries.output, kind="stable").astype(np.int32)
    thresholds = [settings.threshold, *(value for given in settings.thresholds.values() for value in given.values())]
    if (settings.top_k or settings.top_percent) and entries.decision is not None and entries.decision.any():
        thresholds.append(float(entries.output[entries.decision == 1].min()))
    histogram = distributions.histogram(
        table, splits, entries.output[order], [value for value in thresholds if value is not None]
    )
    figures = list(group_means(check, "mean_score", table, splits, entries.output, None, "score"))
    if settings.label is not None:
        figures += _against_labels(check, table, splits, order, histogram.probabilities)
        span = (0.0, 1.0)
        if not histogram.probabilities:
            span = (float(entries.output[order[0]]), float(entries.output[order[-1]]))
        figures += distributions.calibration_gaps(check, table, splits[1:], span)
    baseline = histogram if context.as_baseline else ScoreHistogram.of(context.baseline)
    figures += distributions.stability(check, table, splits, baseline)
    return ScoreMeasurements(tuple(figures), histogram)


def _against_labels(
    check: str, table: Table, splits: Sequence[Split], order: NDArray[np.int32], probabilities: bool
) -> Iterator[Measurement]:
    entries = table.entries
    assert entries.output is not None
    labels = np.array([stratum.label for stratum in table.strata], dtype=np.int8)
    order = order[labels[entries.stratum[order]] != NONE]
    stratum = entries.stratum[order]
    for split in splits:
        member = split.member[stratum]
        grouped = np.argsort(member, kind="stable").astype(np.int32)
        parts = np.split(grouped, np.cumsum(np.bincount(member, minlength=len(split.groups)))[:-1])
        for group, part in zip(split.groups, parts, strict=True):
            index = order[part]
            weight = None if entries.weight is None else entries.weight[index]
            rows = Ranked(entries.output[index], labels[stratum[part]] == 1, weight)
            auc, ks, ratio = (
                Subject(check=check, metric=metric, by=split.by, group=group)
                for metric in ("auc", "ks", "observed_to_expected")
            )
            yield from separation(auc, ks, rows)
            yield observed_to_expected(ratio, rows, probabilities=probabilities)


def without_selective(
    figures: Iterable[Measurement], tallies: Sequence[Tallies], metrics: Sequence[str]
) -> Iterator[Measurement]:
    """Labels from one side of the cut alone say nothing of these metrics for everybody."""
    binary = [each for each in tallies if not each.of]
    reasons = {(each.by, group): tally.selective for each in binary for group, tally in each.groups.items()}
    for figure in figures:
        if figure.metric in metrics and (reason := reasons.get((figure.by, figure.group))):
            subject = Subject(check=figure.check, metric=figure.metric, by=figure.by, group=figure.group)
            yield estimates.undefined(subject, reason, better=figure.better)
        else:
            yield figure
