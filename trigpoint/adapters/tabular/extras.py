"""The metrics that a plan adds: scikit-learn's by name, and users' own functions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trigpoint.adapters.interface import Context, Worker
from trigpoint.adapters.tabular.pinning import PreparedTable
from trigpoint.adapters.tabular.rows import apply_to_rows
from trigpoint.adapters.tabular.settings import ExtraMetric, FairnessSettings
from trigpoint.core.errors import SettingError, suggest
from trigpoint.core.measurement import Better, Measurement
from trigpoint.datasets.values import quoted
from trigpoint.system.files import file_digest

_TAKE_SCORES = (
    "average_precision_score brier_score_loss d2_brier_score d2_log_loss_score hinge_loss log_loss roc_auc_score"
)
_TAKE_PREDICTIONS = """
    accuracy_score adjusted_mutual_info_score adjusted_rand_score balanced_accuracy_score cohen_kappa_score
    completeness_score d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score f1_score
    fbeta_score fowlkes_mallows_score hamming_loss homogeneity_score jaccard_score matthews_corrcoef max_error
    mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss mean_poisson_deviance
    mean_squared_error mean_squared_log_error mean_tweedie_deviance median_absolute_error mutual_info_score
    normalized_mutual_info_score precision_score r2_score rand_score recall_score root_mean_squared_error
    root_mean_squared_log_error v_measure_score zero_one_loss
"""
SCIKIT_LEARN = dict.fromkeys(_TAKE_SCORES.split(), "score") | dict.fromkeys(_TAKE_PREDICTIONS.split(), "prediction")
"""The functions of sklearn.metrics that give one number from labels and one output, with the output that each takes."""


def _takes(metric: ExtraMetric) -> str:
    if metric.takes:
        return metric.takes
    return "prediction" if metric.file else SCIKIT_LEARN[metric.function]


def _better(metric: ExtraMetric) -> Better:
    if metric.better is not None or metric.file:
        return metric.better
    return "higher" if metric.function.endswith(("_score", "_corrcoef")) else "lower"


def check_extras(settings: FairnessSettings, taken: set[str]) -> None:
    """Refuse an added metric that cannot be measured. `taken` are the names of those that are always measured."""
    for at, metric in enumerate(settings.extras):
        fault = None
        if not metric.file and metric.function not in SCIKIT_LEARN:
            way_out = "It is always measured." if metric.function in taken else suggest(metric.function, SCIKIT_LEARN)
            fault = f"is no metric of scikit-learn's, nor of the form file.py:function. {way_out}"
        elif metric.title in taken or metric.title.endswith(("_gap", "_min_ratio")):
            fault = "has the name of another metric of this check. Give it one of its own with name."
        elif settings.label is None:
            fault = "compares outputs with labels. Name their column with label."
        elif _takes(metric) == "score" and settings.score is None:
            fault = "takes scores. Name their column with score."
        elif _takes(metric) == "prediction" and not settings.decides:
            fault = "takes predictions. Give prediction, or a threshold for the scores."
        if fault:
            raise SettingError(f"{quoted(metric.function)} {fault}", "metrics", at)
        taken = taken | {metric.title}


def extra_pins(settings: FairnessSettings, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """What gives each name its meaning, unless the name says it all; and the digests of the user's files."""
    pins, files = {}, {}
    for at, metric in enumerate(settings.extras):
        if metric.file:
            try:
                files[metric.file] = file_digest(folder / metric.file)
            except OSError as error:
                message = f"{metric.file} cannot be read: {error.strerror}. Give its path from the plan's folder."
                raise SettingError(message, "metrics", at) from None
        if metric.file or metric.options or metric.takes or metric.title != metric.function:
            pins[metric.title] = {"function": metric.callable, "takes": _takes(metric), "options": metric.options}
        if metric.file:
            pins[metric.title]["sha256"] = files[metric.file]
    return pins, files


def _as_request(metric: ExtraMetric, folder: Path) -> dict[str, Any]:
    function = {"name": metric.callable, "on": _takes(metric), "options": metric.options}
    if metric.file:
        function["file"] = str((folder / metric.file).absolute())
    return function


def measure_extras(prepared: PreparedTable, context: Context, worker: Worker) -> Iterator[Measurement]:
    """Each added metric in each group, computed from the rows in the tool's environment."""
    settings, table, splits = prepared.settings, prepared.table, prepared.splits
    functions = [_as_request(metric, context.folder) for metric in settings.extras]
    for metric, by_split in zip(settings.extras, apply_to_rows(worker, table, splits, functions), strict=True):
        for split, by_group in zip(splits, by_split, strict=True):
            for group, result in zip(split.groups, by_group, strict=True):
                yield Measurement(
                    check=context.check,
                    metric=metric.title,
                    by=split.by,
                    group=group,
                    value=result.value,
                    reason=result.reason,
                    n=result.n,
                    better=_better(metric),
                )
