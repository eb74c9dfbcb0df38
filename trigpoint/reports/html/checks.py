"""One check, arranged for a page: its figures, and tables in which no cell is blank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trigpoint.core.details import Details
from trigpoint.core.ll144 import BiasAudit
from trigpoint.core.measurement import Group, Measurement
from trigpoint.core.running_costs import TIMINGS
from trigpoint.core.wording import interval_words, metric_words, qualifiers
from trigpoint.reports.coverage import loss_lines
from trigpoint.reports.figures.charts import Chart
from trigpoint.reports.figures.groups import detail_charts, leading_charts, split_charts
from trigpoint.reports.figures.results import THIN, Breakdown, CheckMeasurements, is_reference, is_thin
from trigpoint.reports.html.explorer import explorer_data
from trigpoint.reports.html.transcripts import Exhibit
from trigpoint.reports.wording import rows_words
from trigpoint.views.judged import AS_JUDGED, figure_words, is_withheld, rule_covers
from trigpoint.views.small_groups import FEWEST_PEOPLE
from trigpoint.views.withheld_details import NOTE

_COLUMNS = 6
_GROUPS = 100
_GROUPS_AT_A_GLANCE = 12
"""In a longer table, the flagged groups come first."""
_TILES = 6
_DRAWN_SPLITS = 8
_LISTED_SPLITS = 40
_CELLS = 8000
_HEADLINES = ("count", "accuracy", "selection_rate", "tpr", "fpr", "auc", "ppv")
_SHOWN_ELSEWHERE = ("rows", "scores", "ll144", "features", "class_names", NOTE)
_DISPARITIES = ("demographic_parity_", "equal", "predictive_parity_", "calibration_")


@dataclass(frozen=True)
class GridCell:
    value: str
    detail: str = ""
    flag: str = ""

    @property
    def missing(self) -> bool:
        return self.value in ("undefined", "withheld", "not measured")


@dataclass(frozen=True)
class Grid:
    corner: str
    columns: list[str]
    rows: list[tuple[str, list[GridCell]]]


@dataclass(frozen=True)
class SplitView:
    words: str
    charts: list[Chart]
    details: list[Chart]
    across: list[tuple[str, GridCell]]
    table: Grid
    rest: list[Grid]
    rest_across: list[tuple[str, GridCell]]
    notes: list[str]
    is_folded: bool
    """Whether it is detail: groups under a perturbation, which no rule judges."""


@dataclass(frozen=True)
class CheckView:
    results: CheckMeasurements
    rows: str
    losses: list[str]
    tiles: list[tuple[str, GridCell]]
    rest: list[tuple[str, GridCell]]
    charts: list[Chart]
    splits: list[SplitView]
    unlisted: int
    perturbations: Grid | None
    ll144: BiasAudit | None
    withheld: str
    """What was taken out of its scores and of those tables."""
    details: dict[str, object]
    explorer: dict[str, object] | None
    exhibits: Sequence[Exhibit] = field(default=())


def cell(results: CheckMeasurements, figure: Measurement | None) -> GridCell:
    """A figure with its interval, or the reason why it has none."""
    if figure is None:
        return GridCell("not measured")
    if is_withheld(figure):
        return GridCell("withheld", f"under {FEWEST_PEOPLE} people", _flag(results, figure))
    if figure.value is None:
        return GridCell("undefined", figure.reason or "")
    if figure.kind == "count":
        flag = "thin" if figure.group and figure.value < THIN else ""
        return GridCell(f"{figure.value:,.0f}", flag=flag)
    value = figure_words(figure, results.rules)
    if figure.metric in TIMINGS:
        value += " s"
    if figure.key in results.unjudged:
        return GridCell(value, interval_words(figure.ci), "not judged")
    if is_reference(figure):
        return GridCell(value, "the reference")
    if figure.formula and figure.formula.op == "ratio_to_highest" and figure.value == 1:
        return GridCell(value, "the most favoured")
    return GridCell(value, interval_words(figure.ci), _flag(results, figure))


def _flag(results: CheckMeasurements, figure: Measurement) -> str:
    if results.breaches(figure):
        return "breached"
    if figure.certain is False:
        return "not certain"
    return f"thin, n = {figure.n}" if is_thin(figure) else ""


def _named(results: CheckMeasurements, figures: Sequence[Measurement]) -> list[tuple[str, GridCell]]:
    return [(metric_words(figure.metric), cell(results, figure)) for figure in figures]


def _grid(results: CheckMeasurements, split: Breakdown, metrics: Sequence[str], groups: Sequence[Group]) -> Grid:
    figures = results.grouped[split]
    rows = [(results.label(group), [cell(results, figures[name].get(group)) for name in metrics]) for group in groups]
    return Grid(" and ".join(split.by), list(map(metric_words, metrics)), rows)


def _perturbations(results: CheckMeasurements) -> Grid | None:
    """A row for each perturbation, with its overall figures."""
    overall = [each for each in results.measurements if not each.by and "perturbation" in each.of]
    metrics = list(dict.fromkeys(each.metric for each in overall))
    found: dict[str, dict[str, Measurement]] = {}
    for each in overall:
        name = each.of["perturbation"]
        if "column" in each.of:
            name += f" of {each.of['column']}"
        found.setdefault(name, {})[each.metric] = each
    rows = [(name, [cell(results, figures.get(metric)) for metric in metrics]) for name, figures in found.items()]
    return Grid("perturbation", list(map(metric_words, metrics)), rows) if rows else None


def _listed_groups(
    results: CheckMeasurements, figures: Mapping[str, Mapping[Group, Measurement]]
) -> tuple[list[Group], int]:
    sizes: dict[Group, float] = {}
    for by_group in figures.values():
        for group, each in by_group.items():
            sizes[group] = max(sizes.get(group, 0), each.size)
    flagged = {finding.group for rule in results.rules for finding in rule.findings if finding.raised}
    shown = set(sorted(sizes, key=lambda group: (group not in flagged, -sizes[group]))[:_GROUPS])
    listed = [group for group in sizes if group in shown]
    if len(listed) > _GROUPS_AT_A_GLANCE:
        listed.sort(key=lambda group: group not in flagged)
    return listed, len(sizes)


def _split_view(results: CheckMeasurements, split: Breakdown, *, drawn: bool, complete: bool) -> SplitView:
    figures = results.grouped[split]
    groups, total = _listed_groups(results, figures)
    named = [*results.asked, *(rule.metric for rule in results.rules)]
    wanted = ["count", *results.chosen(split), *named, "accuracy", "impact_ratio"]
    first = [name for name in dict.fromkeys(wanted) if name in figures][:_COLUMNS] or list(figures)[:_COLUMNS]
    others = [name for name in figures if name not in first] if complete else []
    own = [each for key, each in results.keyed.items() if (key.by, key.of) == split]
    across = [each for each in own if not each.group]
    leading = [each for each in across if each.metric in named or each.metric.startswith(_DISPARITIES)]
    leading = leading or [each for each in across if each.metric.removesuffix("_gap") in results.chosen(split)]
    notes = []
    if total > len(groups):
        notes.append(f"{len(groups)} of {total:,} groups are listed: those flagged, then the largest.")
    reduced = [key.metric for key in results.reduced if (key.check, key.by, key.of) == (results.name, *split)]
    notes += [f"The {metric_words(metric)} is shown {AS_JUDGED}." for metric in dict.fromkeys(reduced)]
    is_ruled = any(rule_covers(rule, each) for rule in results.rules for each in own)
    if not drawn:
        notes.append("This report is too long to draw these groups too.")
    if not complete:
        notes.append("It has no room for their other metrics.")
    return SplitView(
        words=split.words,
        charts=split_charts(results, split) if drawn else [],
        details=detail_charts(results, split) if drawn else [],
        across=_named(results, leading),
        table=_grid(results, split, first, groups),
        rest=[_grid(results, split, others[at : at + _COLUMNS], groups) for at in range(0, len(others), _COLUMNS)],
        rest_across=_named(results, [each for each in across if each not in leading]),
        notes=notes,
        is_folded="perturbation" in dict(split.of) and not is_ruled,
    )


def check_view(results: CheckMeasurements, exhibits: Sequence[Exhibit] = ()) -> CheckView:
    """A check with very many groups is cut short, and its view says what was left out."""
    first = [*results.asked, *(rule.metric for rule in results.rules if not rule.by), *_HEADLINES]
    overall = [each for each in results.measurements if not each.by and "perturbation" not in each.of]
    overall.sort(key=lambda each: (bool(each.of), [*first, each.metric].index(each.metric)))
    tiles = [(metric_words(figure.metric) + qualifiers(figure.of), cell(results, figure)) for figure in overall]
    splits = []
    cells = 0
    for index, (split, figures) in enumerate(list(results.grouped.items())[:_LISTED_SPLITS]):
        cells += sum(min(len(groups), _GROUPS) for groups in figures.values())
        splits.append(_split_view(results, split, drawn=index < _DRAWN_SPLITS, complete=cells <= _CELLS))
    rows = Details.of(results.check).rows
    return CheckView(
        results=results,
        rows=rows_words(rows) if rows else "",
        losses=loss_lines(results.check.coverage),
        tiles=tiles[:_TILES],
        rest=tiles[_TILES:],
        charts=leading_charts(results),
        splits=splits,
        unlisted=len(results.grouped) - len(splits),
        perturbations=_perturbations(results),
        ll144=BiasAudit.of(results.check),
        withheld=str(results.check.details.get(NOTE, "")),
        details={name: value for name, value in results.check.details.items() if name not in _SHOWN_ELSEWHERE},
        explorer=explorer_data(results),
        exhibits=exhibits,
    )
