"""What to do about a decision, as commands that are ready to run."""

from collections.abc import Iterator
from dataclasses import dataclass

from trigpoint.core.decision import Gate
from trigpoint.core.record import Record
from trigpoint.views.cases import keeps_cases
from trigpoint.views.drift import explain_command
from trigpoint.views.mitigable import breaches

_WAIVERS = 2
_REASON = "--reason TEXT"


@dataclass(frozen=True)
class NextStep:
    aim: str
    command: str


def next_steps(record: Record, gate: Gate) -> list[NextStep]:
    """First understand, then mend, and only then approve. `gate` is the record's decision then or today."""
    understanding = list(_understanding(record, gate))
    if not understanding and record.diff and any(rule.raised and rule.check not in gate.failed for rule in gate.rules):
        understanding.append(NextStep("See every figure that moved", f"trigpoint diff {record.id[:12]}"))
    return [*understanding, *_mending(record, gate), *_approving(record, gate)]


def _understanding(record: Record, gate: Gate) -> Iterator[NextStep]:
    if command := explain_command(record, gate):
        yield NextStep("See why", command)
    raising = {rule.check for rule in gate.rules if rule.raised} | {each.check for each in gate.notices if each.raised}
    checks = [check for name, check in record.checks.items() if name in raising]
    if record.diff and any(map(keeps_cases, checks)):
        yield NextStep("See the cases that flipped", f"trigpoint diff {record.id[:12]} --cases")


def _mending(record: Record, gate: Gate) -> Iterator[NextStep]:
    raising = {rule.id for rule in gate.rules if rule.raised}
    if rule := next((each for each in breaches(record) if each.id in raising), None):
        command = f"trigpoint mitigate TRAINING_TABLE --record {record.id[:12]} --rule {rule.id}"
        yield NextStep("See what meeting the rule would cost", command)


def _approving(record: Record, gate: Gate) -> Iterator[NextStep]:
    if gate.failed:
        return  # no approval stands in for a check that did not finish
    blocking = [each for each in gate.rules if each.raised == "block-release" == each.action]
    waivable = [each for each in blocking if each.verdict != "no-evidence"]
    for rule in waivable[:_WAIVERS]:
        command = f"trigpoint waive {rule.id} --record {record.id[:12]} --expires 30d {_REASON}"
        yield NextStep("Accept this breach for a time", command)
    held = [part.id for part in gate.rules if part.raised == "open-review"]
    held += [part.id for part in gate.notices if part.raised == "open-review"]
    if held:
        which = f"--finding {held[0]}" if len(held) == 1 else "--all"
        command = f"trigpoint review {record.id[:12]} {which} --accept {_REASON}"
        yield NextStep("Close the review, with --accept or --reject", command)
