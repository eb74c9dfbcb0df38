"""Holds a record's checks against one need of a control.

All that a need asks must hold for one and the same check: a floor on a fairness check says nothing of an attack.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from math import inf

from trigpoint.core.decision import Finding, RuleResult
from trigpoint.core.details import Details
from trigpoint.core.intervals import as_bounds
from trigpoint.core.measurement import Group, Key, Measurement
from trigpoint.core.policy import Rule
from trigpoint.core.record import Record
from trigpoint.core.wording import plural
from trigpoint.evidence.controls import Need, check_words, kind_words
from trigpoint.evidence.facts import CheckFacts, bears_on, options_met, steps_for_a_new_check
from trigpoint.evidence.known_checks import KnownChecks
from trigpoint.evidence.offers import check_lines
from trigpoint.evidence.past import PriorHistory
from trigpoint.evidence.recipes import recipe_for
from trigpoint.evidence.rows import CitedCheck, CitedMeasurement, Step
from trigpoint.evidence.wording import VERDICTS, requirement_words
from trigpoint.stats.direction import direction, worsened_by
from trigpoint.views.handing_on import HandedOn
from trigpoint.views.judged import as_judged, bounds_beside, left_unjudged, past_bound, retaken

FIGURES = 8
_PERTURBED = ("flip_rate", "perturbed_accuracy", "unscored_rate")
_ROUNDING = 1e-12
_BREACHED, _UNDECIDED, _PASSED, _UNRULED, _TRIVIAL, _NOT_JUDGED = range(6)
"""How telling a figure is, the most first."""
_GroupKey = frozenset[tuple[str, str | None]]


@dataclass
class NeedAssessment:
    """`failures` make a control failing; `doubts` only keep it from being evidenced."""

    sources: list[CitedCheck] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    missing: list[Step] = field(default_factory=list)


def assess_need(need: Need, record: Record, shown: HandedOn, past: PriorHistory) -> NeedAssessment:
    """What the record's checks show for one need, what counts against it, and what is missing."""
    assessments = (_assess_check(need, name, record, shown, past) for name in sorted(record.checks))
    tried = [assessment for assessment in assessments if assessment]
    cited = [assessment for assessment in tried if assessment.sources]
    if cited and not need.every:
        complete = [assessment for assessment in cited if not assessment.missing]
        cited = complete or [min(cited, key=lambda assessment: len(assessment.missing))]
    missing = [step for assessment in cited for step in assessment.missing]
    if not cited:
        missing = _absent(need, shown, past)
    return NeedAssessment(
        sources=[source for assessment in cited for source in assessment.sources],
        shown=[fact for assessment in cited for fact in assessment.shown],
        # One check that does well never hides another of its kind that does not.
        failures=[failure for assessment in tried for failure in assessment.failures],
        doubts=[doubt for assessment in tried for doubt in assessment.doubts],
        missing=missing,
    )


def each_once(steps: Iterable[Step]) -> list[Step]:
    """Of two that say the same, the first."""
    first: dict[tuple[str, str | None], Step] = {}
    for step in steps:
        first.setdefault((step.words, step.plan.text if step.plan else None), step)
    return list(first.values())


def _assess_check(need: Need, name: str, record: Record, shown: HandedOn, past: PriorHistory) -> NeedAssessment | None:
    check = record.checks[name]
    if "rolling" in need.shows and not check.rolling:
        return None
    if check.status == "failed":
        return _failed(need, name, shown, past)
    options = options_met(need, check.provides)
    measured = [each for each in record.measurements if each.check == name and bears_on(need, each.metric, each.by)]
    measured = [each for each in measured if _is_of_kind(each, options)]
    if not options or not measured:
        return None
    rules = [rule for rule in record.gate.rules if rule.check == name]
    bearing = [rule for rule in rules if bears_on(need, rule.metric, rule.by) and _is_of_kind(rule, options)]
    assessment = NeedAssessment()
    for rule in rules:
        _weigh(rule, assessment, decisive=rule in bearing and not need.about_process)
    assessment.doubts += _undermining(name, shown)
    figures = [each for each in as_judged(measured, bearing) if each.value is not None and each.kind != "count"]
    if not figures:
        assessment.doubts.append(f'"{name}" has no defined measurement for this.')
        return assessment
    quotable = _quotable(shown, bearing)
    cite = partial(_cited, need, bearing, retaken(measured, bearing), quotable)
    unjudged = left_unjudged(bearing)
    if outside := _out_of_bounds(need, [each for each in figures if each.key not in unjudged]):
        count = plural(len(outside), "figure")
        assessment.doubts.append(
            f"The control's bound is missed by {count}, most of all by the {cite(outside[0]).words}."
        )
    offered = [quotable[each.key] for each in figures]
    answers = CheckFacts(name, need, record, past, measured, bearing, offered, bool(outside)).answers()
    assessment.shown = [answer for answer in answers if isinstance(answer, str)]
    assessment.missing = each_once(answer for answer in answers if isinstance(answer, Step))
    details = Details.of(shown.checks[name])
    source = CitedCheck(
        check=name,
        tool=check.tool,
        version=check.version,
        conditions=details.conditions,
        measurements=tuple(map(cite, _most_telling(figures, bearing, details.headline, _small_groups(rules)))),
        measured=len(figures),
        rules={rule.id: rule.verdict for rule in bearing},
        cases=_cases(options, details.topics or {}),
    )
    assessment.sources.append(source)
    return assessment


def _is_of_kind(subject: Measurement | RuleResult, options: Sequence[tuple[str, ...]]) -> bool:
    """One check can be evidence of fairness and of robustness, and no figure or rule is evidence of both."""
    kinds = {kind for option in options for kind in option[:1]}
    is_perturbed = subject.metric.startswith(_PERTURBED)
    is_of_robustness = is_perturbed and subject.of.get("perturbation") != "swap"
    if "input_robustness" in kinds:
        return is_of_robustness or len(kinds) > 1
    return not (is_of_robustness and "fairness_metrics" in kinds)


def _undermining(name: str, record: HandedOn) -> list[str]:
    """The notices on the check or on the whole run, and the warnings that undermine the check's figures."""
    notices = [notice for notice in record.gate.notices if notice.check in (name, None)]
    noticed = {notice.code for notice in notices}
    warnings = [each for each in record.checks[name].warnings if each.undermines and each.code not in noticed]
    return [notice.message for notice in notices] + [warning.message for warning in warnings]


def _failed(need: Need, name: str, record: HandedOn, past: PriorHistory) -> NeedAssessment | None:
    check = record.checks[name]
    problem = f'The check "{name}" failed: {check.error or "no cause was recorded"}'
    if need.about_process:
        return NeedAssessment(doubts=[problem])
    provides = check.provides
    if earlier := past.last_finished(name):
        provides += earlier.provides
    if not options_met(need, provides):
        return None
    subjects: list[Rule | Measurement] = [
        *(rule for rule in record.policy if rule.check == name),
        *past.last_measured(name),
    ]
    if not need.provides and not any(bears_on(need, each.metric, each.by) for each in subjects):
        return None
    return NeedAssessment(sources=[CitedCheck(check=name, tool=check.tool, version=check.version)], failures=[problem])


def _weigh(rule: RuleResult, assessment: NeedAssessment, *, decisive: bool) -> None:
    subject = f'The rule {requirement_words(rule)} on "{rule.check}"'
    if rule.verdict == "pass":
        if not_judged := [finding for finding in rule.findings if finding.verdict == "not-judged"]:
            assessment.doubts.append(f"{subject} did not judge {plural(len(not_judged), 'small group')}.")
    elif decisive and rule.verdict != "inconclusive":
        assessment.failures.append(f"{subject} is {VERDICTS[rule.verdict]}.")
    else:
        assessment.doubts.append(f"{subject} is {VERDICTS[rule.verdict]}.")


def _out_of_bounds(need: Need, figures: Sequence[Measurement]) -> list[Measurement]:
    """A rule that holds one attribute within the control's bound says nothing of another that was measured too."""
    low, high = as_bounds((need.floor, need.ceiling))
    beyond = [(max(low - each.value, each.value - high), each) for each in figures if each.value is not None]
    return [each for excess, each in sorted(beyond, key=lambda pair: -pair[0]) if excess > _ROUNDING]


def _quotable(shown: HandedOn, bearing: Sequence[RuleResult]) -> dict[Key, Measurement]:
    ids = {rule.id for rule in bearing}
    rules = [rule for rule in shown.gate.rules if rule.id in ids]
    return {each.key: each for each in as_judged(shown.measurements, rules)}


def _cited(
    need: Need,
    rules: Sequence[RuleResult],
    reduced: Collection[Key],
    quotable: Mapping[Key, Measurement],
    stored: Measurement,
) -> CitedMeasurement:
    figure = quotable[stored.key]
    bounds = [*bounds_beside(figure, rules), need.floor, need.ceiling]
    return CitedMeasurement(
        **figure.model_dump(include=set(CitedMeasurement.model_fields)),
        bounds=tuple(dict.fromkeys(bound for bound in bounds if bound is not None)),
        without_small_groups=figure.key in reduced,
    )


def _small_groups(rules: Sequence[RuleResult]) -> set[_GroupKey]:
    """Those that a rule of the check left out as too small, on whichever metric."""
    found = ((rule, finding) for rule in rules for finding in rule.findings if finding.verdict == "not-judged")
    return {_group_key(rule.by, finding.group) for rule, finding in found if finding.group}


def _group_key(by: Sequence[str], group: Group) -> _GroupKey:
    return frozenset(zip(by, group, strict=False))


def _places_from_worst(measurements: Sequence[Measurement]) -> dict[Key, int]:
    """Each figure's place among the groups of its metric: 0 for the worst, or the lowest where neither way is worse."""

    def badness(figure: Measurement) -> float:
        value = figure.value or 0.0
        if figure.better is None:
            return -value
        start = figure.better if isinstance(figure.better, int | float) else 0.0
        return worsened_by(start, value, direction(figure))

    taken: Counter[tuple[object, ...]] = Counter()
    places = {}
    for figure in sorted(measurements, key=badness, reverse=True):
        family = (figure.metric, figure.by, *sorted(figure.of.items()))
        places[figure.key] = taken[family]
        taken[family] += 1
    return places


def _most_telling(
    measurements: Sequence[Measurement],
    rules: Sequence[RuleResult],
    headline: str | None,
    small: Collection[_GroupKey],
) -> list[Measurement]:
    """What a rule did not pass, the check's headline, what a rule judged (nearest its bound first), overall ones."""
    figures = {each.key: each for each in measurements}
    ranks: dict[Key, tuple[int, float]] = {}
    for rule in rules:
        for finding in rule.findings:
            key = rule.key_of(finding)
            rank = _rank(rule, finding, figures.get(key))
            ranks[key] = min(rank, ranks.get(key, rank))

    places = _places_from_worst([each for each in measurements if _group_key(each.by, each.group) not in small])

    def sort_key(figure: Measurement) -> tuple[tuple[int, float], bool]:
        unruled = (_UNRULED, places[figure.key]) if figure.key in places else (_NOT_JUDGED, 0)
        rank = ranks.get(figure.key, unruled)
        if figure.metric == headline and not figure.by:
            return min(rank, (_PASSED, -inf)), False
        # A reference group against itself passes by definition, and tells nothing.
        is_reference = bool(figure.group) and figure.ci is not None and figure.ci[0] == figure.ci[1] == figure.better
        if is_reference and rank[0] >= _PASSED:
            rank = max(rank, (_TRIVIAL, 0.0))
        return rank, bool(figure.group)

    return sorted(measurements, key=sort_key)[:FIGURES]


def _rank(rule: RuleResult, finding: Finding, figure: Measurement | None) -> tuple[int, float]:
    """By verdict, then the worst first."""
    by_verdict = {"breach": _BREACHED, "pass": _PASSED, "not-judged": _NOT_JUDGED}.get(finding.verdict, _UNDECIDED)
    return by_verdict, -past_bound(rule, finding, figure)


def _cases(options: Sequence[tuple[str, ...]], counts: Mapping[str, int]) -> dict[str, int]:
    topics = [kind.removeprefix("topic:") for option in options for kind in option if kind.startswith("topic:")]
    return {topic: counts[topic] for topic in topics if topic in counts}


def _absent(need: Need, record: HandedOn, past: PriorHistory) -> list[Step]:
    """A check of the right kind that lacks only a qualifier is a smaller step than a new check."""
    # Of two ways to the same kind of check, the first is enough to name.
    options = [next(group) for _, group in groupby(filter(None, need.options), key=lambda option: option[0])]
    having = {kind: name for name, check in sorted(record.checks.items(), reverse=True) for kind in check.provides}
    new = [option for option in options if option[0] not in having]
    kinds = tuple("+".join(option) for option in new)
    if near := next((option for option in options if option[0] in having), None):
        name = having[near[0]]
        lacking = [kind_words(each) for each in near if each not in record.checks[name].provides]
        figures = "figures by group" if need.by_group else "figures"
        figures += f" for {' or '.join(need.metrics) or 'a metric'}"
        words = f'Give "{name}" {" and ".join(lacking) or figures}.'
        step = Step(kind="setting", check=name, provides=kinds, words=words)
    else:
        wanted = ", or ".join(check_words(option[0], option[1:]) for option in new)
        anything = f"a check that reports {' or '.join(need.metrics) or 'a measurement'}"
        on = " on rolling data" if "rolling" in need.shows else ""
        step = Step(kind="check", provides=kinds, words=f"Add {wanted or anything}{on}.")
    recipe = recipe_for(need, KnownChecks(record, past.plan))
    if recipe:
        step = step.model_copy(update={"plan": check_lines(recipe), "plan_gives": recipe.kind})
    return [step, *steps_for_a_new_check(need, record, recipe)]
