"""Markdown for a pull request, a job summary or a notification: the decision first, and never long."""

from collections.abc import Iterable, Sequence

from trigpoint.core.decision import STRONGEST_FIRST, RuleResult
from trigpoint.core.record import Record
from trigpoint.core.wording import number, plural, subject_words
from trigpoint.evidence.exports.text import markdown
from trigpoint.evidence.rows import Matrix
from trigpoint.evidence.wording import VERDICTS, rule_words, worst_first

ROWS = 20
SENTENCE, CELL = 600, 200
"""A list is cut at ROWS, and a text at so many characters, since a forge refuses a long comment whole."""
_VERDICT_ORDER = ("breach", "no-evidence", "waived", "inconclusive", "pass")


def summary_of(record: Record) -> str:
    return "\n\n".join(_sections(record)) + "\n"


def markdown_report(record: Record, matrices: Sequence[Matrix]) -> bytes:
    return ("\n\n".join([*_sections(record), *_evidence(matrices)]) + "\n").encode()


def _sections(record: Record) -> list[str]:
    gate = record.gate
    waived = sum(rule.verdict == "waived" for rule in gate.rules)
    headline = [gate.decision, f"{plural(gate.undecided, 'group')} undecided" if gate.undecided else ""]
    headline.append(f"{plural(waived, 'rule')} waived" if waived else "")
    about = f"Model **{_text(record.model.id.strip())}**, revision {_text(record.model.revision)}"
    about += (
        f"{' (a candidate)' if record.candidate else ''}, window {_text(record.window)}, record `{record.id[:12]}`. "
    )
    if record.diff:
        about += f"Since the baseline {_text(record.diff.baseline[:12])}, "
        about += f"changed: {', '.join(record.diff.changed)}." if record.diff.changed else "no pin changed."
    else:
        about += "It was run as the baseline." if record.as_baseline else "There is no baseline to compare with."
    parts = [f"## Trigpoint: {', '.join(filter(None, headline))}", about, *_findings(record)]
    rules = sorted(gate.rules, key=lambda rule: _VERDICT_ORDER.index(rule.verdict))
    parts += _table("Rules", ["verdict", "check", "rule", "measured", "action"], map(_rule_cells, rules))
    if not rules:
        parts.append("No rule was judged.")
    return [*parts, *_worse(record), *_checks(record)]


def _text(text: str, limit: int = SENTENCE) -> str:
    kept = text[:limit]
    while len(markdown(kept)) > limit:
        kept = kept[: len(kept) * 9 // 10]
    return markdown(kept) + ("" if kept == text else "…")


def _rest(count: int) -> list[str]:
    return [f"And {count - ROWS:,} more."] if count > ROWS else []


def _table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    cells = list(rows)
    lines = [headers, ["---"] * len(headers), *([_text(cell, CELL) for cell in row] for row in cells[:ROWS])]
    return [f"### {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines), *_rest(len(cells))] if cells else []


def _findings(record: Record) -> list[str]:
    checks = sorted(record.checks.items())
    found = [
        ("incomplete", f'The check "{name}" failed: {each.error}') for name, each in checks if each.status == "failed"
    ]
    found += [(notice.raised or "reviewed", notice.message) for notice in record.gate.notices]
    for rule in (rule for rule in record.gate.rules if rule.check not in record.gate.failed):
        for finding in (each for each in worst_first(rule) if each.verdict != "pass"):
            quiet = VERDICTS.get(finding.verdict, "not judged")
            lifted = "waived" if rule.verdict == "waived" else "reviewed" if rule.approval else quiet
            found.append(((finding.raised if rule.raised else None) or lifted, finding.message))
    order: dict[str, int] = {decision: rank for rank, decision in enumerate(STRONGEST_FIRST)}
    found.sort(key=lambda item: order.get(item[0], len(order)))
    lines = [f"- **{label}**: {_text(message)}" for label, message in found[:ROWS]]
    return ["\n".join(lines), *_rest(len(found))] if found else []


def _rule_cells(rule: RuleResult) -> list[str]:
    findings = worst_first(rule)
    telling = [each for each in findings if each.verdict == findings[0].verdict]
    moves = [each.delta for each in telling if each.bound == "max_regression" and each.delta is not None]
    values = [each.value for each in telling if each.value is not None]
    ends = dict.fromkeys(number(pick(moves or values), signed=bool(moves)) for pick in (min, max) if moves or values)
    return [VERDICTS[rule.verdict], rule.check, rule_words(rule), " to ".join(ends) or "nothing", rule.action]


def _worse(record: Record) -> list[str]:
    worse = [change for change in record.diff.metrics if change.change == "worse"] if record.diff else []
    rows = [
        [each.check, subject_words(each.metric, each.by, each.group, each.of), number(each.old), number(each.new)]
        for each in sorted(worse, key=lambda change: 1.0 if change.p is None else change.p)
    ]
    return _table("Worse than the baseline, beyond noise", ["check", "metric", "baseline", "now"], rows)


def _checks(record: Record) -> list[str]:
    rows = []
    for name, check in sorted(record.checks.items()):
        own = [each for each in record.measurements if each.check == name and each.kind != "count"]
        leading = sorted(own, key=lambda each: (bool(each.by), each.better is None))[:3]
        figures = [
            f"{subject_words(each.metric, each.by, each.group, each.of)} {number(each.value)}" for each in leading
        ]
        warnings = ", ".join(dict.fromkeys(warning.code for warning in check.warnings))
        status = check.status + (f"; warns of {warnings}" if warnings else "")
        tool = f"{check.tool} {check.version}" + (f": {check.conditions}" if check.conditions else "")
        rows.append([name, tool, status, "; ".join(figures)])
    return _table("Checks", ["check", "tool", "status", "figures"], rows)


def _evidence(matrices: Sequence[Matrix]) -> list[str]:
    lines = []
    for matrix in matrices:
        line = f"- **{_text(matrix.title.strip())}**: {_text(matrix.summary)}"
        for status in ("evidenced", "failing"):
            ids = ", ".join(row.id for row in matrix.controls if row.status == status)
            line += f" {status.capitalize()}: {_text(ids)}." if ids else ""
        lines.append(line)
    disclaimers = dict.fromkeys(matrix.disclaimer for matrix in matrices)
    return ["### Standards", "\n".join(lines), *disclaimers] if matrices else []
