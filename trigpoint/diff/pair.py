"""Two records side by side: for each measurement that both have, the best contrast that the data allow."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from trigpoint.core.measurement import Formula, Group, Key, Measurement
from trigpoint.core.outcomes import Outcomes, influence_name
from trigpoint.core.record import Record
from trigpoint.diff.comparability import Comparability, comparability_of
from trigpoint.diff.drift import starting_points
from trigpoint.diff.recounts import recounts
from trigpoint.diff.renaming import outcomes_under_new_names, under_new_names
from trigpoint.diff.restating import restated
from trigpoint.stats.caching import cached_method
from trigpoint.stats.contrasts import Contrast, unpaired
from trigpoint.stats.disparities import EXTREMES, Disparity, DisparityChange, DisparityContrast, OperandKey
from trigpoint.stats.formulas import (
    Derivation,
    Operands,
    count_different_items,
    defined_operands,
    estimates_of,
    is_share,
    overlap_factor,
)
from trigpoint.stats.influence import Clustered, Stretched, by_influence
from trigpoint.stats.paired import paired
from trigpoint.stats.pairing import Pairing, match_items
from trigpoint.stats.stored_intervals import unpaired_figures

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

    def of_check(self, check: str) -> list[Measurement]:
        return [each for key, each in self.measurements.items() if key.check == check]

    def of_metric(self, check: str, metric: str) -> list[Measurement]:
        return [each for key, each in self.measurements.items() if key.metric == metric and key.check == check]

    def is_overall(self, figure: Measurement) -> bool:
        """Whether it is of all the items: not of a group, nor of one level of a figure that is given whole too."""
        key = figure.key
        wholes = (key._replace(of=of) for of in ((), *((part,) for part in key.of)) if of != key.of)
        return not key.by and not any(whole in self.measurements for whole in wholes)

    @cached_property
    def items_per_cluster(self) -> dict[str, float]:
        """For each check that has clusters, by its overall figure with the most items."""
        most: dict[str, int] = {}
        found = {}
        for key, figure in self.measurements.items():
            if figure.clustering and not key.by and figure.n and figure.n > most.get(key.check, 0):
                most[key.check] = figure.n
                found[key.check] = max(1.0, figure.n / max(1.0, figure.clustering.size))
        return found

    @cached_property
    def _splits(self) -> dict[SplitKey, dict[str, dict[Group, Measurement]]]:
        splits: dict[SplitKey, dict[str, dict[Group, Measurement]]] = defaultdict(lambda: defaultdict(dict))
        for key, measurement in self.measurements.items():
            splits[key.check, key.by, key.of][key.metric][key.group] = measurement
        return splits

    def operands(self, key: Key, without: frozenset[OperandKey] = frozenset()) -> Operands:
        """The measurements that share this key's check, `by` and `of`, from which its formula draws."""
        split = (key.check, key.by, key.of)
        return self._operands_without(split, without) if without else self._splits[split]

    @cached_method
    def _operands_without(self, split: SplitKey, without: frozenset[OperandKey]) -> Operands:
        operands = dict(self._splits[split])
        for metric in operands.keys() & {metric for metric, _ in without}:
            groups = operands[metric].items()
            operands[metric] = {group: each for group, each in groups if (metric, group) not in without}
        return operands

    def derivation(self, key: Key, formula: Formula, without: frozenset[OperandKey]) -> Derivation:
        """Works a formula out again `without` some operands, once for all the groups of this key's split."""
        return self._derivation((key.check, key.by, key.of), formula, without)

    @cached_method
    def _derivation(self, split: SplitKey, formula: Formula, without: frozenset[OperandKey]) -> Derivation:
        return Derivation(formula, self._operands_without(split, without))


class RecordPair:
    """An older and a newer record. Contrasts are made on demand and cached, so that the diff and the gate share them.

    `before` and `after` index their measurements. `comparability` has an entry for each check that finished in both.
    `restated_metrics` names, by check, those whose stored value moved when the later method derived it again.
    `old` goes by the newer record's names for its checks and attributes.
    """

    def __init__(
        self, old: Record, new: Record, old_outcomes: Mapping[str, Outcomes], new_outcomes: Mapping[str, Outcomes]
    ) -> None:
        old_outcomes = outcomes_under_new_names(old, new, old_outcomes)
        old = under_new_names(old, new)
        self.old, self.new = old, new
        self.before, self.after = MeasurementIndex.of(old), MeasurementIndex.of(new)
        self.before.measurements.update((each.key, each) for each in starting_points(old, new))
        self._outcomes = {name: (old_outcomes.get(name, {}), new_outcomes.get(name, {})) for name in new.checks}
        self.comparability: dict[str, Comparability] = {
            name: comparability_of(
                old.checks[name], check, *self._outcomes[name], self.after.of_check(name), self.before.measurements
            )
            for name, check in new.checks.items()
            if check.status == "ok" and name in old.checks and old.checks[name].status == "ok"
        }
        self.restated_metrics: dict[str, set[str]] = {name: set() for name in self.comparability}
        self.before = self._restated(self.before, self.after)
        self.after = self._restated(self.after, self.before)
        self._pairings: dict[tuple[str, str], Pairing | None] = {}
        self._contrasts: dict[Key, Contrast | None] = {}
        self._disparity_changes: dict[Hashable, tuple[DisparityChange | None, Hashable]] = {}
        self._recounts = {name: self._recount(name) for name in self.comparability}

    def _recount(self, name: str) -> list["RecordPair"]:
        """The pairs on the rows in common. A figure that none of them has cannot be compared."""
        comparability = self.comparability[name]
        if comparability.common is None or comparability.obstacles:
            return []
        sides = recounts(name, self.old, self.new, *self._outcomes[name], comparability.common)
        pairs = [RecordPair(*each) for each in sides]
        cause = "the baseline kept too little to work it out on the rows in common"
        counted = {key[:3] for pair in pairs for key in pair.after.measurements}
        in_both = (each.key for each in self.after.of_check(name) if each.key in self.before.measurements)
        uncounted = {key: cause for key in in_both if key[:3] not in counted}
        self.comparability[name] = replace(comparability, incomparable={**uncounted, **comparability.incomparable})
        return pairs

    def on_common_rows(self, key: Key) -> "RecordPair":
        """The pair in which a figure is compared. That is this one, unless a fixed table is not its baseline's."""
        for pair in self._recounts.get(key.check, ()):
            if key in pair.before.measurements and key in pair.after.measurements:
                return pair
        return self

    def _restated(self, own: MeasurementIndex, other: MeasurementIndex) -> MeasurementIndex:
        checks = {
            name
            for name, comparability in self.comparability.items()
            if not comparability.obstacles and self.old.checks[name].pins.method != self.new.checks[name].pins.method
        }
        if not checks:
            return own
        stored = {key: figure for key, figure in own.measurements.items() if key.check in checks}
        again = restated(stored, other.measurements, own.operands)
        for key, figure in again.items():
            if figure.value != stored[key].value:
                self.restated_metrics[key.check].add(key.metric)
        return MeasurementIndex((own.measurements | again).values())

    def is_comparable(self, figure: Measurement) -> bool:
        """Whether a figure that both records have was measured in the same way in both."""
        comparability = self.comparability[figure.check]
        if comparability.obstacles or figure.key in comparability.incomparable:
            return False
        return figure.metric not in comparability.corrected_metrics

    def unchanged(self, old: Measurement, new: Measurement) -> bool:
        """A judge can score the same outputs differently, so the values have to agree as well."""
        pair = self.on_common_rows(new.key)
        if pair is not self:
            return pair.unchanged(pair.before.measurements[new.key], pair.after.measurements[new.key])
        if not self.comparability[new.check].same_outputs:
            return False
        if old.value is None or new.value is None:
            return old.value == new.value
        return abs(new.value - old.value) <= 1e-12 * max(1.0, abs(old.value))

    def outcomes(self, check: str) -> tuple[Outcomes, Outcomes]:
        """The check's older and newer outcomes; empty where a record keeps none."""
        return self._outcomes[check]

    def pairing(self, check: str, series: str) -> Pairing | None:
        """One series of outcomes, matched item by item. None if the items cannot be matched."""
        if (check, series) not in self._pairings:
            self._pairings[check, series] = self._match(check, series)
        return self._pairings[check, series]

    def _match(self, check: str, series: str) -> Pairing | None:
        if on_common_rows := self._recounts[check]:
            return on_common_rows[0].pairing(check, series)
        before, after = self._outcomes[check]
        comparability = self.comparability[check]
        if series not in before or series not in after or not comparability.can_pair:
            return None
        if self.new.checks[check].fingerprint is None and before[series].keys is None:
            return None  # nothing shows that an item is the same in both
        return match_items(before[series], after[series], grown=comparability.added > 0)

    def contrast(self, key: Key) -> Contrast | None:
        """The change in a comparable measurement that both records have. None if it has no confidence interval."""
        if self._recounts[key.check]:
            pair = self.on_common_rows(key)
            return None if pair is self else pair.contrast(key)
        if key not in self._contrasts:
            old, new = self.before.measurements[key], self.after.measurements[key]
            if new.formula:
                self._contrasts[key] = self.derived_contrast(old, new)
            else:
                self._contrasts[key] = self._direct_contrast(key, old, new)
        return self._contrasts[key]

    def _direct_contrast(self, key: Key, old: Measurement, new: Measurement) -> Contrast | None:
        grown = self.comparability[key.check].added > 0
        contrast = self._paired_contrast(old, new, grown=grown)
        # Unpaired, easy items added to a check that grows would pass for a better model.
        if contrast is None and not grown:
            contrast = unpaired_figures(old, new)
        if contrast is not None:
            contrast.hypothesis = (key.check, key.by, key.group, key.of, _claim(new))
        return contrast

    def _paired_contrast(self, old: Measurement, new: Measurement, *, grown: bool) -> Contrast | None:
        if new.basis is None:
            return None
        if pairing := self.pairing(new.check, new.basis.series):
            items = paired(old, new, pairing, grown=grown)
        else:
            items = self._by_influence(old, new, clustered=False)
        if items is None or not (old.clustering or new.clustering):
            return items
        clusters = self._by_influence(old, new, clustered=True)
        return None if clusters is None else Clustered(items, clusters)

    def _by_influence(self, old: Measurement, new: Measurement, *, clustered: bool) -> Contrast | None:
        pairing = self.pairing(new.check, influence_name(new, clustered=clustered))
        return by_influence(old, new, pairing, clustered=clustered)

    def derived_contrast(
        self, old: Measurement, new: Measurement, without: frozenset[OperandKey] = frozenset()
    ) -> Contrast | None:
        """The change in a figure that has a formula, taken `without` some of its operands."""
        key, formula = new.key, new.formula
        if formula is None or old.value is None or new.value is None:
            return None
        if formula is not old.formula and formula != old.formula:
            return None
        if self.comparability[key.check].added:
            return None

        # One formula gives a figure for each group, and they all share the work.
        shared = key.check, key.by, key.of, formula, without
        known = self._disparity_changes.get(shared)
        if known is None:
            known = self._disparity_change(key, formula, without), self._claims(key, formula)
            self._disparity_changes[shared] = known
        change, claims = known
        if change is None or not change.has(key.group):
            return None

        contrast = DisparityContrast(change, key.group, old.value, new.value)
        contrast.hypothesis = (key.check, key.by, key.group, key.of, formula.op, formula.reference, claims, without)
        return contrast

    def _claims(self, key: Key, formula: Formula) -> Hashable:
        operands = self.after.operands(key)
        return tuple(_claim(next(iter(operands[metric].values()))) for metric in formula.metrics if metric in operands)

    def _disparity_change(self, key: Key, formula: Formula, without: frozenset[OperandKey]) -> DisparityChange | None:
        new_operands = self.after.operands(key, without)
        old = defined_operands(formula, self.before.operands(key, without))
        new = defined_operands(formula, new_operands)

        steps: dict[OperandKey, Contrast] = {}
        for metric, group in new:
            if (metric, group) in old and (step := self.contrast(Key(key.check, metric, key.by, group, key.of))):
                factor = max(overlap_factor(formula, side[metric, group]) for side in (old, new))
                steps[metric, group] = Stretched(step, factor) if factor > 1 else step

        if formula.op not in EXTREMES:
            # Each group's figure needs only that group and the reference, so the others can be left out.
            old = {operand: old[operand] for operand in steps}
            new = {operand: new[operand] for operand in steps}
            if formula.op != "mean" and any((metric, formula.reference) not in steps for metric in formula.metrics):
                return None
        elif old.keys() == new.keys():
            old = {operand: old[operand] for operand in new}  # in the same order, so that the terms line up

        before, after = estimates_of(formula, old), estimates_of(formula, new)
        if not before or not after:
            return None
        if any(map(is_share, new.values())):
            steps = {operand: step for operand in steps if (step := unpaired(before[operand], after[operand]))}
        independent = count_different_items(formula, new_operands)
        old_disparity = Disparity(formula, before, independent=independent)
        new_disparity = Disparity(formula, after, independent=independent)
        return DisparityChange(old_disparity, new_disparity, steps)


def _claim(measurement: Measurement) -> Hashable:
    """A rate and its complement make one claim."""
    basis = measurement.basis
    if basis is None or not basis.among:
        return measurement.metric
    return _claim_of_rate(basis.series, basis.statistic, basis.hits, basis.among)


@lru_cache(maxsize=1 << 10)
def _claim_of_rate(series: str, statistic: str, hits: tuple[str, ...], among: tuple[str, ...]) -> Hashable:
    """Cached so that all the groups hold one copy."""
    return series, statistic, frozenset([frozenset(hits), frozenset(among) - frozenset(hits)])
