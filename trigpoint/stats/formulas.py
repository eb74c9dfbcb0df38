"""Figures that follow from other measurements: differences, ratios and gaps."""

from collections.abc import Mapping
from statistics import fmean

from trigpoint.core.estimates import SHARE_OF_ALL
from trigpoint.core.intervals import Z95, Bounds, SampleEstimate, as_interval
from trigpoint.core.measurement import Better, Formula, Group, Measurement, Subject
from trigpoint.stats.bounds import difference_interval, ratio_interval
from trigpoint.stats.disparities import EXTREMES, Disparity, OperandKey

Operands = Mapping[str, Mapping[Group, Measurement]]
"""The per-group measurements of one check, `by` and `of`: by metric, then by group."""


def derive(subject: Subject, formula: Formula, operands: Operands, *, better: Better) -> Measurement:
    """Evaluate a formula, with its interval.

    `n` is the denominator of the figure's own group, or across groups that of all the groups which take part.
    """
    parties = defined_operands(formula, operands, subject.group)
    values: dict[str, dict[Group, float]] = {metric: {} for metric in formula.metrics}
    for (metric, group), party in parties.items():
        if party.value is not None:
            values[metric][group] = 1 - party.value if formula.complement else party.value
    results = [_evaluate(formula, metric, subject.group, values[metric]) for metric in formula.metrics]
    reason = next((result for result in results if isinstance(result, str)), None)
    numbers = [result for result in results if not isinstance(result, str)]
    value = None if reason else {"gap": max, "min_ratio": min}.get(formula.op, fmean)(numbers)
    independent = count_different_items(formula, operands)
    sizes = [
        sum(
            operands[metric][group].n or 0
            for group in ([subject.group] if subject.group else values[metric])
            if group in operands[metric]
        )
        for metric in formula.metrics
    ]
    bounds = None if value is None else _bounds(formula, parties, subject.group, independent=independent)
    parity = 0.0 if formula.op in ("difference", "gap") else 1.0
    own = [party for (_, group), party in parties.items() if group == subject.group]
    pooled = formula.op == "mean" and value is not None and independent and all(each.kind == "rate" for each in own)
    return Measurement(
        check=subject.check,
        metric=subject.metric,
        by=subject.by,
        group=subject.group,
        of=subject.of,
        value=value,
        reason=reason,
        n=sum(sizes) if independent else max(sizes),
        effective_n=len(own) * min(each.size for each in own) if pooled else None,
        ci=None if bounds is None else as_interval(bounds),
        certain=None if bounds is None or formula.op == "mean" else not bounds[0] <= parity <= bounds[1],
        better=better,
        kind="function",
        formula=formula,
    )


def defined_operands(formula: Formula, operands: Operands, only: Group | None = None) -> dict[OperandKey, Measurement]:
    """The defined operands of a formula's figures, or of the figure of the group `only`.

    Rows without a group are no party to a comparison between groups.
    """
    narrow = only is not None and formula.op not in EXTREMES
    return {
        (metric, group): party
        for metric in formula.metrics
        for group in ((only or (), formula.reference) if narrow else operands.get(metric, ()))
        if (party := operands.get(metric, {}).get(group)) is not None
        and party.value is not None
        and (formula.op == "mean" or (group and None not in group))
    }


def estimates_of(
    formula: Formula, parties: Mapping[OperandKey, Measurement]
) -> dict[OperandKey, SampleEstimate] | None:
    """None if an operand has no way to an interval."""
    estimates = {}
    for name, party in parties.items():
        estimate = SampleEstimate.of(party, complement=formula.complement)
        if estimate is None and party.value is not None and party.size < 2 and (party.basis or party.kind == "mean"):
            # The mean of one item could be anything, which must not keep the other groups from showing a gap.
            estimate = SampleEstimate(1 - party.value if formula.complement else party.value, 1.0, 0.0)
        if estimate is None:
            return None
        # Twice the sum of two shares' variances is the most that their difference can have.
        estimates[name] = estimate._replace(size=estimate.size / 2) if is_share(party) else estimate
    return estimates


def is_share(measurement: Measurement) -> bool:
    return measurement.basis is not None and measurement.basis.series == SHARE_OF_ALL.series


def count_different_items(formula: Formula, operands: Operands) -> bool:
    """Whether no item is in the denominators of two of the formula's metrics."""
    if len(formula.metrics) == 1:
        return True
    bases = [
        next((each.basis for each in operands.get(name, {}).values() if each.basis), None) for name in formula.metrics
    ]
    states = [state for basis in bases if basis for state in basis.among]
    same_series = len({basis.series if basis and basis.among else None for basis in bases}) == 1
    return same_series and bool(states) and len(states) == len(set(states))


def _bounds(
    formula: Formula, parties: Mapping[OperandKey, Measurement], group: Group, *, independent: bool
) -> Bounds | None:
    if (estimates := estimates_of(formula, parties)) is None:
        return None
    if formula.op in ("difference", "ratio") and group == formula.reference:
        return (float(formula.op == "ratio"),) * 2
    if formula.op in ("difference", "ratio") and len(formula.metrics) == 1:
        own, reference = (estimates[formula.metrics[0], each] for each in (group, formula.reference))
        return (ratio_interval if formula.op == "ratio" else difference_interval)(own, reference)
    return Disparity(formula, estimates, independent=independent, only=group).bounds(Z95)[group]


def _evaluate(formula: Formula, metric: str, group: Group, values: Mapping[Group, float]) -> float | str:
    """The formula's value for one operand, or why it has none."""
    if formula.op in ("gap", "min_ratio", "ratio_to_highest") and len(values) < 2:
        return f"{metric} is defined in fewer than two groups"
    if formula.op == "gap":
        return max(values.values()) - min(values.values())
    if formula.op != "min_ratio" and group not in values:
        return f"{metric} is undefined in this group"
    if formula.op == "mean":
        return values[group]
    if formula.op in ("min_ratio", "ratio_to_highest"):
        highest = max(values.values())
        own = min(values.values()) if formula.op == "min_ratio" else values[group]
        return own / highest if highest > 0 else f"{metric} is {int(formula.complement)} in every group"
    if formula.reference not in values:
        return f"{metric} is undefined in the reference group"
    reference = values[formula.reference]
    if formula.op == "difference":
        return values[group] - reference
    return values[group] / reference if reference else f"{metric} is 0 in the reference group"
