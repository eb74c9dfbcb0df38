"""The host half: hands MetricFrame the weighted cells, and checks its rates against the counts."""

from collections.abc import Iterable
from pathlib import Path

from trigpoint.adapters.interface import Context, Worker
from trigpoint.adapters.tabular.agreement import ToolFrames, confirm, weighted_cells
from trigpoint.adapters.tabular.base import TabularAdapter
from trigpoint.adapters.tabular.counting import CountedTable
from trigpoint.adapters.tabular.definitions import METHOD, group_metrics
from trigpoint.adapters.tabular.pinning import PreparedTable
from trigpoint.adapters.tabular.rows import save_arrays
from trigpoint.core.measurement import Key, Measurement

SCRIPT = Path(__file__).with_name("worker.py")
_WITH_LABELS = ("base_rate", "accuracy", "tpr", "fpr", "fnr", "tnr", "ppv", "npv", "fdr", "for")


class Fairlearn(TabularAdapter):
    name = "fairlearn"
    summary = "Performance and fairness of predictions, overall and by group"
    licence = "MIT"
    homepage = "https://fairlearn.org"
    method = METHOD
    script = SCRIPT

    def consult(
        self, prepared: PreparedTable, counted: CountedTable, context: Context, worker: Worker
    ) -> Iterable[Measurement]:
        if prepared.settings.task == "regression":
            self._confirm_means(prepared, counted, context.check, worker)
        else:
            self._confirm_rates(prepared, counted, context.check, worker)
        return ()

    def _confirm_rates(self, prepared: PreparedTable, counted: CountedTable, check: str, worker: Worker) -> None:
        with_labels = [metric for metric in _WITH_LABELS if metric in group_metrics(prepared.settings)]
        asked = []
        for tallies in counted.tallies:
            asked.append((tallies, weighted_cells(tallies, labelled=False) | {"metrics": ["selection_rate"]}))
            if with_labels:
                asked.append((tallies, weighted_cells(tallies, labelled=True) | {"metrics": with_labels}))
        reported = ToolFrames.model_validate(worker.run(SCRIPT, {"frames": [frame for _, frame in asked]}))
        values = {
            Key(check, metric, tallies.by, group, tuple(tallies.of.items())): by_group.get(str(index))
            for (tallies, _), frame in zip(asked, reported.frames, strict=False)
            for metric, by_group in frame.items()
            for index, group in enumerate(tallies.groups)
        }
        confirm(self.name, counted.one_against_rest(), values, ["selection_rate", *with_labels])

    def _confirm_means(self, prepared: PreparedTable, counted: CountedTable, check: str, worker: Worker) -> None:
        rows = prepared.table.entries
        arrays = {"stratum": rows.stratum, "label": rows.target, "estimate": rows.output, "weight": rows.weight}
        request = {
            "rows": save_arrays(worker.scratch / "estimates.npz", arrays),
            "splits": [split.member.tolist() for split in prepared.splits],
        }
        reported = ToolFrames.model_validate(worker.run(SCRIPT, request))
        values = {
            Key(check, metric, split.by, group, ()): by_group.get(str(index))
            for split, frame in zip(prepared.splits, reported.frames, strict=False)
            for metric, by_group in frame.items()
            for index, group in enumerate(split.groups)
        }
        confirm(self.name, counted.measured.measurements, values, ("mean_prediction", "mean_error", "mae", "rmse"))


ADAPTER = Fairlearn()
