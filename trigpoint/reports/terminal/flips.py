"""The items that flipped between two records: counts by group, then their ids."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from trigpoint.core.record import Record
from trigpoint.core.wording import group_words
from trigpoint.diff.flips import Flip, Flips
from trigpoint.reports.console import plain, table
from trigpoint.reports.terminal.diff import record_words

_WORDS: dict[Flip, str] = {
    "to_wrong": "right to wrong",
    "to_right": "wrong to right",
    "to_no": "yes to no",
    "to_yes": "no to yes",
}
_ROWS = 20
_IDS = 12


def render_flips(
    old: Record, new: Record, found: Sequence[Flips], notes: Sequence[str], *, everything: bool
) -> Iterator[RenderableType]:
    """Without `everything`, only the first few groups and ids are listed."""
    yield f"From {record_words(old)}"
    yield f"to   {record_words(new)}"
    for flips in found:
        yield from ("", plain(f"{flips.check}: {flips.series}", "bold"))
        kinds = [kind for kind in _WORDS if getattr(flips.counts[0], kind)]
        if not kinds:
            yield f"None of the {flips.counts[0].n:,} items flipped."
            continue
        counts = sorted(flips.counts, key=lambda each: (len(each.by), each.by, each.to_right - each.to_wrong))
        shown = counts if everything else counts[:_ROWS]
        rows = [
            (
                ", ".join(each.by),
                group_words(each.group) or "all",
                *(f"{getattr(each, name):,}" for name in ("n", *kinds)),
            )
            for each in shown
        ]
        headers = ("by", "group", "items", *(_WORDS[kind] for kind in kinds))
        yield table(headers, rows, right=headers[2:])
        if len(rows) < len(counts):
            yield plain(f"and {len(counts) - len(rows):,} more groups: add --all", "dim")
        if flips.items:
            for kind in kinds:
                ids = [name for items in flips.items if items.flip == kind for name in items.ids]
                if not everything and len(ids) > _IDS:
                    ids = [*ids[:_IDS], f"and {len(ids) - _IDS:,} more (--all, --json)"]
                yield f"{_WORDS[kind].capitalize()}: {', '.join(ids)}"
    for note in notes:
        yield from ("", note)
