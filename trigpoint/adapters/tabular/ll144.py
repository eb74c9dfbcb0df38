"""Counts people for the tables of Local Law 144. They need no label, so rows dropped for want of one count too."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split, split_by
from trigpoint.adapters.tabular.tallies import favourable_class
from trigpoint.core.ll144 import BiasAudit, CategoryTable, categories
from trigpoint.core.record import CheckWarning
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import listed

_NO_ANSWER = re.compile(
    r"\b(unknown|declin\w*|refus\w*|un(disclosed|specified|reported|identified|stated|answered|available|declared)"
    r"|missing|withheld|opt(ed)? out|no (answer|response|data|information|reply|selection)"
    r"|(prefer\w*|rather|cho\w+|elect\w*|wish\w*|want\w*|did|do|does) not|(don|didn|doesn) ?t"
    r"|not (known|specified|disclosed|provided|reported|stated|given|available|applicable|answered|identified"
    r"|indicated|collected|recorded|declared|selected|self))\b"
    r"|^(|n a|na|nan|null|none|blank|unk|u)$"
)


class _Counted(NamedTuple):
    """What one set of three tables counts. `hits` is by stratum, and `reason` says why there are no ratios."""

    kind: Literal["selection", "scoring"]
    classification: str | None
    hits: NDArray[Any]
    reason: str | None = None


def means_unknown(category: str) -> bool:
    """Whether it says that there is no answer, as "Decline to self-identify" and "N/A" do."""
    words = " ".join(re.findall(r"[^\W_]+", category.casefold()))
    return _NO_ANSWER.search(words) is not None


def category_splits(settings: FairnessSettings, table: Table) -> dict[str, Split]:
    """The groups of each table of the audit, by its title. Empty if no audit is asked for."""
    if settings.ll144 is None:
        return {}
    sex, race = settings.attribute(settings.ll144.sex), settings.attribute(settings.ll144.race)
    attributes = {"sex": (sex,), "race/ethnicity": (race,), "intersectional": (sex, race)}
    everyone = table.with_unlabelled()
    return {title: split_by(everyone, by) for title, by in attributes.items()}


def bias_audit(settings: FairnessSettings, table: Table, splits: Mapping[Any, Split]) -> BiasAudit | None:
    """None if no audit is asked for. `splits` are those of `category_splits`."""
    if (asked := settings.ll144) is None:
        return None
    table = table.with_unlabelled()
    cells = table.cells()
    counted = list(_selected(settings, table, cells))
    median = None
    if table.entries.output is not None:
        median = float(np.median(table.entries.output))
        counted.append(_scored(table, table.entries.output, median))
    names = {name for split in splits.values() for group in split.groups for name in group if name is not None}
    no_answers = set(filter(means_unknown, names))
    people = cells.sum(axis=1)
    tables = []
    for each in counted:
        for title, split in splits.items():
            sums = split.sums(np.column_stack([people, each.hits])).astype(int).tolist()
            known = {
                tuple(filter(None, group)): (applicants, count)
                for group, (applicants, count) in zip(split.groups, sums, strict=True)
                if None not in group and no_answers.isdisjoint(group)
            }
            rows = categories(known, exclude_small=asked.exclude_small is not None)
            if each.reason:
                rows = tuple(row.model_copy(update={"impact_ratio": None}) for row in rows)
            tables.append(
                CategoryTable(
                    kind=each.kind,
                    categories=title,
                    by=split.by,
                    classification=each.classification,
                    unknown=int(people.sum()) - sum(row.applicants for row in rows),
                    rows=rows,
                    reason=each.reason,
                )
            )
    return BiasAudit(
        source=asked.source,
        exclusion=asked.exclude_small,
        median=median,
        below_median=not table.classes.positive_is_favourable,
        counted_as_unknown=tuple(sorted(no_answers)),
        tables=tuple(tables),
    )


def _selected(settings: FairnessSettings, table: Table, cells: NDArray[np.float64]) -> Iterator[_Counted]:
    if settings.task == "multiclass":
        for index, name in enumerate(table.classes.names):
            yield _Counted("selection", name, cells[:, index])
    elif settings.task == "binary" and settings.decides:
        yield _Counted("selection", None, cells[:, favourable_class(table)], table.overrun_by_ties)


def _scored(table: Table, scores: NDArray[np.float64], median: float) -> _Counted:
    """Those on the favourable side of the median. A score is higher for the positive class, which may be a risk."""
    if table.classes.positive_is_favourable:
        favoured, end, side = scores > median, "top", "above"
    else:
        favoured, end, side = scores < median, "bottom", "below"
    reason = None
    if not favoured.any():
        tied = int((scores == median).sum())
        reason = (
            f"{tied:,} of {len(scores):,} scores ({tied / len(scores):.0%}) tie at the {end}, {median:g}, "
            f"so nobody is {side} the median"
        )
    return _Counted("scoring", None, np.bincount(table.entries.stratum[favoured], minlength=len(table.strata)), reason)


def audit_warnings(audit: BiasAudit) -> Iterator[CheckWarning]:
    """Where the tables differ from the check's other figures, or have no ratios."""
    if audit.counted_as_unknown:
        message = (
            f"The tables of Local Law 144 count {listed(audit.counted_as_unknown)} as unknown, and the other figures "
            "take each as a group. List them under missing to leave them out of those too."
        )
        yield CheckWarning(code="unknown_categories", message=message)
    if reason := next((each.reason for each in audit.tables if each.kind == "scoring"), None):
        message = f"The scoring tables of Local Law 144 have no impact ratios: {reason}."
        yield CheckWarning(code="ties_at_median", message=message)
