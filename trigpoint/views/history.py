"""One metric through a model's records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from trigpoint.core.errors import InputError, suggest
from trigpoint.core.measurement import Subject
from trigpoint.core.wording import group_words
from trigpoint.registry.interface import Point, Reader, TrendEntry

S = TypeVar("S", bound=Subject)


@dataclass(frozen=True)
class Wanted:
    """The figures that a user asked for by --check, --metric, --by and --group."""

    check: str | None = None
    metric: str | None = None
    by: tuple[str, ...] = ()
    group: tuple[str, ...] = ()

    def among(self, subjects: Sequence[S]) -> list[S]:
        """Narrowed a step at a time, so that the name which matches nothing can be told."""

        def narrow(kept: list[S], flag: str, name: str | None, name_of: Callable[[S], str]) -> list[S]:
            if name and name not in (known := dict.fromkeys(filter(None, map(name_of, kept)))):
                raise InputError(f'{flag} "{name}" matches no figure. {suggest(name, known)}')
            return [each for each in kept if not name or name_of(each) == name]

        by = [name.strip() for part in self.by for name in part.split(",")]
        if any(set(self.by) == set(each.by) for each in subjects):
            by = list(self.by)  # a column's own name may hold a comma

        def group_of(each: S) -> str:
            values = dict(zip(each.by, each.group, strict=False))
            return group_words([values[name] for name in by or each.by]) if each.group else ""

        kept = narrow(list(subjects), "--check", self.check, lambda each: each.check)
        kept = narrow(kept, "--metric", self.metric, lambda each: each.metric)
        kept = narrow(kept, "--by", ",".join(sorted(by)), lambda each: ",".join(sorted(each.by)))
        return narrow(kept, "--group", ", ".join(self.group), group_of)


def trend(reader: Reader, model: str, wanted: Wanted, last: int | None) -> list[TrendEntry]:
    """With no --by or --group, the overall value where the metric has one."""
    entries = {entry.id: entry for entry in reader.history(model)}
    seen: dict[object, Subject] = {}
    points: dict[str, list[Point]] = {}
    for record in reader.records(model, last):
        changes = {each.key: each.change for each in record.diff.metrics} if record.diff else {}
        seen |= {each.key: each for each in record.measurements}
        points[record.id] = [
            Point(**{name: getattr(each, name) for name in Point.model_fields if name != "change"}, change=change)
            for each in record.measurements
            if each.metric == wanted.metric
            for change in [changes.get(each.key)]
        ]
    chosen = wanted.among(list(seen.values()))
    overall = set() if wanted.by or wanted.group else {each.check for each in chosen if not each.by}
    keys = {each.key for each in chosen if not each.by or each.check not in overall}
    return [
        TrendEntry(**dict(entries[name]), measurements=tuple(each for each in found if each.key in keys))
        for name, found in points.items()
        if name in entries
    ]
