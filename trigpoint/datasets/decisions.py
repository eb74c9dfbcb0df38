"""Turns scores into decisions. No rule here depends on the order of the rows."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import SettingError, suggest
from trigpoint.core.record import CheckWarning
from trigpoint.core.wording import group_words
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.values import plain, quoted


def group_thresholds(settings: TableSettings, groups: Sequence[str | None]) -> NDArray[np.float64]:
    """The threshold for each of `groups`, which are values of the attribute that `thresholds` names."""
    ((attribute, given),) = settings.thresholds.items()
    known = {plain(group).casefold(): group for group in groups if group is not None}
    found = {}
    for name, threshold in given.items():
        group = name if name in groups else known.get(plain(name).casefold())
        if group is not None:
            found[group] = threshold
        elif not settings.rolling:
            way_out = suggest(name, sorted(known.values()))
            raise SettingError(f"{quoted(attribute)} has no group {quoted(name)}. {way_out}", "thresholds", attribute)
    if settings.threshold is None and (uncovered := sorted(group_words([g]) for g in set(groups) - set(found))):
        raise SettingError(
            f"the group {quoted(uncovered[0])} has no threshold. Add it, or give threshold for all other rows.",
            "thresholds",
        )
    return np.array([found.get(group or "", settings.threshold) for group in groups], dtype=np.float64)


def top(settings: TableSettings, scores: NDArray[np.float64]) -> tuple[NDArray[np.bool_], list[CheckWarning]]:
    """Which rows `top_k` or `top_percent` selects, with a warning if scores tie at the cut."""
    size = len(scores)
    wanted = min(size, settings.top_k or int(Fraction(str(settings.top_percent)) * size / 100))
    if wanted == 0:
        return np.zeros(size, dtype=np.bool_), []
    cut = np.partition(scores, size - wanted)[size - wanted]
    selected = scores >= cut
    if selected.sum() == wanted:
        return selected, []
    if settings.ties == "exclude":
        selected = scores > cut
    message = (
        f"{(scores == cut).sum():,} rows tie at the cut, a score of {cut:g}. With ties: {settings.ties}, "
        f"{selected.sum():,} rows are positive, not {wanted:,}."
    )
    return selected, [CheckWarning(code="ties_at_cut", message=message)]
