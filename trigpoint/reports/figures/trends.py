"""Figures over a model's windows, with its baselines and the policy's floors marked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.wording import capital, group_words, number_against, qualifiers, subject_words
from trigpoint.registry.interface import Reader
from trigpoint.reports.figures.charts import MOST_SERIES, ChartPoint, Guide, Lines, LineSeries, span_of, y_extent
from trigpoint.reports.figures.groups import bounds_on
from trigpoint.reports.figures.results import CheckMeasurements
from trigpoint.reports.wording import check_prefix
from trigpoint.views.handing_on import HandedOn, handed_on
from trigpoint.views.judged import as_judged, rule_covers

MOST_WINDOWS = 24
_MOST_TICKS = 6
_HEADLINES = ("accuracy", "robust_accuracy", "pass_rate", "acc", "exact_match", "mae", "auc", "selection_rate")


@dataclass(frozen=True)
class TrendWindow:
    record: HandedOn
    baseline: bool


def windows_up_to(reader: Reader, record: HandedOn) -> list[TrendWindow]:
    """Each revision's last record of each window, ending with this one. Later ones never change a report."""
    history = reader.history(record.model.id)
    ids = [entry.id for entry in history]
    before = history[: ids.index(record.id)] if record.id in ids else history
    baseline = record.diff.baseline if record.diff else None
    latest = {(entry.window, entry.model.revision): entry.id for entry in before if not entry.candidate}
    if not record.candidate:
        latest.pop((record.window, record.model.revision), None)
    corrected = {entry.id for entry in before if entry.superseded_by in {*ids[: len(before)], record.id}}
    drawn = {*latest.values()} - corrected | {baseline}
    earlier = [entry for entry in before if entry.id in drawn]
    accepted = {entry.id for entry in history if entry.was_baseline}
    records = [*(handed_on(reader.find(entry.id)) for entry in earlier[1 - MOST_WINDOWS :]), record]
    return [TrendWindow(each, each.id in accepted) for each in records]


def _followed(results: CheckMeasurements) -> Iterator[list[Measurement]]:
    """The figures that each rule judges, those with a finding first; for a check with no rule, its headline."""
    seen = []
    for rule in results.rules:
        covered = [each for each in results.measurements if rule_covers(rule, each)]
        flagged = {finding.group for finding in rule.findings if finding.raised}
        covered = [each for each in covered if not each.group] or covered
        if covered and covered not in seen:
            seen.append(covered)
            yield sorted(covered, key=lambda each: (each.group not in flagged, -each.size))
    plain = [each for each in results.measurements if each.kind in ("rate", "mean")]
    if plain and not seen:
        first = min(plain, key=lambda each: (bool(each.by), (*_HEADLINES, each.metric).index(each.metric)))
        yield [each for each in plain if (each.metric, each.by) == (first.metric, first.by)]


def trend_charts(
    windows: Sequence[TrendWindow], checks: Sequence[CheckMeasurements], *, among_others: bool = False
) -> list[Lines]:
    """A chart for each rule's figures, once there are two windows. Among other checks' charts, each names its check."""
    if len(windows) < 2:
        return []
    judged = (as_judged(window.record.measurements, window.record.gate.rules) for window in windows)
    keyed = [{each.key: each for each in figures} for figures in judged]
    followed = [(results, figures) for results in checks for figures in _followed(results)]
    looks = _looks([figure for _, figures in followed for figure in figures[:MOST_SERIES]])
    several = among_others or len(checks) > 1
    return [_trend(windows, keyed, results, figures, looks, several) for results, figures in followed]


def _label(figure: Measurement) -> str:
    return (group_words(figure.group) + qualifiers(figure.of)).strip()


def _looks(figures: Sequence[Measurement]) -> dict[tuple[tuple[str, ...], str], int]:
    """One look for each group of an attribute, by its name and so whatever its place in a chart."""
    looks: dict[tuple[tuple[str, ...], str], int] = {}
    for by in {figure.by for figure in figures}:
        labels = sorted({_label(figure) for figure in figures if figure.by == by} - {""})
        looks |= {(by, label): place for place, label in enumerate(labels)}
    return looks


def _ticks(windows: Sequence[TrendWindow]) -> tuple[str, dict[float, str]]:
    """The axis's title and labels. A revision is named wherever there are several."""
    title, names = "window", [each.record.window for each in windows]
    revisions = [each.record.model.revision for each in windows]
    if len(set(revisions)) > 1 and len(set(names)) == 1:
        title, names = f"revision, in window {names[0]}", revisions
    elif len(set(revisions)) > 1:
        title, names = "revision and window", [f"{each} {name}" for each, name in zip(revisions, names, strict=True)]
    step = math.ceil(len(windows) / (_MOST_TICKS if names is revisions else 4))
    return title, {x: names[x] for x in range(len(windows) - 1, -1, -step)}


def _comparability(record: HandedOn, name: str) -> object:
    """What must be the same in two windows for a line to join them."""
    check = record.checks[name]
    items = None if check.rolling or check.grows else check.fingerprint
    return check.tool, check.version, check.pins.data, check.pins.instrument, items


def _points(
    windows: Sequence[TrendWindow], keyed: Sequence[dict[Key, Measurement]], figure: Measurement, offset: float
) -> tuple[ChartPoint, ...]:
    """One figure in each window that has a value for it."""
    points = []
    previous = None
    for x, (window, figures) in enumerate(zip(windows, keyed, strict=True)):
        then = figures.get(figure.key)
        if then is None or then.value is None:
            previous = None
            continue
        current = _comparability(window.record, figure.check)
        points.append(ChartPoint(x + offset, then.value, then.ci, joined=current == previous))
        previous = current
    return tuple(points)


def _trend(
    windows: Sequence[TrendWindow],
    keyed: Sequence[dict[Key, Measurement]],
    results: CheckMeasurements,
    figures: Sequence[Measurement],
    looks: Mapping[tuple[tuple[str, ...], str], int],
    several: bool,
) -> Lines:
    shown = figures[:MOST_SERIES]
    first = figures[0]
    series = []
    for place, figure in enumerate(shown):
        offset = (place - (len(shown) - 1) / 2) * 0.04
        label = _label(figure)
        series.append(LineSeries(label, _points(windows, keyed, figure, offset), looks.get((figure.by, label))))
    guides = tuple(dict.fromkeys(guide for each in shown for guide in bounds_on(results, each)))
    values = y_extent(point for line in series for point in line.points)
    notes = ["With 95% intervals."]
    if len(shown) < len(figures):
        notes.append(f"{len(shown)} of {len(figures):,} groups: those flagged, then the largest.")
    segments = [point for line in series for point in line.points if point.joined]
    if len(segments) < len(series) * (len(windows) - 1):
        notes.append("A line breaks where a value is missing, or the data or instrument changed.")
    bounds = [guide.value for guide in guides]
    facts = [
        f"{line.label or 'overall'}: {', '.join(number_against(p.y, *bounds) for p in line.points)}" for line in series
    ]
    x_title, ticks = _ticks(windows)
    return Lines(
        name=("trend", results.name, *first.by, first.metric),
        title=check_prefix(results.name, several=several) + capital(subject_words(first.metric, first.by, (), {})),
        subtitle=" ".join(notes),
        series=tuple(series),
        x_span=(-0.4, len(windows) - 0.6),
        y_span=span_of([*values, *(guide.value for guide in guides)], within=(0.0, 1.0)),
        x_title=x_title,
        ticks=ticks,
        guides=guides,
        milestones=tuple(Guide(x, "baseline") for x, window in enumerate(windows) if window.baseline),
        facts="; ".join(facts),
    )
