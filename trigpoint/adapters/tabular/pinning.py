"""What a check's numbers depend on, in resolved form, and what its baseline settles for later windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from trigpoint.adapters.interface import Prepared
from trigpoint.adapters.predictors.settings import DECISION, SCORE
from trigpoint.adapters.tabular.drift import InputFigures, numeric_features
from trigpoint.adapters.tabular.ll144 import category_splits
from trigpoint.adapters.tabular.memberships import check_members
from trigpoint.adapters.tabular.metric_pins import figure_pins
from trigpoint.adapters.tabular.model_report import ModelReport
from trigpoint.adapters.tabular.rows import ID_ORDER
from trigpoint.adapters.tabular.selections import check_size, identity_table, row_by_row
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.tabular.sketching import sketch_table
from trigpoint.adapters.tabular.splits import Split, choose_references, crossing, make_splits, split_by
from trigpoint.core.errors import SettingError
from trigpoint.core.measurement import Group
from trigpoint.core.record import CheckRecord, Fingerprint, Pins
from trigpoint.core.shape import Shape, digest_of
from trigpoint.core.sketch import Sketch
from trigpoint.datasets.groups import why_identifier
from trigpoint.datasets.reduce import Settled, filters
from trigpoint.datasets.settings import Quantiles
from trigpoint.datasets.sources.settings import DatabaseQuery, TableData
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import absences, folded, is_mark, quoted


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


def settled_by(baseline: CheckRecord | None, settings: FairnessSettings) -> Settled:
    """All that a baseline settles about how a later table is read."""
    return replace(Frozen.of(baseline).settled(settings), numeric_features=numeric_features(baseline))


def asked_quantiles(settings: FairnessSettings) -> dict[str, int]:
    return {folded(name): cut.quantiles for name, cut in settings.bins.items() if isinstance(cut, Quantiles)}


@dataclass(frozen=True)
class PreparedTable:
    """A table that was read, checked and split into groups. It holds no figure of the model yet."""

    settings: FairnessSettings
    table: Table
    splits: tuple[Split, ...]
    references: Mapping[str, Group]
    """By each split's name."""
    ll144_splits: Mapping[str, Split]
    """By the title of each table of Local Law 144, if those are asked for."""
    metric_pins: Mapping[str, Any]
    """The instrument pin `metrics`, which a function can add to as it runs."""
    report: ModelReport | None = None
    """If a predictor gave the outputs."""
    inputs: InputFigures = field(default_factory=InputFigures)
    details: Mapping[str, Any] = field(default_factory=dict)
    """What the record keeps that could be told only while the rows had their ids."""


def pin_table(
    table: Table, settings: FairnessSettings, baseline: CheckRecord | None, functions: Mapping[str, Any]
) -> Prepared[PreparedTable]:
    """Refuses too many groups, and an unknown reference group. `functions` are the pins of the user's own metrics."""
    if settings.task == "multiclass":
        _refuse_identifying_classes(table, settings)
    splits = make_splits(table, settings)
    frozen = Frozen.of(baseline).reference
    references = choose_references(table, settings, splits, frozen)
    every_split = list(splits)
    for name, membership in settings.memberships.items():
        check_members(name, membership, table)
        own = identity_table(table, settings, name)
        every_split.append(split_by(own, (name,)))
        references |= choose_references(own, settings, [splits[0], every_split[-1]], frozen)
    check_size(table, settings, every_split)
    instrument = {
        "reference": _reference_pin(settings, every_split, references),
        **figure_pins(settings, table, functions),
    }
    instrument |= _columns(settings, "cluster")
    pins = Pins(
        model=_given(_model_pins(settings)),
        data=_given(_data_pins(settings, table, baseline)),
        instrument=_given(instrument),
    )
    # The ids have done their work once the rows are in order, and a job may be sent to another machine.
    columns = dict(table.entries.columns)
    if table.entries.id is not None and (settings.extras or settings.memberships):
        columns[ID_ORDER] = np.argsort(np.argsort(table.entries.id)).astype(np.float64)
    anonymous = replace(table, entries=replace(table.entries, id=None, columns=columns))
    prepared = PreparedTable(
        settings, anonymous, tuple(splits), references, category_splits(settings, table), instrument["metrics"]
    )
    fingerprint, outputs = digests_of(table, settings)
    return Prepared(prepared, pins, fingerprint, outputs, sketch=sketch_of(table, settings))


def sketch_of(table: Table, settings: FairnessSettings) -> Sketch | None:
    """Where a table has no other output, its values are what shows a stale or a copied file."""
    if settings.values and table.entries.decision is None and table.entries.output is None:
        table = _with_each_value_as_output(table, settings)[0]
    sketch = sketch_table(table, selects_top=bool(settings.top_k or settings.top_percent))
    return sketch and sketch.model_copy(update={"attributes": tuple(sorted(map(folded, table.attributes)))})


def digests_of(table: Table, settings: FairnessSettings) -> tuple[Fingerprint, str | None]:
    """The table's fingerprint, and the digest of its outputs, of which its `values` are a part."""
    fingerprint, outputs = table.digests()
    if not settings.values:
        return fingerprint, outputs
    digests = [each.digests()[1] for each in _with_each_value_as_output(table, settings)]
    return fingerprint, digest_of(list(filter(None, [outputs, *digests])))


def _with_each_value_as_output(table: Table, settings: FairnessSettings) -> list[Table]:
    table = row_by_row(table)
    scores = [value.carried(name)[0] for name, value in sorted(settings.values.items())]
    entries = table.entries
    return [replace(table, entries=replace(entries, output=entries.columns[each.name])) for each in scores]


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


def _data_pins(settings: FairnessSettings, table: Table, baseline: CheckRecord | None) -> dict[str, Any]:
    pins: dict[str, Any] = {"task": settings.task, "positive": table.classes.positive}
    if not table.classes.positive_is_favourable:
        pins["favourable"] = "the negative class"
    pins["where"] = {folded(name): sorted(values) for name, values in filters(settings).items()}
    pins["bins"] = {folded(name): list(edges) for name, edges in table.edges.items()}
    # Fixed rows are covered by their fingerprint, whatever their columns are called and however they were cleaned.
    if settings.rolling:
        pins |= _columns(settings, "label", "weight", "count")
        pins["source"] = _source_pin(settings)
        if isinstance(settings.data, DatabaseQuery) and not settings.data.is_plain:
            # It can do all that `where` can, so unlike the rest of a source it cannot be added after the baseline.
            pins["query"] = "may choose or alter rows"
        for key in ("unlabelled", "incomplete", "similar_groups"):
            if getattr(settings, key) != "refuse":
                pins[key] = getattr(settings, key)
        if settings.join and settings.unlabelled == "keep" and baseline and "unlabelled" not in baseline.pins.data:
            del pins["unlabelled"]  # the baseline had every label, and the gate weighs those that come late
        pins["missing"] = _missing_pin(settings, baseline)
    return pins


def _source_pin(settings: FairnessSettings) -> dict[str, list[str]]:
    """What chooses a window's rows and pairs them, as `where` does. Where the rows are kept is no part of it."""
    joins = []
    for join in settings.join:
        keys = ", ".join(sorted(f"{folded(here)} = {folded(there)}" for here, there in join.keys.items()))
        joins += [keys, *_query_pin(join.data)]
    dates = [folded(settings.date)] if settings.date else []
    return _given({"query": _query_pin(settings.data), "date": dates, "join": sorted(joins)})


def _query_pin(data: TableData) -> list[str]:
    if not isinstance(data, DatabaseQuery):
        return []
    return [digest_of(data.query.rstrip("; \n").split())]


def _missing_pin(settings: FairnessSettings, baseline: CheckRecord | None) -> Any:
    """A mark such as NA may first turn up after the baseline. Listing it then leaves the check comparable."""
    spellings = absences(settings.missing) - {""}
    before: Any = baseline.pins.data.get("missing", []) if baseline else None
    if before is not None and spellings.issuperset(before) and all(map(is_mark, spellings.difference(before))):
        return before
    return sorted(spellings)


def _reference_pin(settings: FairnessSettings, splits: Sequence[Split], references: Mapping[str, Group]) -> Any:
    if settings.reference == "lowest":
        return "lowest"
    return {
        split.name: list(references[split.name])
        for split in splits
        if split.name in references and (len(split.by) == 1 or references[split.name] != crossing(split, references))
    }


def _columns(settings: FairnessSettings, *keys: str) -> dict[str, Any]:
    """A column's name is pinned in one spelling. What a predictor adds has only one."""
    names = {key: name for key in keys if (name := getattr(settings, key)) is not None}
    return {key: name if name in (SCORE, DECISION) else folded(name) for key, name in names.items()}


def _given(pins: Mapping[str, Any]) -> dict[str, Any]:
    """A pin is left out while it has its default, so that one added in a later version moves no baseline."""
    return {name: value for name, value in pins.items() if value not in (None, {}, [])}
