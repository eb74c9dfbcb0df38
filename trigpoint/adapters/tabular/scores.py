"""Everything that is measured from a column of scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.interface import Context
from trigpoint.adapters.tabular import distributions
from trigpoint.adapters.tabular.influences import with_influence, within
from trigpoint.adapters.tabular.means import MEAN_SCORE, group_means
from trigpoint.adapters.tabular.precision import average_precision
from trigpoint.adapters.tabular.probabilities import probability_figures
from trigpoint.adapters.tabular.ranking import Parts, Ranked, observed_to_expected, separation
from trigpoint.adapters.tabular.sampling import Sampling
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split
from trigpoint.adapters.tabular.tallies import Tallies
from trigpoint.core import estimates
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.core.scores import ScoreHistogram
from trigpoint.datasets.classes import NONE


@dataclass(frozen=True)
class ScoreMeasurements:
    figures: tuple[Measurement, ...]
    histogram: ScoreHistogram


def measure_scores(
    settings: FairnessSettings, sampling: Sampling, splits: Sequence[Split], context: Context
) -> ScoreMeasurements:
    table = sampling.table
    entries, check = table.entries, context.check
    assert entries.output is not None
    # No figure depends on the order of equal scores, and a stable sort takes several times as long.
    order = np.argsort(entries.output).astype(np.int32)
    thresholds = [settings.threshold, *(value for given in settings.thresholds.values() for value in given.values())]
    if (settings.top_k or settings.top_percent) and entries.decision is not None and entries.decision.any():
        thresholds.append(float(entries.output[entries.decision == 1].min()))
    histogram = distributions.histogram(
        sampling, splits, entries.output[order], [value for value in thresholds if value is not None]
    )
    figures = list(group_means(check, MEAN_SCORE, sampling, splits, entries.output))
    if settings.label is not None:
        figures += _against_labels(check, settings, sampling, splits, order, histogram.probabilities)
        figures += probability_figures(check, settings, sampling, splits, probabilities=histogram.probabilities)
        span = (0.0, 1.0)
        if not histogram.probabilities:
            span = (float(entries.output[order[0]]), float(entries.output[order[-1]]))
        figures += distributions.calibration_gaps(check, sampling, splits[1:], span)
    baseline = histogram if context.as_baseline else ScoreHistogram.of(context.baseline)
    figures += distributions.stability(check, table, splits, histogram, baseline)
    return ScoreMeasurements(tuple(figures), histogram)


def _against_labels(
    check: str,
    settings: FairnessSettings,
    sampling: Sampling,
    splits: Sequence[Split],
    order: NDArray[np.int32],
    probabilities: bool,
) -> Iterator[Measurement]:
    table = sampling.table
    labels = np.array([stratum.label for stratum in table.strata], dtype=np.int8)
    if NONE in labels:
        order = order[np.repeat(labels != NONE, sampling.stratum_sizes)[order]]
    stratum = table.entries.stratum.astype(np.min_scalar_type(len(table.strata)))[order]
    positive = (labels == 1)[stratum]
    labelled = sampling.stratum_sizes * (labels != NONE).astype(np.float64)
    by_row = np.zeros(len(table.entries.stratum) if sampling.pairs else 0)
    on_precision = np.zeros(len(table.entries.stratum))
    for split in splits:
        places: Sequence[slice | NDArray[np.int32]] = [slice(None)]
        if len(split.groups) > 1:
            ends = np.cumsum(split.sums(labelled), dtype=int)
            places = np.split(np.argsort(split.member[stratum], kind="stable").astype(np.int32), ends[:-1])
        by_cluster, precisions = [], []
        for at, (group, own) in enumerate(zip(split.groups, places, strict=True)):
            index = order[own]
            rows = _ranked(sampling, split, at, index, positive[own])
            auc, ks, ratio = (
                Subject(check=check, metric=metric, by=split.by, group=group)
                for metric in ("auc", "ks", "observed_to_expected")
            )
            found = separation(auc, ks, rows, pairs=sampling.pairs)
            yield from (found.auc, found.ks, observed_to_expected(ratio, rows, probabilities=probabilities))
            if sampling.pairs:
                by_row[index] = 0 if found.by_row is None else found.by_row
            if rows.parts:
                by_cluster.append(np.zeros(1) if found.by_cluster is None else found.by_cluster)
            del found  # its array for each row, before another is made
            subject = Subject(check=check, metric="average_precision", by=split.by, group=group)
            precision, on_precision[index] = average_precision(subject, rows)
            precisions.append(precision)
            del rows
        if settings.built_in("average_precision"):
            yield from (within(each, (0.0, 1.0)) for each in with_influence(precisions, sampling, split, on_precision))
        subject = Subject(check=check, metric="auc", by=split.by)
        if sampling.pairs:
            sampling.keep_rows(subject, split, by_row)
        if by_cluster:
            sampling.keep_clusters(subject, split, by_cluster)


def _ranked(sampling: Sampling, split: Split, at: int, index: NDArray[np.int32], positive: NDArray[np.bool_]) -> Ranked:
    """The rows `index`, which are those of the split's group `at`."""
    entries = sampling.table.entries
    assert entries.output is not None
    weight = None if entries.weight is None else entries.weight[index]
    parts = None
    if clusters := sampling.clusters(split):
        span = clusters.spans[at]
        parts = Parts(clusters.part[index] - span.start, clusters.shared[span])
    return Ranked(entries.output[index], positive, weight, parts)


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
