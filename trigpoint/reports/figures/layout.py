"""Where everything in a figure goes, in CSS pixels. A page can so leave room for a figure before it is drawn."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from trigpoint.evidence.exports.text import one_line
from trigpoint.reports.figures.charts import Chart, Dots, Lines

TITLE, TEXT, SMALL = 13.5, 11.5, 10.5
LINE = 15
MARGIN = 2
_WIDTH, _LARGE_WIDTH = 360, 560
_LABELS = 132
_SWATCH = 24


@dataclass(frozen=True)
class LegendEntry:
    """One entry of the legend."""

    kind: Literal["mark", "series", "guide", "bound", "band", "milestone"]
    which: str | int
    text: str
    x: float = 0
    y: float = 0


@dataclass(frozen=True)
class ChartLayout:
    width: int
    height: int
    title: list[str]
    subtitle: list[str]
    left: float
    right: float
    top: float
    bottom: float
    """The edges of the axes, from the top left."""
    rows: list[tuple[float, list[str]]]
    """The middle of each row, and the lines of its label."""
    keys: list[LegendEntry]


def width_of(text: str, size: float = TEXT) -> float:
    """About as wide as DejaVu Sans sets it, which is wider than the fonts that browsers choose."""

    def em(char: str) -> float:
        if char in "mwMW@%…" or unicodedata.east_asian_width(char) in "WF":
            return 1.0
        if char in " iljtfrI.,:;'|!()[]-/":
            return 0.36
        return 0.74 if char.isupper() or char in "<>=+&#" else 0.63

    return size * sum(map(em, text))


def wrapped(text: str, room: float, most: int, size: float = TEXT) -> list[str]:
    """At most so many lines. What is too long loses its middle, since long names tend to differ at their ends."""
    if len(text) >= 600:
        text = text[:300] + text[-300:]
    rest = one_line(text).strip()
    lines: list[str] = []
    while width_of(rest, size) > room and len(lines) < most - 1:
        fits = next(count for count in range(2, len(rest) + 1) if width_of(rest[:count], size) > room) - 1
        cut = max(rest.rfind(" ", 0, fits + 1), *(rest.rfind(joint, 0, fits) + 1 for joint in "-_/"))
        if cut <= fits // 3:
            cut = fits
        lines.append(rest[:cut].rstrip())
        rest = rest[cut:].lstrip()
    last = rest
    length = min(len(rest), int(room))
    while width_of(last, size) > room and length > 2:
        length -= 1
        last = rest[: length // 2] + "…" + rest[-(length - length // 2) :]
    return [*lines, last]


def lay_out(chart: Chart) -> ChartLayout:
    width = _LARGE_WIDTH if isinstance(chart, Lines) and chart.large else _WIDTH
    room = width - 2 * MARGIN
    title = wrapped(chart.title, room, 3, TITLE * 1.1)
    subtitle = wrapped(chart.subtitle, room * 1.06, 4, SMALL) if chart.subtitle else []
    top = 10 + 18 * len(title) + LINE * len(subtitle)
    rows: list[tuple[float, list[str]]] = []
    if isinstance(chart, Dots):
        labels = [wrapped(row.label, _LABELS, 3) for row in chart.rows]
        sharing = chart.whole or chart.rows
        left = max(width_of(line) for row in sharing for line in wrapped(row.label, _LABELS, 3)) + 16
        right = width - max(width_of(row.note) for row in sharing) - 16
        bottom = float(top)
        least = 30 if chart.apart else 24
        for lines in labels:
            height = max(least, 13 * len(lines) + 9)
            rows.append((bottom + height / 2, lines))
            bottom += height
        below = bottom + 24
    else:
        top += 6
        left, right = 52, width - 14
        axes_height = 300 if chart.large else 160
        labels_height = 52 if chart.ticks else 42
        bottom = top + axes_height
        below = bottom + labels_height
    keys = _flowed(_keys(chart), room, below + 10)
    end = keys[-1].y + 12 if keys else below
    return ChartLayout(width, round(end), title, subtitle, left, right, top, bottom, rows, keys)


def _keys(chart: Chart) -> list[LegendEntry]:
    keys = []
    if isinstance(chart, Dots):
        used = {mark.style for row in chart.rows for mark in row.marks}
        keys += [LegendEntry("mark", style, words) for style, words in chart.meanings.items() if style in used]
        if chart.band:
            keys.append(LegendEntry("band", 0, chart.band.label))
    else:
        keys += [LegendEntry("series", index, each.label) for index, each in enumerate(chart.series) if each.label]
        keys += [LegendEntry("milestone", 0, label) for label in dict.fromkeys(each.label for each in chart.milestones)]
        if chart.diagonal:
            keys.append(LegendEntry("guide", 0, chart.diagonal))
    return keys + [LegendEntry(guide.kind, 0, guide.label) for guide in chart.guides if guide.label]


def _flowed(keys: list[LegendEntry], room: float, y: float) -> list[LegendEntry]:
    """The entries from left to right, on as many lines as they need."""
    placed = []
    x = 0.0
    for key in keys:
        (text,) = wrapped(key.text, room - _SWATCH, 1, SMALL)
        size = _SWATCH + width_of(text, SMALL)
        if x and x + size > room:
            x, y = 0.0, y + LINE + 2
        placed.append(LegendEntry(key.kind, key.which, text, MARGIN + x, y))
        x += size + 8
    return placed
