"""Whether one check shows each fact that a control may ask for: a sentence if it does, a step to take if not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from trigpoint.core.decision import RuleResult
from trigpoint.core.measurement import Measurement
from trigpoint.core.record import CheckRecord, Record
from trigpoint.evidence.controls import Fact, Need
from trigpoint.evidence.offers import new_check_rule_lines, rationale_lines, rule_lines
from trigpoint.evidence.past import PriorHistory
from trigpoint.evidence.recipes import UNWRITTEN, CheckRecipe
from trigpoint.evidence.rows import Step
from trigpoint.evidence.wording import requirement_words

LATER_WINDOW = Step(kind="window", words="Accept a baseline, then run a later window against it.")
NEXT_WINDOW = Step(kind="window", words="Run a later window against the baseline.")
NEW_BASELINE = Step(kind="window", words="Accept a new baseline that has this, then run a later window against it.")
NEW_REVISION = Step(kind="window", words="Run a window on a new revision of the model.")


class _Asked(NamedTuple):
    """A kind of rule that a need asks for. With no fact, it is the need's own floor or ceiling."""

    fact: Fact | None
    words: str
    fits: Callable[[RuleResult], bool]


_RULES: dict[Fact, _Asked] = {
    "rule": _Asked("rule", "a rule", lambda rule: True),
    "floor": _Asked("floor", "a floor", lambda rule: rule.floor is not None),
    "blocking_rule": _Asked("blocking_rule", "a block-release rule", lambda rule: rule.action == "block-release"),
    "regression_rule": _Asked(
        "regression_rule",
        "a max_regression rule",
        lambda rule: (rule.max_regression, rule.max_new_failures) != (None, None),
    ),
}


def bears_on(need: Need, metric: str, by: Sequence[str]) -> bool:
    """Whether a figure or a rule with this metric and `by` is one that the need is about."""
    return need.names(metric) and (bool(by) or not need.by_group)


def is_written(words: str | None) -> bool:
    """Whether these are the user's own words, and not the placeholder that `init` or the matrix offers."""
    text = (words or "").strip().casefold()
    return bool(text) and not text.startswith(UNWRITTEN.casefold())


@dataclass(frozen=True)
class CheckFacts:
    """A finished check, with only the measurements and rules that bear on a need."""

    name: str
    need: Need
    record: Record
    past: PriorHistory
    measurements: Sequence[Measurement]
    rules: Sequence[RuleResult]
    quotable: Sequence[Measurement]
    """Those measurements as they may be shown."""
    misses_bound: bool
    """Whether one of them is past the need's own floor or ceiling."""

    @property
    def check(self) -> CheckRecord:
        return self.record.checks[self.name]

    def answers(self) -> list[str | Step]:
        """For each fact that the need asks for, a sentence if the check shows it, and otherwise a step to take."""
        answers = [_ANSWERS[fact](self) for fact in self.need.shows if fact in _ANSWERS]
        answers += [self._rule(asked) for asked in _rules_asked(self.need)]
        awaits_baseline = self.record.diff is None and "regression_rule" in self.need.shows
        if awaits_baseline or ("earlier_rule" in self.need.shows and not self.rules):
            answers.append(LATER_WINDOW)
        return answers

    def _change(self, words: str) -> Step:
        return Step(kind="setting", check=self.name, words=words)

    def _rule(self, asked: _Asked) -> str | Step:
        fitting = [rule for rule in self.rules if asked.fits(rule)]
        # A breached rule is still a rule; that it counts against the control is told among its problems.
        if decided := [rule for rule in fitting if rule.verdict != "inconclusive"]:
            rule = next((rule for rule in decided if rule.verdict == "pass"), decided[0])
            ending = ", and met it." if rule.verdict == "pass" else "."
            return f'"{self.name}" has the rule {requirement_words(rule)}{ending}'
        if fitting:
            return self._change(f'Give "{self.name}" enough data to decide its rule {requirement_words(fitting[0])}.')
        if asked.fact == "regression_rule" and self._awaits_baseline():
            return LATER_WINDOW
        lines = rule_lines(self.record, self.need, asked.fact, self.quotable)
        breaches = asked.fact is None and self.misses_bound
        return _rule_step(self.need, asked.words, self.name).model_copy(update={"plan": lines, "breaches": breaches})

    def _awaits_baseline(self) -> bool:
        """Whether the plan has such a rule already, which the gate had to skip."""
        skipped = [rule for rule in self.record.policy if rule.id in self.record.gate.skipped]
        return any(rule.check == self.name and bears_on(self.need, rule.metric, rule.by) for rule in skipped)

    def _pins(self) -> str | Step:
        check = self.check
        if check.version != "unknown" and (check.fingerprint or check.files or check.pins.data):
            return f'The tool and the data of "{self.name}" are pinned.'
        return self._change(f'Pin the tool and the data of "{self.name}" to a version and a digest.')

    def _rationale(self) -> str | Step:
        if is_written(self.check.rationale):
            return f'The record keeps why the metrics of "{self.name}" were chosen.'
        words = f'Give "{self.name}" a rationale.'
        return Step(kind="setting", check=self.name, words=words, plan=rationale_lines(self.record, self.name))

    def _all_defined(self) -> str | Step:
        defined = [each.metric for each in self.measurements if each.value is not None]
        if all(any(fnmatchcase(metric, pattern) for metric in defined) for pattern in self.need.metrics):
            return f'"{self.name}" reports {" and ".join(self.need.metrics) or "its metrics"} together.'
        return self._change(f'Have "{self.name}" report each of {", ".join(self.need.metrics)}.')

    def _per_class(self) -> str | Step:
        if any("class" in each.of for each in self.measurements):
            return f'"{self.name}" reports each class by itself.'
        return self._change(f'If the model assigns classes, have "{self.name}" measure each of them.')

    def _rolling(self) -> str:
        """A check on fixed items is passed over before it is asked, as no setting would make it one of these."""
        return f'"{self.name}" measures new items in each window.'

    def _compared(self) -> str | Step:
        diff = self.record.diff
        if diff is None:
            return LATER_WINDOW
        changes = (each for each in diff.metrics if each.check == self.name and each.delta is not None)
        if self.name not in diff.incomparable and any(bears_on(self.need, each.metric, each.by) for each in changes):
            return f'"{self.name}" was compared with the baseline {diff.baseline[:12]}.'
        return Step(kind="window", check=self.name, words=f'Accept a baseline that "{self.name}" can be compared with.')

    def _earlier_rule(self) -> str | Step:
        decided = [rule for rule in self.rules if rule.verdict != "inconclusive"]
        if not decided:
            return self._rule(_RULES["rule"])
        baseline = self.past.baseline
        if baseline and {rule.id for rule in decided} & {rule.id for rule in baseline.policy}:
            return f'A rule on "{self.name}" was on the log, in the baseline {baseline.id[:12]}, before this run.'
        return LATER_WINDOW

    def _windows(self) -> str | Step:
        earlier = self._previous()
        if earlier is None:
            return LATER_WINDOW
        return f'"{self.name}" also ran in the window {earlier.window}.'

    def _yearly(self) -> str | Step:
        earlier = self._previous()
        if earlier is None:
            return LATER_WINDOW
        then, now = (datetime.fromisoformat(each.created_at) for each in (earlier, self.record))
        if now - then > timedelta(days=365):
            return Step(kind="window", check=self.name, words=f'Run "{self.name}" again within a year.')
        return f'"{self.name}" ran on {then.date()} and again, within a year, on {now.date()}.'

    def _new_revision(self) -> str | Step:
        earlier = self._previous()
        if earlier and earlier.model.revision != self.record.model.revision:
            return f'"{self.name}" ran again when {earlier.model.revision} became {self.record.model.revision}.'
        return NEW_REVISION if earlier else LATER_WINDOW

    def _previous(self) -> Record | None:
        """The previous window, if the check was the same kind then and measured what the need is about."""
        earlier = self.past.previous_window(self.name)
        if earlier is None or not options_met(self.need, earlier.checks[self.name].provides):
            return None
        defined = (each for each in earlier.measurements if each.check == self.name and each.value is not None)
        return earlier if any(bears_on(self.need, each.metric, each.by) for each in defined) else None


_ANSWERS: dict[Fact, Callable[[CheckFacts], str | Step]] = {
    "pins": CheckFacts._pins,
    "rationale": CheckFacts._rationale,
    "all_defined": CheckFacts._all_defined,
    "per_class": CheckFacts._per_class,
    "rolling": CheckFacts._rolling,
    "compared": CheckFacts._compared,
    "earlier_rule": CheckFacts._earlier_rule,
    "windows": CheckFacts._windows,
    "yearly": CheckFacts._yearly,
    "new_revision": CheckFacts._new_revision,
}


def options_met(need: Need, provides: Sequence[str]) -> list[tuple[str, ...]]:
    """The need's sets of kinds of evidence that a check provides in full."""
    return [option for option in need.options if set(option) <= set(provides)]


def steps_for_a_new_check(need: Need, record: Record, recipe: CheckRecipe | None) -> list[Step]:
    """What a check that is not there yet would need besides."""
    steps = []
    for asked in _rules_asked(need):
        lines = new_check_rule_lines(record, need, asked.fact, recipe) if recipe else None
        steps.append(_rule_step(need, asked.words, None).model_copy(update={"plan": lines}))
    if {"compared", "earlier_rule", "regression_rule", "windows", "yearly", "new_revision"} & set(need.shows):
        steps.append(LATER_WINDOW)
    if "new_revision" in need.shows:
        steps.append(NEW_REVISION)
    return steps


def _rules_asked(need: Need) -> list[_Asked]:
    asked = [_RULES[fact] for fact in need.shows if fact in _RULES]
    if (floor := need.floor) is not None:
        words = f"a floor of {floor:g} or more"
        asked.append(_Asked(None, words, lambda rule: _whole(rule) and _at_least(rule.floor, floor)))
    if (top := need.ceiling) is not None:
        words = f"a ceiling of {top:g} or less"
        asked.append(_Asked(None, words, lambda rule: _whole(rule) and _at_least(top, rule.ceiling)))
    return asked


def _whole(rule: RuleResult) -> bool:
    """A bound on one group says nothing of the others."""
    return not rule.group


def _at_least(high: float | None, low: float | None) -> bool:
    return high is not None and low is not None and high >= low


def _rule_step(need: Need, words: str, check: str | None) -> Step:
    scope = ""
    metrics = need.metrics
    if need.metrics:
        scope += f" on {' or '.join(need.metrics)}"
    if need.by_group:
        scope += " by group"
        metrics = (*metrics, "by group")
    target = f'"{check}"' if check else "that check"
    return Step(kind="rule", check=check, metrics=metrics, words=f"Give {target} {words}{scope}.")
