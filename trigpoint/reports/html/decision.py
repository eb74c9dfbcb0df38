"""The top of a report: the decision, and why, in plain words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from trigpoint.core.decision import STRONGEST_FIRST, Finding, Gate, RuleResult
from trigpoint.core.policy import AGAINST_BASELINE
from trigpoint.core.wording import WITHHELD, group_words, listed, number, number_against, plural, qualifiers
from trigpoint.evidence.wording import VERDICTS
from trigpoint.gate.release import Answer
from trigpoint.reports.wording import QUIET_LABELS
from trigpoint.views.handing_on import HandedOn
from trigpoint.views.harms import Harm, harms_of
from trigpoint.views.heading import Heading, badge_of, heading_of, is_outranked
from trigpoint.views.judged import change_words, judged_worst_first, worst_first
from trigpoint.views.next_steps import NextStep, next_steps

_ANSWERS: dict[Heading, str] = {
    "block-release": "Do not release",
    "incomplete": "No answer: a check failed",
    "open-review": "Review before release",
    "investigate": "Go ahead, and look into the findings",
    "pass": "Go ahead",
    "undecided": "Undecided: no rule passed or failed",
    "not judged": "Measured, but not judged",
}
_LISTED_SINGLY = 3
_NAMED = 8
_ORDER = (*STRONGEST_FIRST, "waived", "reviewed", "undecided", "without evidence", "not judged")


@dataclass(frozen=True)
class Reason:
    label: str
    """The action that it raises, or why it raises none."""
    message: str
    source: str = ""


@dataclass(frozen=True)
class DecisionSummary:
    record: HandedOn
    gate: Gate
    words: str
    tally: str
    is_outranked: bool = False
    """Whether it would go ahead, but something else keeps its revision from shipping."""

    @cached_property
    def reasons(self) -> list[Reason]:
        return sorted(_reasons(self.record, self.gate), key=lambda reason: _ORDER.index(reason.label))

    @cached_property
    def harms(self) -> list[Harm]:
        return harms_of(self.record, self.gate)

    @cached_property
    def steps(self) -> list[NextStep]:
        return next_steps(self.record, self.gate)

    @property
    def heading(self) -> Heading:
        return heading_of(self.gate)

    @property
    def findings_in_view(self) -> int:
        """The rest are folded away, so that the first screen has room for the harms and the steps."""
        return 2 if self.harms else 4

    @property
    def standing(self) -> str:
        """The word whose sign and colour it takes."""
        return "undecided" if self.is_outranked else badge_of(self.gate).standing


def summarise(record: HandedOn, gate: Gate, release: Answer | None = None) -> DecisionSummary:
    """`gate` is the record's decision, as it was taken then or as it stands today. `release` is its revision's."""
    if is_outranked(record, gate, release):
        return DecisionSummary(record, gate, "Its revision may not ship", _tally(gate), is_outranked=True)
    heading = heading_of(gate)
    words = _ANSWERS[heading]
    if heading == "pass" and gate.undecided:
        words += f", with {plural(gate.undecided, 'group')} undecided"
    return DecisionSummary(record, gate, words, _tally(gate))


def found_words(rule: RuleResult, record: HandedOn) -> str:
    """The worst of the figures that a rule judged, in a few words."""
    judged = judged_worst_first(rule, record.measurements)
    if not judged:
        return "Nothing to judge"
    worst, *others = judged
    regression = worst.bound == "max_regression"
    if regression and worst.delta is not None:
        words = f"{number(worst.old)} → {number(worst.value)} ({change_words(rule, worst.delta)})"
    elif worst.new_failures is not None:
        words = plural(worst.new_failures, "new failure")
    elif worst.message.endswith(f"{WITHHELD}."):
        words = "withheld"
    elif worst.bound in AGAINST_BASELINE or worst.value is None:
        words = "nothing to judge"
    else:
        words = number_against(worst.value, rule.floor, rule.ceiling)
    if worst.group:
        words = f"{group_words(worst.group)}: {words}"
    if others:
        words += f", the worst of {len(judged):,}"
    return words


def _tally(gate: Gate) -> str:
    verdicts = Counter[str](rule.verdict for rule in gate.rules)
    counts = [f"{verdicts[verdict]:,} {words}" for verdict, words in VERDICTS.items() if verdict in verdicts]
    sentences = ["No rule was judged."]
    if counts:
        sentences = [f"Of {plural(len(gate.rules), 'rule')}: {listed(counts)}."]
    if gate.skipped:
        sentences.append(f"{plural(len(gate.skipped), 'regression rule')} will be judged from the next run on.")
    if gate.undecided:
        sentences.append(f"There is too little data to decide {plural(gate.undecided, 'group')}, which is no pass.")
    return " ".join(sentences)


def _reasons(record: HandedOn, gate: Gate) -> Iterator[Reason]:
    for name in gate.failed:
        yield Reason("incomplete", f"The check {name} failed, and is evidence of nothing: {record.checks[name].error}")
    for notice in gate.notices:
        yield Reason(notice.raised or "reviewed", f"{notice.message} {notice.approval or ''}", f"notice {notice.id}")
    for rule in gate.rules:
        source = f"{rule.check}, rule {rule.id}"
        if rule.origin == "baseline":
            source += ", kept from the baseline"
        lifted = "waived" if rule.verdict == "waived" else "reviewed"
        if rule.approval:
            yield Reason(rule.raised or lifted, rule.approval, source)
        quiet: dict[str, list[Finding]] = {}
        for finding in worst_first(rule, record.measurements):
            if finding.raised:
                action = finding.raised if rule.raised else lifted
                yield Reason(action, finding.message, source)
            elif finding.verdict != "pass":
                quiet.setdefault(QUIET_LABELS.get(finding.verdict, "without evidence"), []).append(finding)
        for label, findings in quiet.items():
            yield from (Reason(label, message, source) for message in _briefly(label, findings))


def _briefly(label: str, findings: list[Finding]) -> list[str]:
    """Many findings that raise nothing are told as one, so that they do not bury those that do."""
    if len(findings) <= _LISTED_SINGLY:
        return [finding.message for finding in findings]
    first, *others = findings
    names = dict.fromkeys((group_words(each.group) or "overall") + qualifiers(each.of) for each in others)
    return [f"{first.message} Also {label}: {listed(list(names), _NAMED)}."]
