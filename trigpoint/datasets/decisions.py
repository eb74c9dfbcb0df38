"""Turns scores into decisions. No rule here depends on the order of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import SettingError, suggest
from trigpoint.core.record import CheckWarning
from trigpoint.core.wording import group_words
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.values import plain, quoted

FEW_ROWS = 10
"""Ties that move fewer rows than this across the cut are never far from what was asked for."""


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


@dataclass(frozen=True)
class Ties:
    """Equal scores that straddle the cut, so that `selected` of the `size` rows are positive and not `wanted`."""

    rows: int
    score: float
    selected: int
    wanted: int
    size: int

    @property
    def overrun(self) -> str | None:
        """Why the decisions are not the model's: every score ties, or either decision is doubled or halved."""
        pairs = [(self.selected, self.wanted), (self.size - self.selected, self.size - self.wanted)]
        far = abs(self.selected - self.wanted) >= FEW_ROWS and any(max(pair) > 2 * min(pair) for pair in pairs)
        if not far and self.rows < self.size:
            return None
        return (
            f"{self.rows:,} rows tie at the cut, a score of {self.score:g}, "
            f"so {self.selected:,} are positive and not {self.wanted:,}"
        )

    def warning(self, policy: str) -> CheckWarning:
        """`policy` is the plan's `ties`."""
        message = (
            f"{self.rows:,} rows tie at the cut, a score of {self.score:g}. With ties: {policy}, "
            f"{self.selected:,} rows are positive, not {self.wanted:,}."
        )
        if self.overrun:
            message += " The figures of the decisions are undefined. Check the scores, or cut them with threshold."
        return CheckWarning(code="ties_at_cut", message=message)


def top(settings: TableSettings, scores: NDArray[np.float64]) -> tuple[NDArray[np.bool_], Ties | None]:
    """Which rows `top_k` or `top_percent` selects, and the ties at the cut if there are any."""
    size = len(scores)
    wanted = min(size, settings.top_k or int(Fraction(str(settings.top_percent)) * size / 100))
    if wanted == 0:
        return np.zeros(size, dtype=np.bool_), None
    cut = np.partition(scores, size - wanted)[size - wanted]
    selected = scores >= cut
    if selected.sum() == wanted:
        return selected, None
    if settings.ties == "exclude":
        selected = scores > cut
    return selected, Ties(int((scores == cut).sum()), float(cut), int(selected.sum()), wanted, size)
