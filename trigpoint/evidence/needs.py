"""Holds a record's checks against one need of a control.

All that a need asks must hold for one and the same check: a floor on a fairness check says nothing of an attack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import inf

from trigpoint.core.decision import RuleResult
from trigpoint.core.measurement import Measurement
from trigpoint.core.record import Record
from trigpoint.core.wording import plural
from trigpoint.evidence.controls import Need, check_words, kind_words
from trigpoint.evidence.facts import Witness, bears_on, options_met, steps_for_a_new_check
from trigpoint.evidence.past import PriorHistory
from trigpoint.evidence.rows import CitedCheck, CitedMeasurement, Step
from trigpoint.evidence.wording import VERDICTS, rule_words

FIGURES = 8
_ROUNDING = 1e-12


@dataclass
class NeedAssessment:
    """`failures` make a control failing; `doubts` only keep it from being evidenced."""

    sources: list[CitedCheck] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    missing: list[Step] = field(default_factory=list)


def stand(need: Need, record: Record, past: PriorHistory) -> NeedAssessment:
    tried = [standing for name in sorted(record.checks) if (standing := _try(need, name, record, past))]
    found = [standing for standing in tried if standing.sources]
    best = min(found, key=lambda standing: len(standing.missing), default=None)
    kept = found if need.every else [each for each in found if not each.missing] or ([best] if best else [])
    return NeedAssessment(
        sources=[source for each in kept for source in each.sources],
        shown=[fact for each in kept for fact in each.shown],
        # One check that does well never hides another of its kind that does not.
        failures=[failure for each in tried for failure in each.failures],
        doubts=[doubt for each in tried for doubt in each.doubts],
        missing=[step for each in kept for step in each.missing] if kept else _absent(need, record),
    )


def _try(need: Need, name: str, record: Record, past: PriorHistory) -> NeedAssessment | None:
    check = record.checks[name]
    if check.status == "failed":
        return _failed(need, name, record, past)
    options = options_met(need, check.provides)
    measured = [each for each in record.measurements if each.check == name and bears_on(need, each.metric, each.by)]
    if not options or not measured:
        return None
    rules = [rule for rule in record.gate.rules if rule.check == name]
    bearing = [rule for rule in rules if bears_on(need, rule.metric, rule.by)]
    standing = NeedAssessment()
    for rule in rules:
        _weigh(rule, standing, decisive=rule in bearing and not need.about_process)
    standing.doubts += [notice.message for notice in record.gate.notices if notice.check == name]
    figures = [each for each in measured if each.value is not None and each.kind != "count"]
    if not figures:
        standing.doubts.append(f'"{name}" has no defined measurement for this.')
        return standing
    standing.doubts += _out_of_bounds(need, figures)
    answers = Witness(name, need, record, past, measured, bearing).testify()
    standing.shown = [answer for answer in answers if isinstance(answer, str)]
    standing.missing = list(dict.fromkeys(answer for answer in answers if isinstance(answer, Step)))
    source = CitedCheck(
        check=name,
        tool=check.tool,
        version=check.version,
        conditions=check.conditions,
        measurements=_most_telling(figures, bearing, check.details.get("headline")),
        measured=len(figures),
        rules={rule.id: rule.verdict for rule in bearing},
        cases=_cases(options, check.details.get("topics")),
    )
    standing.sources.append(source)
    return standing


def _failed(need: Need, name: str, record: Record, past: PriorHistory) -> NeedAssessment | None:
    check = record.checks[name]
    problem = f'The check "{name}" failed: {check.error or "no cause was recorded"}'
    if need.about_process:
        return NeedAssessment(doubts=[problem])
    earlier = past.last_finished(name)
    if not options_met(need, (*check.provides, *(earlier.provides if earlier else ()))):
        return None
    return NeedAssessment(sources=[CitedCheck(check=name, tool=check.tool, version=check.version)], failures=[problem])


def _weigh(rule: RuleResult, standing: NeedAssessment, *, decisive: bool) -> None:
    subject = f'The rule {rule_words(rule)} on "{rule.check}"'
    if rule.verdict != "pass":
        against = standing.failures if decisive and rule.verdict != "inconclusive" else standing.doubts
        against.append(f"{subject} is {VERDICTS[rule.verdict]}.")
    elif spared := sum(finding.verdict == "not-judged" for finding in rule.findings):
        standing.doubts.append(f"{subject} did not judge {plural(spared, 'small group')}.")


def _out_of_bounds(need: Need, figures: Sequence[Measurement]) -> list[str]:
    """A rule that holds one attribute within the control's bound says nothing of another that was measured too."""
    low = -inf if need.floor is None else need.floor
    high = inf if need.ceiling is None else need.ceiling
    beyond = [(max(low - each.value, each.value - high), each) for each in figures if each.value is not None]
    outside = [each for excess, each in sorted(beyond, key=lambda pair: -pair[0]) if excess > _ROUNDING]
    if not outside:
        return []
    count = plural(len(outside), "figure")
    return [f"The control's bound is missed by {count}, most of all by the {_figure(outside[0]).words}."]


def _figure(measurement: Measurement) -> CitedMeasurement:
    return CitedMeasurement(**measurement.model_dump(include=set(CitedMeasurement.model_fields)))


def _most_telling(
    measurements: Sequence[Measurement], rules: Sequence[RuleResult], headline: object
) -> tuple[CitedMeasurement, ...]:
    """What a rule did not pass, the check's headline, what a rule judged (nearest its bound first), overall ones."""
    verdicts: dict[tuple[object, ...], tuple[int, float]] = {}
    for rule in rules:
        for finding in rule.findings:
            key = (rule.metric, rule.by, finding.group, tuple(sorted(finding.of.items())))
            margin = {"floor": 1, "ceiling": -1}.get(finding.bound, 0) * (finding.value or 0.0)
            rank = ({"breach": 0, "pass": 2}.get(finding.verdict, 1), margin)
            verdicts[key] = min(rank, verdicts.get(key, rank))

    def place(each: Measurement) -> tuple[tuple[int, float], bool]:
        standing = verdicts.get(each.key[1:], (3, 0.0))
        if each.metric == headline and not each.by:
            return min(standing, (2, -inf)), False
        # A reference group against itself passes by definition, and tells nothing.
        exact = bool(each.group) and each.ci is not None and each.ci[0] == each.ci[1] == each.better
        return (4, 0.0) if exact and standing[0] > 1 else standing, bool(each.group)

    ranked = sorted(measurements, key=place)
    return tuple(map(_figure, ranked[:FIGURES]))


def _cases(options: Sequence[tuple[str, ...]], counts: object) -> dict[str, int]:
    topics = [kind.removeprefix("topic:") for option in options for kind in option if kind.startswith("topic:")]
    return {topic: counts[topic] for topic in topics if topic in counts} if isinstance(counts, dict) else {}


def _absent(need: Need, record: Record) -> list[Step]:
    """A check of the right kind that lacks only a qualifier is a smaller step than a new check."""
    # Of two ways to the same kind of check, the first is enough to name.
    options = [next(group) for _, group in groupby(filter(None, need.options), key=lambda option: option[0])]
    having = {kind: name for name, check in sorted(record.checks.items(), reverse=True) for kind in check.provides}
    new = [option for option in options if option[0] not in having]
    kinds = tuple("+".join(option) for option in new)
    if near := next((option for option in options if option[0] in having), None):
        name = having[near[0]]
        lacking = [kind_words(each) for each in near if each not in record.checks[name].provides]
        figures = f"figures{' by group' if need.by_group else ''} for {' or '.join(need.metrics) or 'a metric'}"
        words = f'Give "{name}" {" and ".join(lacking) or figures}.'
        step = Step(kind="setting", check=name, provides=kinds, words=words)
    else:
        wanted = ", or ".join(check_words(option[0], option[1:]) for option in new)
        anything = f"a check that reports {' or '.join(need.metrics) or 'a measurement'}"
        step = Step(kind="check", provides=kinds, words=f"Add {wanted or anything}.")
    return [step, *steps_for_a_new_check(need)]
