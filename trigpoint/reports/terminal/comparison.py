"""What `compare` prints."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from trigpoint.core.measurement import Measurement
from trigpoint.core.wording import group_words, interval_words
from trigpoint.reports.comparison import Comparison, Entrant
from trigpoint.reports.console import HEADING_STYLES, plain, table
from trigpoint.views.judged import figure_words


def _figure(figure: Measurement | None) -> str:
    if figure is None or figure.value is None:
        return figure_words(figure) if figure else "not measured"
    return f"{figure_words(figure)} ({interval_words(figure.ci)}) {group_words(figure.group)}".rstrip()


def render_comparison(comparison: Comparison) -> Iterator[RenderableType]:
    yield plain(f"{comparison.answer}.", "bold")
    yield from comparison.advice
    yield ""
    headers = ["model", "record", "today", comparison.quality.words, comparison.disparity.words, "by these two"]
    yield table(headers, map(_cells, comparison.entrants))
    yield from (f"{each.label}: {words}" for each in comparison.entrants for words in each.today.approvals)
    for each in comparison.entrants:
        if each.moves:
            yield ""
            yield plain(f"{each.label} against {comparison.yardstick.label}, by more than chance", "bold")
            for label, (first, *rest) in each.moves.lines():
                yield plain(f"  {label:<7}{first}")
                yield from (plain(f"  {'':<7}{words}") for words in rest)
    yield from comparison.notes


def _cells(entrant: Entrant) -> list[str | Text]:
    today = plain(entrant.today.badge.word, HEADING_STYLES[entrant.today.badge.standing])
    figures = [_figure(entrant.quality), _figure(entrant.disparity)]
    return [entrant.label, entrant.record.id[:12], today, *figures, entrant.standing]
