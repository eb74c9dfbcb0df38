"""The policy's decision on a record.

It neither passes what it did not measure nor cries wolf:

- Whatever a rule speaks of gets a finding, and a rule with nothing to judge raises its full action.
- A regression is a breach only when it is significantly beyond its tolerance, and a pass only when it is
  significantly within it. In between, it raises a milder action if it is real and looks too large, and else nothing.
- Nothing in the plan weakens the baseline's rules: not dropping them, not its `statistics`, not a crowd of new rules.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trigpoint.core.decision import WORST_FIRST, Finding, Gate, Notice, RuleResult, strongest_action
from trigpoint.core.measurement import Measurement
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.policy import Rule
from trigpoint.core.record import EarlierCheck, Record
from trigpoint.core.wording import plural
from trigpoint.diff.changes import diff_pair
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate import findings, notices
from trigpoint.gate.findings import Bound
from trigpoint.gate.selection import Selected, named_by, operands_across, select, taken_without
from trigpoint.stats.significance import HypothesisTest, corrected
from trigpoint.stats.worsening import Worsening, direction


def assess(
    record: Record,
    *,
    baseline: Record | None,
    outcomes: Mapping[str, Outcomes],
    baseline_outcomes: Mapping[str, Outcomes],
    earlier: Sequence[EarlierCheck],
) -> Record:
    """The record with its diff and gate."""
    pair = None if baseline is None else RecordPair(baseline, record, baseline_outcomes, outcomes)
    gate = decide(record, pair, earlier)
    return record.model_copy(update={"diff": pair and diff_pair(pair), "gate": gate})


def decide(record: Record, pair: RecordPair | None, earlier: Sequence[EarlierCheck]) -> Gate:
    case = _Case(record, pair.after if pair else MeasurementIndex.of(record), None if record.as_baseline else pair)
    planned = {rule.id: rule for rule in record.policy}
    inherited = {rule.id: rule for rule in case.pair.old.policy} if case.pair else {}
    rules = planned | inherited
    judged = {name: list(case.judge(rule)) for name, rule in rules.items()}
    settled = _settle(judged, inherited, case.pair.alpha) if case.pair else {}
    results = [
        _result(rules[name], [each if isinstance(each, Finding) else settled[each] for each in found], name in planned)
        for name, found in judged.items()
        if found
    ]
    measured = {
        each.check for each in case.sheet.measurements.values() if each.value is not None and each.kind != "count"
    }
    empty = [name for name, check in record.checks.items() if check.status == "ok" and name not in measured]
    raised: list[Notice] = [
        *(notices.against_baseline(case.pair) if case.pair else ()),
        *notices.against_history(record, pair.old if pair else None, earlier),
        *(
            notices.notice("nothing-measured", name, "open-review", f'"{name}" finished without one defined figure.')
            for name in empty
        ),
    ]
    if not record.checks:
        raised.append(notices.notice("nothing-measured", None, "block-release", "The run has no check."))
    return Gate.of(
        results,
        raised,
        failed=[name for name, check in record.checks.items() if check.status == "failed" or name in empty],
        skipped=[name for name, rule in rules.items() if record.as_baseline and rule.max_regression is not None],
    )


@dataclass(frozen=True, eq=False)
class _Regression:
    """A finding that waits for the rest of its family."""

    rule: Rule
    measurement: Measurement
    worsening: Worsening
    note: str


class _Case(NamedTuple):
    """What the rules are judged on."""

    record: Record
    sheet: MeasurementIndex
    pair: RecordPair | None

    def judge(self, rule: Rule) -> Iterator[Finding | _Regression]:
        bounds = [each for each in findings.bounds_of(rule) if each != "max_regression" or not self.record.as_baseline]
        selected = list(select(rule, self.sheet))
        check = self.record.checks.get(rule.check)
        for bound in bounds:
            if check is not None and check.status == "failed":
                yield findings.no_evidence(rule, bound, "the check failed", raised=None)
            elif why := self._nothing_to_judge(rule, bound, selected):
                yield findings.no_evidence(rule, bound, why, raised=rule.action)
                yield from (findings.not_judged(rule, each, bound) for each in self._too_small(rule, selected))
            else:
                yield from self._judge(rule, bound, selected)

    def _nothing_to_judge(self, rule: Rule, bound: Bound, selected: Sequence[Selected]) -> str | None:
        defined = [each for each in selected if each.measurement.value is not None]
        large = [each for each in defined if not _is_small(rule, each.measurement)]
        if rule.check not in self.record.checks:
            return "the plan no longer has that check"
        if not selected:
            return "the check has no such measurement"
        if not defined:
            among = f" of at least {rule.min_n:,}" if selected[0].without else ""
            return f"it is undefined, because {(selected[0].measurement.reason or '').rstrip('.')}{among}"
        if not large:
            return f"everything that it covers has fewer samples than its min_n of {rule.min_n:,}"
        if bound != "max_regression":
            return None
        if self.pair is None:
            return "there is no baseline yet, so run with --as-baseline first"
        if rule.check in self.pair.comparability and self.pair.comparability[rule.check].obstacles:
            return "the check cannot be compared with the baseline"
        if any(self.pair.method_moved(each.measurement) for each in selected):
            return "Trigpoint's method for it was corrected, so run the baseline's revision again with --as-baseline"
        if all(self._twin(each) is None for each in large):
            return "the baseline has no value to compare with, so accept a new baseline that has one"
        return None

    def _judge(self, rule: Rule, bound: Bound, selected: Sequence[Selected]) -> Iterator[Finding | _Regression]:
        lost = list(self._lost(rule))
        lost_keys = {each.key for each in lost}
        for each in selected:
            measurement = each.measurement
            left_out = len({group for _, group in each.without})
            note = f" (without {plural(left_out, 'group')} under min_n)" if left_out else ""
            if measurement.key in lost_keys or _is_small(rule, measurement):
                continue
            if measurement.value is None:
                yield findings.undefined(rule, measurement, bound)
            elif bound != "max_regression":
                yield findings.judge_level(rule, measurement, bound, measurement.value, note)
            else:
                yield self._regression(rule, each, measurement.value, note)
        yield from (findings.lost(rule, old, self.sheet.measurements.get(old.key), bound) for old in lost)
        small = (each for each in self._too_small(rule, selected) if each.key not in lost_keys)
        yield from (findings.not_judged(rule, each, bound) for each in small)

    def _regression(self, rule: Rule, selected: Selected, value: float, note: str) -> Finding | _Regression:
        new, old, pair = selected.measurement, self._twin(selected), self.pair
        if pair is None or old is None or old.value is None:
            said = "has no value in the baseline to compare with"
            return findings.undecided(rule, new, "max_regression", said)
        if pair.unchanged(old, new):
            return findings.judge_unchanged(new)
        contrast = pair.derived(new.key, old, new, selected.without) if selected.without else pair.contrast(new.key)
        if contrast is None:
            return findings.judge_untested(rule, new, old.value, value)
        return _Regression(rule, new, Worsening(contrast, direction(new)), note)

    def _twin(self, selected: Selected) -> Measurement | None:
        """The baseline's measurement, if it is defined."""
        if self.pair is None or (old := self.pair.before.measurements.get(selected.measurement.key)) is None:
            return None
        old = taken_without(old, self.pair.before, selected.without)
        return None if old.value is None else old

    def _lost(self, rule: Rule) -> Iterator[Measurement]:
        """The baseline's groups that are gone or undefined. Losing its worst group would flatter a gap, too."""
        if self.pair is None:
            return
        before = self.pair.before
        for named in named_by(rule, before):
            for old in (named, *operands_across(named, before).values()):
                now = self.sheet.measurements.get(old.key)
                if old.value is not None and not _is_small(rule, old) and (now is None or now.value is None):
                    yield old

    def _too_small(self, rule: Rule, selected: Sequence[Selected]) -> Iterator[Measurement]:
        for each in selected:
            parts = operands_across(each.measurement, self.sheet).values() if each.without else ()
            yield from (part for part in parts or [each.measurement] if _is_small(rule, part))


def _is_small(rule: Rule, measurement: Measurement) -> bool:
    return rule.min_n is not None and measurement.n is not None and measurement.n < rule.min_n


def _settle(
    judged: Mapping[str, Sequence[Finding | _Regression]], inherited: Mapping[str, Rule], alpha: float
) -> dict[_Regression, Finding]:
    """The family is the policy's regressions. The baseline's are corrected among themselves, so none can be diluted."""
    waiting = [(name, each) for name, found in judged.items() for each in found if isinstance(each, _Regression)]
    everything, older = [each for _, each in waiting], [each for name, each in waiting if name in inherited]
    settled = {}
    for family in (everything, older) if len(older) < len(everything) else (older,):
        beyond = corrected([_trial(each.worsening, each.rule.max_regression or 0.0) for each in family])
        worse = corrected([_trial(each.worsening, 0.0) for each in family])
        for each, p_beyond, p_worse in zip(family, beyond, worse, strict=True):
            settled[each] = findings.judge_regression(
                each.rule,
                each.measurement,
                each.worsening,
                p_beyond=p_beyond,
                p_worse=p_worse,
                alpha=alpha,
                note=each.note,
            )
    return settled


def _trial(worsening: Worsening, margin: float) -> HypothesisTest:
    return HypothesisTest((worsening.contrast.hypothesis, margin), worsening.p_over(margin), worsening.contrast.least_p)


def _result(rule: Rule, found: Sequence[Finding], planned: bool) -> RuleResult:
    verdicts = {finding.verdict for finding in found}
    return RuleResult(
        id=rule.id,
        **rule.model_dump(
            include={"check", "metric", "by", "group", "of", "floor", "ceiling", "max_regression", "action"}
        ),
        origin="plan" if planned else "baseline",
        verdict=next(verdict for verdict in WORST_FIRST if verdict in verdicts),
        raised=strongest_action(*(finding.raised for finding in found)),
        findings=tuple(found),
    )
