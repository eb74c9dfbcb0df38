"""Tells from the names of columns and classes whether the positive class is one that people do not want."""

import re
from collections.abc import Iterable

from trigpoint.datasets.values import outcome, quoted

REFUSALS = "denied deny declined decline rejected reject refused flagged blocked banned suspended terminated detained"
_HARMS = (
    f"{REFUSALS} denial rejection refusal flag fraud fraudulent default defaulted defaulter delinquent delinquency "
    "risk risky churn churned attrition recid recidivism recidivist reoffend reoffended rearrest rearrested arrested "
    "evicted fired dismissed disqualified ineligible suspicious spam toxic abuse bankrupt chargeoff chargeback "
    "dropout readmitted readmission died death mortality fail failed failure bad adverse"
)
_BENEFITS = (
    "approved approve approval accepted accept selected hired hire admitted admit shortlisted granted grant promoted "
    "eligible qualified repaid released retained survived pass passed good"
)
_NEGATIONS = {"no", "not", "non", "never", "low", "without"}
_NEGATIVE_CLASSES = {"0", "n", "f", "low"}


def words_of(name: str) -> list[str]:
    """`isDenied` and `is_denied` give the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return [word for word in re.split(r"[\W_]+", spaced) if word]


def names_a_harm(name: str) -> bool | None:
    """False if it names a benefit, and None if it names neither. `not_approved` is a harm, and `low_risk` is not."""
    words = set(words_of(name))
    is_negated = bool(words & _NEGATIONS)
    # Benefits come first, since `approved_flag` is no harm.
    if words & set(_BENEFITS.split()):
        return is_negated
    if words & set(_HARMS.split()):
        return not is_negated
    return None


def why_unwanted(columns: Iterable[str | None], positive: str | None, negative: str | None = None) -> str | None:
    """Why the positive class looks like a harm, or None. The classes' names decide, else the first telling column's."""
    for name, is_positive in ((positive, True), (negative, False)):
        if name is not None and (is_harm := names_a_harm(name)) is not None:
            return _reason(name, is_harm) if is_harm == is_positive else None
    means_yes = positive is None or outcome(positive) not in _NEGATIVE_CLASSES
    for name in filter(None, columns):
        if (is_harm := names_a_harm(name)) is not None:
            return _reason(name, is_harm) if is_harm == means_yes else None
    return None


def _reason(name: str, is_harm: bool) -> str:
    if is_harm:
        return f"{quoted(name)} names a harm"
    return f"the positive class is the opposite of {quoted(name)}"
