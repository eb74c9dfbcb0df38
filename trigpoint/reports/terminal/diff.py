"""A diff on the terminal: the answer, what else changed between the runs, then the moves worst first."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType

from trigpoint.core.comparison import Diff, MetricChange, PinChange
from trigpoint.core.decision import RuleResult
from trigpoint.core.measurement import Key
from trigpoint.core.record import Record
from trigpoint.core.wording import interval_words, listed, number, number_against, plural, subject_words
from trigpoint.reports.console import plain, table
from trigpoint.reports.wording import check_prefix, value_words
from trigpoint.views.judged import bounds_beside, count_raised, flagged_moves, is_own_diff

_ORDER = (
    *("worse", "flagged", "gone", "shifted", "better", "new"),
    *("incomparable", "untested", "noise", "unchanged"),
)
_NOTABLE = _ORDER[:6]
_MOVED = ("worse", "flagged", "better", "shifted")
_UNKNOWN = ("gone", "incomparable")
_STYLES = {"worse": "bold red", "flagged": "bold red", "gone": "yellow", "better": "green", "shifted": "cyan"}
_ROWS = 12
_PINS = 6
_SPLITS = 3
_PIN_WIDTH = 40


def record_words(record: Record) -> str:
    return f"{record.model.id} {record.model.revision} (window {record.window}, record {record.id[:12]})"


def render_diff(old: Record, new: Record, diff: Diff, *, everything: bool) -> Iterator[RenderableType]:
    """Without `everything`, only the first few notable moves and changed pins are listed."""
    flagged = flagged_moves(new, diff)
    labels = {each.key: "flagged" if each.key in flagged else each.change for each in diff.metrics}
    counts = Counter(labels.values())
    raised = count_raised(new.gate) if is_own_diff(new, diff) else 0
    style = "bold red" if counts["worse"] or flagged else "bold"
    yield plain(_answer(counts, raised), style)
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
        (each for each in diff.metrics if everything or labels[each.key] in _NOTABLE),
        key=lambda each: (
            _ORDER.index(labels[each.key]),
            (each.check, each.metric) not in ruled,
            each.key in derived,
            len(each.by) > 1,
            1.0 if each.p is None else each.p,
        ),
    )
    shown = moves if everything else moves[:_ROWS]
    if shown:
        yield from ("", _moves(shown, labels, new.gate.rules, several=len({each.check for each in diff.metrics}) > 1))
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
    if flagged:
        yield plain(
            "Flagged: a rule raised an action on it. A rule's test is sharper, as it covers fewer figures.", "dim"
        )


def _answer(counts: Counter[str], raised: int) -> str:
    """Silence about figures that could not be tested would read as "nothing moved"."""
    moved = [f"{counts[change]:,} {change}" for change in _MOVED if counts[change]]
    unknown = listed([f"{counts[change]:,} {change}" for change in _UNKNOWN if counts[change]])
    if moved:
        answer = f"Figures that moved beyond noise: {', '.join(moved)}"
        return f"{answer}; {unknown}" if unknown else answer
    if counts["noise"] or counts["unchanged"]:
        answer = "No figure moved beyond noise" if counts["noise"] else "The outputs are unchanged"
        if raised and counts["noise"]:
            answer = f"The gate raised {plural(raised, 'finding')} on the newer record, which `trigpoint show` lists"
        return f"{answer}, but there are {unknown}" if unknown else answer
    return "No figure could be compared"


def _pin(pin: PinChange, *, whole: bool) -> str:
    def words(value: object) -> str:
        text = "(none)" if value is None else value_words(value)
        if whole or pin.pin == "rule" or len(text) <= _PIN_WIDTH:
            return text
        return f"{text[:_PIN_WIDTH]}..."

    name = f"{pin.check} {pin.pin}" if pin.check else pin.pin
    return f"{pin.cause}: {name} {words(pin.old)} -> {words(pin.new)}"


def _moves(
    moves: Sequence[MetricChange], labels: Mapping[Key, str], rules: Sequence[RuleResult], *, several: bool
) -> RenderableType:
    rows = []
    for move in moves:
        change = plain(labels[move.key], _STYLES.get(labels[move.key], "dim"))
        bounds = bounds_beside(move, rules)
        subject = check_prefix(move.check, several=several) + subject_words(move.metric, move.by, move.group, move.of)
        old = "" if move.change == "new" else number_against(move.old, *bounds)
        new = "" if move.change == "gone" else number_against(move.new, *bounds)
        delta = "" if move.delta is None else number(move.delta, signed=True)
        interval = interval_words(move.ci, signed=True) if move.ci else ""
        rows.append((change, subject, old, new, delta, interval))
    return table(("", "figure", "old", "new", "change", "95% interval"), rows, right=("old", "new", "change"))


def _mix(diff: Diff, ruled: set[tuple[str, str]], everything: bool) -> Iterator[RenderableType]:
    moved = {(each.check, each.metric) for each in diff.metrics if not each.by and each.change in _NOTABLE}
    splits = sorted(
        (each for each in diff.mix if everything or (each.check, each.metric) in moved),
        key=lambda each: ((each.check, each.metric) not in ruled, -abs(each.mix)),
    )
    if not everything:
        splits = splits[:_SPLITS]
    if splits:
        rows = [
            (
                f"{each.check}: {subject_words(each.metric, each.by, (), each.of)}",
                *(number(part, signed=True) for part in (each.mix + each.within, each.mix, each.within)),
            )
            for each in splits
        ]
        headers = ("overall figure", "change", "from the mix of groups", "within groups")
        yield from ("", table(headers, rows, right=headers[1:]))
