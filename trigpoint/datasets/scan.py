"""DuckDB's passes over a table.

The first counts the rows of each combination of the columns that hold categories, so that Python checks each spelling
once and not once a row. Only where there are ids or numbers does a second fetch them, with their combination's key.
If a large table's first rows have every combination, the second pass gives the counts too, and the first is spared.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import duckdb
import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import EmptyPeriod, InputError, SettingError, suggest
from trigpoint.datasets import ids, numbers
from trigpoint.datasets.engine import literal
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.values import BLANKS, as_number, outcome, plain, quoted

MAX_CELLS = 500_000
FIRST_ROWS = 100_000
"""So many are looked at for a table's combinations before all its rows are."""
_FEW_TEXTS = 64
"""Searching a list this short is quicker than a cast to an enum."""


@dataclass(frozen=True)
class Cell:
    """The rows that spell every category alike. `values` is by column."""

    values: Mapping[int, str]
    count: int
    key: int


@dataclass(frozen=True)
class ScannedRows:
    """For each row: its cell, its numbers by column (NaN for none), and the keys of its id and cluster (0 for none)."""

    cell: NDArray[np.int32]
    numbers: dict[int, NDArray[np.float64]]
    id: NDArray[np.uint64] | None
    cluster: NDArray[np.uint64] | None
    codes: dict[int, NDArray[Any]]
    """For each column that `Scan.code` was given, the place of each row's text in that list."""


class _Combination(NamedTuple):
    """A row of the first pass. `odd` marks rows that only Python's reading can judge."""

    selected: bool | None
    odd: bool | None
    rows: int
    key: int
    values: Sequence[Any]

    @property
    def needs_python(self) -> bool:
        return self.odd is not False or self.selected is None or None in self.values


class TooManyCells(Exception):
    """Carries each category column's number of distinct values, and some of them."""

    def __init__(self, columns: Mapping[int, tuple[int, list[str]]]) -> None:
        self.columns = columns


@dataclass
class Scan:
    """Columns are given by index. `where` has the values that each filtered column must have."""

    source: TableSource
    connection: duckdb.DuckDBPyConnection
    categories: Sequence[int]
    numeric: Sequence[int]
    id: int | None
    where: Mapping[int, frozenset[str]]
    missing: frozenset[str]
    decimal: str | None
    cluster: int | None = None
    features: Sequence[int] = ()
    """Columns that only the second pass reads, as numbers or as codes."""
    filtered: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        identifiers = [index for index in (self.id, self.cluster) if index is not None]
        by_row = [*self.numeric, *identifiers, *self.features]
        self.used = sorted({*self.categories, *by_row, *self.where, *self.source.matched.values()})
        counted = None if by_row else self.source.counted(self.used)
        unchecked = None if self.features else self.source.direct
        self.relation = counted or unchecked or self.source.checked(self.used)
        self.coded: dict[int, str] = {}
        self.names = [f"c{index}" for index in self.categories]
        self.key = f"hash({', '.join(self.names or ['0'])})"
        self.selected = "true"
        self.conditions: dict[int, str] = {}
        # Where semicolons part the fields, 1.234 may well be a thousand and more.
        self._is_mark_doubtful = self.decimal == "comma" or self.source.separator == ";"
        self._can_fetch_early = bool(by_row) and not (self.where or self.features or self._is_mark_doubtful)
        self._fetched: dict[str, NDArray[Any]] = {}

    def cells(self) -> list[Cell]:
        """The first pass. If DuckDB cannot be trusted with the file, it is repeated on the rows that Python reads."""
        try:
            found = self._cells()
        except duckdb.Error as error:
            if self.relation.checked:
                raise self.source.unreadable(error) from None
            found = None
        if found is None:
            self._fetched = {}
            self.relation = self.source.copied(self.used)
            return self.cells()
        return found

    def _cells(self) -> list[Cell] | None:
        """None when the file holds something that only Python's reading can judge."""
        self.selected = self.filter_sql()
        found = self._counted_while_fetching() or self._combinations(self.relation.sql)
        if any(row.needs_python for row in found):
            return None
        if len(found) > MAX_CELLS:
            raise TooManyCells({index: self._distinct(index) for index in self.categories})
        selected = [row for row in found if row.selected]
        # DuckDB keeps the quotes of a value that follows more than one space.
        if not self.relation.checked and any(re.match(' +"', text) for row in selected for text in row.values):
            return None
        self.filtered = sum(row.rows for row in found if not row.selected)
        return [Cell(dict(zip(self.categories, row.values, strict=True)), row.rows, row.key) for row in selected]

    def _counted_while_fetching(self) -> list[_Combination] | None:
        """The combinations of the first rows, counted over the second pass. None unless they are all that there are."""
        if not self._can_fetch_early:
            return None
        first = self._combinations(f"(SELECT * FROM {self.relation.sql} LIMIT {FIRST_ROWS})")
        if sum(row.rows for row in first) < FIRST_ROWS:
            return first
        if len(first) > FIRST_ROWS // 10 or any(row.needs_python for row in first):
            return None
        self._fetched = self._arrays(dict.fromkeys(self.numeric))
        cell = _places(self._fetched["key"], [row.key for row in first])
        if cell is None:
            return None
        del self._fetched["key"]
        self._fetched["cell"] = cell
        counts = np.bincount(cell, minlength=len(first)).tolist()
        return [row._replace(rows=count) for row, count in zip(first, counts, strict=True)]

    @property
    def _odd(self) -> str:
        if self.relation.checked:
            return "false"
        # A row with nothing in the used columns may be an empty row, or a case with everything missing.
        empty = " AND ".join(f"c{index} <= ' '" for index in self.used)
        return f"{self.relation.uneven} OR ({empty})"

    def _combinations(self, table: str) -> list[_Combination]:
        values = self.names
        if self.where:
            values = [f"CASE WHEN {self.selected} THEN {name} ELSE '' END AS {name}" for name in self.names]
        picked = ", ".join(
            [*values, f"{self.selected} AS selected", f"{self._odd} AS odd", f"{self.relation.rows} AS n"]
        )
        columns = ", ".join(["selected", "odd", "sum(n)", self.key, *self.names])
        keys = ", ".join([*self.names, "selected", "odd"])
        rows = f"(SELECT {picked} FROM {table})"
        found = self._fetch(f"SELECT {columns} FROM {rows} GROUP BY {keys} LIMIT {MAX_CELLS + 1}")
        return [_Combination(selected, odd, count, key, values) for selected, odd, count, key, *values in found]

    def filter_sql(self) -> str:
        """True of the rows that `where` keeps. Refuses a value that no row has."""
        for index, wanted in self.where.items():
            seen = [text or "" for (text,) in self._fetch(f"SELECT DISTINCT c{index} FROM {self.relation.sql}")]
            spellings = [text for text in seen if self._wanted(text, wanted)]
            if not spellings and seen:
                title = self.source.header[index]
                value = min(wanted)
                raise (EmptyPeriod if self._names_the_window(wanted) else SettingError)(
                    f"no row of {self.source.name} has {quoted(value)} under {quoted(title)}. "
                    + suggest(value, sorted(map(plain, seen[:1000]))),
                    "where",
                )
            condition = f"c{index} IN ({', '.join(map(literal, spellings or ['']))})"
            if index in self.source.needs_match:
                # Nothing says that a row with no match is to be left out, so it stays, to be counted as lost.
                condition = f"({condition} OR c{self.source.needs_match[index]} = '')"
            self.conditions[index] = condition
        return " AND ".join(["true", *self.conditions.values()])

    def left_out_by(self, columns: Sequence[int]) -> int:
        """How many rows fail the conditions of `where` on those columns."""
        if not columns:
            return 0
        kept = " AND ".join(self.conditions[index] for index in columns)
        query = f"SELECT coalesce(sum({self.relation.rows}), 0) FROM {self.relation.sql} WHERE NOT ({kept})"
        return int(self._fetch(query)[0][0])

    def _names_the_window(self, wanted: frozenset[str]) -> bool:
        window = self.source.scope.window
        return window is not None and any(outcome(window) in value for value in wanted)

    def unmatched(self) -> dict[str, int]:
        """For each joined table, how many of the rows that `where` keeps found no match in it."""
        found = {}
        for name, index in self.source.matched.items():
            rows = f"{self.relation.sql} WHERE {self.selected} AND c{index} = ''"
            found[name] = self._fetch(f"SELECT coalesce(sum({self.relation.rows}), 0) FROM {rows}")[0][0]
        return found

    def _wanted(self, text: str, wanted: frozenset[str]) -> bool:
        value = "" if self.is_missing(text) else outcome(text)
        return value in wanted

    def is_missing(self, text: str) -> bool:
        return plain(text) in self.missing

    def _distinct(self, index: int) -> tuple[int, list[str]]:
        values = f"(SELECT DISTINCT c{index} AS value FROM {self.relation.sql} WHERE {self.selected})"
        count, some = self._fetch(f"SELECT count(*), min(value, 50) FROM {values}")[0]
        return count, some

    def code(self, index: int, texts: Sequence[str]) -> None:
        """Have the second pass give each row's place among the sorted `texts`, which are all that the column has."""
        if 0 < len(texts) <= _FEW_TEXTS:
            self.coded[index] = f"(list_position([{', '.join(map(literal, texts))}], c{index}) - 1)::UTINYINT"
            return
        self.connection.execute(f"CREATE TEMP TABLE texts{index} AS SELECT unnest(?::VARCHAR[]) AS text", [texts])
        self.connection.execute(f"CREATE TEMP TYPE codes{index} AS ENUM (SELECT text FROM texts{index} ORDER BY text)")
        self.coded[index] = f"enum_code(c{index}::codes{index})"

    def rows(self, cells: Sequence[Cell]) -> ScannedRows:
        """The second pass, in no particular order."""
        styles: dict[int, str | None] = dict.fromkeys(self.numeric)
        if self._is_mark_doubtful:
            styles |= {index: self._style(index) for index in self.numeric if index not in self.source.computed}
        found, self._fetched = self._fetched or self._arrays(styles), {}
        if unreadable := [index for index in self.numeric if np.isinf(found[f"n{index}"]).any()]:
            del found
            found = self._arrays(styles | {index: self._style(index) for index in unreadable})
        cell = found["cell"] if "cell" in found else _places(found.pop("key"), [each.key for each in cells])
        if cell is None or len(cell) != sum(each.count for each in cells):
            raise InputError(f"{self.source.name} changed while it was read. Run again once it is written.")
        sentinels = [value for value in map(as_number, self.missing) if value is not None]
        for index in self.numeric:
            values = found[f"n{index}"]
            values[np.isin(values, sentinels)] = np.nan
            if np.abs(values[~np.isnan(values)]).max(initial=0) > 1e100:
                self.refuse(index, lambda text: abs(as_number(text) or 1e101) > 1e100, "which is too large. Fix it.")
            values += 0.0  # -0.0 and 0.0 differ in their bytes
        by_column = {index: found[f"n{index}"] for index in self.numeric}
        codes = {index: found[f"k{index}"] for index in self.coded}
        return ScannedRows(cell, by_column, found.get("id"), found.get("cluster"), codes)

    def _arrays(self, styles: Mapping[int, str | None]) -> dict[str, NDArray[Any]]:
        picked = [f"{numbers.value(f'c{index}', style, self.missing)} AS n{index}" for index, style in styles.items()]
        picked += [f"{code} AS k{index}" for index, code in self.coded.items()]
        if self.id is not None:
            picked.append(f"{self._id_key(self.id)} AS id")
        if self.cluster is not None:
            picked.append(f"{self._id_key(self.cluster)} AS cluster")
        # An odd row is in no combination.
        picked.append(f"CASE WHEN NOT ({self._odd}) THEN {self.key} ELSE 0::UBIGINT END AS key")
        query = f"SELECT {', '.join(picked)} FROM {self.relation.sql} WHERE {self.selected}"
        return {name: np.asarray(values) for name, values in self.connection.execute(query).fetchnumpy().items()}

    def _id_key(self, index: int) -> str:
        typed = f"t{index}" if self.relation.types.get(index) == "BIGINT" else None
        return ids.key(f"c{index}", self.missing, typed)

    def id_texts(self, keys: NDArray[np.uint64]) -> list[str]:
        """The ids that have these keys."""
        assert self.id is not None
        picked = f"{self._id_key(self.id)}, {ids.text(f'c{self.id}')}"
        texts = dict(self._fetch(f"SELECT {picked} FROM {self.relation.sql} WHERE {self.selected}"))
        return [texts[key] for key in keys.tolist()]

    def refuse_repeated_id(self) -> None:
        """Two keys are equal. Unless they are of two ids whose hashes collide, name the id and its lines."""
        assert self.id is not None
        texts = f"(SELECT {ids.text(f'c{self.id}')} AS id FROM {self.relation.sql} WHERE {self.selected})"
        absent = numbers.absent("id", self.missing, trim=False)
        query = (
            f"SELECT min(id), count(*) FROM (SELECT id FROM {texts} WHERE NOT {absent} GROUP BY id HAVING count(*) > 1)"
        )
        first, count = self._fetch(query)[0]
        if not count:
            return
        found = self._matching(self.id, lambda text: plain(text) == plain(first), 2)
        places = [self.source.place(line) for line, _ in found]
        lines = f"{self.source.name} {self.source.unit}s {' and '.join(str(place.line) for place in places)}"
        if self.source.locate:
            lines = " and ".join(map(str, places))
        others = f", and {count - 1:,} more ids repeat" if count > 1 else ""
        title = quoted(self.source.header[self.id])
        if self.cluster == self.id:
            way_out = "An id names one row. Keep cluster, and remove id or name a column that is unique to each row."
        elif self.cluster is not None:
            way_out = "Remove the repeats, or name a column that is unique to each row."
        else:
            way_out = (
                f"If one person or case has several rows, name {title} under cluster instead of id, so that the "
                "intervals allow for it. Otherwise remove the repeats."
            )
        raise InputError(
            f"{lines}: the id {quoted(first)} appears twice under {title}{others}. {way_out}",
            place=self.source.place(max((line for line, _ in found), default=None), self.id),
        )

    def _style(self, index: int) -> str:
        """The one decimal mark under which every value of the column is a number."""
        column = f"c{index}"
        styles = ("point", "comma")
        counts = [f"count(*) FILTER (NOT {numbers.fits(column, style)})" for style in styles]
        marked = f"min({column}) FILTER (regexp_matches({column}, '[.,]'))"
        present = f"{self.selected} AND NOT {numbers.absent(column, self.missing)}"
        query = f"SELECT {', '.join(counts)}, {marked} FROM {self.relation.sql} WHERE {present}"
        *totals, example = self._fetch(query)[0]
        misfits = dict(zip(styles, totals, strict=True))
        style = self.decimal or min(styles, key=misfits.__getitem__)
        if misfits[style]:
            pattern = re.compile(numbers.pattern(style))
            self.refuse(
                index,
                lambda text: not self.is_missing(text) and not pattern.fullmatch(text.strip(BLANKS)),
                f"which is not a number with a decimal {style}. Fix the row, or list the value under missing.",
            )
        if self.decimal is None and misfits["point"] == misfits["comma"] and example:
            way_out = "where the mark may be a decimal one or part the thousands. Set decimal to point or comma."
            self.refuse(index, lambda text: text.strip() == example.strip(), way_out)
        return style

    def _matching(self, index: int, matches: Callable[[str], bool], limit: int) -> list[tuple[int, str]]:
        found = []
        for line, fields in self.source.lines():
            if matches(fields[index]) and all(self._wanted(fields[at], wanted) for at, wanted in self.where.items()):
                found.append((line, fields[index].strip(BLANKS)))
                if len(found) == limit:
                    break
        return found

    def refuse(self, index: int, is_bad: Callable[[str], bool], why: str) -> NoReturn:
        """Name the first row whose value in this column is bad. DuckDB's scan knows no line, so the file is reread."""
        line, value = None, "a value"
        if found := self._matching(index, is_bad, 1):
            line, text = found[0]
            value = quoted(text) if text else "empty"
        words = f"{self.source.place(line)}: {self.source.title(index)} is {value}, {why}"
        raise InputError(words, place=self.source.place(line, index))

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()


def _places(keys: NDArray[np.uint64], known: Sequence[int]) -> NDArray[np.int32] | None:
    """Each key's place in `known`. None if one has no place there, or might have two."""
    if len(set(known)) < len(known):
        return None
    wanted = np.array(known, dtype=np.uint64)
    # Keys are hashes, so their last bits tell nearly all of them apart, far sooner than a search does.
    slots = np.uint64((1 << (16 * len(known)).bit_length()) - 1)
    by_slot = np.zeros(slots + 1, dtype=np.int32)
    by_slot[wanted & slots] = np.arange(len(known))
    places = by_slot[(keys & slots).view(np.int64)]
    astray = np.flatnonzero(wanted[places] != keys)
    order = np.argsort(wanted)
    places[astray] = order[np.searchsorted(wanted, keys[astray], sorter=order).clip(max=len(known) - 1)]
    return places if (wanted[places[astray]] == keys[astray]).all() else None
