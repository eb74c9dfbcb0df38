"""Reads a predictions table once: filters it, checks it, decides, and puts it in its canonical order."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import EmptyPeriod, InputError, SettingError
from trigpoint.core.record import CheckWarning
from trigpoint.core.scope import RunScope
from trigpoint.core.wording import plural
from trigpoint.datasets import decisions, groups
from trigpoint.datasets.accounts import row_counts
from trigpoint.datasets.carried import CarriedColumns
from trigpoint.datasets.classes import NONE, Classes, find_classes, refuse_continuous
from trigpoint.datasets.engine import connect
from trigpoint.datasets.features import FeatureReader
from trigpoint.datasets.marks import refuse_doubtful_groups
from trigpoint.datasets.scan import MAX_CELLS, Cell, Scan, TooManyCells
from trigpoint.datasets.settings import Quantiles, TableSettings
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.sources.settings import DatabaseQuery
from trigpoint.datasets.sources.statement import filled
from trigpoint.datasets.table import DroppedRows, Entries, FeatureRows, RowCounts, RowStratum, Table
from trigpoint.datasets.values import absences, as_number, folded, outcome

_IDENTIFIERS = ("id", "cluster")
_ROLES = (*_IDENTIFIERS, "label", "prediction", "score", "weight")
_TO_DROP = "set incomplete: drop to leave such rows out"


@dataclass(frozen=True)
class Settled:
    """What a baseline settled: the edges of quantile bins, by folded attribute, and a positive class that did occur."""

    edges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    positive: str | None = None
    numeric_features: frozenset[str] = frozenset()
    """The folded names of the features that it read as numbers."""


def wanted_columns(settings: TableSettings) -> list[str]:
    roles = filter(None, (getattr(settings, key) for key in _ROLES))
    others = [*filter(None, (settings.date, settings.count)), *(key for join in settings.join for key in join.keys)]
    others += settings.features
    return [*roles, *settings.sensitive, *settings.where, *others, *(each.column for each in settings.carried)]


def filters(settings: TableSettings, scope: RunScope | None = None) -> dict[str, frozenset[str]]:
    """The values that `where` keeps in each column, spelt as `outcome` spells them.

    With no scope, `{window}` stays as it is, which is how it is pinned: the same for every window.
    """
    wanted = {}
    for name, given in settings.where.items():
        values = [given] if isinstance(given, str) else list(given)
        if scope:
            values = [filled(value, scope.values) for value in values]
        wanted[name] = frozenset(map(outcome, values))
    return wanted


def read_table(source: TableSource, settings: TableSettings, settled: Settled) -> Table:
    with connect(source.scratch) as connection:
        return _Reading(source, settings, settled, connection).table()


def read_table_and_ids(source: TableSource, settings: TableSettings, settled: Settled) -> tuple[Table, list[str]]:
    """Also the id of each entry, in the table's order; none if the settings name no id."""
    with connect(source.scratch) as connection:
        reading = _Reading(source, settings, settled, connection)
        table = reading.table()
        if table.entries.id is None:
            return table, []
        return table, reading.scan.id_texts(table.entries.id)


class _Reading:
    """Until the last step, an entry's `stratum` is an index into `keys`, which may hold a stratum more than once."""

    def __init__(self, source: TableSource, settings: TableSettings, settled: Settled, connection: Any) -> None:
        self.settings = settings
        self.settled = settled
        self.name = source.name
        self.columns = {key: source.column(name, key) for key in _ROLES if (name := getattr(settings, key)) is not None}
        if source.dated is not None:
            self.columns["date"] = source.dated
        self.attributes = {name: source.column(name, "sensitive", at) for at, name in enumerate(settings.sensitive)}
        self.bins = {settings.attribute(name): cut for name, cut in settings.bins.items()}
        outcomes: list[str] = [key for key in ("label", "prediction") if key in self.columns]
        self.class_roles = [] if settings.task == "regression" else outcomes
        self.number_roles = [key for key in self.columns if key not in (*_IDENTIFIERS, *self.class_roles)]
        categories = [column for name, column in self.attributes.items() if name not in self.bins]
        categories += [self.columns[key] for key in self.class_roles]
        numeric = [self.columns[key] for key in self.number_roles] + [self.attributes[name] for name in self.bins]
        where = {source.column(name, "where", name): each for name, each in filters(settings, source.scope).items()}
        self.match_marks = {source.needs_match[at] for at in where if at in source.needs_match and "" not in where[at]}
        """The columns that are empty for a row that `where` cannot judge, since its join found no match."""
        numeric += self.match_marks
        self.carried = CarriedColumns(source, settings)
        categories += self.carried.categories
        numeric += self.carried.numeric
        self.feature_reader = FeatureReader(source, settings.features, settled.numeric_features)
        self.features: FeatureRows | None = None
        self.scan = Scan(
            source,
            connection,
            categories=sorted(set(categories)),
            numeric=sorted(set(numeric)),
            id=self.columns.get("id"),
            cluster=self.columns.get("cluster"),
            where=where,
            missing=absences(settings.missing),
            decimal=settings.decimal,
            features=list(self.feature_reader.indices.values()),
        )
        self.warnings: list[CheckWarning] = list(source.warnings)
        self.dropped: dict[str, int] = {}
        self.dropped_rows: list[DroppedRows] = []
        self.unlabelled: Table | None = None
        self.overrun_by_ties: str | None = None
        self.edges: dict[str, tuple[float, ...]] = {}

    def table(self) -> Table:
        cells = self._cells()
        classes = self._classes(cells)
        self.keys = self._keys(cells, classes)
        self._make_entries(cells, classes)
        self._drop_incomplete()
        self._check_carried()
        self._check_weights()
        self._decide()
        self._drop_unlabelled(classes)
        return self._in_order(classes)

    def _in_order(self, classes: Classes) -> Table:
        entries = self.entries
        by_name = sorted(range(len(self.attributes)), key=lambda at: folded(self.settings.sensitive[at]))
        strata = sorted(
            {self.keys[index] for index in np.flatnonzero(np.bincount(entries.stratum)).tolist()},
            key=lambda stratum: ([stratum.groups[at] or "" for at in by_name], stratum.label),
        )
        indices = {stratum: index for index, stratum in enumerate(strata)}
        entries.stratum = np.array([indices.get(key, 0) for key in self.keys], dtype=np.int32)[entries.stratum]
        if entries.cluster is not None:
            entries.cluster = _without_gaps(entries.cluster)
        entries.sort()
        used = len(entries.stratum) if entries.count is None else int(entries.count.sum())
        rows = row_counts(self.scan, self.settings, used, self.dropped)
        return Table(
            self.settings.sensitive,
            classes,
            tuple(strata),
            entries,
            rows,
            self.edges,
            tuple(self.warnings),
            tuple(self.dropped_rows),
            self.unlabelled,
            self.overrun_by_ties,
            self.carried.words,
            self.features,
        )

    def _cells(self) -> list[Cell]:
        try:
            cells = self.scan.cells()
        except TooManyCells as many:
            for key in self.class_roles:
                distinct, some = many.columns[self.columns[key]]
                if distinct > 2:
                    refuse_continuous(self.scan, key, self.columns[key], some, distinct)
            for name, column in self.attributes.items():
                if name not in self.bins:
                    distinct, some = many.columns[column]
                    groups.refuse_many_groups(name, self.name, some, distinct)
            raise SettingError(
                f"the attributes of {self.name} combine in over {MAX_CELLS:,} ways. Measure them in separate checks.",
                "sensitive",
            ) from None
        if not cells and self.scan.filtered:
            raise SettingError(f"no row of {self.name} meets every condition of where. Loosen one.", "where")
        if not cells:
            words = f"{self.name} has a header and no rows. Check the step that wrote it."
            if isinstance(self.settings.data, DatabaseQuery):
                words = f"{self.name} gave no rows. Check its conditions, and that the rows have been written."
            raise EmptyPeriod(words, "data") if self.scan.source.scope.period else InputError(words)
        return cells

    def _classes(self, cells: list[Cell]) -> Classes:
        if self.settings.task == "regression":
            return Classes()
        spellings = {key: (self.columns[key], _spellings(cells, self.columns[key])) for key in self.class_roles}
        return find_classes(self.scan, self.settings, spellings, self.settled.positive)

    def _keys(self, cells: list[Cell], classes: Classes) -> list[RowStratum]:
        parts: list[list[str | None]] = []
        for name, column in self.attributes.items():
            if name in self.bins:
                parts.append([None] * len(cells))
                continue
            counts, aliases = _spellings(cells, column), self.settings.aliases_of(name)
            refuse_doubtful_groups(self.scan, self.settings, name, counts)
            similar = self.settings.similar_groups
            names, warnings = groups.name_groups(name, self.name, counts, self.scan.missing, similar, aliases)
            self.warnings += warnings
            parts.append([names[cell.values[column]] for cell in cells])
        labels = self._codes(cells, classes, "label") if "label" in self.class_roles else [NONE] * len(cells)
        return [RowStratum(tuple(part[at] for part in parts), label) for at, label in enumerate(labels)]

    def _codes(self, cells: list[Cell], classes: Classes, key: str) -> list[int]:
        codes = classes.codes or {}
        if key == "prediction":
            codes = classes.prediction_codes or codes
        return [codes[cell.values[self.columns[key]]] for cell in cells]

    def _make_entries(self, cells: list[Cell], classes: Classes) -> None:
        numbers: dict[int, NDArray[np.float64]] = {}
        self.feature_reader.add_to(self.scan)
        if self.scan.numeric or self.scan.features or self.scan.id is not None or self.scan.cluster is not None:
            rows = self.scan.rows(cells)
            numbers = rows.numbers
            entries = Entries(rows.cell, id=rows.id)
            if rows.cluster is not None:
                entries.cluster = _ranks(rows.cluster)
        else:
            entries = Entries(np.arange(len(cells), dtype=np.int32), np.array([cell.count for cell in cells]))
        measures = {key: numbers[self.columns[key]] for key in self.number_roles}
        entries.columns = self.carried.arrays(self.scan, cells, entries.stratum, numbers)
        entries.weight = measures.get("weight")
        if self.scan.features:
            entries.position = np.arange(len(entries.stratum))
            columns = self.feature_reader.columns(self.scan, rows)
            self.features = FeatureRows(columns, np.zeros(len(rows.cell), dtype=bool), entries.weight, rows.cluster)
        entries.target = measures.get("label")
        entries.output = measures.get("score", measures.get("prediction"))
        if "prediction" in self.class_roles:
            entries.decision = np.array(self._codes(cells, classes, "prediction"), dtype=np.int16)[entries.stratum]
        self.entries = entries
        if entries.target is not None:
            labels = (0, NONE)
            unlabelled = np.isnan(entries.target).astype(np.int8)
            self._split(unlabelled, len(labels), lambda key, part: key._replace(label=labels[part]))
        for name in self.bins:
            self._bin(name, numbers[self.attributes[name]])
        undated = np.isnan(measures["date"]) if "date" in measures else np.zeros(len(entries.stratum), dtype=bool)
        self._drop("date", undated, "drop", "")
        if self.match_marks:
            unmatched = np.any([np.isnan(numbers[mark]) for mark in self.match_marks], axis=0)
            self._drop("match", np.asarray(unmatched)[~undated], "drop", "")
        if self.features:
            self.features.counted[entries.position] = True

    def _bin(self, attribute: str, values: NDArray[np.float64]) -> None:
        cut = self.bins[attribute]
        at = self.settings.sensitive.index(attribute)
        if isinstance(cut, Quantiles):
            cut = self.settled.edges.get(folded(attribute)) or groups.quantile_edges(values, cut.quantiles)
        self.edges[attribute] = cut
        names = [*groups.bin_names(cut), None]
        parts = np.searchsorted(cut, values, side="right")
        parts[np.isnan(values)] = len(names) - 1
        self._split(
            parts,
            len(names),
            lambda key, part: key._replace(groups=(*key.groups[:at], names[part], *key.groups[at + 1 :])),
        )

    def _split(self, parts: NDArray[Any], count: int, refined: Callable[[RowStratum, int], RowStratum]) -> None:
        """Divide each key's entries by `parts`, giving each division the key `refined(key, part)`."""
        combined = self.entries.stratum.astype(np.int64) * count + parts
        present = np.flatnonzero(np.bincount(combined))
        self.keys = [refined(self.keys[index // count], index % count) for index in present.tolist()]
        self.entries.stratum = np.searchsorted(present, combined).astype(np.int32)

    def _drop_incomplete(self) -> None:
        entries = self.entries
        for key in ("prediction", "score", "id", "cluster", "weight"):
            if key not in self.columns:
                continue
            if key == "id":
                absent = np.asarray(entries.id == 0)
            elif key == "cluster":
                absent = np.asarray(entries.cluster == NONE)
            elif key in self.class_roles:
                absent = np.asarray(entries.decision == NONE)
            else:
                numbers = entries.weight if key == "weight" else entries.output
                absent = np.isnan(np.asarray(numbers))
            self._drop(key, absent, self.settings.incomplete, _TO_DROP)
        if entries.id is not None:
            ordered = np.sort(entries.id)
            if (ordered[1:] == ordered[:-1]).any():
                self.scan.refuse_repeated_id()

    def _check_carried(self) -> None:
        for each, index in self.carried.indices.items():
            if each.needed_as:
                absent = np.isnan(self.entries.columns[each.name])
                self._drop(each.needed_as, absent, self.settings.incomplete, _TO_DROP, index)
            if not each.can_be_negative and (self.entries.columns[each.name] < 0).any():
                self.scan.refuse(index, self._is_negative, "and a weight cannot be negative. Fix the row.")

    def _is_negative(self, text: str) -> bool:
        return not self.scan.is_missing(text) and (as_number(text) or 0) < 0

    def _drop(self, key: str, absent: NDArray[np.bool_], policy: str, way_out: str, column: int | None = None) -> None:
        if not (count := self.entries.rows(absent)):
            return
        if policy == "refuse":
            verb = "has" if count == 1 else "have"
            why = f"so {plural(count, 'row')} in all {verb} no {key}. Fill it in, or {way_out}."
            self.scan.refuse(self.columns[key] if column is None else column, self.scan.is_missing, why)
        if absent.all():
            raise InputError(f"no row of {self.name} has a {key}, so nothing is left to measure. Check the column.")
        self.dropped[key] = self.dropped.get(key, 0) + count
        lost = Entries(self.entries.stratum, self.entries.count, columns=self.entries.columns).part(absent)
        sizes = np.bincount(lost.stratum, lost.count)
        for at in np.flatnonzero(sizes).tolist():
            own = lost.part(lost.stratum == at) if lost.columns else None
            self.dropped_rows.append(DroppedRows(self.keys[at], key, int(sizes[at]), own))
        self.entries.take(~absent)

    def _check_weights(self) -> None:
        if (weights := self.entries.weight) is None:
            return
        if (weights < 0).any():
            self.scan.refuse(self.columns["weight"], self._is_negative, "and a weight cannot be negative. Fix the row.")
        if not weights.any():
            raise SettingError(f"every weight in {self.name} is 0. Name another column, or leave out weight.", "weight")

    def _decide(self) -> None:
        settings = self.settings
        entries = self.entries
        if not settings.cuts or entries.output is None:
            return
        if settings.thresholds:
            at = settings.sensitive.index(settings.attribute(next(iter(settings.thresholds))))
            thresholds = decisions.group_thresholds(settings, [key.groups[at] for key in self.keys])
            selected = entries.output >= thresholds[entries.stratum]
        elif settings.threshold is not None:
            selected = entries.output >= settings.threshold
        else:
            selected, ties = decisions.top(settings, entries.output)
            if ties:
                self.warnings.append(ties.warning(settings.ties))
                self.overrun_by_ties = ties.overrun
        entries.decision = selected.astype(np.int16)

    def _drop_unlabelled(self, classes: Classes) -> None:
        if "label" not in self.columns or self.settings.unlabelled == "keep":
            return
        entries = self.entries
        absent = np.array([key.label == NONE for key in self.keys])[entries.stratum]
        drops = self.settings.unlabelled == "drop" and self.settings.task == "binary" and not absent.all()
        if drops and (decided := entries.decision) is not None and len(np.setdiff1d(decided[absent], decided[~absent])):
            raise SettingError(
                f"in {self.name}, one decision has no labelled row at all, so dropping the unlabelled rows would "
                "make the error rates look perfect. Set unlabelled: keep.",
                "unlabelled",
            )
        if self.settings.unlabelled == "drop" and absent.any():
            self.unlabelled = self._set_aside(absent, classes)
        self._drop("label", absent, self.settings.unlabelled, "set unlabelled to keep or drop")

    def _set_aside(self, chosen: NDArray[np.bool_], classes: Classes) -> Table:
        entries = replace(self.entries, id=None, cluster=None, target=None)
        entries.take(chosen)
        strata = tuple(self.keys[at] for at in np.flatnonzero(np.bincount(entries.stratum)).tolist())
        entries.stratum = _without_gaps(entries.stratum)
        rows = RowCounts(self.entries.rows(chosen), 0, {})
        return Table(self.settings.sensitive, classes, strata, entries, rows, words=self.carried.words)


def _ranks(keys: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Each key's place among the different keys, which no order of the rows alters. The key 0 becomes NONE."""
    ranks = np.unique(keys, return_inverse=True)[1].astype(np.int32)
    ranks[keys == 0] = NONE
    return ranks


def _without_gaps(numbers: NDArray[np.int32]) -> NDArray[np.int32]:
    renumbered = np.cumsum(np.bincount(numbers) > 0, dtype=np.int32) - 1
    return renumbered[numbers]


def _spellings(cells: list[Cell], column: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell in cells:
        counts[cell.values[column]] += cell.count
    return counts
