"""What a check's numbers depend on, in resolved form, and what its baseline settles for later windows."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field

from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.splits import Split, crossing
from trigpoint.core.measurement import Group
from trigpoint.core.record import CheckRecord, Pins
from trigpoint.core.shape import Shape
from trigpoint.datasets.reduce import Settled, filters
from trigpoint.datasets.settings import Quantiles
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import absences, folded


class Frozen(Shape):
    """`CheckRecord.frozen`. Attributes go by their folded names."""

    reference: dict[str, Group] = Field(default_factory=dict)
    """Each split's reference group."""
    bins: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The edges of each binned attribute."""
    quantiles: dict[str, int] = Field(default_factory=dict)
    """How many quantiles were asked for, where the edges came from quantiles."""
    positive: str | None = None
    """The positive class."""
    base_rate: tuple[float, float] | None = None
    """The overall base rate, and its effective sample size."""

    @classmethod
    def of(cls, baseline: CheckRecord | None) -> Self:
        return cls.model_validate(baseline.frozen if baseline else {})

    def settled(self, settings: FairnessSettings) -> Settled:
        kept = [name for name, count in asked_quantiles(settings).items() if self.quantiles.get(name) == count]
        return Settled({name: self.bins[name] for name in kept}, self.positive)


def asked_quantiles(settings: FairnessSettings) -> dict[str, int]:
    return {folded(name): cut.quantiles for name, cut in settings.bins.items() if isinstance(cut, Quantiles)}


def resolved_pins(
    settings: FairnessSettings,
    table: Table,
    splits: Sequence[Split],
    references: Mapping[str, Group],
    functions: Mapping[str, Any],
) -> Pins:
    """A pin is left out while it has its default, so that one added in a later version moves no baseline."""
    model: dict[str, Any] = {key: _column(settings, key) for key in ("prediction", "score")}
    model |= {key: getattr(settings, key) for key in ("threshold", "thresholds", "top_k", "top_percent")}
    model["ties"] = settings.ties if settings.top_k or settings.top_percent else None
    data: dict[str, Any] = {
        "task": settings.task,
        "positive": table.classes.positive,
        "favourable": None if table.classes.positive_is_favourable else "the negative class",
        "where": {folded(name): sorted(values) for name, values in filters(settings).items()},
        "bins": {folded(name): list(edges) for name, edges in table.edges.items()},
    }
    # Fixed rows are covered by their fingerprint, whatever their columns are called and however they were cleaned.
    if settings.rolling:
        data |= {key: _column(settings, key) for key in ("label", "weight")}
        data |= {
            key: _unless(getattr(settings, key), "refuse") for key in ("unlabelled", "incomplete", "similar_groups")
        }
        data["missing"] = sorted(absences(settings.missing) - {""})
    chosen = {
        split.name: list(references[split.name])
        for split in splits
        if split.name in references and (len(split.by) == 1 or references[split.name] != crossing(split, references))
    }
    instrument = {"reference": "lowest" if settings.reference == "lowest" else chosen, "metrics": dict(functions)}
    return Pins(model=_given(model), data=_given(data), instrument=_given(instrument))


def _column(settings: FairnessSettings, key: str) -> str | None:
    name = getattr(settings, key)
    return None if name is None else folded(name)


def _unless(value: str, default: str) -> str | None:
    return None if value == default else value


def _given(pins: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in pins.items() if value not in (None, {}, [])}
