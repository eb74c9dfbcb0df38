"""JUnit XML: a suite for each check, and in it a test for the run itself and one for each rule."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trigpoint.core.record import Record
from trigpoint.evidence.exports.gate_tests import GateTest, trials_of
from trigpoint.evidence.exports.text import one_line

_TAGS = {"failed": "failure", "error": "error", "unsettled": "skipped"}


def junit(record: Record) -> bytes:
    trials = trials_of(record)
    root = Element("testsuites", {"name": one_line(f"{record.model.id}@{record.model.revision}")} | _counts(trials))
    for check in dict.fromkeys(trial.check for trial in trials):
        _suite(root, record, check, [trial for trial in trials if trial.check == check])
    indent(root)
    content: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _counts(trials: Sequence[GateTest]) -> dict[str, str]:
    results = Counter(trial.result for trial in trials)
    return {"tests": str(len(trials)), "failures": str(results["failed"]), "errors": str(results["error"])}


def _suite(root: Element, record: Record, name: str | None, trials: Sequence[GateTest]) -> None:
    check = record.checks.get(name or "")
    title = one_line(name or "gate")
    attributes = {"name": title, **_counts(trials), "skipped": str(sum(each.result == "unsettled" for each in trials))}
    attributes["timestamp"] = record.started_at
    if check and check.seconds is not None:
        attributes["time"] = f"{check.seconds:.3f}"
    suite = SubElement(root, "testsuite", attributes)
    properties = SubElement(suite, "properties")
    about = {"record": record.id, "window": record.window, "decision": record.gate.decision}
    for key, value in (about | ({"tool": check.tool, "version": check.version} if check else {})).items():
        SubElement(properties, "property", name=key, value=one_line(value))
    for trial in trials:
        case = SubElement(suite, "testcase", classname=title, name=one_line(trial.name))
        details = "\n".join(map(one_line, trial.details))
        if trial.result != "passed":
            kind: dict[str, str] = {"type": trial.raised} if trial.raised else {}
            SubElement(case, _TAGS[trial.result], kind, message=one_line(trial.message)).text = details
        elif details:
            SubElement(case, "system-out").text = details
