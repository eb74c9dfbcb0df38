"""Checks each rule against what its check will report, before anything runs."""

from collections.abc import Mapping

from trigpoint.adapters.interface import MetricSpec
from trigpoint.core.errors import SettingError, suggest
from trigpoint.core.policy import Rule

Vocabularies = Mapping[str, Mapping[str, MetricSpec] | None]


def checked_rule(rule: Rule, vocabularies: Vocabularies) -> Rule:
    """The rule, with `by` and `group` in the order in which the check reports them."""
    if rule.check not in vocabularies:
        raise SettingError(f'there is no check "{rule.check}". {suggest(rule.check, vocabularies)}', "check")
    metrics = vocabularies[rule.check]
    if metrics is None:
        return rule
    if rule.metric not in metrics:
        way_out = suggest(rule.metric, metrics)
        raise SettingError(f'the check "{rule.check}" reports no metric "{rule.metric}". {way_out}', "metric")
    spec = metrics[rule.metric]
    if spec.signed and (rule.floor is None) != (rule.ceiling is None):
        size = abs(rule.floor or rule.ceiling or 0)
        raise SettingError(
            f"{rule.metric} can be unfair in either direction, so a one-sided bound would pass half of the cases. "
            f"Give both, such as floor: -{size:g} and ceiling: {size:g}."
        )
    if spec.across and rule.group:
        raise SettingError(f"{rule.metric} is taken across groups, so no one group has it. Remove group.", "group")
    if spec.splits is None:
        return rule
    split = next((split for split in sorted(spec.splits) if sorted(split) == sorted(rule.by)), None)
    if split is None:
        asked = f"by [{', '.join(rule.by)}]" if rule.by else "overall"
        choices = [_as_setting(split) for split in sorted(spec.splits, key=_in_order)]
        raise SettingError(f"{rule.metric} is not reported {asked}. Use {' or '.join(choices[:8])}.", "by")
    group = tuple(rule.group[rule.by.index(name)] for name in split) if rule.group else ()
    return rule.model_copy(update={"by": split, "group": group})


def _as_setting(split: tuple[str, ...]) -> str:
    return f"by: [{', '.join(split)}]" if split else "no by"


def _in_order(split: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    return len(split), split
