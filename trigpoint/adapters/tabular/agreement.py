"""The cells that a tool is handed, and the check that its figures agree with those from the counts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trigpoint.adapters.tabular.definitions import LABELLED, UNLABELLED
from trigpoint.adapters.tabular.tallies import Tallies
from trigpoint.core.errors import CheckFailed
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.shape import Shape
from trigpoint.core.wording import subject_words


class ToolFrames(Shape):
    """What a tool's worker returns. For each frame, fairlearn's values go by metric and group, AIF360's the other way.

    A group is its index, as text. A value that is missing or null is left for `confirm` to refuse.
    """

    frames: tuple[dict[str, dict[str, float | None]], ...] = ()


def weighted_cells(tallies: Tallies, *, labelled: bool) -> dict[str, list[Any]]:
    """Only 0 and 1, and each group as its index: given text or probabilities, the tools report parity.

    The labelled rows, or else all rows with their labels as 0.
    """
    cells = []
    for index, tally in enumerate(tallies.groups.values()):
        weights = tally.weights(*LABELLED)
        if not labelled:
            tn, fp, fn, tp = weights
            unselected, selected = tally.weights(*UNLABELLED)
            weights = [tn + fn + unselected, fp + tp + selected]
        cells += [(index, state // 2, state % 2, weight) for state, weight in enumerate(weights) if weight]
    return {name: [cell[at] for cell in cells] for at, name in enumerate(("group", "label", "decision", "weight"))}


def confirm(
    tool: str, counted: Iterable[Measurement], reported: Mapping[Key, float | None], metrics: Sequence[str]
) -> None:
    """Each defined figure of these metrics must be the tool's too. Not an undefined one: the tools score 0/0 as 0."""
    for figure in counted:
        if figure.value is None or figure.metric not in metrics:
            continue
        theirs = reported.get(figure.key)
        if theirs is None or not math.isclose(theirs, figure.value, rel_tol=1e-9, abs_tol=1e-9):
            words = subject_words(figure.metric, figure.by, figure.group, figure.of)
            given = "no value" if theirs is None else theirs
            raise CheckFailed(
                f"{tool} gives {given} for the {words}, and the counts give "
                f"{figure.value}, so neither is recorded. `trigpoint tools prune --all` has it built anew; "
                "if it happens again, report it."
            )
