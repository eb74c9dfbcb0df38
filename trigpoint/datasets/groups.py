"""The groups of a sensitive attribute: its values as typed, or bins of its numbers."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import SettingError
from trigpoint.core.record import CheckWarning
from trigpoint.datasets.values import as_number, is_whole, listed, plain, quoted, trimmed

MAX_GROUPS = 500


def refuse_many_groups(attribute: str, file: str, values: Iterable[str], distinct: int) -> None:
    if distinct > MAX_GROUPS:
        numeric = all(as_number(text) is not None for text in values if text)
        way_out = f"Cut it with bins: {{{attribute}: {{quantiles: 4}}}}." if numeric else "Merge its values into fewer."
        raise SettingError(
            f"{quoted(attribute)} of {file} has {distinct:,} different values, and at most {MAX_GROUPS} are taken as "
            f"groups. {way_out}",
            "sensitive",
        )


def name_groups(
    attribute: str, file: str, counts: Counter[str], missing: frozenset[str], similar: str
) -> tuple[dict[str, str | None], list[CheckWarning]]:
    """Each spelling's group. Only what a change of file format alters is evened out: padding, 1.0 for 1, and TRUE."""
    names = {text: trimmed(text) for text in counts if plain(text) not in missing}
    refuse_many_groups(attribute, file, names.values(), len(set(names.values())))
    merged = _alike(names, {text: text for text in names})
    if all(map(is_whole, names.values())):
        names = {text: plain(name) for text, name in names.items()}
    elif {name.lower() for name in names.values()} <= {"true", "false"}:
        names = {text: name.lower() for text, name in names.items()}
    clashes = _alike({text: _loosely(name) for text, name in names.items()}, names)
    finding = f"{quoted(attribute)} of {file} has groups that differ only by case, spaces or a full stop: "
    if clashes and similar == "refuse":
        way_out = "Spell them alike, or set similar_groups to merge or keep."
        raise SettingError(f"{finding}{'; '.join(map(listed, clashes[:5]))}. {way_out}", "sensitive")
    if similar == "merge":
        merged += clashes
        sizes: Counter[str] = Counter()
        for text, name in names.items():
            sizes[name] += counts[text]
        usual = {name: max(clash, key=sizes.__getitem__) for clash in clashes for name in clash}
        names = {text: usual.get(name, name) for text, name in names.items()}
    message = f"{finding}{'; '.join(map(listed, merged[:5]))}. Each set is counted as one group."
    warnings = [CheckWarning(code="merged_groups", message=message)] if merged else []
    return dict.fromkeys(counts) | names, warnings


def _loosely(name: str) -> str:
    """NFKC makes full-width letters ordinary ones."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _alike(keys: dict[str, str], names: dict[str, str]) -> list[list[str]]:
    """The sets of different names that share a key. Both arguments are by spelling."""
    sets = defaultdict(set)
    for text, key in keys.items():
        sets[key].add(names[text])
    return sorted(sorted(alike) for alike in sets.values() if len(alike) > 1)


def quantile_edges(values: NDArray[np.float64], count: int) -> tuple[float, ...]:
    """Edges that are values of the column. Ties can leave fewer bins than were asked for."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return ()
    edges = np.unique(ordered[np.arange(1, count) * len(ordered) // count])
    above = edges[edges > ordered[0]]
    if not len(above):  # nearly every value is the least, so the one edge is the next value
        above = ordered[ordered > ordered[0]][:1]
    return tuple(above.tolist())


def bin_names(edges: Sequence[float]) -> list[str]:
    if not edges:
        return ["all"]
    texts = [repr(float(edge)).removesuffix(".0") for edge in edges]
    return [f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} and over"]
