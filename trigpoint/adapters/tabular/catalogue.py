"""Which metrics a check reports, and what each is made of."""

from dataclasses import dataclass
from typing import Literal

from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.core.measurement import Better

LABELLED = ("tn", "fp", "fn", "tp")
UNLABELLED = ("unselected", "selected")
STATES = LABELLED + UNLABELLED
POSITIVE = ("fp", "tp", "selected")


@dataclass(frozen=True)
class Rate:
    """The share of the rows in the states `among` that are in the states `hits`."""

    hits: tuple[str, ...]
    among: tuple[str, ...]
    better: Better
    empty: str


_NO_POSITIVE, _NO_NEGATIVE = "no row has a positive label", "no row has a negative label"
_NOBODY, _EVERYBODY = "no labelled row was predicted positive", "no labelled row was predicted negative"
RATES = {
    "selection_rate": Rate(POSITIVE, STATES, None, "there are no rows"),
    "base_rate": Rate(("fn", "tp"), LABELLED, None, "no row has a label"),
    "accuracy": Rate(("tn", "tp"), LABELLED, "higher", "no row has a label"),
    "tpr": Rate(("tp",), ("fn", "tp"), "higher", _NO_POSITIVE),
    "fpr": Rate(("fp",), ("tn", "fp"), "lower", _NO_NEGATIVE),
    "fnr": Rate(("fn",), ("fn", "tp"), "lower", _NO_POSITIVE),
    "tnr": Rate(("tn",), ("tn", "fp"), "higher", _NO_NEGATIVE),
    "ppv": Rate(("tp",), ("fp", "tp"), "higher", _NOBODY),
    "npv": Rate(("tn",), ("tn", "fn"), "higher", _EVERYBODY),
    "fdr": Rate(("fp",), ("fp", "tp"), "lower", _NOBODY),
    "for": Rate(("fn",), ("tn", "fn"), "lower", _EVERYBODY),
    "label_coverage": Rate(LABELLED, STATES, "higher", "there are no rows"),
}
_ERRORS = ("accuracy", "tpr", "fpr", "fnr", "tnr", "ppv", "npv", "fdr", "for")
_AGAINST_REFERENCE = (
    "selection_rate",
    "base_rate",
    *_ERRORS,
    "ppr",
    "mae",
    "rmse",
    "mean_error",
    "mean_prediction",
    "mean_score",
    "auc",
)
_SIGNED = ("mean_error",)


@dataclass(frozen=True)
class DisparitySpec:
    """A figure that compares groups. Its fields are those of a `Formula`."""

    name: str
    op: Literal["difference", "ratio", "ratio_to_highest", "gap", "min_ratio"]
    metrics: tuple[str, ...]
    complement: bool = False

    @property
    def across(self) -> bool:
        return self.op in ("gap", "min_ratio")

    @property
    def better(self) -> Better:
        if self.metrics == ("count",):
            return None
        if self.op in ("difference", "ratio"):
            return float(self.op == "ratio")
        return "lower" if self.op == "gap" else "higher"


_NAMED = (
    DisparitySpec("demographic_parity_difference", "gap", ("selection_rate",)),
    DisparitySpec("demographic_parity_ratio", "min_ratio", ("selection_rate",)),
    DisparitySpec("equal_opportunity_difference", "gap", ("tpr",)),
    DisparitySpec("equalized_odds_difference", "gap", ("tpr", "fpr")),
    DisparitySpec("predictive_parity_difference", "gap", ("ppv",)),
)


def group_metrics(settings: FairnessSettings) -> list[str]:
    """What is measured overall and in each group, in the order of the record."""
    labelled, decides = settings.label is not None, settings.decides
    coverage = ["label_coverage"] * (labelled and settings.unlabelled == "keep")
    if settings.task == "regression":
        return ["count", *coverage, "mean_prediction", *["mean_error", "mae", "rmse"] * labelled]
    return [
        *("count", *coverage),
        *["selection_rate"] * decides,
        *["base_rate"] * labelled,
        *_ERRORS * (labelled and decides),
        *["ppr"] * decides,
        *["f1", "balanced_accuracy"] * (labelled and decides),
        *["mean_score"] * (settings.score is not None),
        *["auc", "ks", "observed_to_expected"] * (labelled and settings.score is not None),
    ]


def disparities(metrics: list[str], positive_is_favourable: bool) -> list[DisparitySpec]:
    found = [
        DisparitySpec("impact_ratio", "ratio_to_highest", ("selection_rate",), not positive_is_favourable),
        *_NAMED,
    ]
    for metric in metrics:
        if metric in _AGAINST_REFERENCE:
            found.append(DisparitySpec(f"{metric}_difference", "difference", (metric,)))
            found += [DisparitySpec(f"{metric}_ratio", "ratio", (metric,))] * (metric not in _SIGNED)
        found.append(DisparitySpec(f"{metric}_gap", "gap", (metric,)))
        found += [DisparitySpec(f"{metric}_min_ratio", "min_ratio", (metric,))] * (metric not in _SIGNED)
    return [disparity for disparity in found if set(disparity.metrics) <= set(metrics)]
