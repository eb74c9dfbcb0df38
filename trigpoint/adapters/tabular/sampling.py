"""What a table's intervals need besides its counts: its clusters, and the influence series that pair two runs.

A series holds a bounded number of sums, however large the table. Each row or cluster is given a sign by its place, and
added to one of its group's sums. The signs make the squares of the sums add up, on average, to the squares of the
influences (a count sketch), and exactly so where every sum has one member.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.splits import Split
from trigpoint.core.measurement import Subject
from trigpoint.core.outcomes import Series, Stratum, influence_name
from trigpoint.core.shape import digest
from trigpoint.datasets.table import Table
from trigpoint.stats.bounds import Vector
from trigpoint.stats.clusters import ClusterSpread, ratio_influence

SUMS_OF_ROWS = 4096
FEWER_SUMS = 1024
SUMS_OF_CLUSTERS = 512
"""The most that one group keeps for one figure: AUC and `mean_score`, the others, and clusters. Every rate of a
clustered table has a series, so those are the shortest."""
_FEWEST_SUMS = 64
_GROUPS_AT_FULL_LENGTH = 32
_BLOCK_ROWS = 1 << 15


@dataclass(frozen=True)
class StrataBlock:
    """Neighbouring strata and their rows. Arrays of this length stay in the processor's cache, as a table's do not."""

    strata: slice
    rows: slice
    sizes: NDArray[np.intp]

    def to_rows(self, by_stratum: NDArray[Any]) -> NDArray[Any]:
        """For each of its rows, the value of that row's stratum among all the table's."""
        return np.repeat(by_stratum[self.strata], self.sizes)

    def sums(self, by_row: NDArray[Any]) -> Vector:
        """For each of its strata, the total of its own rows' values."""
        held = self.sizes > 0
        sums = np.zeros(len(held))
        sums[held] = np.add.reduceat(by_row, (np.cumsum(self.sizes) - self.sizes)[held], dtype=np.float64)
        return sums


@dataclass(frozen=True)
class Clusters:
    """One split's clusters. A part is the rows of one cluster in one group, and the parts go group by group."""

    part: NDArray[np.intp]
    """Each row's part."""
    cluster: NDArray[np.int64]
    shared: NDArray[np.bool_]
    """For each part, whether its cluster has rows in another group."""
    spans: tuple[slice, ...]
    """Each group's parts."""

    @classmethod
    def of(cls, cluster: NDArray[np.int32], member: NDArray[np.int16], groups: int) -> Self:
        count = int(cluster.max()) + 1
        keys, part = np.unique(member.astype(np.int64) * count + cluster, return_inverse=True)
        group, own = np.divmod(keys, count)
        starts = np.searchsorted(group, np.arange(groups + 1)).tolist()
        return cls(part, own, np.bincount(own)[own] > 1, tuple(slice(*ends) for ends in pairwise(starts)))

    def sums(self, by_row: NDArray[Any]) -> Vector:
        """Each part's total."""
        return np.bincount(self.part, by_row, len(self.cluster)).astype(np.float64, copy=False)

    def of_ratios(self, top: Vector, bottom: Vector) -> list[ClusterSpread]:
        """For each group, the spread of the ratio of two totals, which are given by part."""
        return [
            ClusterSpread.of(ratio_influence(top[span], bottom[span]), bottom[span], self.shared[span])
            for span in self.spans
        ]

    def effects(self, values: Vector, weights: Vector) -> Vector:
        """For each group, the design effect of the weighted mean of the rows' `values`."""
        top, bottom = self.sums(weights * values), self.sums(weights)
        squares = [self.sums(weights**2 * values**power) for power in (0, 1, 2)]
        effects = np.ones(len(self.spans))
        for at, (span, spread) in enumerate(zip(self.spans, self.of_ratios(top, bottom), strict=True)):
            if total := float(bottom[span].sum()):
                mean = float(top[span].sum()) / total
                zeroth, first, second = (float(each[span].sum()) for each in squares)
                scatter = second - 2 * mean * first + mean**2 * zeroth
                if scatter <= 1e-12 * second:
                    scatter = 0.0
                effects[at] = spread.effect(scatter / total**2, total**2 / zeroth)
        return effects


class Sampling:
    """One table's clusters by split, and the influence series kept so far. Unless it `pairs`, none is kept."""

    def __init__(self, table: Table, *, pairs: bool) -> None:
        self.table = table
        self.pairs = pairs
        self.series: dict[str, Series] = {}
        self._clusters: dict[tuple[str, ...], Clusters] = {}

    @property
    def weights(self) -> Vector:
        """Each row's weight, which is 1 where the table has none. They must not be written to."""
        entries = self.table.entries
        return np.broadcast_to(1.0, len(entries.stratum)) if entries.weight is None else entries.weight

    @cached_property
    def stratum_sizes(self) -> NDArray[np.intp]:
        """The rows of each stratum, which lie together."""
        return np.array([span.stop - span.start for _, span in self.table.spans()], dtype=np.intp)

    @cached_property
    def blocks(self) -> list[StrataBlock]:
        """All the strata, in blocks."""
        sizes = self.stratum_sizes
        starts = np.concatenate([[0], np.cumsum(sizes)])
        firsts = np.flatnonzero(np.diff(starts[:-1] // _BLOCK_ROWS, prepend=-1)).tolist()
        return [
            StrataBlock(slice(first, stop), slice(starts[first], starts[stop]), sizes[first:stop])
            for first, stop in pairwise([*firsts, len(sizes)])
        ]

    def clusters(self, split: Split) -> Clusters | None:
        """None if the rows are independent."""
        entries = self.table.entries
        if entries.cluster is None:
            return None
        if split.by not in self._clusters:
            self._clusters[split.by] = Clusters.of(entries.cluster, split.member[entries.stratum], len(split.groups))
        return self._clusters[split.by]

    def keep_rows(
        self, figure: Subject, split: Split, influence: Vector, *, least_rows: int = 1, most: int = SUMS_OF_ROWS
    ) -> None:
        """Keep the rows' influences on one metric of a split, at least `least_rows` of them to a sum.

        `influence` is overwritten.
        """
        spans = [slice(*ends) for ends in pairwise([0, *np.cumsum(self.stratum_sizes).tolist()])]
        rows = split.sums(self.stratum_sizes.astype(np.float64)).astype(int)
        lengths = np.clip(rows // least_rows, 1, _most_sums(most, split))
        sums = [np.zeros(length) for length in lengths]
        placed = [0] * len(sums)
        influence *= self._row_signs
        for group, span in zip(split.member.tolist(), spans, strict=True):
            sums[group] += np.roll(_folded(influence[span], len(sums[group])), placed[group])
            placed[group] += span.stop - span.start
        self.series[influence_name(figure, clustered=False)] = _series(split, sums, None)

    def keep_clusters(self, figure: Subject, split: Split, influences: Sequence[Vector]) -> None:
        """Keep each group's clusters' influences on one metric of a split."""
        if not self.pairs:
            return
        self.keep_sums(figure, split, [self.summed(each, split) for each in influences], clustered=True)

    @staticmethod
    def summed(influence: Vector, split: Split) -> Vector:
        """The signed sums of the influences on one group's figure, wherever in the table they come from."""
        return _folded(influence * _signs(len(influence)), min(len(influence), _most_sums(SUMS_OF_CLUSTERS, split)))

    def keep_sums(self, figure: Subject, split: Split, sums: Sequence[Vector], *, clustered: bool) -> None:
        """Keep what `summed` gave for each group."""
        if self.pairs:
            layout = self._layout if clustered else None
            self.series[influence_name(figure, clustered=clustered)] = _series(split, sums, layout)

    def keep_resamples(self, figure: Subject, split: Split, deviations: Sequence[Vector]) -> None:
        """Keep each group's figure in each resample, less their mean, and scaled so that the squares add up to its
        variance. Two runs draw the same resamples, so these pair as sums of influences do."""
        if not self.pairs:
            return
        has_clusters = self.table.entries.cluster is not None
        series = _series(split, deviations, f"resamples of {self._layout if has_clusters else 'rows'}")
        for clustered in {False, has_clusters}:
            self.series[influence_name(figure, clustered=clustered)] = series

    @cached_property
    def _row_signs(self) -> NDArray[np.int8]:
        return _signs(len(self.table.entries.stratum))

    @cached_property
    def _layout(self) -> str:
        """The fingerprint does not cover which rows share a cluster, and sums over other clusters must not pair."""
        return digest(np.asarray(self.table.entries.cluster, dtype="<i4").tobytes())


def _most_sums(most: int, split: Split) -> int:
    return max(_FEWEST_SUMS, min(most, most * _GROUPS_AT_FULL_LENGTH // len(split.groups)))


def _signs(count: int) -> NDArray[np.int8]:
    """Stored series depend on these, so they are a bit generator's raw stream, which numpy promises to keep."""
    words = np.random.PCG64(0).random_raw(count // 64 + 1).astype("<u8")
    return np.unpackbits(words.view(np.uint8), count=count).view(np.int8) * np.int8(2) - np.int8(1)


def _folded(values: Vector, length: int) -> Vector:
    """The sums of every `length`-th value."""
    whole = len(values) - len(values) % length
    sums: Vector = values[:whole].reshape(-1, length).sum(axis=0)
    sums[: len(values) - whole] += values[whole:]
    return sums


def _series(split: Split, sums: Sequence[Vector], layout: str | None) -> Series:
    strata = tuple(
        Stratum(len(each), dict(zip(split.by, group, strict=True)))
        for group, each in zip(split.groups, sums, strict=True)
    )
    # Single precision is ample, and the zeros that it leaves compress.
    fraction, exponent = np.frexp(np.concatenate(sums))
    return Series(np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent), strata, layout=layout)
