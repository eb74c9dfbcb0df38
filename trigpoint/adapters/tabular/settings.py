"""The plan keys of a fairlearn or aif360 check."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from trigpoint.core.errors import SettingError
from trigpoint.core.record import Pins
from trigpoint.core.settings import Role
from trigpoint.core.shape import Planned, Text
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.values import outcome, quoted


class ExtraMetric(Planned):
    """A metric that is computed from the rows."""

    function: Text
    """A function of sklearn.metrics, or file.py:function. It takes the labels, then the outputs."""
    name: Text | None = None
    """The metric's name; by default the function's."""
    takes: Literal["prediction", "score"] | None = None
    """Which outputs it is given."""
    better: Literal["higher", "lower"] | float | None = None
    """The direction of improvement, or a target."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Its other arguments, such as {beta: 2}."""

    @property
    def file(self) -> str:
        return self.function.rpartition(":")[0]

    @property
    def callable(self) -> str:
        return self.function.rpartition(":")[2]

    @property
    def title(self) -> str:
        return self.name or self.callable


class LocalLaw144(Planned):
    """The tables of a bias audit under New York City's Local Law 144."""

    sex: Text
    """The sensitive attribute that holds the sex category."""
    race: Text
    """The sensitive attribute that holds the race or ethnicity category."""
    source: Text | None = None
    """Where the data came from, which the published summary must say."""
    exclude_small: Text | None = None
    """Your justification for leaving the categories under 2% of the data out of the impact ratios."""


class FairnessSettings(TableSettings):
    """Measures a table of predictions, overall and for each group of the sensitive attributes."""

    intersections: Annotated[bool | tuple[tuple[Text, ...], ...], Role.INSTRUMENT] = False
    """Whether all the attributes are also crossed; or the sets of attributes to cross, such as [[race, sex]]."""
    reference: Annotated[dict[Text, Text] | Literal["largest", "lowest"], Role.INSTRUMENT] = Field(default_factory=dict)
    """The group that each attribute's others are compared with: by default the baseline's, else the largest.
    With lowest, each metric is compared with the group in which it is lowest."""
    metrics: Annotated[tuple[Text | ExtraMetric, ...], Role.INSTRUMENT] = ()
    """More metrics, which take a slower path over the rows: scikit-learn's by name, or file.py:function."""
    ll144: Annotated[LocalLaw144 | None, Role.OPERATIONAL] = None
    """Also keep the tables of New York City's Local Law 144."""

    @property
    def extras(self) -> list[ExtraMetric]:
        return [ExtraMetric(function=each) if isinstance(each, str) else each for each in self.metrics]

    @property
    def extra_titles(self) -> list[str]:
        return [metric.title for metric in self.extras]

    @property
    def splits(self) -> list[tuple[str, ...]]:
        """Each `by` that is measured, in the order of `sensitive`, after `()` for the overall values."""
        crossed = [self.sensitive] if self.intersections is True else self.intersections or []
        sets = [{self.attribute(name, "intersections") for name in names} for names in crossed]
        crossings = [tuple(name for name in self.sensitive if name in names) for names in sets]
        return list(dict.fromkeys([(), *((name,) for name in self.sensitive), *crossings]))

    def check(self) -> None:
        super().check()
        if self.ll144:
            self._check_ll144(self.ll144)
        if self.sensitive and not (self.rationale or "").strip():
            raise SettingError(
                "this check has sensitive attributes and no rationale. The choice of a fairness metric is a decision, "
                "and the record keeps it: add rationale, with the harm that your rules guard against.",
                "rationale",
            )
        if isinstance(self.reference, dict):
            for name in self.reference:
                self.attribute(name, "reference", name)
        if not isinstance(self.intersections, bool) and (short := [n for n in self.intersections if len(set(n)) < 2]):
            raise SettingError(
                f"an intersection needs two attributes or more, and {quoted(', '.join(short[0]))} has fewer. "
                "Write such as [[race, sex]], or true to cross them all.",
                "intersections",
            )

    def _check_ll144(self, asked: LocalLaw144) -> None:
        if self.attribute(asked.sex, "ll144", "sex") == self.attribute(asked.race, "ll144", "race"):
            raise SettingError("sex and race name one column. The audit needs one for each.", "ll144")
        if not self.decides and self.score is None:
            raise SettingError("the audit is of a tool's decisions or scores. Give prediction or score.", "ll144")
        if self.weight is not None:
            raise SettingError(
                "the tables of Local Law 144 count people, one to a row, and cannot take weight. Remove weight, and "
                "if a row stands for several people, write one row for each.",
                "weight",
            )
        if asked.exclude_small is not None and outcome(asked.exclude_small) in ("", "0", "1"):
            raise SettingError("exclude_small takes your justification, in words. Write it out.", "ll144")

    def pins(self, resolved: Pins) -> Pins:
        """Only the resolved forms count, since a setting as it was typed may differ by mere spelling."""
        return resolved
