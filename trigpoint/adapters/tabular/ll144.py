"""Counts people for the tables of Local Law 144. The rule knows no sample weights, so none is applied."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import split_by
from trigpoint.core.ll144 import BiasAudit, CategoryTable, categories
from trigpoint.datasets.table import Table


def bias_audit(settings: FairnessSettings, table: Table) -> BiasAudit | None:
    if (asked := settings.ll144) is None:
        return None
    cells, scores = table.cells(), table.entries.output
    counted: list[tuple[Any, str | None, NDArray[Any]]] = []
    if settings.task == "multiclass":
        counted += [("selection", name, cells[:, index]) for index, name in enumerate(table.classes.names)]
    elif settings.task == "binary" and settings.decides:
        counted.append(("selection", None, cells[:, int(table.classes.positive_is_favourable)]))
    median = None
    if scores is not None:
        median = float(np.median(scores))
        counted.append(("scoring", None, np.bincount(table.entries.stratum[scores > median], minlength=len(cells))))
    sex, race = settings.attribute(asked.sex), settings.attribute(asked.race)
    titles: dict[Any, tuple[str, ...]] = {"sex": (sex,), "race/ethnicity": (race,), "intersectional": (sex, race)}
    tables = []
    for kind, classification, hits in counted:
        for title, by in titles.items():
            split = split_by(table, by)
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
                    kind=kind, categories=title, by=by, classification=classification, unknown=unknown, rows=rows
                )
            )
    return BiasAudit(source=asked.source, exclusion=asked.exclude_small, median=median, tables=tuple(tables))
