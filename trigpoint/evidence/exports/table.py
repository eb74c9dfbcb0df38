"""CSV: one row for each measurement, and one for each check that failed."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence

from trigpoint.core.decision import WORST_FIRST
from trigpoint.core.measurement import Key, Measurement
from trigpoint.evidence.exports.text import group_label, of_label, one_line
from trigpoint.views.handing_on import HandedOn
from trigpoint.views.judged import AS_JUDGED, as_judged, retaken

COLUMNS = (
    *("record", "model", "revision", "window", "check", "tool", "tool_version", "status"),
    *("metric", "by", "group", "of", "value", "n", "ci_low", "ci_high", "reason"),
    *("baseline_value", "delta", "change", "verdict", "origin"),
)
_NEEDS_APOSTROPHE = ("=", "+", "-", "@", "'", "\uff1d", "\uff0b", "\uff0d", "\uff20")
Cells = dict[str, str | float | None]


def table(record: HandedOn) -> bytes:
    return as_csv(COLUMNS, _rows(record))


def as_csv(columns: Sequence[str], rows: Iterable[Cells], multiline: Collection[str] = ()) -> bytes:
    """Only the columns named in `multiline` keep their line breaks."""
    stream = io.StringIO()
    # All text is quoted, so that a spreadsheet set to semicolons finds no second cell inside one.
    writer = csv.DictWriter(stream, columns, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _as_text(cell, keeps_lines=name in multiline) for name, cell in row.items()})
    return stream.getvalue().encode()


def _as_text(cell: str | float | None, *, keeps_lines: bool) -> str | float | None:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = "\n".join(map(one_line, cell.split("\n"))) if keeps_lines else one_line(cell)
    return f"'{text}" if text.lstrip().startswith(_NEEDS_APOSTROPHE) else text


def _rows(record: HandedOn) -> Iterator[Cells]:
    changes = {change.key: change for change in record.diff.metrics} if record.diff else {}
    verdicts = _verdicts(record)
    figures = as_judged(record.measurements, record.gate.rules)
    reduced = retaken(record.measurements, record.gate.rules)
    for name, check in sorted(record.checks.items()):
        about: Cells = {"record": record.id, "model": record.model.id, "revision": record.model.revision}
        about |= {"window": record.window, "check": name, "tool": check.tool, "tool_version": check.version}
        about |= {"status": check.status, "origin": record.origin}
        if check.status == "failed":
            yield about | {"reason": check.error}
        for each in (each for each in figures if each.check == name):
            low, high = each.ci or (None, None)
            row = about | {"metric": each.metric, "by": group_label(each.by), "group": group_label(each.group)}
            row |= {"of": of_label(each.of), "value": each.value, "n": each.n, "ci_low": low, "ci_high": high}
            row |= {"reason": each.reason, "verdict": verdicts.get(each.key)}
            if each.key in reduced:
                row |= {"reason": AS_JUDGED} | _judged_change(record, each)
            elif change := changes.get(each.key):
                row |= {"baseline_value": change.old, "delta": change.delta, "change": change.change}
            yield row


def _judged_change(record: HandedOn, figure: Measurement) -> Cells:
    """The diff compares the figure over all groups, so only a regression rule has the change of this one."""
    for rule in record.gate.rules:
        for finding in rule.findings:
            if finding.delta is not None and (rule.key_of(finding), finding.value) == (figure.key, figure.value):
                return {"baseline_value": finding.old, "delta": finding.delta}
    return {}


def _verdicts(record: HandedOn) -> dict[Key, str]:
    """The worst finding on each measurement. A waiver lifts the action, not the breach."""
    best_first = ("not-judged", *reversed(WORST_FIRST))
    found = [(rule, finding) for rule in record.gate.rules for finding in rule.findings]
    found.sort(key=lambda pair: best_first.index(pair[1].verdict))
    return {rule.key_of(finding): finding.verdict for rule, finding in found}
