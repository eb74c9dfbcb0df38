"""Counts people for the tables of Local Law 144. The rule knows no sample weights, so none is applied."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split, split_by
from trigpoint.adapters.tabular.tallies import favourable_class
from trigpoint.core.ll144 import BiasAudit, CategoryTable, categories
from trigpoint.datasets.table import Table


def category_splits(settings: FairnessSettings, table: Table) -> dict[str, Split]:
    """The groups of each table of the audit, by its title. Empty if no audit is asked for."""
    if settings.ll144 is None:
        return {}
    sex, race = settings.attribute(settings.ll144.sex), settings.attribute(settings.ll144.race)
    attributes = {"sex": (sex,), "race/ethnicity": (race,), "intersectional": (sex, race)}
    return {title: split_by(table, by) for title, by in attributes.items()}


def bias_audit(settings: FairnessSettings, table: Table, splits: Mapping[Any, Split]) -> BiasAudit | None:
    """None if no audit is asked for. `splits` are those of `category_splits`."""
    if (asked := settings.ll144) is None:
        return None
    cells, scores = table.cells(), table.entries.output
    counted: list[tuple[Any, str | None, NDArray[Any]]] = []
    if settings.task == "multiclass":
        counted += [("selection", name, cells[:, index]) for index, name in enumerate(table.classes.names)]
    elif settings.task == "binary" and settings.decides:
        counted.append(("selection", None, cells[:, favourable_class(table)]))
    median = None
    if scores is not None:
        median = float(np.median(scores))
        counted.append(("scoring", None, np.bincount(table.entries.stratum[scores > median], minlength=len(cells))))
    tables = []
    for kind, classification, hits in counted:
        for title, split in splits.items():
            sums = split.sums(np.column_stack([cells.sum(axis=1), hits])).astype(int).tolist()
            known = {
                tuple(filter(None, group)): (applicants, count)
                for group, (applicants, count) in zip(split.groups, sums, strict=True)
                if None not in group
            }
            unknown = table.rows.used - sum(applicants for applicants, _ in known.values())
            rows = categories(known, exclude_small=asked.exclude_small is not None)
            tables.append(
                CategoryTable(
                    kind=kind, categories=title, by=split.by, classification=classification, unknown=unknown, rows=rows
                )
            )
    return BiasAudit(source=asked.source, exclusion=asked.exclude_small, median=median, tables=tuple(tables))
