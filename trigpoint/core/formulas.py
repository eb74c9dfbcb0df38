"""Figures that follow from other measurements: differences, ratios and gaps."""

from collections.abc import Mapping
from statistics import fmean

from trigpoint.core.measurement import Better, Formula, Group, Measurement, Subject

Operands = Mapping[str, Mapping[Group, Measurement]]
"""The per-group measurements of one check, `by` and `of`: by metric, then by group."""


def derive(subject: Subject, formula: Formula, operands: Operands, *, better: Better) -> Measurement:
    """Evaluate a formula. Rows without a group are no party to a comparison between groups."""
    values = [
        {
            group: 1 - measurement.value if formula.complement else measurement.value
            for group, measurement in operands[metric].items()
            if measurement.value is not None and (None not in group or formula.op == "mean")
        }
        for metric in formula.metrics
    ]
    results = [
        _evaluate(formula, metric, subject.group, by_group)
        for metric, by_group in zip(formula.metrics, values, strict=True)
    ]
    reason = next((result for result in results if isinstance(result, str)), None)
    numbers = [result for result in results if not isinstance(result, str)]
    value = None if reason else {"gap": max, "min_ratio": min}.get(formula.op, fmean)(numbers)
    parties = [
        operands[metric][group]
        for metric, by_group in zip(formula.metrics, values, strict=True)
        for group in by_group
        if group == subject.group or not subject.group
    ]
    n = sum(party.n or 0 for party in parties)
    return Measurement(
        **dict(subject), value=value, reason=reason, n=n, better=better, kind="function", formula=formula
    )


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
