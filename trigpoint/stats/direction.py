"""Which way is worse for a figure. It needs no numpy, so a command that only reads can ask."""

from trigpoint.core.measurement import Better, Measurement


def direction(measurement: Measurement) -> Better:
    """A target that a figure can only approach from one side is a direction."""
    op = measurement.formula and measurement.formula.op
    if op == "gap" and measurement.better == 0:
        return "lower"
    if op in ("min_ratio", "ratio_to_highest") and measurement.better == 1:
        return "higher"
    return measurement.better


def worsened_by(old: float, new: float, better: Better) -> float:
    """With no better direction, a move either way counts."""
    if better is None:
        return abs(new - old)
    if better == "higher":
        return old - new
    if better == "lower":
        return new - old
    return abs(new - better) - abs(old - better)


def worse_signs(figure: Measurement) -> tuple[int, ...]:
    """The signs of the changes that can be a harm to it."""
    if figure.better == "higher":
        return (-1,)
    if figure.better == "lower":
        return (1,)
    return (-1, 1)
