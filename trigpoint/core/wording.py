"""The words for metrics, groups and numbers that every message and page shares."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import chain

from trigpoint.core.measurement import Interval
from trigpoint.core.policy import Rule

WITHHELD = "withheld, as it may tell of fewer than 5 people"
"""Stands for a figure in whatever is handed on."""

_METRICS = {
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "fnr": "false negative rate",
    "tnr": "true negative rate",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "fdr": "false discovery rate",
    "for": "false omission rate",
    "ppr": "share of all positive decisions",
    "auc": "AUC",
    "ks": "KS statistic",
    "f1": "F1",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
    "psi": "population stability index",
    "feature_psi": "drift index",
    "acc": "accuracy",
    "mcc": "Matthews correlation",
    "brier": "Brier score",
    "ece": "calibration error",
    "bpsn_auc": "BPSN AUC",
    "bnsp_auc": "BNSP AUC",
}
_SUFFIXES = {"_min_ratio": "lowest-to-highest ratio", "_difference": "difference", "_ratio": "ratio", "_gap": "gap"}


def metric_words(metric: str) -> str:
    """Such as "true positive rate gap" for tpr_gap."""
    for suffix, words in _SUFFIXES.items():
        if metric.endswith(suffix):
            return f"{metric_words(metric.removesuffix(suffix))} {words}"
    return _METRICS.get(metric, metric.replace("_", " "))


def group_words(group: Sequence[str | None]) -> str:
    return ", ".join("(no value)" if value is None else value for value in group)


def subject_words(metric: str, by: Sequence[str], group: Sequence[str | None], of: Mapping[str, str]) -> str:
    """Such as "true positive rate for race = Asian" or "accuracy gap by race and sex"."""
    words = metric_words(metric)
    if group:
        words += " for " + ", ".join(f"{name} = {group_words([value])}" for name, value in zip(by, group, strict=True))
    elif by:
        words += " by " + " and ".join(by)
    return words + qualifiers(of)


def qualifiers(of: Mapping[str, str]) -> str:
    """Such as " (class 2)" or " (swap of sex)", to follow a name."""
    if of.get("perturbation") == "swap" and of.get("column", "*") != "*":
        others = {name: value for name, value in of.items() if name not in ("perturbation", "column")}
        return f" (swap of {of['column']}){qualifiers(others)}"
    return "".join(f" (each {name})" if value == "*" else f" ({name} {value})" for name, value in of.items())


def number(value: float | None, *, signed: bool = False) -> str:
    """Three decimals; none for a large or whole number, and more for one that would round to zero."""
    if value is None:
        return "undefined"
    sign = "+" if signed else ""
    if abs(value) >= 1000 or (value == int(value) and abs(value) > 1):
        return f"{value:{sign},.0f}"
    if 0 < abs(value) < 0.00005:
        return f"{value:{sign}.1e}"
    decimals = 4 if 0 < abs(value) < 0.001 else 3
    return f"{value:{sign}.{decimals}f}"


def number_against(value: float | None, *bounds: float | None, signed: bool = False) -> str:
    """As `number`, with as many digits as keep the value on its own side of every bound: 0.7996 beside 0.8."""
    if value is None:
        return number(value)
    set_bounds = [bound for bound in bounds if bound is not None]
    sides = _sides(value, set_bounds)
    sign = "+" if signed else ""
    longer = (f"{value:{sign},.{digits}f}" for digits in range(1 if abs(value) >= 1000 else 4, 18))
    for shown in chain([number(value, signed=signed)], longer):
        if _sides(float(shown.replace(",", "")), set_bounds) == sides:
            return shown
    return f"{value:{sign}}"


def _sides(value: float, bounds: Sequence[float]) -> list[tuple[bool, bool]]:
    """0.6 / 0.75 is a hair under 0.8 in floating point, and is on that bound, as it is for the gate."""
    on_bound = (math.isclose(value, bound, rel_tol=1e-12) for bound in bounds)
    return [(on, not on and value > bound) for on, bound in zip(on_bound, bounds, strict=True)]


def interval_words(ci: Interval | None, *, signed: bool = False) -> str:
    """Such as "0.712 to 0.804"."""
    if ci is None:
        return "no interval"
    low, high = ("unbounded" if end is None else number(end, signed=signed) for end in ci)
    return f"{low} to {high}"


def time_words(time: str) -> str:
    """An ISO 8601 time to the minute, such as "2026-05-04 08:00 UTC". Any other text stays as it is."""
    found = re.fullmatch(r"([\d-]{10})T(\d\d:\d\d)[\d:.]*(?:Z|\+00:00|([+-]\d\d:\d\d))", time)
    return f"{found[1]} {found[2]} UTC{found[3] or ''}" if found else time


def capital(words: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters as they are."""
    return words[:1].upper() + words[1:]


def plural(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def listed(parts: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(parts[:most])
    if len(parts) > most:
        shown.append(f"{len(parts) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def rule_words(rule: Rule) -> str:
    """Such as "accuracy: floor 0.8, block-release". It names every key that the rule sets."""
    keys = rule.model_dump(exclude_defaults=True, exclude={"check", "metric", "by", "group", "of", "action"})
    terms = [f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}" for name, value in keys.items()]
    return f"{subject_words(rule.metric, rule.by, rule.group, rule.of)}: {', '.join([*terms, rule.action])}"


def numbers_apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to see that they differ."""
    shown = number(first), number(second)
    for digits in range(4, 13):
        if shown[0] != shown[1] or first == second:
            break
        shown = f"{first:,.{digits}f}", f"{second:,.{digits}f}"
    return shown
