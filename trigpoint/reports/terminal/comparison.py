"""What `compare` prints."""

from collections.abc import Iterator

from rich.console import RenderableType

from trigpoint.core.measurement import Measurement
from trigpoint.core.wording import group_words, interval_words
from trigpoint.reports.comparison import Comparison
from trigpoint.reports.console import plain, table
from trigpoint.views.judged import figure_words


def _figure(figure: Measurement | None) -> str:
    if figure is None or figure.value is None:
        return figure_words(figure) if figure else "not measured"
    return f"{figure_words(figure)} ({interval_words(figure.ci)}) {group_words(figure.group)}".rstrip()


def render_comparison(comparison: Comparison) -> Iterator[RenderableType]:
    yield plain(f"{comparison.answer}.", "bold")
    yield table(
        ["model", "record", comparison.quality.words, comparison.disparity.words, "standing"],
        (
            [each.label, each.record.id[:12], _figure(each.quality), _figure(each.disparity), each.standing]
            for each in comparison.entrants
        ),
    )
    yield from comparison.notes
