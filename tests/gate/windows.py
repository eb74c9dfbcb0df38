"""Rolling windows with an account of their rows, and regression figures, for the tests of the gate's notices."""

import uuid

import numpy as np

from tests.builders import check_record, record
from tests.simulated_runs import judged, ones, rule, run
from trigpoint.core import estimates
from trigpoint.core.coverage import Coverage, GroupCoverage
from trigpoint.core.measurement import Subject
from trigpoint.core.record import Fingerprint

BY_GROUP = rule(by=["g"], max_regression=0.03)
GOOD = {"a": (6400, 8000), "b": (6400, 8000)}


def window(positives, *policy, negatives=None, lost=None, account=True, check=None, **changes):
    """Each group is (hits, n). `lost` holds each group's lost positives by cause."""
    entries = []
    for group, (_, n) in positives.items():
        counted, causes = n, (lost or {}).get(group, {})
        if group is None:
            counted, causes = 0, {"no_group": n}
        entries.append(GroupCoverage(by=("g",), group=(group,), states=("fn", "tp"), counted=counted, lost=causes))
    every_cause = {cause for causes in (lost or {}).values() for cause in causes}
    overall = {cause: sum(causes.get(cause, 0) for causes in lost.values()) for cause in every_cause}
    entries.append(GroupCoverage(states=("fn", "tp"), counted=sum(n for _, n in positives.values()), lost=overall))
    fields = {"rolling": True, "coverage": Coverage(groups=tuple(entries)) if account else None} | (check or {})
    sides = [{group: ones(*counts) for group, counts in side.items()} for side in (positives, negatives or {})]
    return run(*sides, ids=False, rows=uuid.uuid4().hex, check=fields, policy=policy, **changes)


def gate_of(new, old=None):
    return judged(new, old).gate


def codes(gate):
    return [notice.code for notice in gate.notices]


def said(gate, code):
    (message,) = (notice.message for notice in gate.notices if notice.code == code)
    return message


def regression(errors, *policy, rolling=True, **changes):
    """A record of the RMSE of these errors, with the delta method's variance."""
    squares = np.square(errors)
    spread = squares.var(ddof=1) / len(squares) / (4 * squares.mean())
    subject = Subject(check="lending", metric="rmse")
    figure = estimates.estimate(subject, float(np.sqrt(squares.mean())), float(spread), len(errors), better="lower")
    rows = Fingerprint(method="test/1", digest=uuid.uuid4().hex if rolling else "same")
    checks = {"lending": check_record(rolling=rolling, fingerprint=rows)}
    return record(figure, checks=checks, policy=policy, **changes)
