"""Every figure that a record can give by itself, with no registry."""

from collections.abc import Sequence
from dataclasses import replace

from trigpoint.core.record import Record
from trigpoint.reports.figures.changes import change_charts
from trigpoint.reports.figures.charts import Chart
from trigpoint.reports.figures.groups import check_charts
from trigpoint.reports.figures.results import CheckMeasurements
from trigpoint.views.handing_on import handed_on


def own_charts(record: Record, metrics: Sequence[str] = ()) -> list[Chart]:
    """Those of a check are named after it."""
    shown = handed_on(record)
    checks = CheckMeasurements.in_record(shown, metrics)
    named = (replace(chart, name=(each.name, *chart.name)) for each in checks for chart in check_charts(each))
    return [*change_charts(shown), *named]
