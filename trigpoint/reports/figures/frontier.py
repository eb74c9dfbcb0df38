"""Accuracy against a disparity, for several models, with those that no other beats on both."""

from collections.abc import Sequence
from dataclasses import dataclass

from trigpoint.core.measurement import Better, Interval
from trigpoint.core.wording import number
from trigpoint.reports.figures.charts import ChartPoint, Guide, Lines, LineSeries, capital, span_of

_NAMED, _LONGEST_NAME, _WITH_INTERVALS = 12, 24, 20


@dataclass(frozen=True)
class Contender:
    label: str
    quality: float
    disparity: float
    quality_ci: Interval | None = None
    disparity_ci: Interval | None = None


@dataclass(frozen=True)
class Axis:
    words: str
    better: Better

    def cost(self, value: float) -> float:
        if isinstance(self.better, int | float):
            return abs(value - self.better)
        return -value if self.better == "higher" else value

    @property
    def title(self) -> str:
        way = f"nearer {self.better:g}" if isinstance(self.better, int | float) else self.better
        return f"{self.words} ({way} is better)"


def on_frontier(contenders: Sequence[Contender], quality: Axis, disparity: Axis) -> list[bool]:
    """For each, whether no other is as good on both axes and better on one."""
    costs = [(quality.cost(each.quality), disparity.cost(each.disparity)) for each in contenders]
    return [not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in costs) for own in costs]


def frontier_chart(
    contenders: Sequence[Contender], quality: Axis, disparity: Axis, *, tags: Sequence[str] | None = None
) -> Lines:
    """`tags` are written beside the marks. By default they are the labels, or their numbers if those would not fit."""
    best = on_frontier(contenders, quality, disparity)
    if tags is None:
        fit = len(contenders) <= _NAMED and all(len(each.label) <= _LONGEST_NAME for each in contenders)
        tags = [each.label if fit else str(place) for place, each in enumerate(contenders, 1)]
        tags = [tag if kept or len(tags) <= _WITH_INTERVALS else "" for tag, kept in zip(tags, best, strict=True)]
    points: dict[bool, list[ChartPoint]] = {True: [], False: []}
    for each, kept, tag in zip(contenders, best, tags, strict=True):
        intervals = (each.quality_ci, each.disparity_ci) if kept or len(best) <= _WITH_INTERVALS else (None, None)
        points[kept].append(ChartPoint(each.disparity, each.quality, *intervals, joined=kept, tag=tag))
    drawn = [*points[True], *points[False]]
    series = [LineSeries("on the frontier", tuple(sorted(points[True], key=lambda point: disparity.cost(point.x))))]
    series += [LineSeries("beaten on both by another", tuple(points[False]))] * bool(points[False])
    xs = [end for point in drawn for end in (point.x, *(point.x_ci or ()))]
    target = [disparity.better] if isinstance(disparity.better, int | float) else []
    return Lines(
        name=("frontier",),
        title=f"{capital(quality.words)} against {disparity.words}",
        subtitle=f"Upwards: {quality.title}." + " Lines are 95% intervals." * any(point.ci for point in drawn),
        series=tuple(series),
        x_span=span_of([*xs, *target], within=(0.0, float("inf"))),
        y_span=span_of([end for point in drawn for end in (point.y, *(point.ci or ()))], within=(0.0, 1.0)),
        x_title=disparity.title,
        milestones=tuple(Guide(value, "parity") for value in target),
        facts="; ".join(f"{each.label}: {number(each.quality)}, {number(each.disparity)}" for each in contenders),
        large=True,
    )
