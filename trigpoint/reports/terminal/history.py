"""A registry's records in order, and one metric through them."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.text import Text

from trigpoint.core.measurement import Key
from trigpoint.core.record import RunStart
from trigpoint.core.wording import interval_words, number, number_against, plural, subject_words
from trigpoint.registry.interface import Entry, Point, TrendEntry
from trigpoint.reports.console import HEADING_STYLES, plain, table
from trigpoint.views.heading import Badge
from trigpoint.views.judged import bounds_beside

_WIDTH = 21


def render_history(
    entries: Sequence[Entry], unfinished: Sequence[RunStart], headings: Mapping[str, Badge], today: Mapping[str, Badge]
) -> Iterator[RenderableType]:
    """A row for each record, then how many runs left none. `today` has the headings that have changed since."""

    def decision(record: str) -> Text:
        badge = today.get(record, headings[record])
        then = f" ({headings[record].word} when run)" if record in today else ""
        return plain(badge.word, HEADING_STYLES[badge.standing]) + plain(then)

    rows = [
        (
            each.id[:12],
            each.model.id,
            each.model.revision,
            each.window,
            each.created_at[:10],
            decision(each.id),
            _marks(each),
        )
        for each in entries
    ]
    headers = ("record", "model", "revision", "window", "date", "decision", "")
    yield table(headers, rows) if rows else "There is no record yet. Make one with `trigpoint run`."
    if unfinished:
        yield plain(
            f"{plural(len(unfinished), 'run')} started and did not finish; `trigpoint verify` lists them.", "dim"
        )


def _marks(entry: Entry) -> str:
    marks = {
        "baseline": entry.baseline,
        "former baseline": entry.was_baseline and not entry.baseline,
        "candidate": entry.candidate,
        "monitor": entry.stage == "monitor",
        "imported": entry.imported,
        "superseded": entry.superseded_by,
    }
    return ", ".join(mark for mark, applies in marks.items() if applies)


def render_trend(entries: Sequence[TrendEntry]) -> Iterator[RenderableType]:
    """A table for each figure. Their intervals are drawn on one scale, so that groups can be compared by eye."""
    series: dict[Key, list[tuple[TrendEntry, Point]]] = {}
    for entry in entries:
        for point in entry.measurements:
            series.setdefault(point.key, []).append((entry, point))
    points = [point for entry in entries for point in entry.measurements]
    ends = [end for point in points for end in (point.value, *(point.ci or ())) if end is not None]
    low, high = min(ends, default=0.0), max(ends, default=0.0)
    scale = number(low) + number(high).rjust(_WIDTH - len(number(low))) if high > low else ""
    for index, (key, found) in enumerate(series.items()):
        rows = [
            (
                entry.window,
                entry.model.revision,
                number_against(point.value, *bounds_beside(point)),
                point.reason or interval_words(point.ci),
                "" if point.n is None else f"{point.n:,}",
                _drawn(point, low, high),
                ", ".join(filter(None, [point.change, _marks(entry)])),
            )
            for entry, point in found
        ]
        if index:
            yield ""
        yield plain(f"{key.check}: {subject_words(key.metric, key.by, key.group, dict(key.of))}", "bold")
        yield table(("window", "revision", "value", "95% interval", "n", scale, ""), rows, right=("value", "n"))


def _drawn(point: Point, low: float, high: float) -> str:
    """The value and its interval, as in `--o---`, on a scale from `low` to `high`."""
    if point.value is None or high <= low:
        return ""

    def column(value: float) -> int:
        return round((value - low) / (high - low) * (_WIDTH - 1))

    first, last = point.ci or (point.value, point.value)
    start = 0 if first is None else column(first)
    stop = _WIDTH - 1 if last is None else column(last)
    line = [" "] * _WIDTH
    for place in range(start, stop + 1):
        line[place] = "-"
    line[column(point.value)] = "o"
    return "".join(line)
