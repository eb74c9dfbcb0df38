"""Draws a chart with matplotlib. Nothing is measured or fitted here, which is most of what makes matplotlib slow."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, Literal

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import CARETLEFT, CARETRIGHT
from matplotlib.ticker import MaxNLocator

from trigpoint.core.measurement import Interval
from trigpoint.reports.figures.charts import Chart, Dots, Lines, LineSeries, Style
from trigpoint.reports.figures.layout import (
    LINE,
    MARGIN,
    SMALL,
    TEXT,
    TITLE,
    ChartLayout,
    LegendEntry,
    lay_out,
    width_of,
    wrapped,
)

Format = Literal["png", "svg"]

_INK, _QUIET, _GRID, _BAND, _RED = "#1b2430", "#566170", "#e4e7eb", "#e3f0e6", "#b3261e"
_POINTS = 0.75
_MARKS: dict[str, dict[str, Any]] = {
    "plain": {"marker": "o", "color": "#1f5a96", "markersize": 5.5},
    "alarm": {"marker": "D", "color": _RED, "markersize": 5.5},
    "doubt": {"marker": "o", "color": "#9a6200", "markersize": 5.5, "markerfacecolor": "white"},
    "other": {"marker": "s", "color": "#77828f", "markersize": 4.8},
}
_SERIES = tuple(zip(("#1f5a96", "#c25700", "#00795f", "#8e4a9e", "#566170", "#a3324d"), "os^DvP", strict=True))
_RULES: dict[str, dict[str, Any]] = {
    "guide": {"color": _QUIET, "linewidth": 0.8},
    "bound": {"color": _RED, "linewidth": 1.0, "linestyle": (0, (4, 2))},
    "milestone": {"color": _INK, "linewidth": 1.0, "linestyle": (0, (1, 2))},
    "band": {"color": _BAND, "linewidth": 8, "solid_capstyle": "butt"},
}
_OFF_SCALE = {"left": CARETLEFT, "right": CARETRIGHT}
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "PingFang SC", "Arial Unicode MS")
_BROWSER_FONTS = b"font-family: system-ui, 'Segoe UI', 'Liberation Sans', Arial, sans-serif"
# matplotlib's settings and font caches are global, and the web view draws from several threads.
_ONE_AT_A_TIME = threading.RLock()


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in installed)]


@contextmanager
def _house_style() -> Iterator[None]:
    own = {"svg.fonttype": "none", "svg.hashsalt": "trigpoint", "font.family": _fonts(), "text.parse_math": False}
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", own]):
        yield


def draw(chart: Chart) -> Figure:
    with _house_style():
        sheet = _Sheet(lay_out(chart))
        if isinstance(chart, Dots):
            _dots(sheet, chart)
        else:
            _lines(sheet, chart)
        return sheet.figure


def image(chart: Chart, kind: Format = "svg") -> bytes:
    """The same bytes for the same chart. An SVG keeps its text as text, for the viewer's own fonts to set."""
    stream = io.BytesIO()
    with _house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        if kind == "png":
            draw(chart).savefig(stream, format="png", dpi=288, metadata={"Software": None})
            return stream.getvalue()
        draw(chart).savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return re.sub(rb"font-family: 'DejaVu Sans'[^;\"<>]*(?=[;\"][^<>]*>)", _BROWSER_FONTS, stream.getvalue())


class _Sheet:
    """A figure with its titles and legend, addressed in pixels from the top left."""

    def __init__(self, layout: ChartLayout) -> None:
        self.layout = layout
        width, height = layout.width, layout.height
        self.figure = Figure(figsize=(width / 96, height / 96), dpi=192, facecolor="white")
        box = (layout.left / width, 1 - layout.bottom / height, (layout.right - layout.left) / width)
        self.axes: Axes = self.figure.add_axes((*box, (layout.bottom - layout.top) / height))
        self.axes.set_axis_off()
        for index, line in enumerate(layout.title):
            self.text(MARGIN, 11 + 18 * index, line, TITLE, weight="bold")
        for index, line in enumerate(layout.subtitle):
            self.text(MARGIN, 11 + 18 * len(layout.title) + LINE * index, line, SMALL, _QUIET)
        for key in layout.keys:
            self._key(key)

    def text(self, x: float, y: float, text: str, size: float = TEXT, colour: str = _INK, **more: Any) -> None:
        place = x / self.layout.width, 1 - (y + 0.35 * size) / self.layout.height
        self.figure.text(*place, text, fontsize=size * _POINTS, color=colour, parse_math=False, **more)

    def line(self, xs: list[float], ys: list[float], **look: Any) -> None:
        self.axes.add_line(Line2D(xs, ys, clip_on=False, **look))

    def _key(self, key: LegendEntry) -> None:
        xs = [(key.x + step) / self.layout.width for step in (0, 9, 18)]
        ys = [1 - key.y / self.layout.height] * 3
        look: dict[str, Any]
        if key.kind == "mark":
            look = _MARKS[str(key.which)] | {"linestyle": "none", "markevery": [1]}
        elif key.kind == "series":
            look = _series_look(int(key.which)) | {"markevery": [1]}
        else:
            look = _RULES[key.kind]
        self.figure.add_artist(Line2D(xs, ys, **look))
        self.text(key.x + 23, key.y, key.text, SMALL, _QUIET)

    def across(self, value: float, span: tuple[float, float]) -> float:
        return self.layout.left + (value - span[0]) / (span[1] - span[0]) * (self.layout.right - self.layout.left)


def _series_look(index: int) -> dict[str, Any]:
    colour, marker = _SERIES[index % len(_SERIES)]
    return {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 1.2}


def _ticks(span: tuple[float, float], count: float) -> dict[float, str]:
    slack = (span[1] - span[0]) * 1e-9
    found = MaxNLocator(max(2, int(count)), steps=[1, 2, 2.5, 5, 10]).tick_values(*span)
    values = [0.0 if abs(value) < slack else float(value) for value in found]
    inside = [value for value in values if span[0] - slack <= value <= span[1] + slack]
    scale, suffix = next(
        ((size, name) for size, name in ((1e9, "bn"), (1e6, "M"), (1e3, "k")) if span[1] - span[0] >= 3 * size), (1, "")
    )
    return {value: f"{value / scale:.6g}{suffix}" if value else "0" for value in inside}


def _clipped(ci: Interval, span: tuple[float, float]) -> list[float]:
    ends = (span[0] if ci[0] is None else ci[0], span[1] if ci[1] is None else ci[1])
    return [min(max(end, span[0]), span[1]) for end in ends]


def _dots(sheet: _Sheet, chart: Dots) -> None:
    layout, (low, high) = sheet.layout, chart.span
    upright = [layout.top, layout.bottom]
    sheet.axes.set(xlim=chart.span, ylim=(layout.bottom, layout.top))
    if chart.band:
        ends = _clipped((chart.band.low, chart.band.high), chart.span)
        sheet.axes.fill_betweenx(upright, ends[0], ends[1], color=_BAND, linewidth=0)
    ticks = _ticks(chart.span, (layout.right - layout.left) / 42)
    for value, words in ticks.items():
        sheet.line([value] * 2, upright, color=_GRID, linewidth=0.6)
        sheet.text(sheet.across(value, chart.span), layout.bottom + 11, words, SMALL, _QUIET, ha="center")
    for guide in chart.guides:
        sheet.line([guide.value] * 2, upright, **_RULES["bound" if guide.bound else "guide"])
    placed: dict[tuple[Style, str], list[tuple[float, float]]] = {}
    for row, (middle, lines) in zip(chart.rows, layout.rows, strict=True):
        for index, line in enumerate(lines):
            sheet.text(MARGIN, middle + 13 * (index - (len(lines) - 1) / 2), line)
        sheet.text(layout.width - MARGIN, middle, row.note, colour=_INK if row.marks else _QUIET, ha="right")
        for index, mark in enumerate(row.marks):
            y = middle + chart.apart * 9 * (index - (len(row.marks) - 1) / 2)
            if mark.ci:
                sheet.line(_clipped(mark.ci, chart.span), [y, y], color=_MARKS[mark.style]["color"], linewidth=1.2)
                if mark.ci[0] is None or mark.ci[0] < low:
                    placed.setdefault((mark.style, "left"), []).append((low, y))
                if mark.ci[1] is None or mark.ci[1] > high:
                    placed.setdefault((mark.style, "right"), []).append((high, y))
            beyond = "<" if mark.value < low else ">" if mark.value > high else ""
            placed.setdefault((mark.style, beyond), []).append((min(max(mark.value, low), high), y))
    for (style, marker), points in sorted(placed.items(), key=lambda item: item[0][0] == "alarm"):
        look = _MARKS[style] | {"linestyle": "none", "zorder": 3}
        look |= {"marker": _OFF_SCALE.get(marker, marker)} if marker else {}
        sheet.line([x for x, _ in points], [y for _, y in points], **look)


def _lines(sheet: _Sheet, chart: Lines) -> None:
    layout = sheet.layout
    sheet.axes.set(xlim=chart.x_span, ylim=chart.y_span)
    wide, tall = list(chart.x_span), list(chart.y_span)

    def down(value: float) -> float:
        return layout.bottom - (value - tall[0]) / (tall[1] - tall[0]) * (layout.bottom - layout.top)

    for value, words in _ticks(chart.y_span, (layout.bottom - layout.top) / 32).items():
        sheet.line(wide, [value] * 2, color=_GRID, linewidth=0.6)
        sheet.text(layout.left - 7, down(value), words, SMALL, _QUIET, ha="right")
    sheet.line(wide, [tall[0]] * 2, color="#b9c0c9", linewidth=0.6)
    names = chart.ticks or _ticks(chart.x_span, 5)
    places = {sheet.across(value, chart.x_span): words for value, words in names.items()}
    room = min((after - before for before, after in pairwise(sorted(places))), default=150) - 6
    for x, words in places.items():
        for index, line in enumerate(wrapped(words, min(room, 150), 2, SMALL)):
            at = min(x, layout.width - MARGIN - width_of(line, SMALL) / 2)
            sheet.text(at, layout.bottom + 12 + 12 * index, line, SMALL, _QUIET, ha="center")
    (x_title,) = wrapped(chart.x_title, layout.right - layout.left, 1, SMALL)
    middle = (layout.left + layout.right) / 2
    sheet.text(middle, layout.bottom + (42 if chart.ticks else 30), x_title, SMALL, _QUIET, ha="center")
    for guide in chart.guides:
        sheet.line(wide, [guide.value] * 2, **_RULES["bound" if guide.bound else "guide"])
    for guide in chart.milestones:
        sheet.line([guide.value] * 2, tall, **_RULES["milestone"])
    if chart.diagonal:
        sheet.line(wide, wide, **_RULES["guide"])
    for index, series in enumerate(chart.series):
        _series(sheet, chart, series, _series_look(index))
    taken: list[tuple[float, float, float]] = []
    for point in (point for series in chart.series for point in series.points if point.tag):
        x, y, size = sheet.across(point.x, chart.x_span), down(point.y), width_of(point.tag)
        spots = [(left, y + dy) for dy in (-10, 11, -23, 24, -36, 37) for left in (x + 6, x - 6 - size)]
        spots = [(left, y) for left, y in spots if layout.left <= left <= layout.width - size and y > layout.top]
        free = [
            (left, y)
            for left, y in spots
            if not any(abs(y - row) < 12 and left < end and start < left + size for start, end, row in taken)
        ]
        left, y = (free or spots or [(x, y)])[0]
        taken.append((left - 3, left + size + 3, y))
        sheet.text(left if left > x else left + size, y, point.tag, ha="left" if left > x else "right")


def _series(sheet: _Sheet, chart: Lines, series: LineSeries, look: dict[str, Any]) -> None:
    nothing = float("nan")
    xs, ys, whisker_xs, whisker_ys = list[float](), list[float](), list[float](), list[float]()
    for point in series.points:
        xs += [point.x] if point.joined else [nothing, point.x]
        ys += [point.y] if point.joined else [nothing, point.y]
        if point.ci:
            whisker_xs += [point.x, point.x, nothing]
            whisker_ys += [*_clipped(point.ci, chart.y_span), nothing]
        if point.x_ci:
            whisker_xs += [*_clipped(point.x_ci, chart.x_span), nothing]
            whisker_ys += [point.y, point.y, nothing]
    sheet.line(whisker_xs, whisker_ys, color=look["color"], linewidth=1.0, alpha=0.45)
    sheet.line(xs, ys, zorder=3, **look)
