"""Accounts for every row of a table: used, filtered, dropped, unmatched, or another window's."""

from collections.abc import Mapping

from trigpoint.datasets.scan import Scan
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.sources.statement import PLACEHOLDER
from trigpoint.datasets.table import RowCounts


def row_counts(scan: Scan, settings: TableSettings, used: int, dropped: Mapping[str, int]) -> RowCounts:
    """Each row that the scan selected was either `used` or `dropped`."""
    source = scan.source
    filtered = scan.filtered + source.filtered
    other_periods = 0
    if source.all_rows is not None:
        other_periods = source.all_rows - used - sum(dropped.values()) - filtered
    by_window = left_to_other_windows(scan, settings) + source.filtered_by_window
    return RowCounts(used, filtered + other_periods, dropped, scan.unmatched(), other_periods + by_window)


def left_to_other_windows(scan: Scan, settings: TableSettings) -> int:
    """How many rows fail a condition of `where` that names the window."""
    names = [name for name, kept in settings.where.items() if PLACEHOLDER.search(str(kept))]
    return scan.left_out_by([scan.source.column(name) for name in names])
