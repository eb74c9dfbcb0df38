"""What a run is headed with, on every page and export. A run that decided nothing is never headed "pass"."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from trigpoint.core.decision import EXIT_CODES, Decision, Gate
from trigpoint.core.errors import EvidenceError
from trigpoint.core.record import Record
from trigpoint.core.wording import plural
from trigpoint.gate.release import Answer
from trigpoint.registry.interface import Entry, Reader

Heading = Decision | Literal["undecided", "not judged"]
IMPORTED = "This record was measured elsewhere and imported."
UNVOUCHED = "This record was imported without --release: nobody vouches for its figures, and it clears no release."


class Badge(NamedTuple):
    """A heading, and how it looks. A pass that was not wholly earned does not look like one."""

    word: str
    standing: str
    """The word whose sign and colour it takes."""


def all_undecided(gate: Gate) -> bool:
    """Whether there are rules, and the data could neither pass nor fail any of them."""
    return {rule.verdict for rule in gate.rules} == {"inconclusive"}


def _suspects_harm(gate: Gate) -> bool:
    return any(finding.suspect and finding.raised for rule in gate.rules for finding in rule.findings)


def heading_of(gate: Gate) -> Heading:
    """The decision, unless it lets the release go with no rule decided. One that holds the release always leads."""
    if gate.exit_code == 0 and all_undecided(gate):
        return "undecided"
    if gate.decision == "pass" and not gate.rules:
        return "not judged"
    return gate.decision


def badge_of(gate: Gate, release: Answer | None = None) -> Badge:
    """With `release`, that of the revision's answer, which may rest on more than this record's gate."""
    if release and release.decision != gate.decision:
        return Badge(release.decision, release.decision)
    heading = heading_of(gate)
    if heading != gate.decision or (heading == "pass" and gate.undecided):
        return Badge(heading, "undecided")
    is_lifted = gate.approvals or (release and release.approvals) or any(rule.verdict != "pass" for rule in gate.rules)
    if heading == "pass" and is_lifted:
        return Badge(heading, "waived")
    return Badge(heading, heading)


def headline(gate: Gate) -> str:
    """Such as "pass, 2 groups undecided": what was not decided is never left out."""
    heading = heading_of(gate)
    parts: list[str] = [heading]
    if heading == "undecided" and gate.decision != "pass":
        parts.append(gate.decision)
    if all_undecided(gate):
        parts.append("a harm is suspected" if _suspects_harm(gate) else "no rule passed or failed")
    elif gate.undecided:
        parts.append(f"{plural(gate.undecided, 'group')} undecided")
    if waived := [rule for rule in gate.rules if rule.verdict == "waived"]:
        parts.append(f"{plural(len(waived), 'rule')} waived")
    return ", ".join(parts)


def is_outranked(record: Record, gate: Gate, release: Answer | None) -> bool:
    """Whether a release record would go ahead, while something else keeps its revision from shipping."""
    return release is not None and not release.may_ship and gate.exit_code == 0 and record.stage != "monitor"


def caveat_of(gate: Gate) -> str | None:
    """The sentence that comes before all else where no rule was decided."""
    if all_undecided(gate) and _suspects_harm(gate):
        return "A harm is suspected, though not certain, so this run does not show that the model meets its rules."
    if all_undecided(gate):
        return "Undecided: no rule passed or failed, so this run does not show that the model meets its rules."
    if heading_of(gate) == "not judged":
        return "Not judged: the model was measured, but no rule was applied."
    return None


def headings(reader: Reader, entries: Sequence[Entry]) -> dict[str, Badge]:
    """Each entry's heading as of its run, by id. The log holds only decisions, so records that exit 0 are read."""
    found = {entry.id: Badge(entry.decision, entry.decision) for entry in entries if EXIT_CODES[entry.decision]}
    unread = {entry.id: entry.model.id for entry in entries if entry.id not in found}
    for model in dict.fromkeys(unread.values()):
        ids = [entry.id for entry in reader.history(model)]
        oldest = next(place for place, record_id in enumerate(ids) if record_id in unread)
        with suppress(EvidenceError):  # a damaged record ends the batch, and is singled out below
            for record in reader.records(model, len(ids) - oldest):
                found[record.id] = badge_of(record.gate)
    return {entry.id: found.get(entry.id) or _read_alone(reader, entry) for entry in entries}


def _read_alone(reader: Reader, entry: Entry) -> Badge:
    try:
        return badge_of(reader.find(entry.id).gate)
    except EvidenceError:
        return Badge("unreadable", "unreadable")
