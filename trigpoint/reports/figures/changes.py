"""Figures of what moved: each regression rule against its tolerance, and each benchmark's tasks."""

from collections.abc import Iterator, Sequence

from trigpoint.core.comparison import Diff, MetricChange
from trigpoint.core.decision import Finding, RuleResult
from trigpoint.core.measurement import Better
from trigpoint.core.wording import WITHHELD, capital, group_words, metric_words, number, qualifiers, subject_words
from trigpoint.reports.figures.charts import MOST_ROWS, Band, ChartRow, Dots, Guide, Mark, Style, extent, span_of
from trigpoint.reports.wording import check_prefix
from trigpoint.views.handing_on import HandedOn, HandedOnDiff
from trigpoint.views.judged import change_words, rule_covers, worst_first

_VERDICTS: dict[str, Style] = {"pass": "plain", "breach": "alarm", "inconclusive": "doubt", "not-judged": "other"}
_JUDGED: dict[Style, str] = {"plain": "passed", "alarm": "breached", "doubt": "undecided", "other": "not judged"}
_CHANGES: dict[str, Style] = {"worse": "alarm", "better": "plain", "shifted": "plain", "untested": "doubt"}
_MOVED: dict[Style, str] = {"alarm": "worse", "plain": "better or shifted", "other": "noise", "doubt": "untested"}
_FEW = 8
_CHANGE = "New minus old, with its 95% interval."


def _span(rows: Sequence[ChartRow], *also: float) -> tuple[float, float]:
    """One tiny group's interval must not flatten all the rest; an interval that runs off the axis ends in an arrow."""
    values = [mark.value for row in rows for mark in row.marks] + [0.0, *also]
    reach = 3 * max(map(abs, values)) or float("inf")
    return span_of([*values, *(max(-reach, min(reach, end)) for end in extent(rows) if end is not None)])


def _finding_row(rule: RuleResult, finding: Finding) -> ChartRow:
    label = (group_words(finding.group) or "overall") + qualifiers(finding.of)
    if finding.message.endswith(f"{WITHHELD}."):
        return ChartRow(label, (), "withheld")
    if finding.delta is None:
        return ChartRow(label, (), "no evidence" if finding.verdict == "no-evidence" else "undefined")
    kind = _VERDICTS.get(finding.verdict, "other")
    if finding.spans and (span := finding.spans[0]).delta is not None:
        pooled = Mark(span.delta, span.ci, kind)
        return ChartRow(f"{label}, since {span.since}", (pooled,), change_words(rule, span.delta))
    mark = Mark(finding.delta, finding.ci, kind)
    return ChartRow(label, (mark,), change_words(rule, finding.delta))


def against_tolerance(record: HandedOn, rule: RuleResult) -> Dots | None:
    """The changes that a regression rule judged, against what it tolerates; None if it judged none."""
    findings = [each for each in worst_first(rule, record.measurements) if each.bound == "max_regression"]
    if rule.max_regression is None or all(each.delta is None for each in findings):
        return None
    better: Better = next((each.better for each in record.measurements if rule_covers(rule, each)), None)
    tolerance = rule.max_regression
    # Which way is worse depends on where a figure stood against its target, so both sides are drawn.
    low = None if better == "lower" else -tolerance
    high = None if better == "higher" else tolerance
    way = {"higher": "a fall", "lower": "a rise"}.get(str(better), "a move")
    ends = [end for end in (low, high) if end is not None]
    rows = tuple(_finding_row(rule, finding) for finding in findings[:MOST_ROWS])
    left_out = f" The worst {len(rows)} of {len(findings):,}." if len(rows) < len(findings) else ""
    place = check_prefix(rule.check, several=len(record.checks) > 1)
    return Dots(
        name=("change", rule.check, *rule.by, rule.metric),
        title=place + capital(subject_words(rule.metric, rule.by, rule.group, rule.of)),
        subtitle=_CHANGE + left_out,
        rows=rows,
        span=_span(rows, *ends),
        guides=(Guide(0.0), *(Guide(end, bound=True) for end in ends)),
        band=Band(low, high, f"tolerated: {way} of up to {tolerance:g}"),
        meanings=_JUDGED,
    )


def _change_row(label: str, move: MetricChange) -> ChartRow:
    if move.delta is None:
        return ChartRow(label, (), move.change)
    mark = Mark(move.delta, move.ci, _CHANGES.get(move.change, "other"))
    return ChartRow(label, (mark,), number(move.delta, signed=True))


def moves(name: tuple[str, ...], title: str, changes: Sequence[tuple[str, MetricChange]], most: int) -> Dots:
    """Labelled changes of one unit, the most certain first."""
    ordered = sorted(changes, key=lambda item: (item[1].change != "worse", item[1].p is None, item[1].p))[:most]
    rows = tuple(_change_row(label, move) for label, move in ordered)
    subtitle = _CHANGE
    if len(rows) < len(changes):
        subtitle += f" {len(rows)} of {len(changes):,}, the worst first."
    return Dots(
        name=name, title=title, subtitle=subtitle, rows=rows, span=_span(rows), guides=(Guide(0.0),), meanings=_MOVED
    )


def _by_task(record: HandedOn, diff: Diff, every_check: bool) -> Iterator[Dots]:
    """A figure for each metric of a benchmark, since their units differ."""
    counts = {(each.check, each.metric) for each in record.measurements if each.kind == "count"}
    benchmarks = {name for name, check in record.checks.items() if "benchmark" in check.provides}
    found: dict[tuple[str, str, tuple[str, ...]], list[tuple[str, MetricChange]]] = {}
    for each in diff.metrics:
        if each.group and (each.check, each.metric) not in counts and (every_check or each.check in benchmarks):
            label = group_words(each.group) + qualifiers(each.of)
            found.setdefault((each.check, each.metric, each.by), []).append((label, each))
    derived = {(each.check, each.metric) for each in record.measurements if each.formula}
    moved = [
        key
        for key, changes in found.items()
        if key[0] not in benchmarks and key[:2] not in derived and any(each.change == "worse" for _, each in changes)
    ]
    for key in [*(key for key in found if key[0] in benchmarks), *moved[:6]]:
        check, metric, by = key
        changes = found[key]
        if all(move.delta is None for _, move in changes):
            continue
        place = check_prefix(check, several=len(record.checks) > 1)
        title = place + capital(f"{metric_words(metric)} by {' and '.join(by)}")
        if check in benchmarks:
            yield moves(("benchmark", check, *by, metric), title, changes, MOST_ROWS)
        else:
            real = sum(move.change in ("worse", "better", "shifted") for _, move in changes)
            yield moves(("change", check, *by, metric), title, changes, min(max(real, _FEW), MOST_ROWS))


def change_charts(record: HandedOn) -> list[Dots]:
    """Against the record's own baseline."""
    if record.diff is None:
        return []
    judged = (against_tolerance(record, rule) for rule in sorted(record.gate.rules, key=lambda rule: not rule.raised))
    return [*filter(None, judged), *_by_task(record, record.diff, every_check=False)]


def unrepeated(charts: Sequence[Dots]) -> list[Dots]:
    """For one page: without a benchmark's figure if a rule's figure shows all its rows."""

    def rows(chart: Dots) -> set[tuple[str, str]]:
        return {(chart.title, row.label) for row in chart.rows}

    judged = {row for chart in charts if chart.band for row in rows(chart)}
    return [chart for chart in charts if chart.band or not rows(chart) <= judged]


def diff_charts(new: HandedOn, diff: HandedOnDiff) -> list[Dots]:
    """Between any two records, where no rule has been judged."""
    return list(_by_task(new, diff, every_check=True))
