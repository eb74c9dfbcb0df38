"""Records with outcomes, as a table's adapter makes them, for the tests of the diff and the gate."""

import hashlib

import numpy as np

from tests import builders
from trigpoint.core import estimates
from trigpoint.core.measurement import Basis, Formula, Subject
from trigpoint.core.method import Method
from trigpoint.core.outcomes import Series, Stratum
from trigpoint.core.policy import Rule
from trigpoint.core.record import Fingerprint, Pins
from trigpoint.gate.rules import assess
from trigpoint.stats.formulas import derive

STATES = (("tn", "fp"), ("fn", "tp"))
RATES = {
    "accuracy": (("tp", "tn"), ("tp", "tn", "fp", "fn"), "higher"),
    "selection_rate": (("tp", "fp"), ("tp", "tn", "fp", "fn"), None),
    "tpr": (("tp",), ("tp", "fn"), "higher"),
    "fnr": (("fn",), ("tp", "fn"), "lower"),
    "fpr": (("fp",), ("fp", "tn"), "lower"),
    "ppv": (("tp",), ("tp", "fp"), "higher"),
}
FORMULAS = {
    "tpr_gap": (Formula(op="gap", metrics=("tpr",)), "lower"),
    "tpr_min_ratio": (Formula(op="min_ratio", metrics=("tpr",)), "higher"),
    "tpr_difference": (Formula(op="difference", metrics=("tpr",), reference=("a",)), 0.0),
    "tpr_ratio": (Formula(op="ratio", metrics=("tpr",), reference=("a",)), 1.0),
    "impact_ratio": (Formula(op="ratio_to_highest", metrics=("selection_rate",)), "higher"),
}


def ones(hits, n):
    return np.arange(n) < hits


def rule(metric="tpr", action="block-release", **keys):
    return Rule(**{"check": "lending", "metric": metric, "action": action} | keys)


def measured_by(version, **corrected):
    """The `check` of a run whose adapter has this method version."""
    return {"pins": Pins(method=Method(version=version, corrected=corrected))}


def _digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def run(positives, negatives=None, *, ids=True, rows="", check=None, **changes):
    """`positives` and `negatives` hold each group's decisions on its rows of that label. Gives (record, outcomes)."""
    parts = [
        (Stratum(len(bits), {"g": group}, STATES[label]), np.asarray(bits, dtype=bool))
        for label, side in ((1, positives), (0, negatives or {}))
        for group, bits in side.items()
    ]
    groups = list(dict.fromkeys(stratum.groups["g"] for stratum, _ in parts))

    def measure(metric, group):
        hits, among, better = RATES[metric]
        counts = [
            (state, int((bits == bool(bit)).sum()))
            for stratum, bits in parts
            if not group or stratum.groups["g"] == group[0]
            for bit, state in enumerate(stratum.states)
        ]
        subject = Subject(check="lending", metric=metric, by=("g",) if group else (), group=group)
        top, bottom = (sum(n for state, n in counts if state in states) for states in (hits, among))
        return estimates.rate(subject, top, bottom, better=better, basis=Basis(series="p", hits=hits, among=among))

    operands = {metric: {(group,): measure(metric, (group,)) for group in groups} for metric in RATES}
    measurements = [measure(metric, ()) for metric in RATES]
    measurements += [each for by_group in operands.values() for each in by_group.values()]
    for metric, (formula, better) in FORMULAS.items():
        for group in [()] if formula.op in ("gap", "min_ratio") else [(group,) for group in groups]:
            subject = Subject(check="lending", metric=metric, by=("g",), group=group)
            measurements.append(derive(subject, formula, operands, better=better))
    values = np.concatenate([bits for _, bits in parts])
    strata = tuple(stratum for stratum, _ in parts)
    fields = {
        "fingerprint": Fingerprint(method="test/1", digest=_digest(strata, rows)),
        "outputs": _digest(values.tobytes()),
    }
    record = builders.record(
        *measurements, checks={"lending": builders.check_record(**fields | (check or {}))}, **changes
    )
    return record, {"lending": {"p": Series(values, strata)}} if ids else {}


def judged(new, old=None, earlier=()):
    """`new` and `old` are records, or pairs of a record and its outcomes."""
    (record, outcomes), (baseline, kept) = (each if isinstance(each, tuple) else (each, {}) for each in (new, old))
    return assess(record, baseline=baseline, outcomes=outcomes, baseline_outcomes=kept, earlier=earlier)


def change(diff, metric, *group):
    return next(each for each in diff.metrics if each.metric == metric and each.group == group)
