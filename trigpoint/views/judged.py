"""A record's figures as its gate judged them, so that no page gives a rule another figure or tells another story.

A rule with `min_n` takes a ratio or a gap without the small groups. Its findings hold that figure, and the record's
measurements hold the one over all groups.
"""

import math
from collections.abc import Iterable, Sequence

from trigpoint.core.comparison import Diff, MetricChange
from trigpoint.core.decision import WORST_FIRST, Finding, Gate, RuleResult
from trigpoint.core.ll144 import FOUR_FIFTHS
from trigpoint.core.measurement import Key, Measurement, Subject
from trigpoint.core.record import Record
from trigpoint.core.wording import WITHHELD, number_against
from trigpoint.stats.direction import direction, worsened_by

AS_JUDGED = "as the gate judged it, without the groups that are too small"
_PARITY_BAND = (FOUR_FIFTHS, 1 / FOUR_FIFTHS)


def rule_covers(rule: RuleResult, subject: Subject) -> bool:
    """Whether the rule judges this figure."""
    same = (rule.check, rule.metric, set(rule.by)) == (subject.check, subject.metric, set(subject.by))
    return same and rule.group in ((), subject.group) and subject.is_selected_by(rule.of)


def is_withheld(part: Measurement | Finding | MetricChange) -> bool:
    """Whether its figure was taken out when the record was handed on."""
    if isinstance(part, Finding):
        return part.value is None and part.message.endswith(f"{WITHHELD}.")
    if isinstance(part, MetricChange):
        return part.method == WITHHELD
    return part.reason == WITHHELD


def bounds_beside(subject: Subject, rules: Iterable[RuleResult] = ()) -> tuple[float, ...]:
    """What a reader holds the figure against: its rules' floors and ceilings and, for a ratio, four fifths."""
    ends = [end for rule in rules if rule_covers(rule, subject) for end in (rule.floor, rule.ceiling)]
    if subject.metric.endswith(("_ratio", "disparate_impact")):
        ends += _PARITY_BAND
    return tuple(dict.fromkeys(end for end in ends if end is not None))


def figure_words(figure: Measurement, rules: Iterable[RuleResult] = ()) -> str:
    """Its value, never rounded onto or across one of its bounds."""
    if is_withheld(figure):
        return "withheld"
    return number_against(figure.value, *bounds_beside(figure, rules))


def change_words(rule: RuleResult, delta: float | None) -> str:
    """A change, never rounded onto or across the rule's tolerance."""
    tolerance = rule.max_regression or 0.0
    return number_against(delta, -tolerance, tolerance, signed=True)


def past_bound(rule: RuleResult, finding: Finding, figure: Measurement | None) -> float:
    """How far a finding is past its bound; negative within it. `figure` tells which way is worse."""
    if is_withheld(finding):
        return -math.inf
    if finding.value is None:
        return math.inf
    if finding.bound == "floor":
        return (rule.floor or 0.0) - finding.value
    if finding.bound == "ceiling":
        return finding.value - (rule.ceiling or 0.0)
    if finding.bound == "max_new_failures":
        return (finding.new_failures or 0) - (rule.max_new_failures or 0)
    worsening = abs(finding.delta or 0.0)
    if figure is not None and finding.old is not None:
        worsening = worsened_by(finding.old, finding.value, direction(figure))
    return worsening - (rule.max_regression or 0.0)


def judged_worst_first(rule: RuleResult, measurements: Iterable[Measurement]) -> list[Finding]:
    """The rule's findings without those on groups that it did not judge."""
    figures = {each.key: each for each in measurements if rule_covers(rule, each)}

    def order(finding: Finding) -> tuple[int, bool, float]:
        excess = past_bound(rule, finding, figures.get(rule.key_of(finding)))
        return WORST_FIRST.index(finding.verdict), finding.raised is None, -excess

    return sorted((finding for finding in rule.findings if finding.verdict != "not-judged"), key=order)


def worst_first(rule: RuleResult, measurements: Iterable[Measurement]) -> list[Finding]:
    """All the rule's findings: those that it judged, and then the others."""
    return judged_worst_first(rule, measurements) + [each for each in rule.findings if each.verdict == "not-judged"]


def left_unjudged(rules: Iterable[RuleResult]) -> set[Key]:
    """The figures that a rule left out as too small, and that no other rule judged."""
    found = [(rule.key_of(finding), finding.verdict) for rule in rules for finding in rule.findings]
    judged = {key for key, verdict in found if verdict != "not-judged"}
    return {key for key, _ in found} - judged


def retaken(measurements: Iterable[Measurement], rules: Iterable[RuleResult]) -> dict[Key, Measurement]:
    """The figures that the gate judged at another value than the measured one. Of two rules, the worse verdict's."""
    derived = {each.key: each for each in measurements if each.formula}
    findings: dict[Key, list[Finding]] = {}
    for rule in rules:
        for finding in rule.findings:
            if finding.verdict != "not-judged" and finding.value is not None and rule.key_of(finding) in derived:
                findings.setdefault(rule.key_of(finding), []).append(finding)
    figures = {key: _as_found(derived[key], found) for key, found in findings.items()}
    return {key: figure for key, figure in figures.items() if figure is not derived[key]}


def _as_found(figure: Measurement, findings: Sequence[Finding]) -> Measurement:
    worst = min(findings, key=lambda finding: WORST_FIRST.index(finding.verdict))
    if figure.value is not None and math.isclose(worst.value or 0.0, figure.value, abs_tol=1e-12):
        return figure
    # A regression's interval is that of the change, so only a floor or a ceiling gives the figure's own.
    limits = (each for each in findings if each.bound in ("floor", "ceiling") and each.value == worst.value)
    ci = next((each.ci for each in limits), None)
    return figure.model_copy(update={"value": worst.value, "n": worst.n, "ci": ci, "certain": None, "reason": None})


def as_judged(measurements: Sequence[Measurement], rules: Iterable[RuleResult]) -> list[Measurement]:
    """The measurements in their order, with the gate's figure wherever it judged another."""
    others = retaken(measurements, rules)
    return [others.get(each.key, each) for each in measurements]


def count_raised(gate: Gate) -> int:
    """How many findings and notices call for an action, whether or not it was lifted since."""
    return len(gate.notices) + sum(1 for rule in gate.rules for finding in rule.findings if finding.raised)


def is_own_diff(record: Record, diff: Diff) -> bool:
    """Whether the diff is against a record that this one's run was compared with."""
    return any(own is not None and own.baseline == diff.baseline for own in (record.diff, record.challenge))


def flagged_moves(record: Record, diff: Diff) -> set[Key]:
    """The moves that a regression rule raised an action on, though the diff counts them as noise.

    The diff allows for every figure of the run, and the gate only for those with a rule, so the gate sees more.
    """
    if not is_own_diff(record, diff):
        return set()
    findings = ((rule, finding) for rule in record.gate.rules for finding in rule.findings)
    raised = {rule.key_of(finding) for rule, finding in findings if finding.raised and finding.delta}
    return {move.key for move in diff.metrics if move.change == "noise" and move.key in raised}
