"""Records for tests that need no tool."""

import uuid

from trigpoint.core import estimates
from trigpoint.core.decision import Gate
from trigpoint.core.measurement import Subject
from trigpoint.core.record import CheckRecord, Fingerprint, Model, Record, Trigger


def rate(metric, hits, n, *, check="lending", by=(), group=(), better="higher", **more):
    return estimates.rate(Subject(check=check, metric=metric, by=by, group=group), hits, n, better=better, **more)


def check_record(**changes):
    fields = {"tool": "fairlearn", "version": "0.15.0", "lock": "fairlearn", "status": "ok"}
    fields |= {"fingerprint": Fingerprint(method="test/1", digest="0" * 64), "outputs": uuid.uuid4().hex}
    return CheckRecord(**fields | changes)


def record(*measurements, model="loan-screen", revision="v1", **changes):
    measurements = measurements or (rate("accuracy", 90, 100),)
    checks = changes.pop("checks", None) or {measurement.check: check_record() for measurement in measurements}
    fields = {
        "id": uuid.uuid4().hex,
        "model": Model(id=model, revision=revision),
        "window": "2026-Q4",
        "started_at": "2026-10-01T09:00:00Z",
        "created_at": "2026-10-01T09:00:05Z",
        "trigger": Trigger(actor="tester"),
        "trigpoint": "0.1.0",
        "tools": {check.tool: check.version for check in checks.values()},
        "checks": checks,
        "measurements": measurements,
        "gate": Gate.of([], failed=[name for name, check in checks.items() if check.status == "failed"]),
    }
    return Record(**fields | changes)
