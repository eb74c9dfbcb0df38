"""A file of cases, read and checked against what the metrics need."""

import ast
import json
from dataclasses import dataclass, replace
from pathlib import Path

from trigpoint.adapters.deepeval.settings import DeepEvalSettings
from trigpoint.adapters.endpoints.items import MAX_ITEMS, filled_cells, keys_for
from trigpoint.core.errors import InputError
from trigpoint.core.privacy import Place
from trigpoint.datasets.rows import read_rows

_OPTIONAL = ("actual_output", "expected_output", "context", "retrieval_context", "id")


@dataclass(frozen=True)
class Case:
    line: int
    id: str | None
    input: str
    actual_output: str | None
    expected_output: str | None
    context: tuple[str, ...] | None
    retrieval_context: tuple[str, ...] | None
    key: str = ""

    @property
    def content(self) -> list[object]:
        """What makes it the same case next week. What was retrieved for a recorded answer is the model's doing."""
        given = self.retrieval_context if self.actual_output is None else None
        return [self.input, self.expected_output, self.context, given]


def read_cases(settings: DeepEvalSettings, folder: Path) -> tuple[Case, ...]:
    """In the file's order, each with the key by which it pairs across windows."""
    name = settings.cases or ""
    needs = {part: metric.title for metric in settings.chosen for part in metric.needs}
    cases: list[Case] = []
    line_of_id: dict[str, int] = {}
    for line, row in read_rows(folder / name, name=name, required=["input"], optional=_OPTIONAL):
        given = filled_cells(row)
        if not given:
            continue
        place = Place(name, line)
        if "input" not in given:
            raise InputError(f"{place}: the case has no input. Fill it in, or remove the case.", place=place)
        if "id" in given and line_of_id.setdefault(given["id"], line) != line:
            first = line_of_id[given["id"]]
            raise InputError(f'{place}: the id "{given["id"][:80]}" is also on line {first}. Change one.', place=place)
        if settings.target:
            given.pop("actual_output", None)  # it may be the answer of any earlier revision
        case = Case(
            line=line,
            id=given.get("id"),
            input=given["input"],
            actual_output=given.get("actual_output"),
            expected_output=given.get("expected_output"),
            context=_passages(given.get("context")) or None,
            retrieval_context=_passages(given.get("retrieval_context")),
        )
        if case.actual_output is None and not settings.target:
            raise InputError(
                f"{place}: the case has no actual_output. Fill it in, or name a target in the plan.", place=place
            )
        live = settings.target is not None and settings.target.retrieves
        for part, metric in needs.items():
            if getattr(case, part) is None and not (live and part == "retrieval_context"):
                way_out = "Add it, or move the case to a check without that metric."
                raise InputError(f"{place}: the case has no {part}, which {metric} needs. {way_out}", place=place)
        cases.append(case)
        if len(cases) > MAX_ITEMS:
            raise InputError(f"{name} has more than {MAX_ITEMS:,} cases. Split it between checks.")
    if not cases:
        raise InputError(f"{name} has no cases. Add one per line, each with an input.")
    cases.sort(key=lambda case: case.id or "")  # so that repeats of one case keep their keys when the file is shuffled
    keys = keys_for(case.content for case in cases)
    keyed = [replace(case, key=key) for case, key in zip(cases, keys, strict=True)]
    return tuple(sorted(keyed, key=lambda case: case.line))


def _passages(text: str | None) -> tuple[str, ...] | None:
    """A list as JSON spells it, or as pandas writes one to CSV; any other text is one passage."""
    if text is None:
        return None
    if not text.lstrip().startswith("["):
        return (text,)
    for parse in (json.loads, ast.literal_eval):
        try:
            items = list(parse(text.strip()))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return tuple(filter(str.strip, (_as_text(item) for item in items if item is not None)))
    return (text,)


def _as_text(item: object) -> str:
    return item if isinstance(item, str) else json.dumps(item, default=str)
