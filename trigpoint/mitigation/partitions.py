"""The training, validation and test rows: read, checked and parted."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.adapters.tabular.pinning import Frozen
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.core.errors import InputError
from trigpoint.core.wording import plural
from trigpoint.datasets.classes import NONE
from trigpoint.datasets.groups import name_groups
from trigpoint.datasets.reduce import Settled, filters, read_table, wanted_columns
from trigpoint.datasets.source import TableSource, open_source
from trigpoint.datasets.table import Table
from trigpoint.datasets.values import absences, folded, outcome, plain, quoted
from trigpoint.mitigation.features import draws
from trigpoint.mitigation.request import MitigationRequest
from trigpoint.mitigation.rows import Page, read_page
from trigpoint.mitigation.specification import Brief

_SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing", "holdout"),
}


@dataclass(frozen=True)
class Part:
    """`groups` has, for each sensitive attribute, each row's group or None."""

    page: Page
    labels: NDArray[np.int64]
    weights: NDArray[np.float64]
    groups: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: NDArray[Any]) -> "Part":
        groups = {name: of[index] for name, of in self.groups.items()}
        return Part(self.page.take(index), self.labels[index], self.weights[index], groups)


@dataclass(frozen=True)
class Parts:
    """With scores alone nothing is trained, and `train` is the validation rows again."""

    train: Part
    validation: Part
    test: Part
    edges: Mapping[str, tuple[float, ...]]
    positive_is_favourable: bool
    how: str
    notes: tuple[str, ...]


def read_parts(request: MitigationRequest, brief: Brief, source: TableSource) -> Parts:
    # A record that kept the rows marked as test says how the table is parted, and not which rows to learn from.
    marks = [name for name, wanted in filters(brief.settings).items() if wanted <= set(_SPELLINGS["test"])]
    parting = {folded(name) for name in (*marks, request.split or "")}
    where = {name: wanted for name, wanted in brief.settings.where.items() if folded(name) not in parting}
    settings = brief.settings.model_copy(update={"where": where})
    plain_reading = dict.fromkeys(("threshold", "top_k", "top_percent"))
    reading = settings.model_copy(update=plain_reading | {"unlabelled": settings.unlabelled.replace("keep", "drop")})
    table = read_table(source, reading, Frozen.of(brief.check).settled(settings))
    files = {"train": _labelled(source, settings, table)}
    settled = Settled({folded(name): edges for name, edges in table.edges.items()}, table.classes.positive)
    for name, path in (("validation", request.validation), ("test", request.test)):
        if path is not None:
            if path.exists() and any(
                path.samefile(each) for each in (request.table, request.validation) if each and each is not path
            ):
                raise InputError(f"--{name} {path} is a file that is already used. Each part needs rows of its own.")
            layout: dict[str, Any] = {"columns": settings.columns, "sheet": settings.sheet}
            with open_source(path, str(path), wanted=wanted_columns(settings), **layout) as other:
                files[name] = _labelled(other, settings, read_table(other, reading, settled))
    notes = [
        f"{part.page.name}: {plural(gone, 'row')} with no label left out." for part, gone in files.values() if gone
    ]
    parts = _grouped({name: part for name, (part, _) in files.items()}, settings, table.edges)
    if request.split:
        parts = _by_column(parts["train"], request.split)
    elif marks and len(marked := _by_column(parts["train"], marks[0])) > 1:
        if len(parts) > 1:
            raise InputError(f"{quoted(marks[0])} already parts {source.name}. Leave out --validation and --test.")
        parts = marked
    given = sorted(parts.keys() - {"train"})
    scores_only = settings.score is not None
    if "test" not in parts and "train" in parts:
        # The labels take no part here, so that no test label can reach a model by moving a row.
        parts["train"], parts["test"] = _carve(parts["train"], 0.5 if scores_only else 0.2, brief, request.seed, False)
    if "validation" not in parts and "train" in parts:
        pair = (parts["train"],) * 2 if scores_only else _carve(parts["train"], 0.25, brief, request.seed + 1, True)
        parts["train"], parts["validation"] = pair
    if scores_only and "validation" in parts:
        parts["train"] = parts["validation"]
    for name in _SPELLINGS:
        if name not in parts or set(parts[name].labels.tolist()) != {0, 1}:
            count = plural(len(parts[name]) if name in parts else 0, "row")
            raise InputError(f"The {name} part has {count}, and needs some of each label. Give it more rows.")
    how = f"your {' and '.join(given)} rows" if given else f"split with seed {request.seed}"
    favourable = table.classes.positive_is_favourable
    return Parts(parts["train"], parts["validation"], parts["test"], table.edges, favourable, how, tuple(notes))


def _labelled(source: TableSource, settings: FairnessSettings, table: Table) -> tuple[Part, int]:
    """The rows that `table` was made of, and how many were left out for having no label."""
    page, missing = read_page(source, settings.decimal), absences(settings.missing)
    label = page.column(settings.label or "")
    labels = label.mapped([(table.classes.codes or {}).get(text, NONE) for text in label.spellings], np.int64)
    kept = labels != NONE
    for name, wanted in filters(settings).items():
        column = page.column(name)
        kept &= column.mapped([("" if plain(t) in missing else outcome(t)) in wanted for t in column.spellings], bool)
    page = page.take(kept)
    weights = page.numbers(settings.weight, missing, required=True) if settings.weight else np.ones(len(page))
    return Part(page, labels[kept], weights, {}), table.rows.dropped.get("label", 0)


def _grouped(
    parts: Mapping[str, Part], settings: FairnessSettings, edges: Mapping[str, tuple[float, ...]]
) -> dict[str, Part]:
    """Groups are named over all the files together, so that no two spell one group differently."""
    missing, files = absences(settings.missing), " and ".join(part.page.name for part in parts.values())
    groups: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in parts}
    for attribute in settings.sensitive:
        if attribute in edges:
            for name, part in parts.items():
                groups[name][attribute] = part.page.binned(attribute, edges[attribute], missing)
            continue
        columns = {name: part.page.column(attribute) for name, part in parts.items()}
        counts = sum((column.counts() for column in columns.values()), Counter[str]())
        names = name_groups(attribute, files, counts, missing, settings.similar_groups)[0]
        for name, column in columns.items():
            groups[name][attribute] = column.mapped([names.get(text) for text in column.spellings])
    return {name: replace(part, groups=groups[name]) for name, part in parts.items()}


def _by_column(whole: Part, name: str) -> dict[str, Part]:
    column = whole.page.column(name)
    meanings = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings}
    found = column.mapped([meanings.get(plain(text).casefold(), "") for text in column.spellings])
    if (found == "").any():
        whole.page.refuse(column, found == "", "not train, validation or test. Fix the row.")
    return {part: whole.take(found == part) for part in _SPELLINGS if (found == part).any()}


def _carve(whole: Part, share: float, brief: Brief, seed: int, by_label: bool) -> tuple[Part, Part]:
    """The rest, and `share` of each stratum: the rows are lined up by stratum, at random within it, and dealt."""
    keys = [np.unique(whole.groups[name].astype(str), return_inverse=True)[1] for name in brief.goal.rule.by]
    order = np.lexsort([draws(seed, whole.page.keys(brief.settings.id)), *[whole.labels] * by_label, *keys])
    taken = np.zeros(len(whole), dtype=np.bool_)
    taken[order[np.diff(np.floor(np.arange(len(whole) + 1) * share + 0.5)) > 0]] = True
    return whole.take(~taken), whole.take(taken)
