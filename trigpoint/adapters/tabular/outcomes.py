"""Each row's outcome, in the table's order, which the fingerprint alone determines."""

import numpy as np

from trigpoint.adapters.tabular.definitions import UNLABELLED
from trigpoint.adapters.tabular.tallies import positive_classes, series_name
from trigpoint.core.outcomes import Outcomes, Series, Stratum
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.table import Table


def row_outcomes(table: Table, task: str) -> Outcomes:
    """Empty without ids, since rows can then not be paired with another record's."""
    entries = table.entries
    spans = [
        (dict(zip(table.attributes, stratum.groups, strict=True)), stratum.label, span.stop - span.start)
        for stratum, span in table.spans()
    ]
    labels = np.array([label for _, label, _ in spans], dtype=np.int16)[entries.stratum]
    known = labels != NONE
    labelled = tuple(Stratum(size, groups) for groups, label, size in spans if label != NONE)
    weights = None if entries.weight is None else entries.weight[known]
    if entries.target is not None and entries.output is not None and labelled:
        # The predictions themselves stay out: with the errors, they would give away each row's label.
        errors = (entries.output - entries.target)[known]
        return {
            "error": Series(errors, labelled, weights=weights),
            "absolute error": Series(np.abs(errors), labelled, weights=weights),
        }
    if entries.decision is None:
        return {}
    outcomes = {}
    for of, positive in positive_classes(table, task):
        states = {NONE: UNLABELLED, positive: ("fn", "tp")}
        strata = tuple(Stratum(size, groups, states.get(label, ("tn", "fp"))) for groups, label, size in spans)
        outcomes[series_name(of)] = Series(entries.decision == positive, strata, weights=entries.weight)
    if task == "multiclass" and labelled:
        outcomes["correct"] = Series((entries.decision == labels)[known], labelled, weights=weights)
    return outcomes
