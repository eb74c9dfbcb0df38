"""The worker half: AIF360's dataset and classification metrics, on weighted cells."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

logging.disable(logging.WARNING)  # importing aif360 names every optional package that is absent

from aif360.datasets import BinaryLabelDataset  # noqa: E402
from aif360.metrics import BinaryLabelDatasetMetric, ClassificationMetric  # noqa: E402

_RATES = {
    "base_rate": "base_rate",
    "accuracy": "accuracy",
    "tpr": "true_positive_rate",
    "fpr": "false_positive_rate",
    "fnr": "false_negative_rate",
    "tnr": "true_negative_rate",
    "ppv": "positive_predictive_value",
    "npv": "negative_predictive_value",
    "fdr": "false_discovery_rate",
    "for": "false_omission_rate",
}
_OF_OUTCOMES = ("statistical_parity_difference", "disparate_impact")
_OF_ERRORS = (
    *("aif360_equal_opportunity_difference", "average_odds_difference", "average_abs_odds_difference"),
    *("aif360_equalized_odds_difference", "false_positive_rate_difference", "false_negative_rate_difference"),
    "error_rate_difference",
)
_COPY = -1

Cells = dict[str, Any]


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):
        return {"frames": [_frame(frame, request["favourable"], request["decides"]) for frame in request["frames"]]}


def _dataset(cells: Cells, outcome: str, favourable: int) -> Any:
    table = pd.DataFrame({"group": cells["group"], "outcome": cells[outcome], "weight": cells["weight"]})
    return BinaryLabelDataset(
        df=table,
        label_names=["outcome"],
        protected_attribute_names=["group"],
        instance_weights_name="weight",
        favorable_label=favourable,
        unfavorable_label=1 - favourable,
    )


def _both(cells: Cells, favourable: int) -> tuple[Any, Any]:
    return _dataset(cells, "label", favourable), _dataset(cells, "decision", favourable)


def _among(cells: Cells, groups: list[int]) -> Cells:
    chosen = np.isin(cells["group"], groups)
    return {name: np.array(values)[chosen] for name, values in cells.items()}


def _frame(frame: dict[str, Any], favourable: int, decides: bool) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    everyone, labelled = frame["all"], frame["labelled"]
    # The plain rates follow the positive class, and AIF360's own metrics the favourable one.
    selected = _dataset(everyone, "decision", 1)
    for group in set(everyone["group"]):
        found[str(group)]["selection_rate"] = BinaryLabelDatasetMetric(selected, [{"group": group}]).base_rate(False)
    if labelled["group"]:
        pair = _both(labelled, 1)
        for group in set(labelled["group"]):
            metric = ClassificationMetric(*pair, [{"group": group}])
            found[str(group)] |= {name: getattr(metric, method)(False) for name, method in _RATES.items()}
        found["across"] = _across(_among(labelled, frame["known"]), _among(frame["whole"], frame["known"]), favourable)
    reference = frame["reference"]
    if reference is None:
        return found
    datasets = _datasets(everyone, labelled, favourable, decides)
    for group in frame["known"]:
        if group == reference:
            # AIF360 refuses to compare a group with itself, so the reference's cells are copied as another group.
            copied = _datasets(_with_copy(everyone, group), _with_copy(labelled, group), favourable, decides)
            found[str(group)] |= _against(_COPY, reference, *copied)
        else:
            found[str(group)] |= _against(group, reference, *datasets)
    return found


def _datasets(everyone: Cells, labelled: Cells, favourable: int, decides: bool) -> tuple[Any, Any]:
    """The outcomes to compare (decisions, or else labels), and labels paired with decisions. Either may be None."""
    outcomes = pair = None
    if len(labelled["group"]):
        pair = _both(labelled, favourable)
        outcomes = pair[0]
    if not decides:
        return outcomes, None
    if len(everyone["group"]):
        outcomes = _dataset(everyone, "decision", favourable)
    return outcomes, pair


def _against(group: int, reference: int, outcomes: Any, pair: Any) -> dict[str, float]:
    found: dict[str, float] = {}
    sides = [{"group": group}], [{"group": reference}]
    if outcomes is not None:
        metric = BinaryLabelDatasetMetric(outcomes, *sides)
        found |= {name: getattr(metric, name)() for name in _OF_OUTCOMES}
    if pair is not None:
        metric = ClassificationMetric(*pair, *sides)
        found |= {name: getattr(metric, name.removeprefix("aif360_"))() for name in _OF_ERRORS}
    return found


def _with_copy(cells: Cells, group: int) -> Cells:
    own = _among(cells, [group])
    doubled = {name: np.tile(values, 2) for name, values in own.items()}
    return doubled | {"group": np.repeat([group, _COPY], len(own["group"]))}


def _across(cells: Cells, whole: Cells, favourable: int) -> dict[str, float]:
    if not len(cells["group"]):
        return {}
    rows = {name: np.repeat(values, whole["weight"].astype(int)) for name, values in whole.items()}
    unweighted = ClassificationMetric(*_both(rows | {"weight": np.ones(len(rows["group"]))}, favourable))
    found = {
        "theil_index": unweighted.theil_index(),
        "generalized_entropy_index": unweighted.generalized_entropy_index(),
        "between_group_theil_index": unweighted.between_all_groups_theil_index(),
    }
    if len(set(cells["group"])) > 1:
        metric = ClassificationMetric(*_both(cells, favourable))
        found["smoothed_empirical_differential_fairness"] = metric.smoothed_empirical_differential_fairness()
        found["differential_fairness_bias_amplification"] = metric.differential_fairness_bias_amplification()
    return found
