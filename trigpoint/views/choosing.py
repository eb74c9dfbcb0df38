"""What helps to choose between records: whether each may ship, and what it wins and loses by more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

from trigpoint.core.comparison import MetricChange
from trigpoint.core.decision import Decision
from trigpoint.core.errors import InputError
from trigpoint.core.record import Record
from trigpoint.core.wording import listed, number, plural, subject_words
from trigpoint.registry.interface import Reader
from trigpoint.system.identity import now
from trigpoint.views.decision import as_of_today
from trigpoint.views.handing_on import HandedOn, handed_on, handed_on_diff
from trigpoint.views.heading import Badge, badge_of
from trigpoint.views.judged import judged_worst_first, rule_covers

_MOST_NAMED = 3
_TESTED = ("better", "worse", "shifted", "noise", "unchanged")


@dataclass(frozen=True)
class Standing:
    """The answer for a record's revision, as `gate --revision` gives it."""

    decision: Decision
    badge: Badge
    may_ship: bool
    why: str
    """What holds it back most; empty if nothing does."""
    day: str
    approvals: tuple[str, ...] = ()
    """The waivers and reviews that the answer rests on, in words."""


@dataclass(frozen=True)
class Moves:
    """The figures that `diff` finds better or worse than in another record, the most telling first."""

    wins: list[MetricChange]
    losses: list[MetricChange]
    untested: str | None = None
    """Why nothing could be tested."""

    def lines(self) -> list[tuple[str, list[str]]]:
        """Labels, each with its lines."""
        if self.untested:
            return [("note", [self.untested])]
        return [("wins", _lines(self.wins)), ("loses", _lines(self.losses))]

    def verdict(self, own: str, other: str) -> str:
        if self.untested:
            return f"{own} could not be tested against {other}."
        if self.wins and self.losses:
            return (
                f"{own} is a trade against {other}: better on {_first(self.wins)}, and worse on {_first(self.losses)}."
            )
        if self.wins:
            return f"{own} is better than {other} on {_first(self.wins)}, and no figure is worse by more than chance."
        if self.losses:
            return f"{own} is worse than {other} on {_first(self.losses)}, and no figure is better by more than chance."
        return f"No difference between {own} and {other} is more than chance could explain."


def _subject(move: MetricChange) -> str:
    return subject_words(move.metric, move.by, move.group, move.of)


def _first(moves: Sequence[MetricChange]) -> str:
    others = [plural(len(moves) - 1, "other figure")] if len(moves) > 1 else []
    return listed([_subject(moves[0]), *others])


def _lines(moves: Sequence[MetricChange]) -> list[str]:
    named = [f"{_subject(each)}: from {number(each.old)} to {number(each.new)}" for each in moves[:_MOST_NAMED]]
    if len(moves) > _MOST_NAMED:
        named.append(f"and {len(moves) - _MOST_NAMED:,} more, which trigpoint diff lists")
    return named or ["nothing"]


def standing_of(reader: Reader, record: HandedOn) -> Standing:
    """A result that is on no log has only the decision of its run."""
    today = as_of_today(reader, record)
    gate, release = today.gate, today.release
    decision = release.decision if release else gate.decision
    may_ship = release.may_ship if release else not gate.exit_code
    approvals = release.approvals if release else tuple(gate.approvals.values())
    why = "" if may_ship else _why_held(today)
    if not may_ship and release and release.record not in (None, record.id):
        deciding = as_of_today(reader, handed_on(reader.find(release.record), reader))
        why = f"Record {deciding.id[:12]} of window {deciding.window}: {_why_held(deciding)}"
    return Standing(decision, badge_of(gate, release), may_ship, why, today.decided_on, approvals)


def _why_held(record: HandedOn) -> str:
    gate = record.gate
    holding = [rule for rule in gate.rules if gate.exit_code and rule.raised == gate.decision]
    causes = [finding.message for rule in holding for finding in judged_worst_first(rule, record.measurements)[:1]]
    causes += [notice.message for notice in gate.notices if gate.exit_code and notice.raised == gate.decision]
    causes += [f'The check "{name}" failed.' for name in gate.failed]
    causes += record.release.reasons if record.release else ()
    return next(iter(causes), "Another record of this revision holds it back. `trigpoint gate --revision` names it.")


def yardstick_among(reader: Reader, records: Sequence[Record]) -> Record:
    """Of one model's records, that of the revision in service, else of the last baseline's. Otherwise the first."""
    if len({record.model.id for record in records}) > 1:
        return records[0]
    ledger = reader.ledger(records[0].model.id)
    service = ledger.service_at(now())
    revisions = [service.revision] if service else []
    revisions += [run.model.revision for each in ledger.adoptions[-1:] for run in ledger.runs if run.id == each.record]
    return next((each for revision in revisions for each in records if each.model.revision == revision), records[0])


def moves_from(reader: Reader, old: Record, new: Record, first: Sequence[str]) -> Moves:
    """The metrics in `first` lead, then those with a rule, then the rest by the strength of the evidence."""
    try:
        diff = handed_on_diff(reader, old, new)
    except InputError as error:  # a bundle may lack the rows to pair
        return Moves([], [], str(error))
    if not any(each.change in _TESTED for each in diff.metrics):
        return Moves([], [], "No figure could be tested. `trigpoint diff` says what differs in the data or settings.")
    rules = (*old.gate.rules, *new.gate.rules)

    def order(move: MetricChange) -> tuple[bool, bool, float]:
        is_leading = move.metric in first and (not move.group or move.metric == first[-1])
        return not is_leading, not any(rule_covers(rule, move) for rule in rules), move.p or 0.0

    moves = sorted((each for each in diff.metrics if each.change in ("better", "worse")), key=order)
    wins = [each for each in moves if each.change == "better"]
    losses = [each for each in moves if each.change == "worse"]
    return Moves(wins, losses)
