"""Every figure that follows from a table without the tool. Bad input was refused before, so nothing here refuses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from trigpoint.adapters.interface import Context, Measured
from trigpoint.adapters.tabular.cautions import cautions
from trigpoint.adapters.tabular.clustered_rates import with_design_effects
from trigpoint.adapters.tabular.definitions import DisparitySpec
from trigpoint.adapters.tabular.disparities import compare_groups
from trigpoint.adapters.tabular.ll144 import bias_audit
from trigpoint.adapters.tabular.means import regression_figures
from trigpoint.adapters.tabular.outcomes import row_outcomes
from trigpoint.adapters.tabular.pinning import Frozen, PreparedTable, asked_quantiles
from trigpoint.adapters.tabular.rates import Rates
from trigpoint.adapters.tabular.sampling import Sampling
from trigpoint.adapters.tabular.scores import measure_scores, without_selective
from trigpoint.adapters.tabular.tallies import Tallies, tally
from trigpoint.core.details import RowAccount
from trigpoint.core.ll144 import BiasAudit
from trigpoint.core.measurement import Measurement
from trigpoint.datasets.table import RowCounts
from trigpoint.datasets.values import folded

_GAPS_BY_EVIDENCE = {
    "fairness_metrics": {"selection_rate_gap", "mean_prediction_gap", "mean_score_gap"},
    "dataset_bias": {"base_rate_gap"},
}


@dataclass(frozen=True)
class CountedTable:
    """The figures, and the tallies that the tool is handed to confirm them. A regression has no tallies."""

    tallies: tuple[Tallies, ...]
    measured: Measured

    def one_against_rest(self) -> list[Measurement]:
        """The figures that a tool can confirm from the tallies. The accuracy over several classes is not one."""
        multiclass = any(tallies.of for tallies in self.tallies)
        return [figure for figure in self.measured.measurements if figure.of or not multiclass]


def count(prepared: PreparedTable, disparities: Sequence[DisparitySpec], context: Context) -> CountedTable:
    """Tally the rows, measure each group, compare the groups, and warn of what weakens the figures."""
    settings, table, splits = prepared.settings, prepared.table, prepared.splits
    rates = Rates(context.check, settings)
    tallies: tuple[Tallies, ...] = ()
    figures: list[Measurement] = []
    if settings.task != "binary":
        figures += rates.for_all_classes(table, splits)
    if settings.task != "regression":
        tallies = tuple(tally(table, settings.task, splits))
        figures += [figure for each in tallies for figure in rates.of(each)]
    sampling = Sampling(table, pairs=settings.id is not None)
    figures = with_design_effects(figures, sampling, splits, settings.task)
    if settings.task == "regression":
        figures += regression_figures(context.check, sampling, splits)

    details: dict[str, Any] = {"rows": _row_account(table.rows).to_json()}
    if settings.score is not None:
        scored = measure_scores(settings, sampling, splits, context)
        figures += without_selective(scored.figures, tallies, ("auc", "ks"))
        details["scores"] = scored.histogram.model_dump(mode="json", exclude_none=True)
    if audit := bias_audit(settings, table, prepared.ll144_splits):
        details["ll144"] = audit.to_json()
    figures += compare_groups(tuple(figures), disparities, prepared.references)

    measured = Measured(
        tuple(figures),
        outcomes={} if settings.id is None else {**row_outcomes(table, settings.task), **sampling.series},
        warnings=(*table.warnings, *cautions(figures, tallies, table.rows, settings.rationale, context)),
        frozen=_frozen(prepared, figures).model_dump(mode="json", exclude_defaults=True),
        provides=_provides(figures, audit),
        details=details,
    )
    return CountedTable(tallies, measured)


def _row_account(rows: RowCounts) -> RowAccount:
    dropped = sum(rows.dropped.values())
    read = rows.used + rows.filtered + dropped
    return RowAccount(
        read=read, used=rows.used, filtered=rows.filtered, dropped=dropped, dropped_for=dict(rows.dropped)
    )


def _frozen(prepared: PreparedTable, figures: Iterable[Measurement]) -> Frozen:
    base_rate = None
    for figure in figures:
        if figure.metric == "base_rate" and not figure.by and not figure.of and figure.value is not None:
            base_rate = (figure.value, figure.size)
    return Frozen(
        reference=dict(prepared.references),
        bins={folded(name): edges for name, edges in prepared.table.edges.items()},
        quantiles=asked_quantiles(prepared.settings),
        positive=prepared.table.classes.positive,
        base_rate=base_rate,
    )


def _provides(figures: Iterable[Measurement], audit: BiasAudit | None) -> tuple[str, ...]:
    """Evidence of fairness takes two groups that could be compared."""
    compared = {figure.metric for figure in figures if figure.by and not figure.group and figure.value is not None}
    kinds = [kind for kind, gaps in _GAPS_BY_EVIDENCE.items() if gaps & compared]
    if audit and all(table.rows for table in audit.tables):
        kinds += sorted({f"ll144_{table.kind}" for table in audit.tables})
    return tuple(kinds)
