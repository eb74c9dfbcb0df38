"""Figures that an earlier method derived by another formula, worked out again from the record's own operands."""

from collections.abc import Callable, Iterable, Mapping

from trigpoint.core.measurement import Key, Measurement
from trigpoint.stats.formulas import Operands, against_lowest, defined_operands, derive, too_small_for_yardstick


def restated(
    own: Mapping[Key, Measurement], other: Mapping[Key, Measurement], operands_of: Callable[[Key], Operands]
) -> dict[Key, Measurement]:
    """Those of a record's figures that let any group be the yardstick, where the other record's do not."""
    found = {}
    for key, figure in own.items():
        formula = figure.formula
        wanted = other[key].formula if key in other else None
        if formula is None or formula.yardstick or wanted is None or wanted.yardstick is None:
            continue
        operands = operands_of(key)
        formula = formula.model_copy(update={"yardstick": wanted.yardstick})
        if not too_small_for_yardstick(formula, defined_operands(formula, operands)):
            found[key] = figure.model_copy(update={"formula": formula})
            continue
        if formula.reference:
            formula = against_lowest(formula, operands)
        found[key] = derive(figure, formula, operands, better=figure.better)
    return found


def as_recorded(
    measured: Mapping[Key, Measurement], recorded: Iterable[Measurement], operands_of: Callable[[Key], Operands]
) -> dict[Key, Measurement]:
    """Today's figures by an earlier method's formulas, wherever a small group makes the two differ."""
    found = {}
    for old in recorded:
        new = measured.get(old.key)
        if new is None or new.formula is None or old.formula is None or old.formula.yardstick:
            continue
        if new.formula.yardstick and new.value != old.value:
            again = derive(new, old.formula, operands_of(old.key), better=new.better)
            if again.value != new.value:
                found[old.key] = again
    return found
