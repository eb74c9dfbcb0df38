"""The pooled trend: a figure's change since the baseline, over each span of windows that ends with the record's."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from trigpoint.core.decision import Finding, RuleResult
from trigpoint.core.intervals import as_interval
from trigpoint.core.measurement import Measurement
from trigpoint.core.wording import capital, group_words, number, qualifiers, subject_words
from trigpoint.diff.pair import RecordPair
from trigpoint.diff.renaming import as_renamed_from, name_in
from trigpoint.gate.pool import PastWindow, comparable_figures
from trigpoint.gate.selection import select
from trigpoint.gate.spans import has_spans, span_changes
from trigpoint.registry.interface import Reader
from trigpoint.reports.figures.charts import MOST_SERIES, ChartPoint, Guide, Lines, LineSeries, span_of, y_extent
from trigpoint.reports.figures.trends import MOST_WINDOWS
from trigpoint.reports.wording import check_prefix
from trigpoint.stats.direction import direction
from trigpoint.views.handing_on import HandedOn, handed_on


def pooled_charts(reader: Reader, record: HandedOn) -> list[Lines]:
    """One for each regression rule that pooled windows. A figure that is withheld in a window adds nothing here."""
    known = {entry.id for entry in reader.history(record.model.id)}
    if not record.pooled or not known.issuperset(each for pooled in record.pooled.values() for each in pooled):
        return []  # a runner's result has no log, and a bundle has only the windows that its own record pooled
    baseline = reader.baseline_then(record)
    if baseline is None:
        return []
    pair = RecordPair(handed_on(baseline), record, {}, {})
    charts: list[Lines] = []
    for check, pooled in record.pooled.items():
        older = [_window(handed_on(reader.find(each)), pair, check) for each in reversed(pooled)]
        rules = (rule for rule in record.gate.rules if rule.check == check and rule.max_regression is not None)
        charts += filter(None, (_chart(rule, pair, older) for rule in rules))
    return charts


def _window(past: HandedOn, today: RecordPair, check: str) -> PastWindow:
    record = as_renamed_from(name_in(past, today.new, check) or check, today.new, check, today.old)
    return PastWindow(
        past.id, past.window, past.model.revision, comparable_figures(RecordPair(past, record, {}, {}), check)
    )


def _chart(rule: RuleResult, pair: RecordPair, older: Sequence[PastWindow]) -> Lines | None:
    lines = list(islice(_lines(rule, pair, older), MOST_SERIES))
    if not lines:
        return None
    series = tuple(line for _, line in lines)
    first, _ = lines[0]
    tolerance = rule.max_regression or 0.0
    signs = {"higher": (-1,), "lower": (1,)}.get(str(direction(first)), (-1, 1))
    guides = (Guide(0.0), *(Guide(sign * tolerance, f"tolerance {tolerance:g}", bound=True) for sign in signs))
    labels = [*(past.window for past in reversed(older)), pair.new.window]
    values = y_extent(point for line in series for point in line.points)
    subject = subject_words(rule.metric, rule.by, (), {})
    facts = (
        f"{line.label or 'overall'}: "
        + ", ".join(f"{number(point.y, signed=True)} since {labels[round(point.x)]}" for point in line.points)
        for line in series
    )
    return Lines(
        name=("pooled", rule.check, *rule.by, rule.metric),
        title=check_prefix(rule.check, several=len(pair.new.checks) > 1) + f"{capital(subject)}, pooled",
        subtitle="The change from the baseline, over all the windows from each one until now, with 95% intervals.",
        series=series,
        x_span=(-0.4, len(labels) - 0.6),
        y_span=span_of([*values, *(guide.value for guide in guides)]),
        x_title="pooled since window",
        ticks={x: labels[x] for x in range(len(labels) - 1, -1, -math.ceil(len(labels) / 4))},
        guides=guides,
        facts="; ".join(facts),
    )


def _lines(rule: RuleResult, pair: RecordPair, older: Sequence[PastWindow]) -> Iterator[tuple[Measurement, LineSeries]]:
    """Those with a finding come first, then the largest."""
    planned = next((each for each in (*pair.new.policy, *pair.old.policy) if each.id == rule.id), None)
    if planned is None:
        return
    chosen = {each.measurement.key: each for each in select(planned, pair.after)}
    compared = (each for each in rule.findings if each.bound == "max_regression" and each.delta is not None)
    every = math.ceil((len(older) + 1) / MOST_WINDOWS)
    for place, finding in enumerate(sorted(compared, key=_flagged_then_largest)):
        key = rule.key_of(finding)
        if (
            key not in chosen
            or key not in pair.before.measurements
            or not has_spans(chosen[key].measurement, pair.after)
        ):
            continue
        found = {span.windows for span in finding.spans[:1]}
        points = [
            ChartPoint(
                len(older) + 1 - change.length + place % MOST_SERIES * 0.04,
                change.worsening.contrast.delta,
                as_interval(change.worsening.contrast.interval()),
            )
            for change in span_changes(key, pair, older, chosen[key].without)
            if (len(change.older) % every == 0 or change.length in found) and change.worsening
        ]
        if points:
            label = (group_words(finding.group) + qualifiers(finding.of)).strip()
            yield chosen[key].measurement, LineSeries(label, tuple(reversed(points)))


def _flagged_then_largest(finding: Finding) -> tuple[bool, int]:
    return finding.raised is None, -(finding.n or 0)
