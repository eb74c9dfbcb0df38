"""A diff on the terminal: the answer, what else changed between the runs, then the moves worst first."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from trigpoint.core.comparison import Change, Diff, MetricChange, PinChange
from trigpoint.core.record import Record
from trigpoint.core.wording import interval_words, listed, number, plural, subject_words
from trigpoint.reports.console import plain, table

_ORDER: tuple[Change, ...] = (
    "worse",
    "gone",
    "shifted",
    "better",
    "new",
    "incomparable",
    "untested",
    "noise",
    "unchanged",
)
_NOTABLE = _ORDER[:5]
_MOVED: tuple[Change, ...] = ("worse", "better", "shifted")
_UNKNOWN: tuple[Change, ...] = ("gone", "incomparable")
_STYLES = {"worse": "bold red", "gone": "yellow", "better": "green", "shifted": "cyan"}
_ROWS, _PINS, _SPLITS, _PIN_WIDTH = 12, 6, 3, 40


def record_words(record: Record) -> str:
    return f"{record.model.id} {record.model.revision} (window {record.window}, record {record.id[:12]})"


def render_diff(old: Record, new: Record, diff: Diff, *, everything: bool) -> Iterator[RenderableType]:
    counts = Counter(each.change for each in diff.metrics)
    yield plain(_answer(counts), "bold red" if counts["worse"] else "bold")
    yield f"From {record_words(old)}"
    yield f"to   {record_words(new)}"
    yield from ("", f"What changed between the runs: {listed(diff.changed) or 'nothing'}.")
    pins = diff.pins if everything else diff.pins[:_PINS]
    yield from (f"  {_pin(pin, whole=everything)}" for pin in pins)
    if len(pins) < len(diff.pins):
        yield plain(f"  and {len(diff.pins) - len(pins):,} more", "dim")
    yield from (plain(remark.message, "yellow") for remark in diff.remarks)

    ruled = {(rule.check, rule.metric) for rule in (*old.policy, *new.policy)}
    derived = {each.key for each in new.measurements if each.formula}
    moves = sorted(
        (each for each in diff.metrics if everything or each.change in _NOTABLE),
        key=lambda each: (
            _ORDER.index(each.change),
            (each.check, each.metric) not in ruled,
            each.key in derived,
            len(each.by) > 1,
            1.0 if each.p is None else each.p,
        ),
    )
    shown = moves if everything else moves[:_ROWS]
    if shown:
        yield from ("", _moves(shown, several=len({each.check for each in diff.metrics}) > 1))
    if len(shown) < len(moves):
        yield plain(f"and {len(moves) - len(shown):,} more: add --all, or narrow with --metric and --by", "dim")
    yield from _mix(diff, ruled, everything)
    tested = [each for each in diff.metrics if each.method]
    tally = ", ".join(f"{counts[change]:,} {change}" for change in _ORDER if counts[change])
    paired = sum(each.paired for each in tested)
    how = f" {paired:,} of the {len(tested):,} tested were paired item by item." if tested else ""
    yield from ("", plain(f"{plural(len(diff.metrics), 'figure')}: {tally or 'none'}.{how}", "dim"))
    if shown and tested:
        yield plain("An interval is that figure's own; the verdict allows for the number of comparisons.", "dim")


def _answer(counts: Counter[Change]) -> str:
    """Silence about figures that could not be tested would read as "nothing moved"."""
    said = [f"{counts[change]:,} {change}" for change in _MOVED if counts[change]]
    unknown = [f"{counts[change]:,} {change}" for change in _UNKNOWN if counts[change]]
    if said:
        return f"Figures that moved beyond noise: {', '.join(said)}" + (f"; {listed(unknown)}" if unknown else "")
    if counts["noise"] or counts["unchanged"]:
        calm = "No figure moved beyond noise" if counts["noise"] else "The outputs are unchanged"
        return calm + (f", but there are {listed(unknown)}" if unknown else "")
    return "No figure could be compared"


def _pin(pin: PinChange, *, whole: bool) -> str:
    def words(value: object) -> str:
        text = "(none)" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return text if whole or pin.pin == "rule" or len(text) <= _PIN_WIDTH else f"{text[:_PIN_WIDTH]}..."

    return f"{pin.cause}: {f'{pin.check} ' if pin.check else ''}{pin.pin} {words(pin.old)} -> {words(pin.new)}"


def _moves(moves: Sequence[MetricChange], *, several: bool) -> RenderableType:
    rows = [
        (
            plain(each.change, _STYLES.get(each.change, "dim")),
            (f"{each.check}: " if several else "") + subject_words(each.metric, each.by, each.group, each.of),
            "" if each.change == "new" else number(each.old),
            "" if each.change == "gone" else number(each.new),
            "" if each.delta is None else number(each.delta, signed=True),
            interval_words(each.ci, signed=True) if each.ci else "",
        )
        for each in moves
    ]
    return table(("", "figure", "old", "new", "change", "95% interval"), rows, right=("old", "new", "change"))


def _mix(diff: Diff, ruled: set[tuple[str, str]], everything: bool) -> Iterator[RenderableType]:
    moved = {(each.check, each.metric) for each in diff.metrics if not each.by and each.change in _NOTABLE}
    splits = sorted(
        (each for each in diff.mix if everything or (each.check, each.metric) in moved),
        key=lambda each: ((each.check, each.metric) not in ruled, -abs(each.mix)),
    )
    if splits:
        rows = [
            (
                f"{each.check}: {subject_words(each.metric, each.by, (), each.of)}",
                *(number(part, signed=True) for part in (each.mix + each.within, each.mix, each.within)),
            )
            for each in (splits if everything else splits[:_SPLITS])
        ]
        headers = ("overall figure", "change", "from the mix of groups", "within groups")
        yield from ("", table(headers, rows, right=headers[1:]))
