"""The plan lines that would take a step, indented as `init` writes a plan."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trigpoint.core.measurement import Measurement
from trigpoint.core.record import Record
from trigpoint.evidence.controls import Fact, Need
from trigpoint.evidence.recipes import UNWRITTEN, CheckRecipe, blanks_in
from trigpoint.evidence.rows import PlanLines
from trigpoint.plans.scaffold import spelt

_USUAL = ("accuracy", "robust_accuracy", "pass_rate", "exact_match", "acc", "mae", "auc")
_BOUNDS = ("floor", "ceiling", "max_regression")
_IN_OWN_WORDS = ("test-data", "test-schedule")
_TOLERANCE = 0.02
_DRIFT_TOLERANCE = 0.2


def _lines(under: tuple[str, ...], lines: Iterable[str], *, is_new: bool = False) -> PlanLines:
    indent = "  " * len(under)
    text = "\n".join(indent + line for line in lines)
    return PlanLines(under=under, text=text, starts_section=is_new, fill_in=blanks_in(text))


def _entries(settings: Mapping[str, Any]) -> list[str]:
    return [f"{spelt(key)}: {spelt(value)}" for key, value in settings.items()]


def check_lines(recipe: CheckRecipe) -> PlanLines:
    if not recipe.is_new:
        return _lines(("checks", recipe.check), _entries(recipe.settings))
    return _lines(("checks",), [f"{spelt(recipe.check)}:", *(f"  {line}" for line in _entries(recipe.settings))])


def rationale_lines(record: Record, check: str) -> PlanLines | None:
    """None where the check has the key already, which cannot be given twice."""
    if record.checks[check].rationale is not None:
        return None
    return _lines(("checks", check), _entries({"rationale": UNWRITTEN}))


def declaration_lines(record: Record, name: str, meaning: str) -> PlanLines:
    words = UNWRITTEN if name in _IN_OWN_WORDS else meaning
    return _lines(("declare",), _entries({name: words}), is_new=not record.declared)


def schedule_lines() -> PlanLines:
    return _lines((), _entries({"schedule": {"cron": "0 6 1 * *", "window": "month"}}))


def _rule_lines(record: Record, rules: Iterable[Mapping[str, Any]], fact: Fact | None, note: str) -> PlanLines:
    action = "block-release" if fact == "blocking_rule" else "open-review"
    lines = [f"- {spelt({**rule, 'action': action})}" for rule in rules]
    if note:
        lines.insert(0, f"# {note}")
    return _lines(("policy",), lines, is_new=not record.policy)


def _asked_bound(need: Need) -> dict[str, float]:
    return {key: bound for key, bound in (("floor", need.floor), ("ceiling", need.ceiling)) if bound is not None}


def new_check_rule_lines(record: Record, need: Need, fact: Fact | None, recipe: CheckRecipe) -> PlanLines | None:
    """`fact` is None for the need's own floor or ceiling."""
    if not recipe.rule:
        return None
    subject = {key: value for key, value in recipe.rule.items() if key not in _BOUNDS}
    bound = {key: value for key, value in recipe.rule.items() if key in _BOUNDS}
    if not need.names(subject["metric"]):
        exact = [metric for metric in need.metrics if "*" not in metric]
        if not exact or fact is not None:
            return None
        subject = {"metric": exact[0]}
    if need.by_group and "by" not in subject:
        subject["by"] = recipe.settings.get("sensitive", ["YOUR_ATTRIBUTE"])[:1]
    if fact is None:
        return _rule_lines(record, [{"check": recipe.check} | subject | _asked_bound(need)], fact, "")
    if fact == "regression_rule" and "max_regression" not in bound:
        bound = {"max_regression": _TOLERANCE}
    note = "A starting point: set the bound that you need."
    return _rule_lines(record, [{"check": recipe.check} | subject | bound], fact, note)


def rule_lines(record: Record, need: Need, fact: Fact | None, measured: Sequence[Measurement]) -> PlanLines | None:
    """A rule on one of a check's figures, all of which may be shown. `fact` is None for the need's own bound."""
    figures = [each for each in measured if each.value is not None and each.kind != "count"]
    if fact is None:
        subjects = {(each.metric, each.by): _subject(each, with_qualifiers=False) for each in figures}
        rules = [subject | _asked_bound(need) for subject in subjects.values()]
        return _rule_lines(record, rules, fact, "") if rules else None
    figures = [each for each in figures if each.better is not None and (fact != "floor" or each.better != "lower")]
    if not figures:
        return None
    usual = ("base_rate_gap",) if need.provides == ("dataset_bias",) else _USUAL
    chosen = min(figures, key=lambda each: (bool(each.group), (*usual, each.metric).index(each.metric), len(each.by)))
    note = "A starting point: set the bound that you need."
    if chosen.metric == "feature_psi":
        rule = _subject(chosen, with_qualifiers=False) | {"max_regression": _DRIFT_TOLERANCE}
    elif fact == "regression_rule":
        rule = _subject(chosen) | {"max_regression": _TOLERANCE}
    else:
        alike = [each for each in figures if (each.metric, each.by, each.of) == (chosen.metric, chosen.by, chosen.of)]
        rule = _subject(chosen) | _bound_met_by(alike, is_floor=fact == "floor")
        note = "Just outside today's interval: set the bound that you need."
    return _rule_lines(record, [rule], fact, note)


def _subject(figure: Measurement, *, with_qualifiers: bool = True) -> dict[str, Any]:
    subject: dict[str, Any] = {"check": figure.check, "metric": figure.metric}
    if figure.by:
        subject["by"] = list(figure.by)
    if figure.of and with_qualifiers:
        subject["of"] = dict(figure.of)
    return subject


def _bound_met_by(figures: Sequence[Measurement], *, is_floor: bool) -> dict[str, float]:
    ends = [end for each in figures for end in (each.value, *(each.ci or ())) if end is not None]
    better = figures[0].better
    if not is_floor and (better == "lower" or (isinstance(better, int | float) and ends[0] > better)):
        return {"ceiling": math.ceil(max(ends) * 100) / 100}
    return {"floor": math.floor(min(ends) * 100) / 100}
