"""Figures that follow from other measurements: differences, ratios and gaps."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from trigpoint.core.estimates import SHARE_OF_ALL
from trigpoint.core.intervals import Z95, Bounds, SampleEstimate, as_interval
from trigpoint.core.measurement import Better, Clustering, Formula, Group, Measurement, Subject
from trigpoint.stats.bounds import difference_interval, ratio_interval
from trigpoint.stats.disparities import EXTREMES, Disparity, OperandKey

Operands = Mapping[str, Mapping[Group, Measurement]]
"""The per-group measurements of one check, `by` and `of`: by metric, then by group."""

SMALLEST_YARDSTICK = 20


def derive(subject: Subject, formula: Formula, operands: Operands, *, better: Better) -> Measurement:
    """Evaluate a formula, with its interval.

    `n` is the denominator of the figure's own group, or across groups that of all the groups which take part.
    """
    return Derivation(formula, operands, only=subject.group).figure(subject, better=better)


class Derivation:
    """`derive` for each group of one split, or for the group `only`. What their figures share is worked out once."""

    def __init__(self, formula: Formula, operands: Operands, *, only: Group | None = None) -> None:
        self._formula = formula
        self._operands = operands
        self._only = only
        self._disjoint = _disjoint(formula, operands)
        self._independent = count_different_items(formula, operands)

    @cached_property
    def _all_groups(self) -> "_Comparison":
        return self._comparison(self._only)

    def _comparison(self, only: Group | None) -> "_Comparison":
        defined = defined_operands(self._formula, self._operands, only)
        return _Comparison(self._formula, defined, only, independent=self._independent)

    def parts(self, group: Group) -> tuple[Measurement, ...]:
        """The defined operands of a group's figure. Figures that rest on all the groups get the very same tuple."""
        if self._formula.op in EXTREMES:
            return self._every_part
        return tuple(defined_operands(self._formula, self._operands, group).values())

    @cached_property
    def _every_part(self) -> tuple[Measurement, ...]:
        return tuple(self._all_groups.defined.values())

    def _comparison_for(self, group: Group) -> "_Comparison":
        """One group that has no interval must not take away those of the groups that do not depend on it."""
        if self._formula.op in EXTREMES or (group and self._all_groups.estimates is not None):
            return self._all_groups
        return self._comparison(group)

    def figure(self, subject: Subject, *, better: Better) -> Measurement:
        formula, operands = self._formula, self._operands
        compared = self._comparison_for(subject.group)
        results = [compared.evaluate(metric, subject.group) for metric in formula.metrics]
        reason = next((result for result in results if isinstance(result, str)), None)
        value = ci = certain = effective_n = clustering = None
        if reason is None:
            combine = {"gap": max, "min_ratio": min}.get(formula.op, fmean)
            value = combine([result for result in results if not isinstance(result, str)])
            if bounds := compared.bounds(subject.group):
                ci = as_interval(bounds)
                if formula.op != "mean":
                    certain = not bounds[0] <= formula.parity <= bounds[1]
            if formula.op == "mean" and self._disjoint:
                own = [compared.defined[metric, subject.group] for metric in formula.metrics]
                if all(operand.kind == "rate" for operand in own):
                    effective_n = min(operand.size for operand in own)
                    if self._independent:
                        effective_n *= len(own)
                    clustering = max((each.clustering for each in own if each.clustering), key=_shared, default=None)

        sizes = []
        for metric in formula.metrics:
            groups = [subject.group] if subject.group else list(compared.values[metric])
            sizes.append(sum(operands[metric][group].n or 0 for group in groups if group in operands[metric]))
        return Measurement(
            check=subject.check,
            metric=subject.metric,
            by=subject.by,
            group=subject.group,
            of=subject.of,
            value=value,
            reason=reason,
            n=sum(sizes) if self._disjoint else max(sizes),
            effective_n=effective_n,
            clustering=clustering,
            ci=ci,
            certain=certain,
            better=better,
            kind="function",
            formula=formula,
        )


def _shared(clustering: Clustering) -> float:
    return clustering.shared


def overlap_factor(formula: Formula, operand: Measurement) -> float:
    """What an operand's variance is multiplied by, so that the groups can be compared as if they were independent.

    Two groups covary only through the clusters that they share, and by no more than the variance that those give each.
    """
    if operand.clustering is None or formula.op == "mean":
        return 1.0
    return 1 + operand.clustering.shared


def too_small_for_yardstick(formula: Formula, operands: Mapping[OperandKey, Measurement]) -> set[OperandKey]:
    """The operands that no group is set against. Each is still judged against the yardstick itself."""
    if formula.yardstick is None:
        return set()
    small = {key for key, operand in operands.items() if (operand.n or 0) < SMALLEST_YARDSTICK}
    if len(operands) - len(small) < 2:
        return set()
    return small


def against_lowest(formula: Formula, operands: Operands) -> Formula:
    """A difference or ratio whose reference is the lowest of the groups that can be a yardstick."""
    formula = formula.model_copy(update={"yardstick": "lowest"})
    defined = defined_operands(formula, operands)
    passed_over = too_small_for_yardstick(formula, defined)
    values = {key[1]: each.value or 0.0 for key, each in defined.items() if key not in passed_over}
    return formula.model_copy(update={"reference": min(values, key=values.__getitem__, default=())})


def _as_operand(formula: Formula, value: float) -> float:
    return 1 - value if formula.complement else value


def defined_operands(formula: Formula, operands: Operands, only: Group | None = None) -> dict[OperandKey, Measurement]:
    """The defined operands of a formula's figures, or of the figure of the group `only`.

    Rows without a group take no part in a comparison between groups.
    """
    defined = {}
    for metric in formula.metrics:
        by_group = operands.get(metric, {})
        groups: Iterable[Group] = by_group
        if only is not None and formula.op not in EXTREMES:
            groups = [only, formula.reference]
        for group in groups:
            takes_part = formula.op == "mean" or (group and None not in group)
            if takes_part and group in by_group and by_group[group].value is not None:
                defined[metric, group] = by_group[group]
    return defined


def estimates_of(
    formula: Formula, operands: Mapping[OperandKey, Measurement]
) -> dict[OperandKey, SampleEstimate] | None:
    """None if an operand has no confidence interval."""
    estimates = {}
    passed_over = too_small_for_yardstick(formula, operands)
    for name, operand in operands.items():
        estimate = SampleEstimate.of(operand, complement=formula.complement)
        if (
            estimate is None
            and operand.value is not None
            and operand.size < 2
            and (operand.basis or operand.kind == "mean")
        ):
            # The mean of one item could be anything, which must not keep the other groups from showing a gap.
            estimate = SampleEstimate(_as_operand(formula, operand.value), 1.0, 0.0)
        if estimate is None:
            return None
        if is_share(operand):
            # Twice the sum of two shares' variances is the most that their difference can have.
            estimate = estimate._replace(size=estimate.size / 2)
        elif (factor := overlap_factor(formula, operand)) > 1:
            estimate = _less_precise(estimate, factor)
        if name in passed_over:
            estimate = estimate._replace(can_be_yardstick=False)
        estimates[name] = estimate
    return estimates


def _less_precise(estimate: SampleEstimate, factor: float) -> SampleEstimate:
    if estimate.variance is None:
        return estimate._replace(size=estimate.size / factor)
    return estimate._replace(variance=estimate.variance * factor)


def is_share(measurement: Measurement) -> bool:
    """Whether it is one group's share of a total, and so not independent of the other groups' shares."""
    return measurement.basis is not None and measurement.basis.series == SHARE_OF_ALL.series


def count_different_items(formula: Formula, operands: Operands) -> bool:
    """Whether the formula's metrics are independent: no item, and so no cluster, is in two of their denominators."""
    if len(formula.metrics) == 1:
        return True
    clustered = any(each.clustering for name in formula.metrics for each in operands.get(name, {}).values())
    return not clustered and _disjoint(formula, operands)


def _disjoint(formula: Formula, operands: Operands) -> bool:
    if len(formula.metrics) == 1:
        return True
    bases = [
        next((each.basis for each in operands.get(name, {}).values() if each.basis), None) for name in formula.metrics
    ]
    states = [state for basis in bases if basis for state in basis.among]
    same_series = len({basis.series if basis and basis.among else None for basis in bases}) == 1
    return same_series and bool(states) and len(states) == len(set(states))


class _Range(NamedTuple):
    """Of one metric's values: over all the groups, and over those that can be a yardstick."""

    lowest: float
    highest: float
    lowest_yardstick: float
    highest_yardstick: float


class _Comparison:
    """A formula over the operands that take part: its figures, or that of the group `only`."""

    def __init__(
        self, formula: Formula, defined: Mapping[OperandKey, Measurement], only: Group | None, *, independent: bool
    ) -> None:
        self.defined = defined
        self.values: dict[str, dict[Group, float]] = {metric: {} for metric in formula.metrics}
        for (metric, group), operand in defined.items():
            if operand.value is not None:
                self.values[metric][group] = _as_operand(formula, operand.value)
        self._formula = formula
        self._only = only
        self._independent = independent
        self._ranges: dict[str, _Range] = {}
        self._disparity: Disparity | None = None

    @cached_property
    def estimates(self) -> dict[OperandKey, SampleEstimate] | None:
        return estimates_of(self._formula, self.defined)

    def bounds(self, group: Group) -> Bounds | None:
        formula, estimates = self._formula, self.estimates
        if estimates is None:
            return None
        if formula.op in ("difference", "ratio") and group == formula.reference:
            return formula.parity, formula.parity
        if formula.op in ("difference", "ratio") and len(formula.metrics) == 1:
            own, reference = (estimates[formula.metrics[0], each] for each in (group, formula.reference))
            interval = ratio_interval if formula.is_ratio else difference_interval
            return interval(own, reference)
        if self._disparity is None:
            self._disparity = Disparity(formula, estimates, independent=self._independent, only=self._only)
        return self._disparity.bounds(Z95)[group]

    def _range(self, metric: str) -> _Range:
        if metric not in self._ranges:
            values = self.values[metric]
            passed_over = too_small_for_yardstick(self._formula, self.defined)
            yardsticks = [value for group, value in values.items() if (metric, group) not in passed_over]
            self._ranges[metric] = _Range(min(values.values()), max(values.values()), min(yardsticks), max(yardsticks))
        return self._ranges[metric]

    def evaluate(self, metric: str, group: Group) -> float | str:
        """The formula's value for one operand, or why it has none."""
        formula, values = self._formula, self.values[metric]
        if formula.op in EXTREMES and len(values) < 2:
            return f"{metric} is defined in fewer than two groups"
        if formula.op == "gap":
            return max(values.values()) - min(values.values())
        if formula.op != "min_ratio" and group not in values:
            return f"{metric} is undefined in this group"
        if formula.op == "mean":
            return values[group]
        if formula.op in ("min_ratio", "ratio_to_highest"):
            return self._over_highest(metric, group)
        if formula.reference not in values:
            return f"{metric} is undefined in the reference group"
        reference = values[formula.reference]
        if formula.op == "difference":
            return values[group] - reference
        if reference == 0:
            return f"{metric} is 0 in the reference group"
        return values[group] / reference

    def _over_highest(self, metric: str, group: Group) -> float | str:
        formula, ends = self._formula, self._range(metric)
        if formula.yardstick == "lowest":
            own, highest = ends.lowest_yardstick, ends.highest
        else:
            own = ends.lowest if formula.op == "min_ratio" else self.values[metric][group]
            highest = ends.highest_yardstick
        if highest > 0:
            return min(1.0, own / highest)
        if ends.highest > 0:
            return f"{metric} is {_as_operand(formula, 0)} in every group of at least {SMALLEST_YARDSTICK}"
        return f"{metric} is {_as_operand(formula, 0)} in every group"
