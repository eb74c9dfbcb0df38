"""What a check's numbers depend on, in resolved form, and what its baseline settles for later windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from trigpoint.adapters.interface import Prepared
from trigpoint.adapters.tabular.ll144 import category_splits
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.sketching import sketch_table
from trigpoint.adapters.tabular.splits import Split, choose_references, crossing, make_splits
from trigpoint.core.errors import SettingError
from trigpoint.core.measurement import Group
from trigpoint.core.record import CheckRecord, Pins
from trigpoint.core.shape import Shape
from trigpoint.datasets.groups import why_identifier
from trigpoint.datasets.reduce import Settled, filters
from trigpoint.datasets.settings import Quantiles
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import absences, folded, quoted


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
        """The positive class, and the edges of the attributes for which as many quantiles are asked as before."""
        unchanged = [name for name, count in asked_quantiles(settings).items() if self.quantiles.get(name) == count]
        return Settled({name: self.bins[name] for name in unchanged}, self.positive)


def asked_quantiles(settings: FairnessSettings) -> dict[str, int]:
    return {folded(name): cut.quantiles for name, cut in settings.bins.items() if isinstance(cut, Quantiles)}


@dataclass(frozen=True)
class PreparedTable:
    """A table that was read, checked and split into groups. It holds no figure yet."""

    settings: FairnessSettings
    table: Table
    splits: tuple[Split, ...]
    references: Mapping[str, Group]
    """By each split's name."""
    ll144_splits: Mapping[str, Split]
    """By the title of each table of Local Law 144, if those are asked for."""


def pin_table(
    table: Table, settings: FairnessSettings, baseline: CheckRecord | None, functions: Mapping[str, Any]
) -> Prepared[PreparedTable]:
    """Refuses too many groups, and an unknown reference group. `functions` are the pins of the user's own metrics."""
    if settings.task == "multiclass":
        _refuse_identifying_classes(table, settings)
    splits = make_splits(table, settings)
    references = choose_references(table, settings, splits, Frozen.of(baseline).reference)
    instrument = {"reference": _reference_pin(settings, splits, references), "metrics": dict(functions)}
    instrument |= _columns(settings, "cluster")
    pins = Pins(
        model=_given(_model_pins(settings)),
        data=_given(_data_pins(settings, table)),
        instrument=_given(instrument),
    )
    # The ids have done their work once the rows are in order, and a job may be sent to another machine.
    anonymous = replace(table, entries=replace(table.entries, id=None))
    prepared = PreparedTable(settings, anonymous, tuple(splits), references, category_splits(settings, table))
    sketch = sketch_table(table, selects_top=bool(settings.top_k or settings.top_percent))
    return Prepared(prepared, pins, *table.digests(), sketch=sketch)


def _refuse_identifying_classes(table: Table, settings: FairnessSettings) -> None:
    """The record names every class, as it does every group."""
    entries, names = table.entries, table.classes.names
    labels = np.array([stratum.label for stratum in table.strata], dtype=np.int16)[entries.stratum]
    for key, codes in (("label", labels), ("prediction", entries.decision)):
        column = getattr(settings, key)
        if column is None or codes is None:
            continue
        # The first bin takes the rows that have no class.
        counts = np.bincount(codes + 1, weights=entries.count, minlength=len(names) + 1)[1:]
        sizes = {name: int(count) for name, count in zip(names, counts, strict=True) if count}
        if why := why_identifier(sizes):
            raise SettingError(
                f"{quoted(column)} of {settings.path} looks like an identifier: {why}. A record would name them all "
                "as classes. Name the column that holds the classes, or measure more rows.",
                key,
            )


def _model_pins(settings: FairnessSettings) -> dict[str, Any]:
    pins = _columns(settings, "prediction", "score")
    pins |= {key: getattr(settings, key) for key in ("threshold", "thresholds", "top_k", "top_percent")}
    if settings.top_k or settings.top_percent:
        pins["ties"] = settings.ties
    return pins


def _data_pins(settings: FairnessSettings, table: Table) -> dict[str, Any]:
    pins: dict[str, Any] = {"task": settings.task, "positive": table.classes.positive}
    if not table.classes.positive_is_favourable:
        pins["favourable"] = "the negative class"
    pins["where"] = {folded(name): sorted(values) for name, values in filters(settings).items()}
    pins["bins"] = {folded(name): list(edges) for name, edges in table.edges.items()}
    # Fixed rows are covered by their fingerprint, whatever their columns are called and however they were cleaned.
    if settings.rolling:
        pins |= _columns(settings, "label", "weight")
        for key in ("unlabelled", "incomplete", "similar_groups"):
            if getattr(settings, key) != "refuse":
                pins[key] = getattr(settings, key)
        pins["missing"] = sorted(absences(settings.missing) - {""})
    return pins


def _reference_pin(settings: FairnessSettings, splits: Sequence[Split], references: Mapping[str, Group]) -> Any:
    if settings.reference == "lowest":
        return "lowest"
    return {
        split.name: list(references[split.name])
        for split in splits
        if split.name in references and (len(split.by) == 1 or references[split.name] != crossing(split, references))
    }


def _columns(settings: FairnessSettings, *keys: str) -> dict[str, Any]:
    return {key: folded(name) for key in keys if (name := getattr(settings, key)) is not None}


def _given(pins: Mapping[str, Any]) -> dict[str, Any]:
    """A pin is left out while it has its default, so that one added in a later version moves no baseline."""
    return {name: value for name, value in pins.items() if value not in (None, {}, [])}
