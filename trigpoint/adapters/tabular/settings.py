"""The plan keys of a fairlearn or aif360 check."""

from typing import Annotated, Literal

from pydantic import Field

from trigpoint.core.errors import SettingError
from trigpoint.core.record import Pins
from trigpoint.core.settings import Role
from trigpoint.core.shape import Text
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.values import quoted


class FairnessSettings(TableSettings):
    """Measures a table of predictions, overall and for each group of the sensitive attributes."""

    intersections: Annotated[bool | tuple[tuple[Text, ...], ...], Role.INSTRUMENT] = False
    """Whether all the attributes are also crossed; or the sets of attributes to cross, such as [[race, sex]]."""
    reference: Annotated[dict[Text, Text] | Literal["largest", "lowest"], Role.INSTRUMENT] = Field(default_factory=dict)
    """The group that each attribute's others are compared with: by default the baseline's, else the largest.
    With lowest, each metric is compared with the group in which it is lowest."""

    @property
    def splits(self) -> list[tuple[str, ...]]:
        """Each `by` that is measured, in the order of `sensitive`, after `()` for the overall values."""
        crossed = [self.sensitive] if self.intersections is True else self.intersections or []
        sets = [{self.attribute(name, "intersections") for name in names} for names in crossed]
        crossings = [tuple(name for name in self.sensitive if name in names) for names in sets]
        return list(dict.fromkeys([(), *((name,) for name in self.sensitive), *crossings]))

    def check(self) -> None:
        super().check()
        if self.sensitive and not (self.rationale or "").strip():
            raise SettingError(
                "this check has sensitive attributes and no rationale. The choice of a fairness metric is a decision, "
                "and the record keeps it: add rationale, with the harm that your rules guard against.",
                "rationale",
            )
        for name in self.reference if isinstance(self.reference, dict) else ():
            self.attribute(name, "reference", name)
        if not isinstance(self.intersections, bool) and (short := [n for n in self.intersections if len(set(n)) < 2]):
            raise SettingError(
                f"an intersection needs two attributes or more, and {quoted(', '.join(short[0]))} has fewer. "
                "Write such as [[race, sex]], or true to cross them all.",
                "intersections",
            )

    def pins(self, resolved: Pins) -> Pins:
        """Only the resolved forms count, since a setting as it was typed may differ by mere spelling."""
        return resolved
