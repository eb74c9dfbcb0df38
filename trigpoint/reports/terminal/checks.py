"""A record's checks and figures on the terminal."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import RenderableType

from trigpoint.core.decision import RuleResult
from trigpoint.core.measurement import Measurement
from trigpoint.core.record import CheckRecord, Record
from trigpoint.core.wording import group_words, interval_words, qualifiers
from trigpoint.evidence.wording import HOLDS
from trigpoint.reports.console import plain, table
from trigpoint.reports.coverage import loss_lines
from trigpoint.views.judged import AS_JUDGED, as_judged, figure_words, retaken

_COLUMNS = 6
_ROWS = 10
_OVERALL = 8


def render_checks(record: Record, everything: bool) -> Iterator[RenderableType]:
    """Each check's main figures or, with `everything`, all of them and its pins."""
    rules = record.gate.rules
    for name, check in record.checks.items():
        yield ""
        yield plain(f"{name}: {check.tool} {check.version}, {check.status}", "bold")
        if check.conditions:
            yield f"Conditions: {check.conditions}."
        if check.rationale:
            yield f"Rationale: {check.rationale.strip()}"
        for warning in check.warnings:
            holds = f", {HOLDS}" if warning.undermines else ""
            yield plain(f"Warning ({warning.code}{holds}): {warning.message}", "yellow")
        yield from render_losses(check, everything=everything)
        measured = [each for each in record.measurements if each.check == name]
        measurements = as_judged(measured, rules)
        if everything:
            yield from _pins(check)
            yield from ("", _listing(measurements, rules))
        elif measurements:
            ruled = [rule.metric for rule in record.policy if rule.check == name]
            yield from _main_figures(measurements, ruled, rules)
        for metric in dict.fromkeys(key.metric for key in retaken(measured, rules)):
            yield plain(f"{metric} is shown {AS_JUDGED}.", "dim")
    yield ""
    yield f"Run by {record.trigger.actor} ({record.trigger.via}, {record.trigger.engine}) at {record.created_at}."
    if not everything:
        yield "--all lists every finding, pin and figure, with its interval."


def render_losses(check: CheckRecord, *, everything: bool = False) -> Iterator[RenderableType]:
    """The items that did not reach the check's figures, if there are any."""
    if lines := loss_lines(check.coverage, everything=everything):
        yield plain("Left out of the figures:", "yellow")
        yield from (f"  {line}" for line in lines)


def _pins(check: CheckRecord) -> Iterator[str]:
    for role, pins in check.pins.by_role().items():
        yield from (f"{role} {pin}: {json.dumps(value)}" for pin, value in pins.items())
    yield f"method: version {check.pins.method.version}"
    yield from (f"file {path}: {digest}" for path, digest in check.files.items())
    if check.fingerprint:
        yield f"fingerprint ({check.fingerprint.method}): {check.fingerprint.digest}"
    yield from (f"artifact {name}: {artifact.sha256}" for name, artifact in check.artifacts.items())


def _value(figure: Measurement, rules: Sequence[RuleResult]) -> str:
    return f"{figure.n:,}" if figure.kind == "count" else figure_words(figure, rules)


def _listing(measurements: Sequence[Measurement], rules: Sequence[RuleResult]) -> RenderableType:
    rows = []
    for figure in measurements:
        metric = figure.metric + qualifiers(figure.of)
        interval = "" if figure.kind == "count" else figure.reason or interval_words(figure.ci)
        size = "" if figure.n is None else f"{figure.n:,}"
        rows.append((metric, ", ".join(figure.by), group_words(figure.group), _value(figure, rules), interval, size))
    return table(["metric", "by", "group", "value", "95% interval", "n"], rows, right=["value", "n"])


def _table_of(figure: Measurement) -> tuple[bool, int, tuple[str, ...]]:
    """Perturbations have other metrics than the rest, and so a table of their own."""
    return "perturbation" in figure.of, len(figure.by), figure.by


def _main_figures(
    measurements: Sequence[Measurement], ruled: list[str], rules: Sequence[RuleResult]
) -> Iterator[RenderableType]:
    """The overall figures, then a table of groups for each split. The metrics with a rule come first."""
    ordered = sorted(measurements, key=lambda each: (each.metric not in ruled, each.kind == "function"))
    overall = [each for each in ordered if not each.by][:_OVERALL]
    by_task = [each for each in ordered if each.by]
    has_totals = {each.metric for each in by_task} & {each.metric for each in ordered if not each.by}
    if not has_totals and len(by_task) <= _ROWS:  # a benchmark's scores have no overall figure, and are few
        yield from ("", _listing([*by_task, *overall], rules))
        return
    overall += [each for each in ordered if each.by and not each.group and each.metric in ruled]
    if overall:
        yield from ("", _listing(overall, rules))
    grouped = sorted((each for each in ordered if each.group), key=_table_of)
    for (_, _, by), members in groupby(grouped, key=_table_of):
        cells: dict[str, dict[str, str]] = {}
        for each in members:
            cells.setdefault(group_words(each.group) + qualifiers(each.of), {})[each.metric] = _value(each, rules)
        metrics = list(dict.fromkeys(metric for row in cells.values() for metric in row))[:_COLUMNS]
        metrics.sort(key=lambda metric: metric != "count")
        rows = [[group, *(row.get(metric, "") for metric in metrics)] for group, row in cells.items()]
        yield from ("", table([", ".join(by), *metrics], rows[:_ROWS], right=metrics))
        if len(rows) > _ROWS:
            yield plain(f"and {len(rows) - _ROWS:,} more groups", "dim")
