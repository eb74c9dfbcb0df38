"""The host half that fairlearn and aif360 share.

`prepare` reduces the table and works out every figure from the counts. `measure` hands the cells to the tool, and
records the figures only if the tool arrives at the same ones.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from trigpoint.adapters import locks
from trigpoint.adapters.interface import Adapter, Context, Measured, MetricSpec, Prepared, Worker
from trigpoint.adapters.tabular import catalogue
from trigpoint.adapters.tabular.catalogue import DisparitySpec
from trigpoint.adapters.tabular.cautions import cautions
from trigpoint.adapters.tabular.disparities import compare_groups
from trigpoint.adapters.tabular.extras import check_extras, extra_pins, measure_extras
from trigpoint.adapters.tabular.ll144 import bias_audit
from trigpoint.adapters.tabular.means import regression_figures
from trigpoint.adapters.tabular.opening import opened, opened_and_hashed, path_of
from trigpoint.adapters.tabular.outcomes import row_outcomes
from trigpoint.adapters.tabular.pinning import Frozen, asked_quantiles, resolved_pins
from trigpoint.adapters.tabular.rates import Rates
from trigpoint.adapters.tabular.scores import measure_scores, without_selective
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split, choose_references, make_splits
from trigpoint.adapters.tabular.tallies import Tallies, tally
from trigpoint.adapters.workers import standby
from trigpoint.core.errors import SettingError
from trigpoint.core.ll144 import BiasAudit
from trigpoint.core.measurement import Group, Measurement
from trigpoint.datasets.reduce import read_table
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import folded


@dataclass(frozen=True)
class Reduced:
    """A table, reduced to what its measurement needs. `rows` is kept only where the tool has to see them."""

    settings: FairnessSettings
    tallies: tuple[Tallies, ...]
    splits: tuple[Split, ...]
    references: Mapping[str, Group]
    positive_is_favourable: bool
    counted: Measured
    rows: Table | None


class TabularAdapter(Adapter[FairnessSettings, Reduced]):
    settings = FairnessSettings
    script: ClassVar[Path]

    def locks(self) -> tuple[locks.Lock, ...]:
        return (locks.bundled(self.name),)

    def disparities(self, settings: FairnessSettings, positive_is_favourable: bool) -> list[DisparitySpec]:
        return catalogue.disparities(catalogue.group_metrics(settings), positive_is_favourable)

    @abstractmethod
    def consult(self, reduced: Reduced, context: Context, worker: Worker) -> Iterable[Measurement]:
        """Run the tool on the cells and confirm the counted figures. Returns the figures that only the tool has."""

    def metrics(self, settings: FairnessSettings, context: Context) -> Mapping[str, MetricSpec] | None:
        if settings.names_no_column:
            if settings.prepare:
                return None
            with opened(settings, path_of(settings, context.folder)) as file:
                settings = file.settings
        settings.check()
        specs = self.specs(settings)
        check_extras(settings, set(specs))
        self._check_columns(settings, [rule.metric for rule in context.rules if rule.metric not in specs])
        titles, everywhere = [metric.title for metric in settings.extras], frozenset(settings.splits)
        for each in catalogue.disparities(titles, True) if settings.sensitive else ():
            specs[each.name] = MetricSpec(everywhere - {()}, across=True)
        return specs | dict.fromkeys(titles, MetricSpec(everywhere))

    def _check_columns(self, settings: FairnessSettings, unknown: list[str]) -> None:
        """A rule's metric may be spelt rightly, and lack only the column that it is made from."""
        titles = {metric.title for metric in settings.extras}
        for key in ("label", "prediction", "score", "sensitive") if settings.task == "binary" else ("label",):
            if unknown and not getattr(settings, key):
                fuller = self.specs(settings.model_copy(update={key: ("",) if key == "sensitive" else ""}))
                if metric := next((name for name in unknown if name in fuller and name not in titles), None):
                    way_out = ", or a threshold for the scores" * (key == "prediction" and settings.score is not None)
                    raise SettingError(f'a rule judges "{metric}", which needs {key}. Add that key{way_out}.', key)

    def specs(self, settings: FairnessSettings) -> dict[str, MetricSpec]:
        everywhere, grouped = frozenset(settings.splits), frozenset(settings.splits[1:])
        specs = dict.fromkeys(catalogue.group_metrics(settings), MetricSpec(everywhere))
        for each in self.disparities(settings, True) if grouped else ():
            specs[each.name] = MetricSpec(grouped, signed=each.op == "difference", across=each.across)
        if settings.score is not None:
            specs["psi"] = MetricSpec(frozenset(by for by in everywhere if len(by) < 2))
        if settings.score is not None and settings.label is not None and grouped:
            specs["calibration_gap"] = MetricSpec(grouped, across=True)
        return specs

    def prepare(self, settings: FairnessSettings, context: Context) -> Prepared[Reduced]:
        return self.prepare_table(path_of(settings, context.folder), settings, context)

    def prepare_table(self, data: object, settings: FairnessSettings, context: Context) -> Prepared[Reduced]:
        """`prepare`, for a path or a data frame."""
        with opened_and_hashed(settings, data) as file:
            settings = file.settings
            check_extras(settings, set(self.specs(settings)))
            functions, function_files = extra_pins(settings, context.folder)
            if not settings.requirements:
                kept = context.baseline_artifacts.get("lock")
                standby.stand_by(locks.Lock(kept.decode()) if kept else self.lock_for(settings), self.script)
            table = read_table(file.source, settings, Frozen.of(context.baseline).settled(settings))
        return replace(self.count(table, settings, context, functions), files=file.files | function_files)

    def count(
        self, table: Table, settings: FairnessSettings, context: Context, functions: Mapping[str, Any]
    ) -> Prepared[Reduced]:
        """Every figure that follows from the table. `functions` are the pins of the user's own metrics."""
        earlier = Frozen.of(context.baseline)
        splits = make_splits(table, settings)
        references = choose_references(table, settings, splits, earlier.reference)
        tallies = () if settings.task == "regression" else tuple(tally(table, settings.task, splits))
        favourable = table.classes.positive_is_favourable

        rates = Rates(context.check, settings)
        figures = [] if settings.task == "binary" else list(rates.for_all_classes(table, splits))
        figures += [figure for each in tallies for figure in rates.of(each)]
        if settings.task == "regression":
            figures += regression_figures(context.check, table, splits)
        details: dict[str, Any] = {"rows": table.rows.to_json()}
        if settings.score is not None:
            scored = measure_scores(settings, table, splits, context)
            figures += without_selective(scored.figures, tallies, ("auc", "ks"))
            details["scores"] = scored.histogram.model_dump(mode="json", exclude_none=True)
        audit = bias_audit(settings, table)
        details |= {"ll144": audit.to_json()} if audit else {}
        figures += compare_groups(tuple(figures), self.disparities(settings, favourable), references)

        base_rate = next((each for each in figures if each.key[1:] == ("base_rate", (), (), ())), None)
        frozen = Frozen(
            reference=references,
            bins={folded(name): edges for name, edges in table.edges.items()},
            quantiles=asked_quantiles(settings),
            positive=table.classes.positive,
            base_rate=None if base_rate is None or base_rate.value is None else (base_rate.value, base_rate.size),
        )
        counted = Measured(
            tuple(figures),
            outcomes=row_outcomes(table, settings.task),
            warnings=(*table.warnings, *cautions(figures, tallies, table.rows, settings.rationale, context)),
            frozen=frozen.model_dump(mode="json", exclude_defaults=True),
            provides=_provides(figures, audit),
            details=details,
        )
        rows = table if settings.task == "regression" or settings.metrics else None
        reduced = Reduced(settings, tallies, tuple(splits), references, favourable, counted, rows)
        pins = resolved_pins(settings, table, splits, references, functions)
        return Prepared(reduced, pins, *table.digests())

    def preview(self, settings: FairnessSettings, payload: Reduced, context: Context) -> Measured:
        return payload.counted

    def measure(self, settings: FairnessSettings, payload: Reduced, context: Context, worker: Worker) -> Measured:
        own = list(self.consult(payload, context, worker))
        if payload.settings.metrics and payload.rows is not None:
            titles = [metric.title for metric in payload.settings.extras]
            found = measure_extras(payload.settings, payload.rows, payload.splits, context, worker)
            extras = list(without_selective(found, payload.tallies, titles))
            gaps = catalogue.disparities(titles, True)
            own += [*extras, *compare_groups(extras, gaps, payload.references)]
        return replace(payload.counted, measurements=(*payload.counted.measurements, *own))


def _provides(figures: Iterable[Measurement], audit: BiasAudit | None) -> tuple[str, ...]:
    """Evidence of fairness takes two groups that could be compared."""
    compared = {each.metric for each in figures if each.by and not each.group and each.value is not None}
    kinds = {
        "fairness_metrics": {"selection_rate_gap", "mean_prediction_gap", "mean_score_gap"},
        "dataset_bias": {"base_rate_gap"},
    }
    tables = {f"ll144_{table.kind}" for table in audit.tables} if audit and all(t.rows for t in audit.tables) else set()
    return (*(kind for kind, metrics in kinds.items() if metrics & compared), *sorted(tables))
