"""Figures of one check: its groups' rates, their disparities, calibration, robustness and scan results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from trigpoint.core.details import Details
from trigpoint.core.estimates import wilson
from trigpoint.core.measurement import Group, Measurement
from trigpoint.core.running_costs import RUNNING_COSTS
from trigpoint.core.scores import ScoreHistogram
from trigpoint.core.wording import capital, group_words, metric_words, qualifiers
from trigpoint.reports.figures.charts import (
    MOST_ROWS,
    MOST_SERIES,
    Band,
    Chart,
    ChartPoint,
    ChartRow,
    Dots,
    Guide,
    Lines,
    LineSeries,
    Mark,
    Style,
    extent,
    span_of,
)
from trigpoint.reports.figures.drift import drift_charts
from trigpoint.reports.figures.results import (
    THIN,
    Breakdown,
    CheckMeasurements,
    is_reference,
    is_thin,
)
from trigpoint.views.judged import figure_words, is_withheld, rule_covers

PARITY = Band(0.8, 1.25, "parity band, 0.8 to 1.25")
INTERVALS = "Lines are 95% intervals."
_RATES: dict[Style, str] = {"alarm": "breaches a rule", "doubt": f"fewer than {THIN} items"}
_RATIOS: dict[Style, str] = {"plain": "inside", "alarm": "outside", "doubt": "outside, not certain"}
_CLEAN, _ROBUST, _AFTER = "clean_accuracy", "robust_accuracy", "accuracy_after_attack"


def _most_telling(
    figures: Sequence[Measurement], first: Callable[[Measurement], bool]
) -> tuple[list[Measurement], str]:
    """As many as a reader can take in, in their own order, and a sentence that says so if some are left out."""
    shown = {each.key for each in sorted(figures, key=lambda each: (not first(each), -each.size))[:MOST_ROWS]}
    note = ""
    if len(shown) < len(figures):
        note = f" {len(shown)} of {len(figures):,} groups: those flagged, then the largest."
    return [each for each in figures if each.key in shown], note


def _row(results: CheckMeasurements, label: str, figure: Measurement, style: Style) -> ChartRow:
    marks = () if figure.value is None else (Mark(figure.value, figure.ci, style),)
    return ChartRow(label, marks, figure_words(figure, results.rules))


def _rate_row(results: CheckMeasurements, label: str, figure: Measurement) -> ChartRow:
    if results.breaches(figure):
        return _row(results, label, figure, "alarm")
    if is_thin(figure):
        return _row(results, label, figure, "doubt")
    return _row(results, label, figure, "plain")


def bounds_on(results: CheckMeasurements, figure: Measurement) -> tuple[Guide, ...]:
    """A line for each floor and ceiling that the rules set on this figure."""
    guides = []
    for rule in results.rules:
        whose = f" for {group_words(rule.group)}" if rule.group else ""
        for name, value in (("floor", rule.floor), ("ceiling", rule.ceiling)):
            if value is not None and rule_covers(rule, figure):
                guides.append(Guide(value, f"{name} {value:g}{whose}", bound=True))
    return tuple(guides)


def _axis(rows: Sequence[ChartRow], guides: Sequence[Guide], figures: Sequence[Measurement]) -> tuple[float, float]:
    values = [*extent(rows), *(guide.value for guide in guides)]
    if all(each.kind == "rate" for each in figures):
        return span_of([0.0, 0.05, *values], within=(0.0, 1.0))
    return span_of(values)


def group_rates(results: CheckMeasurements, split: Breakdown, metric: str) -> Dots:
    """One metric in each group, with the overall value and the rules' bounds."""
    figures, left_out = _most_telling(list(results.grouped[split][metric].values()), results.breaches)
    if "vuln_scan" in results.check.provides:
        figures.sort(key=lambda each: each.value or 0)
    rows = tuple(_rate_row(results, results.label(each.group), each) for each in figures)
    guides = tuple(dict.fromkeys(guide for each in figures for guide in bounds_on(results, each)))
    if (overall := results.overall(metric, split)) and overall.value is not None:
        guides = (Guide(overall.value, f"overall {figure_words(overall, results.rules)}"), *guides)
    intervals = INTERVALS if any(figure.ci for figure in figures) else ""
    return Dots(
        name=("rates", *split.name, metric),
        title=f"{capital(metric_words(metric))} by {split.words}",
        subtitle=(intervals + left_out).strip(),
        rows=rows,
        span=_axis(rows, guides, figures),
        guides=guides,
        meanings=_RATES,
    )


def _band(results: CheckMeasurements, figure: Measurement) -> Band:
    """The policy's own band for this ratio, if it has one."""
    for rule in results.rules:
        if not rule.group and rule_covers(rule, figure) and (rule.floor is not None or rule.ceiling is not None):
            ends = (("from", rule.floor), ("up to", rule.ceiling))
            words = " ".join(f"{word} {end:g}" for word, end in ends if end is not None)
            return Band(rule.floor, rule.ceiling, f"the rule's band, {words}")
    return Band(0.8, None, "four fifths or more") if figure.metric.endswith("impact_ratio") else PARITY


def _ratio_style(figure: Measurement, band: Band) -> Style:
    def outside(low: float | None, high: float | None) -> bool:
        below = high is not None and band.low is not None and high < band.low
        return below or (low is not None and band.high is not None and low > band.high)

    if not outside(figure.value, figure.value):
        return "plain"
    return "alarm" if figure.ci and outside(*figure.ci) else "doubt"


def _ratio_axis(rows: Sequence[ChartRow], band: Band) -> tuple[float, float]:
    highest = max([mark.value for row in rows for mark in row.marks] + [band.high or 1, band.low or 0])
    return 0.0, min(max(1.5, highest * 1.15), 4.0)


def ratios_of(results: CheckMeasurements, split: Breakdown) -> list[str]:
    """The ratios to draw for a split: those of its chosen metrics, and the impact ratio where it is asked for."""
    wanted = [f"{metric}_ratio" for metric in results.chosen(split)]
    if "impact_ratio" in results.asked or any(rule.metric == "impact_ratio" for rule in results.rules):
        wanted.append("impact_ratio")
    wanted.append("adjusted_impact_ratio")
    return [name for name in wanted if name in results.grouped[split]]


def _ratio_row(results: CheckMeasurements, figure: Measurement, band: Band) -> ChartRow:
    if is_reference(figure) and figure.value is not None:
        return ChartRow(group_words(figure.group), (Mark(1.0, None, "other"),), "reference")
    return _row(results, group_words(figure.group), figure, _ratio_style(figure, band))


def _yardstick(ratios: Sequence[Measurement]) -> str:
    """The group that these ratios are taken against."""
    if reference := next((each.formula.reference for each in ratios if each.formula), ()):
        return group_words(reference)
    favoured = max((each for each in ratios if each.value == 1), key=lambda each: each.size, default=None)
    return f"{group_words(favoured.group)}, the most favoured" if favoured else "the most favoured group"


def disparity_detail(results: CheckMeasurements, split: Breakdown, ratio: str) -> Dots:
    """One ratio in each group, with its interval, against the acceptable band."""
    everyone = list(results.grouped[split][ratio].values())
    band = _band(results, everyone[0])
    figures, left_out = _most_telling(everyone, lambda each: _ratio_style(each, band) == "alarm")
    rows = tuple(_ratio_row(results, figure, band) for figure in figures)
    return Dots(
        name=("disparity", *split.name, ratio),
        title=f"{capital(metric_words(ratio))} by {split.words}",
        subtitle=f"Against {_yardstick(everyone)}. {INTERVALS}{left_out}",
        rows=rows,
        span=_ratio_axis(rows, band),
        guides=(Guide(1.0),),
        band=band,
        meanings=_RATIOS,
    )


def disparity_summaries(results: CheckMeasurements) -> Iterator[Dots]:
    """For each chosen metric, every attribute on one row, with a mark for each of its groups."""
    by_ratio: dict[str, dict[Breakdown, list[Measurement]]] = {}
    for split, metrics in results.grouped.items():
        for ratio in ratios_of(results, split):
            if others := [each for each in metrics[ratio].values() if not is_reference(each)]:
                by_ratio.setdefault(ratio, {})[split] = others
    for ratio, splits in by_ratio.items():
        bands = {_band(results, figures[0]) for figures in splits.values()}
        band = bands.pop() if len(bands) == 1 else PARITY
        rows = []
        for split, figures in list(splits.items())[:MOST_ROWS]:
            marks = tuple(
                Mark(each.value, None, _ratio_style(each, band)) for each in figures if each.value is not None
            )
            outside = sum(mark.style != "plain" for mark in marks)
            note = f"{outside} of {len(marks)} out" if marks else "undefined"
            against = _yardstick(list(results.grouped[split][ratio].values()))
            rows.append(ChartRow(f"{split.words}, against {against}", marks, note))
        withheld = sum(is_withheld(each) for figures in splits.values() for each in figures)
        undefined = sum(each.value is None for figures in splits.values() for each in figures) - withheld
        subtitle = "A mark for each of the other groups."
        if undefined:
            subtitle += f" {undefined:,} undefined."
        if withheld:
            subtitle += f" {withheld:,} withheld."
        yield Dots(
            name=("disparities", ratio),
            title=capital(metric_words(ratio)),
            subtitle=subtitle,
            rows=tuple(rows),
            span=_ratio_axis(rows, band),
            guides=(Guide(1.0),),
            band=band,
            meanings=_RATIOS,
        )


def calibration(scores: ScoreHistogram, by: tuple[str, ...], errors: Mapping[Group, str]) -> Lines | None:
    """The reliability plot of the largest groups. `errors` has the calibration error, in words, of those with one."""
    low, high = (0.0, 1.0) if scores.probabilities else (scores.edges[0], scores.edges[-1])
    labelled = [each for each in scores.groups if each.by == by and each.label is not None]
    if not labelled or high <= low:
        return None
    tenths = [min(9, max(0, int((edge - low) / (high - low) * 10 + 1e-9))) for edge in scores.edges]
    sums: dict[Group, list[list[float]]] = {}
    for each in labelled:
        bins = sums.setdefault(each.group, [[0.0, 0.0, 0.0] for _ in range(10)])
        for tenth, amount, square in zip(tenths, each.amounts, each.squares or each.counts, strict=True):
            bins[tenth][0] += amount
            bins[tenth][1] += amount * (each.label or 0)
            bins[tenth][2] += square
    largest = sorted(sums, key=lambda group: -sum(total for total, _, _ in sums[group]))[:MOST_SERIES]
    shown = [group for group in sums if group in largest]
    series = []
    for place, group in enumerate(shown):
        aside = (place - (len(shown) - 1) / 2) * 0.08
        points = tuple(
            ChartPoint(
                low + (tenth + 0.5 + aside) * (high - low) / 10, hits / total, wilson(hits / total, total**2 / square)
            )
            for tenth, (total, hits, square) in enumerate(sums[group])
            if total > 0 and square > 0
        )
        label = group_words(group)
        if group in errors:
            label = f"{label} (ECE {errors[group]})" if label else f"ECE {errors[group]}"
        series.append(LineSeries(label, points))
    left_out = f" The {len(shown)} largest of {len(sums):,} groups." if len(shown) < len(sums) else ""
    title = f"Calibration by {by[0]}" if by else "Calibration"
    return Lines(
        name=("calibration", *by),
        title=title,
        subtitle=f"The share with a positive label in ten bins of the score, with 95% intervals.{left_out}",
        series=tuple(series),
        x_span=(low, high),
        y_span=(0.0, 1.0),
        x_title="score",
        diagonal="perfect calibration" if scores.probabilities else "",
        facts="; ".join(f"{each.label}: {', '.join(f'{point.y:.2f}' for point in each.points)}" for each in series),
    )


def robustness(results: CheckMeasurements) -> Iterator[Dots]:
    """Clean against robust accuracy, on the same examples."""
    pairs: dict[str, tuple[Measurement | None, Measurement]] = {}
    for key, each in results.keyed.items():
        clean = results.keyed.get(key._replace(metric=_CLEAN))
        if each.metric == _ROBUST and (clean or not each.by):
            label = f"{' and '.join(each.by)} {results.label(each.group)}" if each.by else "all examples"
            pairs[label] = clean, each
    rows = []
    for label, (clean, robust) in list(pairs.items())[:MOST_ROWS]:
        style: Style = "alarm" if results.breaches(robust) else "plain"
        row = _row(results, label, robust, style)
        before = _row(results, label, clean, "other") if clean else ChartRow(label, (), "undefined")
        rows.append(ChartRow(label, (*before.marks, *row.marks), f"{before.note} → {row.note}"))
    harm = "under attack" if "adversarial_robustness" in results.check.provides else "corrupted"
    meanings: Mapping[Style, str] = {"other": "clean", "plain": harm, "alarm": f"{harm}, breaches a rule"}
    left_out = f" The first {len(rows)} of {len(pairs):,} rows." if len(rows) < len(pairs) else ""
    chart = Dots(name=("robustness",), title="Clean against robust accuracy", rows=tuple(rows), span=(0.0, 1.0))
    if rows:
        guides = bounds_on(results, next(iter(pairs.values()))[1])
        yield replace(chart, subtitle=INTERVALS + left_out, meanings=meanings, guides=guides, apart=True)
    if attacks := [each for each in results.measurements if each.metric == _AFTER and not each.by]:
        left = tuple(_row(results, ", ".join(each.of.values()), each, "plain") for each in attacks)
        yield replace(chart, name=("attacks",), title="Accuracy left after each attack", subtitle=INTERVALS, rows=left)


def judged_scores(results: CheckMeasurements) -> Iterator[Dots]:
    """The overall figures from 0 to 1, for a check with no groups and no table."""
    figures = [each for each in results.measurements if not each.by and each.kind != "count"]
    figures = [each for each in figures if each.metric not in RUNNING_COSTS]  # seconds and prices are no scores
    if figures := [each for each in figures if 0 <= (each.value or 0) <= 1][:MOST_ROWS]:
        rows = tuple(_rate_row(results, metric_words(each.metric) + qualifiers(each.of), each) for each in figures)
        yield Dots(name=("scores",), title="Scores", subtitle=INTERVALS, rows=rows, span=(0.0, 1.0), meanings=_RATES)


def leading_charts(results: CheckMeasurements) -> list[Chart]:
    """Those that speak for the check as a whole."""
    charts: list[Chart] = [*disparity_summaries(results), *robustness(results)]
    if not results.grouped:
        if not charts and Details.of(results.check).rows is None:
            charts += judged_scores(results)
        charts += _calibration_charts(results, ())
    return charts + drift_charts(results)


def _calibration_charts(results: CheckMeasurements, by: tuple[str, ...]) -> list[Chart]:
    errors = {
        each.group: figure_words(each, results.rules)
        for each in results.measurements
        if (each.metric, each.by) == ("ece", by) and not each.of and each.value is not None
    }
    chart = results.scores and calibration(results.scores, by, errors)
    return [chart] if chart else []


def split_charts(results: CheckMeasurements, split: Breakdown) -> list[Chart]:
    """The chosen metrics by group, unless the robustness figure already shows this split."""
    metrics = results.grouped[split]
    if _CLEAN in metrics and _ROBUST in metrics:
        return []
    return [group_rates(results, split, metric) for metric in results.chosen(split)]


def detail_charts(results: CheckMeasurements, split: Breakdown) -> list[Chart]:
    """A split's ratios and its calibration. The scores are those of all rows, as they came."""
    charts: list[Chart] = [disparity_detail(results, split, ratio) for ratio in ratios_of(results, split)]
    if not split.of:
        charts += _calibration_charts(results, split.by)
    return charts


def check_charts(results: CheckMeasurements) -> list[Chart]:
    by_split = (split_charts(results, split) + detail_charts(results, split) for split in results.grouped)
    return leading_charts(results) + [chart for charts in by_split for chart in charts]
