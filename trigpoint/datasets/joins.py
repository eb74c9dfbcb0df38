"""Brings another table's columns in by key. Every row of the first table stays, once, whether or not it has a match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from trigpoint.core.errors import InputError, SettingError
from trigpoint.datasets import ids, numbers
from trigpoint.datasets.engine import connect, literal
from trigpoint.datasets.readers.header import Line
from trigpoint.datasets.readers.interface import Relation
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.values import listed, outcome, plain, quoted

# Past this, DuckDB spills to disk. It needs some of it for each thread.
_WITHIN_MEMORY = "SET memory_limit = '1GB'; SET threads = least(current_setting('threads'), 4);"
_QUICK_PARQUET = "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"
_SAMPLE_KEYS = 1000
_MISSPELT_SHARE = 0.1
"""If so many of the unmatched keys have a twin in another spelling, it is no coincidence."""
_BATCH_ROWS = 100_000


def joined(
    left: TableSource,
    right: TableSource,
    keys: Mapping[str, str],
    missing: frozenset[str],
    at: int,
    date: str | None,
    *,
    may_match_none: bool = False,
) -> TableSource:
    """`keys` has each key's name on the left and on the right. `at` is the position under `join`, for blame.

    A column that both tables have takes whichever value is there, and is refused where the two differ. The right
    table's own `date`, such as the day on which a label came, is left behind.
    """
    join = _Join(left, right, keys, missing, at, right.find(date) if date else [], may_match_none)
    source = left.derived(join.header, join.lines, join.assemble)
    return replace(
        source,
        warnings=(*left.warnings, *right.warnings),
        stored_types=lambda: {**right.stored_types(), **left.stored_types()},
        origins={**left.origins, **dict.fromkeys(join.brought, right.name)},
        matched={**left.matched, right.name: join.mark},
        needs_match={**left.needs_match, **{index: join.mark for index in join.brought if index >= len(left.header)}},
    )


class _Join:
    def __init__(
        self,
        left: TableSource,
        right: TableSource,
        keys: Mapping[str, str],
        missing: frozenset[str],
        at: int,
        left_behind: Sequence[int],
        may_match_none: bool,
    ) -> None:
        self.may_match_none = may_match_none
        self.left, self.right, self.missing = left, right, missing
        self.blame = ("join", at, "key")
        self.left_keys = [left.column(name, *self.blame) for name in keys]
        self.right_keys = [right.column(name, *self.blame) for name in keys.values()]
        header = list(left.header)
        self.brought: dict[int, int] = {}
        """The right table's column for each column of the result that it feeds."""
        for index, title in enumerate(right.header):
            if not title or index in self.right_keys or index in left_behind:
                continue
            own = next((each for each in left.find(title) if each not in self.brought), len(header))
            if own == len(header):
                header.append(title)
            self.brought[own] = index
        self.mark = len(header)
        self.header = (*header, "")

    def assemble(self, columns: Sequence[int]) -> Relation:
        """The join is made once, into a file, however many passes follow."""
        own = sorted({*self.left_keys, *(index for index in columns if index < len(self.left.header))})
        brought = {index: self.brought[index] for index in columns if index in self.brought}
        left, right = self.left.checked(own), self.right.checked([*self.right_keys, *brought.values()])
        pairs = zip(self.left_keys, self.right_keys, strict=True)
        typed = [left.types.get(one) == right.types.get(other) == "BIGINT" for one, other in pairs]
        keyed = self._keyed(right, self.right_keys, typed, list(brought.values()))
        self._refuse_repeats(keyed)

        picked = [f"l.c{index}" for index in own if index not in brought]
        for index, there in brought.items():
            if index in own:
                picked += [f"l.c{index} AS l{index}", f"r.c{there} AS r{index}"]
            picked.append(f"{self._value(index, there)} AS c{index}")
        picked.append(f"CASE WHEN r.k0 IS NULL THEN '' ELSE '1' END AS c{self.mark}")
        rows = f"{self._keyed(left, self.left_keys, typed, own)} AS l LEFT JOIN {keyed} AS r USING ({self._names})"
        path = literal(str(self.left.new_path()))[1:-1]
        self._fetch(f"COPY (SELECT {', '.join(picked)} FROM {rows}) TO {path} ({_QUICK_PARQUET})")

        result = f"read_parquet({path}, hive_partitioning=false)"
        for index in brought.keys() & own:
            self._refuse_conflict(result, index)
        return Relation(self._with_needs(result, right, list(brought)))

    @property
    def _names(self) -> str:
        return ", ".join(f"k{place}" for place in range(len(self.left_keys)))

    def _keyed(self, relation: Relation, keys: Sequence[int], typed: Sequence[bool], columns: Sequence[int]) -> str:
        """Those columns after the keys k0, k1..., which are compared as ids are, and are NULL for no value."""
        picked = []
        for place, (index, is_number) in enumerate(zip(keys, typed, strict=True)):
            key = f"t{index}" if is_number else ids.text_or_null(f"c{index}")
            if self.missing != {""}:
                key = f"CASE WHEN NOT {numbers.absent(f'c{index}', self.missing)} THEN {key} END"
            picked.append(f"{key} AS k{place}")
        picked += [f"c{index}" for index in columns]
        return f"(SELECT {', '.join(picked)} FROM {relation.sql})"

    def _value(self, index: int, there: int) -> str:
        if index >= len(self.left.header):
            return f"coalesce(r.c{there}, '')"
        return (
            f"CASE WHEN {numbers.absent(f'l.c{index}', self.missing)} THEN coalesce(r.c{there}, '') ELSE l.c{index} END"
        )

    def _refuse_repeats(self, keyed: str) -> None:
        whole = " AND ".join(f"k{place} IS NOT NULL" for place in range(len(self.right_keys)))
        # Hashes take a fraction of the time and the memory of long keys, and nearly always show that none repeats.
        hashes = f"(SELECT CASE WHEN {whole} THEN hash({self._names}) END AS hashed FROM {keyed})"
        if not self._fetch(f"SELECT 1 FROM {hashes} GROUP BY hashed HAVING count(hashed) > 1 LIMIT 1"):
            return
        repeats = f"(SELECT {self._names} FROM {keyed} WHERE {whole} GROUP BY ALL HAVING count(*) > 1)"
        found = self._fetch(f"SELECT count(*) OVER (), * FROM {repeats} ORDER BY ALL LIMIT 1")
        if not found:
            return
        count, *key = found[0]
        key = [plain(str(value)) for value in key]
        rows = self.right.lines()
        lines = list(islice((line for line, row in rows if [plain(row[at]) for at in self.right_keys] == key), 2))
        places = " and ".join(str(self.right.place(line)) for line in lines) or self.right.name
        others = f", and {count - 1:,} more keys repeat" if count > 1 else ""
        raise InputError(
            f"{places}: the key {listed(key)} appears twice under {self._titles}{others}. A join takes one row for "
            "each key. Remove the repeats, or add to key the column that tells them apart.",
            place=self.right.place(max(lines, default=None), self.right_keys[0]),
        )

    @property
    def _titles(self) -> str:
        return listed(self.right.header[index] for index in self.right_keys)

    def _refuse_conflict(self, result: str, index: int) -> None:
        here, there = f"l{index}", f"r{index}"
        both = f"NOT {numbers.absent(here, self.missing)} AND NOT {numbers.absent(there, self.missing)}"
        query = f"SELECT DISTINCT {here}, {there} FROM {result} WHERE {here} <> {there} AND {both} LIMIT {_BATCH_ROWS}"
        for one, other in self._fetch(query):
            if outcome(one) != outcome(other):
                raise SettingError(
                    f"{self.left.name} and {self.right.name} both have the column {quoted(self.header[index])}, and "
                    f"for one key they say {quoted(one)} and {quoted(other)}. Rename it in one of them.",
                    *self.blame[:-1],
                )

    def _with_needs(self, result: str, right: Relation, brought: Sequence[int]) -> str:
        """A row that has its own value in every column that is brought needs no match, and counts as matched."""
        mark = f"c{self.mark}"
        needs = [numbers.absent(f"c{index}", self.missing) for index in brought if index < len(self.left.header)]
        if needs and len(needs) == len(brought):
            satisfied = f"CASE WHEN {mark} = '' AND ({' OR '.join(needs)}) THEN '' ELSE '1' END"
            rows = f"(SELECT * REPLACE ({satisfied} AS {mark}), {mark} AS found FROM {result})"
        else:
            rows = f"(SELECT *, {mark} AS found FROM {result})"
        counts = f"count(*) FILTER (found <> ''), count(*) FILTER ({mark} = ''), count(*) FILTER ({mark} <> '')"
        ((matched, unmatched, complete),) = self._fetch(f"SELECT {counts} FROM {rows}")
        if unmatched:
            self._refuse_misspelt_keys(rows, right, matched)
        if unmatched and not complete and not self.may_match_none:
            raise SettingError(
                f"no row of {self.left.name} has a match in {self.right.name} by {self._titles}. Check the key; if "
                "that table's rows for this window come later, run it then.",
                *self.blame,
            )
        return rows

    def _refuse_misspelt_keys(self, rows: str, right: Relation, matched: int) -> None:
        here, there = (", ".join(f"c{index}" for index in keys) for keys in (self.left_keys, self.right_keys))
        sample = (
            f"SELECT DISTINCT concat_ws(', ', {here}) AS here, {_loosely(self.left_keys)} AS loose FROM {rows} "
            f"WHERE c{self.mark} = '' AND loose <> '' ORDER BY here LIMIT {_SAMPLE_KEYS}"
        )
        twins = f"(SELECT concat_ws(', ', {there}) AS there, {_loosely(self.right_keys)} AS loose FROM {right.sql})"
        found = self._fetch(f"SELECT here, min(there) FROM ({sample}) LEFT JOIN {twins} USING (loose) GROUP BY here")
        pairs = sorted((one, other) for one, other in found if other is not None and one != other)
        if pairs and (not matched or len(pairs) >= _MISSPELT_SHARE * len(found)):
            fault = "some rows of {} have no match" if matched else "no row of {} has a match"
            raise SettingError(
                f"{fault.format(self.left.name)} in {self.right.name} by {self._titles}. The keys differ only in "
                f"spelling, as {quoted(pairs[0][0])} and {quoted(pairs[0][1])} do. Spell them alike in both tables.",
                *self.blame,
            )

    def lines(self) -> Iterator[Line]:
        """A batch at a time, since the right table may not fit in memory."""
        import pyarrow

        as_text = [False] * len(self.left_keys)
        columns = list(self.brought.values())
        keyed = self._keyed(self.right.checked([*self.right_keys, *columns]), self.right_keys, as_text, columns)
        own = self._keyed(Relation("batch"), self.left_keys, as_text, [self.mark])
        picked = ", ".join([f"l.c{self.mark}", *(f"r.c{index}" for index in columns)])
        rows = self.left.lines()
        with connect(self.left.scratch) as connection:
            while batch := list(islice(rows, _BATCH_ROWS)):
                keys = {f"c{index}": [fields[index] for _, fields in batch] for index in self.left_keys}
                connection.register("batch", pyarrow.table(keys | {f"c{self.mark}": range(len(batch))}))
                query = f"{_WITHIN_MEMORY} SELECT {picked} FROM {own} AS l JOIN {keyed} AS r USING ({self._names})"
                matches = {place: values for place, *values in connection.execute(query).fetchall()}
                yield from ((line, self._row(fields, matches.get(place))) for place, (line, fields) in enumerate(batch))

    def _row(self, fields: Sequence[str], match: Sequence[str] | None) -> list[str]:
        row = [*fields, *[""] * (len(self.header) - len(fields))]
        if match is not None:
            row[self.mark] = "1"
            for index, value in zip(self.brought, match, strict=True):
                if plain(row[index]) in self.missing:
                    row[index] = value
        return row

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.left.fetch(f"{_WITHIN_MEMORY} {query}")


def _loosely(keys: Sequence[int]) -> str:
    """SQL for a key without its case, punctuation and leading zeros."""
    bare = [f"regexp_replace(lower({ids.text(f'c{index}')}), '[^\\pL\\pN]+', '', 'g')" for index in keys]
    parts = [f"regexp_replace({each}, '(^|\\pL)0+(\\pN)', '\\1\\2', 'g')" for each in bare]
    return f"concat_ws('|', {', '.join(parts)})"
