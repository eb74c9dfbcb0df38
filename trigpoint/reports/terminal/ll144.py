"""The tables of Local Law 144, as the rule's own examples lay them out."""

from collections.abc import Iterator

from rich.console import RenderableType

from trigpoint.core.ll144 import FOUR_FIFTHS, BiasAudit, Category, CategoryTable
from trigpoint.core.wording import number_against
from trigpoint.reports.console import plain, table

_HEADS = {"sex": ["Sex"], "race/ethnicity": ["Race/ethnicity"], "intersectional": ["Sex", "Race/ethnicity"]}


def render_ll144(audit: BiasAudit, *, date: str, source: str) -> Iterator[RenderableType]:
    """`source` stands in when the plan gave none."""
    yield plain("Local Law 144 bias audit tables", "bold")
    yield f"Date: {date}. Source of the data: {audit.source or source}"
    if audit.median is not None:
        yield f"Median score of the whole sample: {audit.median:g}"
        if audit.below_median:
            yield "A low score is the favourable one, so the scoring rate counts those below the median."
    if audit.counted_as_unknown:
        yield f"Counted as unknown: {'; '.join(audit.counted_as_unknown)}"
    for each in audit.tables:
        yield ""
        yield from _table(each, audit.counted(each))
    yield ""
    if any(row.excluded for each in audit.tables for row in each.rows):
        yield f"Excluded: under 2% of the data, and left out of the impact ratios. Justification: {audit.exclusion}"
    yield "The rule sets no passing ratio. These tables are a bias audit only if an independent auditor conducts it."


def _table(each: CategoryTable, counted: str) -> Iterator[RenderableType]:
    classification = "" if each.classification is None else f", class {each.classification}"
    yield plain(f"{each.kind.capitalize()} rates: {each.categories} categories{classification}", "bold")
    numbers = ["Applicants", counted, f"{each.kind.capitalize()} rate", "Impact ratio"]
    rows = [[*row.group, f"{row.applicants:,}", f"{row.count:,}", f"{row.rate:.1%}", _ratio(row)] for row in each.rows]
    yield table([*_HEADS[each.categories], *numbers], rows, right=numbers)
    if each.reason:
        yield f"The impact ratios are undefined: {each.reason}."
    yield f"People of unknown category, not in this table: {each.unknown:,}"


def _ratio(row: Category) -> str:
    return "excluded" if row.excluded else number_against(row.impact_ratio, FOUR_FIFTHS)
