"""A table's rows as a model takes them. They are read once, into a scratch file, and handed out in batches."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import InputError, SettingError
from trigpoint.datasets import ids
from trigpoint.datasets.accounts import left_to_other_windows
from trigpoint.datasets.engine import connect
from trigpoint.datasets.input_tallies import InputTally, InputValues, ModelColumn, values_of
from trigpoint.datasets.input_types import InputReading, WantedInput, first_reading
from trigpoint.datasets.readers.interface import Relation
from trigpoint.datasets.reduce import filters, wanted_columns
from trigpoint.datasets.scan import Scan
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.source import TableSource, odd_rows
from trigpoint.datasets.values import absences, folded, outcome, quoted
from trigpoint.stats.hashing import Keys, mixed

BATCH_CELLS = 1_000_000
MOST_BATCH_ROWS = 100_000
_SAMPLE_ROWS = 1000
_SEARCHED_ROWS = 50_000


@dataclass(frozen=True)
class InputBatch:
    """Some rows. `columns` go by the model's names, and `position` counts the table's rows from 1."""

    columns: Mapping[str, InputValues]
    position: NDArray[np.int64]
    keys: Keys
    """A hash of each row that no order of the rows alters. All 0 unless they were asked for."""

    def __len__(self) -> int:
        return len(self.position)

    def take(self, index: NDArray[Any] | slice) -> "InputBatch":
        columns = {name: column.take(index) for name, column in self.columns.items()}
        return InputBatch(columns, self.position[index], self.keys[index])

    def with_columns(self, columns: Mapping[str, InputValues]) -> "InputBatch":
        return replace(self, columns={**self.columns, **columns})


@dataclass(frozen=True)
class InputTable:
    """The rows that `where` keeps. `own` are the source's columns that the check itself reads."""

    columns: Mapping[str, ModelColumn]
    own: Sequence[int]
    rows: int
    filtered: int
    filtered_by_window: int
    _file: Path
    _readings: Sequence[InputReading]
    _keys: Keys | None

    def batches(self, *, whole: bool = False) -> Iterator[tuple[InputBatch, Any]]:
        """Each batch, with an Arrow batch of its `own` columns. With `whole`, one batch has every row."""
        import pyarrow

        start = 0
        with pyarrow.OSFile(str(self._file)) as file:
            stored = pyarrow.ipc.open_stream(file)
            if whole:
                stored = stored.read_all().unify_dictionaries().combine_chunks().to_batches()
            for batch in stored:
                rows = slice(start, start := start + len(batch))
                keys = np.zeros(len(batch), np.uint64) if self._keys is None else self._keys[rows]
                inputs = InputBatch(_values(batch, self._readings), batch["position"].to_numpy(), keys)
                yield inputs, batch.select([f"c{index}" for index in self.own])


def read_inputs(
    source: TableSource,
    settings: TableSettings,
    wanted: Sequence[WantedInput],
    *,
    with_levels: Collection[str] = (),
    with_keys: bool = False,
) -> InputTable:
    """`settings` name no column of outputs. `with_levels` names the inputs whose different values are needed."""
    import pyarrow

    for key in ("id", "cluster", "label", "weight"):  # a misspelt one is refused before any row is scored
        if name := getattr(settings, key):
            source.column(name, key)
    for at, name in enumerate(settings.sensitive):
        source.column(name, "sensitive", at)
    indices = [source.column(each.name, *each.key) for each in wanted]
    stored = source.stored_types()
    sample = _first_rows(source, settings)
    readings = [
        first_reading(each, at, stored.get(folded(each.name)), {row[at] for row in sample}, settings, source.separator)
        for each, at in zip(wanted, indices, strict=True)
    ]
    spooling = _Spooling(source, settings, readings, with_levels, with_keys)
    if source.direct and not source.direct.checked:
        # DuckDB is trusted with the file until it meets a row that only Python can judge, which saves a pass.
        with contextlib.suppress(_OddRow, duckdb.Error, OSError, pyarrow.ArrowException):
            return spooling.table(source.direct)
    try:
        return spooling.table(source.checked(spooling.used))
    except (duckdb.Error, pyarrow.ArrowException) as error:
        raise source.unreadable(error) from None


def _where(source: TableSource, settings: TableSettings) -> dict[int, frozenset[str]]:
    return {source.column(name, "where", name): each for name, each in filters(settings, source.scope).items()}


def _first_rows(source: TableSource, settings: TableSettings) -> list[Sequence[str]]:
    """Of those that `where` keeps."""
    where = _where(source, settings)
    rows = (fields for _, fields in islice(source.lines(), _SEARCHED_ROWS))
    kept = (row for row in rows if all(outcome(row[at]) in values for at, values in where.items()))
    return list(islice(kept, _SAMPLE_ROWS))


def _values(batch: Any, readings: Sequence[InputReading]) -> dict[str, InputValues]:
    return {each.wanted.name: values_of(batch[f"x{at}"], each) for at, each in enumerate(readings)}


class _OddRow(Exception):
    """DuckDB may not have read it as Python does."""


class _Spooling:
    def __init__(
        self,
        source: TableSource,
        settings: TableSettings,
        readings: list[InputReading],
        with_levels: Collection[str],
        with_keys: bool,
    ) -> None:
        self.source, self.settings, self.first_readings = source, settings, readings
        self.with_levels, self.with_keys = with_levels, with_keys
        own = {index for name in wanted_columns(settings) for index in source.find(name)}
        own |= {*source.matched.values(), *([] if source.dated is None else [source.dated])}
        self.own = sorted(own)
        self.used = sorted({*own, *(each.index for each in readings)})
        self.file = source.new_path()

    def table(self, relation: Relation) -> InputTable:
        source, settings = self.source, self.settings
        self.readings = list(self.first_readings)
        with connect(source.scratch) as connection:
            connection.execute("SET preserve_insertion_order = true")
            where, missing = _where(source, settings), absences(settings.missing)
            self.scan = Scan(source, connection, (), self.used, None, where, missing, settings.decimal)
            self.scan.relation = relation
            self.selected = self.scan.filter_sql()
            while (table := self._attempt()) is None:
                pass
            return table

    def _attempt(self) -> InputTable | None:
        """None if a column's first values misled, and it must be read again: with a decimal comma, or as text."""
        import pyarrow

        tallies = [InputTally(each, with_levels=each.wanted.name in self.with_levels) for each in self.readings]
        size = min(MOST_BATCH_ROWS, max(1, BATCH_CELLS // len(self.readings)))
        batches = map(self._encoded, self.scan.connection.sql(self._query()).to_arrow_reader(size))
        keys, read, rows = [], 0, 0
        with pyarrow.OSFile(str(self.file), "wb") as file:
            writer = None
            for batch in batches:
                batch = batch.append_column("position", pyarrow.array(np.arange(read, read := read + len(batch)) + 1))
                if self.scan.where:
                    batch = batch.filter(batch["kept"])
                if self._misread(batch):
                    return None
                for tally, column in zip(tallies, _values(batch, self.readings).values(), strict=True):
                    tally.add(column)
                if self.with_keys:
                    keys.append(batch["key"].to_numpy().copy())
                if len(batch):
                    writer = writer or pyarrow.ipc.new_stream(file, batch.schema)
                    writer.write_batch(batch)
                    rows += len(batch)
            if writer is None:
                self._refuse_no_rows(read)
        for tally in tallies:
            self._check(tally)
        columns = {tally.reading.wanted.name: tally.column() for tally in tallies}
        by_window = left_to_other_windows(self.scan, self.settings)
        return InputTable(columns, self.own, rows, read - rows, by_window, self.file, self.readings, _told_apart(keys))

    def _query(self) -> str:
        relation = self.scan.relation
        inputs = [each.sql(relation) for each in self.readings]
        picked = [f"{self.selected} AS kept", *(f"c{index}" for index in self.own)]
        picked += [f"{sql} AS x{at}" for at, sql in enumerate(inputs)]
        picked.append(f"{'false' if relation.checked else odd_rows(relation, self.used)} AS odd")
        if self.with_keys:
            picked.append(f"{ids.hashed(self._identity(inputs))} AS key")
        return f"SELECT {', '.join(picked)} FROM {relation.sql}"

    def _identity(self, inputs: Sequence[str]) -> str:
        """SQL for a row's id. A row without one goes by its inputs, label and groups."""
        settings, source = self.settings, self.source
        if settings.id:
            return ids.text(f"c{source.column(settings.id, 'id')}")
        named = sorted(zip((folded(each.wanted.name) for each in self.readings), inputs, strict=True))
        own = sorted(filter(None, (settings.label, *settings.sensitive)), key=folded)
        parts = [sql for _, sql in named] + [ids.text(f"c{at}") for name in own for at in source.find(name)[:1]]
        return f"concat_ws(chr(31), {', '.join(parts)})"

    def _encoded(self, batch: Any) -> Any:
        if batch["odd"].true_count:
            raise _OddRow
        for at, reading in enumerate(self.readings):
            if not reading.type.is_number:
                name = f"x{at}"
                batch = batch.set_column(batch.schema.get_field_index(name), name, batch[name].dictionary_encode())
        return batch

    def _misread(self, batch: Any) -> bool:
        misread = [at for at, each in enumerate(self.readings) if each.type.is_number and batch[f"x{at}"].null_count]
        for at in misread:
            reading = self.readings[at]
            if reading.style is None and self.source.separator not in (None, ","):
                self.readings[at] = replace(reading, style="comma")
            elif reading.is_guessed:
                self.readings[at] = replace(reading, style=None).as_text(self.settings)
            else:
                self._refuse_stray(reading)
        return bool(misread)

    def _check(self, tally: InputTally) -> None:
        reading = tally.reading
        if tally.has_few_strays:
            self._refuse_stray(reading)
        if tally.loses_digits:
            name = reading.wanted.name
            message = f"{quoted(name)} has whole numbers past 2^53, which would reach the model changed."
            raise SettingError(f"{message} If they are codes, give it types: {{{name}: text}}.", *reading.wanted.key)

    def _refuse_stray(self, reading: InputReading) -> None:
        way_out = "Fix the row, or list the value under missing."
        if reading.is_guessed:
            way_out += f" If the model takes text there, give it types: {{{reading.wanted.name}: text}}."
        self.scan.refuse(reading.index, reading.is_stray, f"where other rows have numbers. {way_out}")

    def _refuse_no_rows(self, read: int) -> None:
        if read:
            raise SettingError(f"no row of {self.source.name} meets every condition of where. Loosen one.", "where")
        raise InputError(f"{self.source.name} has a header and no rows. Check the step that wrote it.")


def _told_apart(parts: Sequence[Keys]) -> Keys | None:
    """Rows that are alike in everything get different keys, or their draws would not be independent."""
    if not parts:
        return None
    keys = np.concatenate(parts)
    order = np.argsort(keys)
    ordered = keys[order]
    repeat = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    keys[order] = ordered + mixed(repeat.astype(np.uint64))
    return keys
