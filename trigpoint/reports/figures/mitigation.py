"""The Pareto plot of a mitigation: the frontier that validation chose, at its figures on the test rows."""

from dataclasses import replace

from trigpoint.core.wording import WITHHELD, capital, metric_words, number, plural, subject_words
from trigpoint.mitigation.experiment import Candidate, Experiment
from trigpoint.mitigation.judging import better_of, miss
from trigpoint.reports.figures.charts import ChartPoint, Guide, Lines, LineSeries, span_of, x_extent, y_extent
from trigpoint.reports.figures.frontier import Axis

PLOT = "frontier.png"
_NEAR = 0.06
"""Of the distance between the farthest marks."""


def shown(experiment: Experiment) -> list[Candidate]:
    """The rows of the table, from the fairest on validation. The plot's marks have their numbers."""
    tested = [each for each in experiment.candidates if each.test]
    return sorted(tested, key=lambda each: miss(experiment.rule, each.validation.disparity.value))


def _crowded(point: ChartPoint, points: list[ChartPoint]) -> bool:
    """Whether its number could be taken for another mark's."""
    wide, tall = (_NEAR * (max(axis) - min(axis)) for axis in zip(*((each.x, each.y) for each in points), strict=True))
    return sum(abs(each.x - point.x) <= wide and abs(each.y - point.y) <= 2 * tall for each in points) > 2


def pareto_chart(experiment: Experiment) -> Lines:
    """The tested candidates' quality against their disparity, on the test rows."""
    rule = experiment.rule
    roles = {experiment.unmitigated: "unmitigated"}
    if experiment.unflagged:
        roles[experiment.unflagged] = f"best with no flag: {experiment.unflagged}"
    if experiment.chosen:
        roles[experiment.chosen] = f"chosen: {experiment.chosen}"
    elif experiment.closest:
        roles[experiment.closest] = f"closest: {experiment.closest}"
    points = {}
    subtitle = f"Chosen on validation, shown on {experiment.rows['test']:,} test rows. Lines are 95% intervals."
    withheld = [each.name for each in shown(experiment) if each.test and each.test.of_few]
    if withheld:
        subtitle += f" {plural(len(withheld), 'mark')} {WITHHELD}."
    for place, each in enumerate(shown(experiment), 1):
        if each.name in withheld:
            continue
        if each.test and (x := each.test.disparity).value is not None and (y := each.test.quality).value is not None:
            points[each.name] = ChartPoint(x.value, y.value, y.ci, x.ci, joined=False, tag=str(place))
    marks = list(points.values())
    points |= {name: replace(point, tag="") for name, point in points.items() if _crowded(point, marks)}
    series = [LineSeries("frontier", tuple(point for name, point in points.items() if name not in roles))]
    series += [LineSeries(role, (points[name],)) for name, role in roles.items() if name in points]
    bounds = {kind: bound for kind in ("floor", "ceiling") if (bound := getattr(rule, kind)) is not None}
    quality = metric_words(experiment.quality)
    disparity = Axis(subject_words(rule.metric, rule.by, rule.group, rule.of), better_of(rule))
    return Lines(
        name=("frontier",),
        title=f"{capital(quality)} against {disparity.words}",
        subtitle=subtitle,
        series=tuple(each for each in series if each.points),
        x_span=span_of([*x_extent(marks), *bounds.values()], within=(0.0, float("inf"))),
        y_span=span_of(y_extent(marks), within=(0.0, 1.0)),
        x_title=disparity.title,
        milestones=tuple(Guide(bound, f"{kind} {bound:g}") for kind, bound in bounds.items()),
        facts="; ".join(f"{name}: {number(point.y)}, {number(point.x)}" for name, point in points.items()),
        large=True,
    )
