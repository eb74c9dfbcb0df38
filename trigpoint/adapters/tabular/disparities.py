"""Compares the groups of each split."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from trigpoint.adapters.tabular.definitions import DisparitySpec
from trigpoint.adapters.tabular.splits import split_name
from trigpoint.core import estimates
from trigpoint.core.measurement import Formula, Group, Measurement, Subject
from trigpoint.stats.formulas import Operands, derive


def operand_sets(figures: Iterable[Measurement]) -> Iterator[tuple[Subject, Operands]]:
    """The per-group figures of each split and class, after a subject that has their check, `by` and `of`."""
    sets: dict[object, dict[str, dict[Group, Measurement]]] = defaultdict(lambda: defaultdict(dict))
    subjects = {}
    for figure in figures:
        if figure.group:
            key = (figure.by, *figure.of.values())
            sets[key][figure.metric][figure.group] = figure
            subjects[key] = figure
    for key, figure in subjects.items():
        yield Subject(check=figure.check, metric="", by=figure.by, of=figure.of), dict(sets[key])


def reference_for(split: Subject, operands: Mapping[Group, Measurement], references: Mapping[str, Group]) -> Group:
    """The split's reference group or, where it has none, the group with the lowest value."""
    values = {group: each.value for group, each in operands.items() if each.value is not None and None not in group}
    lowest = min(values, key=values.__getitem__, default=())
    return references.get(split_name(split.by), lowest)


def compare_groups(
    figures: Iterable[Measurement], disparities: Sequence[DisparitySpec], references: Mapping[str, Group]
) -> Iterator[Measurement]:
    """Each disparity whose metrics are among the figures, for every split and class."""
    for split, operands in operand_sets(figures):
        for disparity in disparities:
            if not set(disparity.metrics) <= set(operands):
                continue
            first = operands[disparity.metrics[0]]
            reference: Group = ()
            if disparity.op in ("difference", "ratio"):
                reference = reference_for(split, first, references)
            formula = Formula(
                op=disparity.op, metrics=disparity.metrics, reference=reference, complement=disparity.complement
            )
            known = [group for group in first if None not in group]
            groups = [()] if disparity.across else known
            for group in groups:
                subject = Subject(check=split.check, metric=disparity.name, by=split.by, group=group, of=split.of)
                yield _compared(subject, formula, operands, disparity)


def _compared(subject: Subject, formula: Formula, operands: Operands, disparity: DisparitySpec) -> Measurement:
    reason = None
    if "ratio" in formula.op and any((each.value or 0) < 0 for each in operands[formula.metrics[0]].values()):
        reason = f"{formula.metrics[0]} is negative in some group, so a ratio has no meaning"
    if subject.group and subject.group == formula.reference and not _has_rival(subject.group, formula, operands):
        # A group always equals itself, and a rule must not pass on that alone.
        reason = f"{formula.metrics[0]} is defined in no other group"
    if reason:
        return estimates.undefined(subject, reason, better=disparity.better)
    return derive(subject, formula, operands, better=disparity.better)


def _has_rival(reference: Group, formula: Formula, operands: Operands) -> bool:
    return any(
        group != reference and None not in group and all(operands[m][group].value is not None for m in formula.metrics)
        for group in operands[formula.metrics[0]]
    )
