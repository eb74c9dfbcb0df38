"""How the matrix, the exports and the pages name a rule's results."""

from collections.abc import Iterable

from trigpoint.core.decision import RuleResult
from trigpoint.core.policy import Rule
from trigpoint.core.record import CheckWarning
from trigpoint.core.wording import plural, subject_words

HOLDS = "holds a release until reviewed"
VERDICTS = {
    "pass": "passed",
    "breach": "breached",
    "inconclusive": "undecided",
    "no-evidence": "without evidence",
    "waived": "waived",
}


def _bound_words(rule: Rule | RuleResult) -> str:
    bounds = (("at least", rule.floor), ("at most", rule.ceiling), ("worse by at most", rule.max_regression))
    clauses = [f"{words} {bound:.12g}" for words, bound in bounds if bound is not None]
    if rule.max_new_failures is not None:
        clauses.append(f"with at most {plural(rule.max_new_failures, 'new failure')}")
    return " and ".join(clauses)


def requirement_words(rule: Rule | RuleResult) -> str:
    """Such as "true positive rate by race worse by at most 0.03"."""
    return f"{subject_words(rule.metric, rule.by, rule.group, rule.of)} {_bound_words(rule)}"


def warning_codes(warnings: Iterable[CheckWarning]) -> list[str]:
    """Each code once. Those that undermine a figure come first, and are marked."""
    ordered = sorted(warnings, key=lambda warning: not warning.undermines)
    return list(dict.fromkeys(f"{each.code} ({HOLDS})" if each.undermines else each.code for each in ordered))
