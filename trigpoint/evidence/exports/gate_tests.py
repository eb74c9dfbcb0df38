"""The gate as a list of tests, which is how JUnit and in-toto see it."""

from dataclasses import dataclass
from typing import Literal

from trigpoint.core.decision import RuleResult
from trigpoint.core.policy import Action
from trigpoint.evidence.wording import VERDICTS, requirement_words
from trigpoint.views.handing_on import HandedOn
from trigpoint.views.heading import UNVOUCHED, caveat_of, headline
from trigpoint.views.judged import worst_first

Result = Literal["passed", "failed", "error", "unsettled"]


@dataclass(frozen=True)
class GateTest:
    """`unsettled` is neither a pass nor an alarm: undecided, waived, reviewed or with no baseline to compare with."""

    check: str | None
    name: str
    result: Result
    message: str = ""
    details: tuple[str, ...] = ()
    raised: Action | None = None


def gate_tests_of(record: HandedOn) -> list[GateTest]:
    """A test for each check's run, in the order of their names; then one for each rule, and for each notice."""
    gate_tests = []
    for name, check in sorted(record.checks.items()):
        warnings = tuple(warning.message for warning in check.warnings)
        result: Result = "passed" if check.status == "ok" else "error"
        gate_tests.append(GateTest(name, f"{check.tool} ran", result, check.error or "", warnings))
    gate_tests += [_rule(rule, record) for rule in record.gate.rules]
    for rule in record.policy:
        if rule.id in record.gate.skipped:
            gate_tests.append(
                GateTest(rule.check, f"{requirement_words(rule)} [{rule.id}]", "unsettled", "There is no baseline yet.")
            )
    for notice in record.gate.notices:
        result = "failed" if notice.raised else "unsettled"
        gate_tests.append(
            GateTest(notice.check, f"{notice.code} [{notice.id}]", result, notice.message, (), notice.raised)
        )
    return gate_tests


def caveat_tests(record: HandedOn) -> list[GateTest]:
    """The test that leads all others where no rule was decided, so that the run is not all green; otherwise none."""
    caveat = caveat_of(record.gate)
    return [GateTest(None, headline(record.gate), "unsettled", caveat)] if caveat else []


def release_tests(record: HandedOn) -> list[GateTest]:
    """The test that fails where the record's own findings would let through a revision that may not ship."""
    release = record.release
    if release is None or release.may_ship or record.gate.exit_code:
        return []
    return [GateTest(None, "the revision may ship", "failed", " ".join([release.sentence, *release.reasons]))]


def origin_tests(record: HandedOn) -> list[GateTest]:
    """The test that keeps a result which nobody vouches for from being all green; otherwise none."""
    if record.origin and UNVOUCHED in record.origin:
        return [GateTest(None, "imported, and nobody vouches for it", "unsettled", record.origin)]
    return []


def release_properties(record: HandedOn) -> dict[str, str]:
    """Whether the record's revision may ship today, any override of that, and where the record came from."""
    properties: dict[str, str] = {"origin": record.origin} if record.origin else {}
    if record.release is None:
        return properties
    properties["release"] = record.release.decision
    if record.release.overrides:
        properties["override"] = " ".join(record.release.overrides)
    return properties


def _rule(rule: RuleResult, record: HandedOn) -> GateTest:
    findings = worst_first(rule, record.measurements)
    result: Result = "unsettled"
    if rule.check in record.gate.failed:
        result = "error"
    elif rule.raised or (rule.verdict in ("breach", "no-evidence") and not rule.approval):
        result = "failed"
    elif rule.verdict == "pass":
        result = "passed"
    sentences = [f"{VERDICTS[rule.verdict].capitalize()}."]
    if rule.approval:
        sentences.append(rule.approval)
    if findings and findings[0].verdict != "not-judged":
        sentences.append(findings[0].message)
    details = tuple(f"{finding.verdict}: {finding.message}" for finding in findings)
    return GateTest(
        rule.check, f"{requirement_words(rule)} [{rule.id}]", result, " ".join(sentences), details, rule.raised
    )
