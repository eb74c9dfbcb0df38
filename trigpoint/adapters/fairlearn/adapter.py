"""The host half: hands MetricFrame the weighted cells, and checks its rates against the counts."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trigpoint.adapters.interface import Context, Worker
from trigpoint.adapters.tabular.agreement import confirm, weighted_cells
from trigpoint.adapters.tabular.base import Reduced, TabularAdapter
from trigpoint.adapters.tabular.catalogue import group_metrics
from trigpoint.core.measurement import Key, Measurement

SCRIPT = Path(__file__).with_name("worker.py")
_WITH_LABELS = ("base_rate", "accuracy", "tpr", "fpr", "fnr", "tnr", "ppv", "npv", "fdr", "for")


class Fairlearn(TabularAdapter):
    name = "fairlearn"
    summary = "Performance and fairness of predictions, overall and by group"
    licence = "MIT"
    homepage = "https://fairlearn.org"
    script = SCRIPT

    def consult(self, reduced: Reduced, context: Context, worker: Worker) -> Iterable[Measurement]:
        if reduced.settings.task == "regression":
            return self._regression(reduced, context, worker)
        reported = group_metrics(reduced.settings)
        asked = {False: ["selection_rate"], True: [metric for metric in _WITH_LABELS if metric in reported]}
        jobs = [(tallies, labelled) for tallies in reduced.tallies for labelled in asked if asked[labelled]]
        frames = [
            weighted_cells(tallies, labelled=labelled) | {"metrics": asked[labelled]} for tallies, labelled in jobs
        ]
        results = worker.run(SCRIPT, {"frames": frames}).get("frames", [])
        values = {
            Key(context.check, metric, tallies.by, group, tuple(tallies.of.items())): by_group.get(str(index))
            for (tallies, _), result in zip(jobs, results, strict=False)
            for metric, by_group in result.items()
            for index, group in enumerate(tallies.groups)
        }
        # The accuracy over several classes is no figure of one class against the rest.
        counted = [each for each in reduced.counted.measurements if each.of or reduced.settings.task == "binary"]
        confirm(self.name, counted, values, [*asked[False], *asked[True]])
        return ()

    def _regression(self, reduced: Reduced, context: Context, worker: Worker) -> Iterable[Measurement]:
        import numpy as np

        assert reduced.rows is not None
        entries, path = reduced.rows.entries, worker.scratch / "estimates.npz"
        arrays: dict[str, Any] = {"stratum": entries.stratum, "label": entries.target, "estimate": entries.output}
        arrays["weight"] = entries.weight
        np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
        request = {"rows": str(path), "splits": [split.member.tolist() for split in reduced.splits]}
        values = {
            Key(context.check, metric, split.by, group, ()): by_group.get(str(index))
            for split, result in zip(reduced.splits, worker.run(SCRIPT, request).get("frames", []), strict=False)
            for metric, by_group in result.items()
            for index, group in enumerate(split.groups)
        }
        confirm(self.name, reduced.counted.measurements, values, ("mean_prediction", "mean_error", "mae", "rmse"))
        return ()


ADAPTER = Fairlearn()
