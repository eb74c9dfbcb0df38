"""A decision on the terminal: the answer first, then the findings worst first, on one screen."""

import math
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rich.console import RenderableType
from rich.text import Text

from trigpoint.core.comparison import Diff
from trigpoint.core.decision import STRONGEST_FIRST, Finding, Gate, RuleResult
from trigpoint.core.record import Record
from trigpoint.core.wording import listed, plural
from trigpoint.evidence.wording import warning_codes
from trigpoint.registry.interface import Reader
from trigpoint.reports.console import HEADING_STYLES, STYLES, plain
from trigpoint.reports.wording import QUIET_LABELS, check_prefix
from trigpoint.views.drift import moved_inputs
from trigpoint.views.handing_on import handed_on
from trigpoint.views.harms import harms_of
from trigpoint.views.heading import heading_of, headline
from trigpoint.views.judged import count_raised, flagged_moves, worst_first
from trigpoint.views.next_steps import next_steps

_FINDING_LINES = 12
_SHORT_NOTICE_LINES = 3
_MEANINGS = {
    "block-release": "do not release",
    "incomplete": "a check failed, so there is no answer",
    "open-review": "someone must review this before release",
    "investigate": "go ahead, and look into the findings",
    "undecided": "nothing holds the release, and nothing shows that it meets its rules",
    "not judged": "the model was measured, but no rule was applied",
}
_VERDICTS = {"pass": "passed", "breach": "breached", "inconclusive": "undecided", "no-evidence": "without evidence"}


@dataclass(frozen=True)
class _Item:
    label: str
    text: str
    rank: float = -1
    """Its place among its rule's findings, so that each rule's worst comes before any rule's second worst."""
    notice: str | None = None
    """The id of the notice, if it is one. Its text does not have it."""

    @property
    def is_a_rules_alarm(self) -> bool:
        return self.rank == 0 and self.label in STRONGEST_FIRST[:-1]

    @property
    def order(self) -> tuple[int, float]:
        labels = [*STRONGEST_FIRST[:-1], "lifted", "undecided", "not judged", "pass"]
        return labels.index(self.label), self.rank


def render_gate(record: Record, gate: Gate, *, everything: bool = False) -> list[RenderableType]:
    """`gate` is the record's decision then or today. Without `everything`, the findings are cut to fit a screen."""
    heading = heading_of(gate)
    meaning = f": {_MEANINGS[heading]}" if heading in _MEANINGS else ""
    kind = " (candidate)" if record.candidate else ""
    parts: list[RenderableType] = [
        plain(headline(gate), HEADING_STYLES[heading]) + plain(meaning),
        f"{record.model.id} {record.model.revision}{kind}, window {record.window}, record {record.id[:12]}",
    ]
    items = sorted(_items(record, gate, everything), key=lambda item: item.order)
    shown = items if everything else _on_one_screen(items)
    if shown:
        parts += ["", *(_line(item) for item in shown)]
    show_all = f"trigpoint show {record.id[:12]} --all"
    if rest := Counter(item.label for item in items) - Counter(item.label for item in shown):
        counts = ", ".join(f"{count} {label}" for label, count in rest.items())
        parts.append(plain(f"and {rest.total()} more ({counts}): {show_all}", "dim"))
    elif shown != items:
        parts.append(plain(f"in full: {show_all}", "dim"))
    if harms := harms_of(record, gate):
        parts += ["", *_rows("Harmed", map(str, harms))]
    parts += ["", *_summary(record, gate)]
    if steps := next_steps(record, gate):
        parts += ["", *_rows("Next", (f"{step.aim}: {step.command}" for step in steps))]
    return parts


def handed_on_text(record: Record, reader: Reader | None = None) -> str:
    """The same view as plain text, for a notification or Prefect. `reader` is as for `handed_on`."""
    shown = handed_on(record, reader)
    return "\n".join(map(str, render_gate(shown, shown.gate)))


def _line(item: _Item) -> Text:
    text = f"{item.text} [{item.notice}]" if item.notice else item.text
    return plain(f"{item.label:<13}", STYLES.get(item.label, "dim")) + plain(f" {text}")


def _on_one_screen(items: list[_Item]) -> list[_Item]:
    """Notices come first, but are shortened to make room for the rules' alarms. The worst of those is always shown."""
    width = shutil.get_terminal_size().columns
    shown = _fitting(items, width, _FINDING_LINES)
    alarms = [item for item in items if item.is_a_rules_alarm]
    if not alarms or alarms[-1] in shown:
        return shown
    shortened = [_shortened(item, width) for item in items]
    with_short_notices = _fitting(shortened, width, _FINDING_LINES)
    if alarms[0] not in with_short_notices:
        return [*_fitting(shortened, width, _FINDING_LINES - _height(alarms[0], width)), alarms[0]]
    gains_an_alarm = any(item.is_a_rules_alarm for item in with_short_notices[len(shown) :])
    return with_short_notices if gains_an_alarm else shown


def _shortened(item: _Item, width: int) -> _Item:
    if not item.notice or _height(item, width) <= _SHORT_NOTICE_LINES:
        return item
    room = _SHORT_NOTICE_LINES * width - len(_line(replace(item, text="")))
    return replace(item, text=textwrap.shorten(item.text, max(room, 40), placeholder=" ..."))


def _height(item: _Item, width: int) -> int:
    return math.ceil(len(_line(item)) / width)


def _fitting(items: list[_Item], width: int, lines: int) -> list[_Item]:
    used = 0
    for count, item in enumerate(items):
        used += _height(item, width)
        if used > lines and count:
            return items[:count]
    return items


def _items(record: Record, gate: Gate, everything: bool) -> Iterator[_Item]:
    for name in gate.failed:
        yield _Item("incomplete", f"The check {name} failed: {record.checks[name].error}")
    for notice in gate.notices:
        yield _Item(notice.raised or "lifted", f"{notice.message} {notice.approval or ''}".strip(), notice=notice.id)
    for rule in gate.rules:
        place = check_prefix(rule.check, several=len(record.checks) > 1)
        origin = ", from the baseline" if rule.origin == "baseline" else ""
        if rule.approval:
            yield _Item(rule.raised or "lifted", f"{rule.approval} [rule {rule.id}]", rank=math.inf)
        for rank, finding in enumerate(worst_first(rule, record.measurements)):
            label = _label(rule, finding)
            if label != "pass" or everything:
                yield _Item(label, f"{place}{finding.message} [rule {rule.id}{origin}]", rank)


def _label(rule: RuleResult, finding: Finding) -> str:
    if finding.raised:
        return finding.raised if rule.raised else "lifted"
    return "pass" if finding.verdict == "pass" else QUIET_LABELS.get(finding.verdict, "not judged")


def _diff_words(record: Record, diff: Diff) -> str:
    flagged = flagged_moves(record, diff)
    counts = Counter("flagged by a rule" if move.key in flagged else move.change for move in diff.metrics)
    notable = ("worse", "flagged by a rule", "better", "shifted", "incomparable")
    words = f"record {diff.baseline[:12]}; {', '.join(diff.changed) or 'nothing'} changed"
    if moved := [f"{counts[change]:,} {change}" for change in notable if counts[change]]:
        return f"{words}; figures: {', '.join(moved)}"
    if (counts["noise"] or counts["unchanged"]) and not count_raised(record.gate):
        return f"{words}; no figure moved beyond noise"
    return words


def _row(label: str, text: str) -> Text:
    return plain(f"{label:<13}", "bold") + plain(f" {text}")


def _rows(label: str, texts: Iterable[str]) -> list[Text]:
    return [_row("" if place else label, text) for place, text in enumerate(texts)]


def _summary(record: Record, gate: Gate) -> Iterator[Text]:
    verdicts = Counter(_VERDICTS.get(rule.verdict, rule.verdict) for rule in gate.rules)
    rules = [f"{count} {verdict}" for verdict, count in verdicts.items()]
    if gate.skipped:
        rules.append(f"{len(gate.skipped)} to be judged from the next run on")
    yield _row("Rules", ", ".join(rules) or "none, so nothing was judged. Add some under policy.")
    if record.inherited:
        yield _row("Extends", record.inherited.words)
    if record.wildcards:
        from trigpoint.gate.inheritance import unmatched_in  # slow to load

        yield from (_row("Unmatched", words) for words in unmatched_in(record))
    for label, diff in (("Baseline", record.diff), ("Same rows", record.challenge)):
        if diff:
            yield _row(label, _diff_words(record, diff))
    if moved := moved_inputs(record):
        yield _row("Inputs moved", listed([each.words for each in moved], 3))
    if not record.diff and not record.as_baseline:
        yield _row("Baseline", f"none yet. Accept this one: trigpoint baseline {record.id[:12]} --reason TEXT")
    if resumed := [name for name, check in record.checks.items() if check.resumed_from]:
        yield _row("Resumed", f"{', '.join(resumed)}: taken from an interrupted run with the same pins")
    if record.supersedes:
        yield _row("Supersedes", f"record {record.supersedes.record[:12]}: {record.supersedes.reason}")
    tools = ", ".join(f"{tool} {version}" for tool, version in record.tools.items())
    yield _row("Measured", f"{plural(len(record.measurements), 'figure')} with {tools}")
    if codes := warning_codes(warning for check in record.checks.values() for warning in check.warnings):
        yield _row("Warnings", f"{', '.join(codes)} (trigpoint show)")
