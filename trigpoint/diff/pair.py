"""Two records side by side: each measurement's twin, and the best contrast that the data allow between the two."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cached_property

from trigpoint.core.intervals import Level
from trigpoint.core.measurement import Formula, Group, Key, Measurement
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.record import Record
from trigpoint.diff.attribution import comparability_of
from trigpoint.stats.contrasts import Contrast, unpaired
from trigpoint.stats.disparities import EXTREMES, Disparity, DisparityChange, DisparityContrast, Party
from trigpoint.stats.formulas import Operands, count_different_items, is_share, levels_of, parties_of
from trigpoint.stats.paired import paired
from trigpoint.stats.pairing import Pairing, match_items

SplitKey = tuple[str, tuple[str, ...], tuple[tuple[str, str], ...]]
"""A check, a `by` and an `of`."""


class MeasurementIndex:
    """One record's measurements, indexed."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self.measurements = {each.key: each for each in measurements}

    @classmethod
    def of(cls, record: Record) -> "MeasurementIndex":
        """A failed check has no measurements, whatever the record holds."""
        finished = {name for name, check in record.checks.items() if check.status == "ok"}
        return cls(each for each in record.measurements if each.check in finished)

    def of_metric(self, check: str, metric: str) -> list[Measurement]:
        return [each for key, each in self.measurements.items() if key.metric == metric and key.check == check]

    @cached_property
    def _splits(self) -> dict[SplitKey, dict[str, dict[Group, Measurement]]]:
        splits: dict[SplitKey, dict[str, dict[Group, Measurement]]] = defaultdict(lambda: defaultdict(dict))
        for key, measurement in self.measurements.items():
            splits[key.check, key.by, key.of][key.metric][key.group] = measurement
        return splits

    def operands(self, key: Key, without: Collection[Party] = ()) -> Operands:
        operands = self._splits[key.check, key.by, key.of]
        if not without:
            return operands
        return {
            metric: {group: each for group, each in groups.items() if (metric, group) not in without}
            for metric, groups in operands.items()
        }


class RecordPair:
    """Contrasts are made on demand and kept, so that the diff and the gate share them."""

    def __init__(
        self, old: Record, new: Record, old_outcomes: Mapping[str, Outcomes], new_outcomes: Mapping[str, Outcomes]
    ) -> None:
        self.old, self.new = old, new
        self.before, self.after = MeasurementIndex.of(old), MeasurementIndex.of(new)
        self._outcomes = {name: (old_outcomes.get(name, {}), new_outcomes.get(name, {})) for name in new.checks}
        self.comparability = {
            name: comparability_of(old.checks[name], check, *self._outcomes[name])
            for name, check in new.checks.items()
            if check.status == "ok" and name in old.checks and old.checks[name].status == "ok"
        }
        self._pairings: dict[tuple[str, str], Pairing | None] = {}
        self._contrasts: dict[Key, Contrast | None] = {}
        self._changes: dict[Hashable, DisparityChange | None] = {}

    @property
    def alpha(self) -> float:
        """One window's share of the error. The smaller it is the less is raised, so the larger of the two holds."""
        return max(record.statistics.alpha / record.statistics.windows for record in (self.old, self.new))

    def method_moved(self, figure: Measurement) -> bool:
        """Whether the two records measured this figure by different versions of Trigpoint's own method."""
        old, new = self.old.checks.get(figure.check), self.new.checks[figure.check]
        return old is not None and old.pins.method.differs_on(new.pins.method, figure)

    def unchanged(self, old: Measurement, new: Measurement) -> bool:
        """A judge can score the same outputs differently, so the values have to agree as well."""
        stand = self.comparability[new.check]
        if not stand.same_outputs or old.value is None or new.value is None:
            return stand.same_outputs and old.value == new.value
        return abs(new.value - old.value) <= 1e-12 * max(1.0, abs(old.value))

    def outcomes(self, check: str) -> tuple[Outcomes, Outcomes]:
        return self._outcomes[check]

    def pairing(self, check: str, series: str) -> Pairing | None:
        if (check, series) not in self._pairings:
            before, after = self._outcomes[check]
            stand, found = self.comparability[check], None
            if series in before and series in after and not stand.obstacles and (stand.same_items or stand.added):
                known = self.new.checks[check].fingerprint is not None or before[series].keys is not None
                found = match_items(before[series], after[series], grown=stand.added > 0) if known else None
            self._pairings[check, series] = found
        return self._pairings[check, series]

    def contrast(self, key: Key) -> Contrast | None:
        """Of a comparable measurement that both records have. None if there is no way to an interval."""
        if key not in self._contrasts:
            old, new = self.before.measurements[key], self.after.measurements[key]
            self._contrasts[key] = self.derived(key, old, new) if new.formula else self._direct(key, old, new)
        return self._contrasts[key]

    def _direct(self, key: Key, old: Measurement, new: Measurement) -> Contrast | None:
        before, after, grown = Level.of(old), Level.of(new), self.comparability[key.check].added > 0
        pairing = new.basis and self.pairing(key.check, new.basis.series)
        contrast = paired(old, new, pairing, grown=grown) if pairing else None
        if contrast is None and not grown and before and after:
            # Unpaired, easy items added to a check that grows would pass for a better model.
            contrast = unpaired(before, after)
        if contrast is not None:
            contrast.hypothesis = (key.check, key.by, key.group, key.of, _claim(new))
        return contrast

    def derived(
        self, key: Key, old: Measurement, new: Measurement, without: frozenset[Party] = frozenset()
    ) -> Contrast | None:
        """Of a figure with a formula, taken `without` some of its operands."""
        formula = new.formula
        if formula is None or formula != old.formula or old.value is None or new.value is None:
            return None
        name = key.check, key.by, key.of, formula, without
        if name not in self._changes:
            self._changes[name] = None if self.comparability[key.check].added else self._change(key, formula, without)
        change = self._changes[name]
        if change is None or not change.has(key.group):
            return None
        contrast = DisparityContrast(change, key.group, old.value, new.value)
        operands = self.after.operands(key)
        claims = tuple(_claim(next(iter(operands[metric].values()))) for metric in formula.metrics)
        contrast.hypothesis = (key.check, key.by, key.group, key.of, formula.op, formula.reference, claims, without)
        return contrast

    def _change(self, key: Key, formula: Formula, without: frozenset[Party]) -> DisparityChange | None:
        operands = self.after.operands(key, without)
        old, new = parties_of(formula, self.before.operands(key, without)), parties_of(formula, operands)
        steps = {
            party: step
            for party in new
            if party in old and (step := self.contrast(Key(key.check, party[0], key.by, party[1], key.of))) is not None
        }
        if formula.op not in EXTREMES:
            old, new = ({party: side[party] for party in steps} for side in (old, new))
            if formula.op != "mean" and any((metric, formula.reference) not in steps for metric in formula.metrics):
                return None
        elif old.keys() == new.keys():
            old = {party: old[party] for party in new}
        before, after = levels_of(formula, old), levels_of(formula, new)
        if not before or not after:
            return None
        if any(map(is_share, new.values())):
            steps = {party: step for party in steps if (step := unpaired(before[party], after[party]))}
        independent = count_different_items(formula, operands)
        was, now = (Disparity(formula, each, independent=independent) for each in (before, after))
        return DisparityChange(was, now, steps)


def _claim(measurement: Measurement) -> Hashable:
    """A rate and its complement make one claim."""
    basis = measurement.basis
    if basis is None or not basis.among:
        return measurement.metric
    hits = frozenset(basis.hits)
    return basis.series, basis.statistic, frozenset([hits, frozenset(basis.among) - hits])
