"""One rule held against a record: a finding for each of its bounds, on each measurement that it covers."""

from collections.abc import Iterator
from dataclasses import dataclass

from trigpoint.core.decision import Finding, strongest_action
from trigpoint.core.intervals import FEW_ITEMS
from trigpoint.core.measurement import Measurement
from trigpoint.core.policy import AGAINST_BASELINE, Bound, Rule
from trigpoint.core.record import Record
from trigpoint.core.wording import plural
from trigpoint.diff.comparability import incomparable_words
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.gate import findings
from trigpoint.gate.findings import Regression
from trigpoint.gate.new_failures import FailureCount, failure_count
from trigpoint.gate.plan_changes import likely_rename
from trigpoint.gate.selection import Selected, is_too_small, judged_by, named_by, operands_across, select, taken_without
from trigpoint.gate.shrinkage import may_come_and_go
from trigpoint.gate.spread import is_beyond_spread
from trigpoint.gate.thresholds import TINY
from trigpoint.stats.direction import direction
from trigpoint.stats.worsening import Worsening


@dataclass
class RuleJudge:
    """`index` holds the record's measurements. `pair` is None when there is no baseline to judge it by."""

    rule: Rule
    record: Record
    index: MeasurementIndex
    pair: RecordPair | None

    def __post_init__(self) -> None:
        self._selected = list(select(self.rule, self.index))

    def judge(self) -> Iterator[Finding | Regression | FailureCount]:
        """A change that can be tested is not a finding yet: its p-values depend on the other rules' tests."""
        rule = self.rule
        check = self.record.checks.get(rule.check)
        for bound in findings.bounds_of(rule):
            if bound in AGAINST_BASELINE and self.record.as_baseline:
                continue
            if check is not None and check.status == "failed":
                yield findings.no_evidence(rule, bound, "the check failed", raised=None)
            elif why := self._why_not_compared_yet(bound):
                yield findings.no_evidence(rule, bound, why, raised="open-review")
            elif why := self._why_nothing_to_judge(bound):
                yield findings.no_evidence(rule, bound, why, raised=strongest_action(rule.action, "open-review"))
                yield from (findings.not_judged(rule, small, bound) for small in self._too_small())
            else:
                yield from self._judge_bound(bound)

    def _why_not_compared_yet(self, bound: Bound) -> str | None:
        """For a change of plan that takes nothing from the baseline's rules, and so needs a review and no block."""
        rule, pair = self.rule, self.pair
        if pair is None:
            return None
        if not self._selected:
            advice = likely_rename(rule, pair)
            return advice and f"the plan no longer measures it; {advice}. Otherwise run `trigpoint rebaseline`"
        is_measured = any(each.measurement.value is not None for each in self._selected)
        if (
            bound in AGAINST_BASELINE
            and is_measured
            and rule not in pair.old.policy
            and not named_by(rule, pair.before)
        ):
            return (
                "the baseline did not measure it. If a check or a column was renamed, say so with `was` or `renamed`. "
                "Otherwise run `trigpoint rebaseline`"
            )
        return None

    def _why_nothing_to_judge(self, bound: Bound) -> str | None:
        rule = self.rule
        if rule.check not in self.record.checks:
            return "the plan no longer has that check"
        if not self._selected:
            return "the check has no such measurement"

        defined = [each for each in self._selected if each.measurement.value is not None]
        if not defined:
            first = self._selected[0]
            why = f"it is undefined, because {findings.reason_of(first.measurement)}"
            if first.without:
                why += f" of at least {rule.min_n:,}"
            return why

        large_enough = [each for each in defined if not is_too_small(rule, each.measurement)]
        if not large_enough:
            return f"everything that it covers has fewer samples than its min_n of {rule.min_n:,}"
        if bound not in AGAINST_BASELINE:
            return None

        if self.pair is None:
            return "there is no baseline yet, so run with --as-baseline first"
        comparability = self.pair.comparability.get(rule.check)
        if comparability and comparability.obstacles:
            return "the check cannot be compared with the baseline, so put that right or run `trigpoint rebaseline`"
        if comparability and rule.metric in comparability.corrected_metrics:
            return "Trigpoint's method for it was corrected, so run `trigpoint rebaseline`"
        causes = comparability.incomparable if comparability else {}
        if lost := {key: causes[key] for each in large_enough if (key := each.measurement.key) in causes}:
            return f"{incomparable_words(lost)}, so put that back or run `trigpoint rebaseline`"
        if all(self._in_baseline(each) is None for each in large_enough):
            return "the baseline has no value to compare with, so accept a new baseline that has one"
        return None

    def _judge_bound(self, bound: Bound) -> Iterator[Finding | Regression | FailureCount]:
        rule = self.rule
        lost = list(self._lost_since_baseline())
        lost_keys = {old.key for old in lost}
        for selected in self._selected:
            measurement = selected.measurement
            if measurement.key in lost_keys or is_too_small(rule, measurement):
                continue
            if measurement.value is None:
                yield findings.undefined(rule, measurement, bound)
            elif bound == "max_regression":
                yield self._regression(selected, measurement.value)
            elif bound == "max_new_failures":
                assert self.pair is not None
                yield failure_count(rule, measurement, self.pair)
            else:
                yield findings.judge_limit(rule, measurement, bound, measurement.value, _left_out_note(selected))
        for old in lost:
            suspect = self.pair is not None and not may_come_and_go(old, self.pair)
            yield findings.lost(rule, old, self.index.measurements.get(old.key), bound, suspect=suspect)
        for small in self._too_small():
            if small.key not in lost_keys:
                yield findings.not_judged(rule, small, bound)

    def _regression(self, selected: Selected, value: float) -> Finding | Regression:
        new = selected.measurement
        old = self._in_baseline(selected)
        if self.pair is None or old is None or old.value is None:
            return findings.undecided(self.rule, new, "max_regression", "has no value in the baseline to compare with")
        on_common_rows = self.pair.on_common_rows(new.key)
        if on_common_rows is not self.pair:
            return self._regression_in(on_common_rows, selected)
        if self.pair.unchanged(old, new):
            return findings.judge_unchanged(new)
        if self._cannot_be_tested(old, new, self.pair):
            return findings.judge_handful(self.rule, old, new)
        if selected.without:
            contrast = self.pair.derived_contrast(old, new, selected.without)
        else:
            contrast = self.pair.contrast(new.key)
        if contrast is None:
            return findings.judge_untested(self.rule, new, old.value, value)
        tolerance = self.rule.max_regression or 0.0
        return Regression(
            self.rule,
            new,
            Worsening(contrast, direction(new)),
            _left_out_note(selected),
            fixed_overall=self.index.is_overall(new) and self.pair.comparability[new.check].can_pair,
            beyond_spread=is_beyond_spread(old, new, self.pair, tolerance, len(self._selected)),
            without=selected.without,
        )

    def _regression_in(self, pair: RecordPair, selected: Selected) -> Finding | Regression:
        """The same figure, without the same groups, on the rows that a fixed table shares with its baseline's."""
        new = taken_without(pair.after.measurements[selected.measurement.key], pair.after, selected.without)
        if new.value is None:
            why = "is undefined on the rows in common with the baseline"
            return findings.undecided(self.rule, selected.measurement, "max_regression", why, suspect=True)
        judge = RuleJudge(self.rule, pair.new, pair.after, pair)
        return judge._regression(Selected(new, selected.without), new.value)

    @staticmethod
    def _cannot_be_tested(old: Measurement, new: Measurement, pair: RecordPair) -> bool:
        """A few items tell too little of a mean's spread, and chance alone gives such a group any value."""
        if not new.group or new.kind == "rate" or pair.comparability[new.check].can_pair:
            return False
        if new.formula is None and old.n is not None and old.n < FEW_ITEMS:
            return True
        return None in (old.ci, new.ci) and new.n is not None and min(old.n or 0, new.n) < TINY

    def _in_baseline(self, selected: Selected) -> Measurement | None:
        """The same measurement in the baseline, without the same groups, if it is defined there."""
        if self.pair is None:
            return None
        old = self.pair.before.measurements.get(selected.measurement.key)
        if old is None:
            return None
        old = taken_without(old, self.pair.before, selected.without)
        return None if old.value is None else old

    def _lost_since_baseline(self) -> Iterator[Measurement]:
        """The baseline's groups that are gone or undefined. Losing its worst group would flatter a gap, too."""
        if self.pair is None:
            return
        for old in judged_by(self.rule, self.pair.before):
            new = self.index.measurements.get(old.key)
            if new is None or new.value is None:
                yield old

    def _too_small(self) -> Iterator[Measurement]:
        """What `min_n` keeps from being judged. For a figure across groups, that is the groups left out of it."""
        for selected in self._selected:
            parts = [selected.measurement]
            if selected.without:
                parts = operands_across(selected.measurement, self.index) or parts
            yield from (part for part in parts if is_too_small(self.rule, part))


def _left_out_note(selected: Selected) -> str:
    groups = {group for _, group in selected.without}
    if not groups:
        return ""
    return f" (without {plural(len(groups), 'group')} under min_n)"
