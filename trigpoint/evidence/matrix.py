"""The evidence matrix: every control of a standard against one record, claiming no more than the record shows.

1. A control starts at its support: evidenced for full, partial for partial.
2. With no check of the kind that it needs, or without a declaration that it requires, it is not covered.
3. With the check but not all that it must show, it goes one step down.
4. A doubt holds it at partial: an undecided rule, a notice, a warning that undermines a figure, an undeclared
   assumption, or a run whose rules are all undecided.
5. If it is still covered, a failed check or a breached or waived rule that bears on it makes it failing.
6. What it asks of the log is a step while the log has nothing to tell, and a doubt after a lapse. Either holds it at
   partial. A control that rests on the log alone is not covered until the log tells of all that it asks.

The gate is taken as it was decided then, and only the history before the record counts. A status follows from the
stored record, and all that is quoted beside it comes from the form that may be handed on.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.core.record import EvidenceRef, Record
from trigpoint.core.wording import plural
from trigpoint.evidence.controls import Control, Pack
from trigpoint.evidence.facts import LATER_WINDOW, NEW_BASELINE, NEXT_WINDOW, is_written
from trigpoint.evidence.needs import NeedAssessment, assess_need, each_once
from trigpoint.evidence.offers import declaration_lines
from trigpoint.evidence.packs import FoundPack, find_pack, own_pack
from trigpoint.evidence.past import PriorHistory
from trigpoint.evidence.rows import STATUSES, ControlRow, ControlStatus, Matrix, Step
from trigpoint.evidence.upkeep import assess_log
from trigpoint.registry.interface import Reader
from trigpoint.views.handing_on import HandedOn, handed_on
from trigpoint.views.heading import UNVOUCHED, all_undecided, caveat_of

__all__ = ["Matrix", "matrices"]

NO_CLAIM = "This is evidence for an auditor to weigh: no record establishes compliance or a level."
MODEL_LABELLED = "The mapping is model-labelled, and no standards body endorses it."
_DECLARES_NOTHING = {"", "false", "no", "n", "off", "0", "none", "null", "~", "n/a"}


def matrices(reader: Reader, record: Record, standard: str | None = None, level: int | None = None) -> list[Matrix]:
    """The matrix for `standard`, or else one for each standard that the record names.

    Without `level`, a standard is taken at the level that the record names for it, or else whole.
    """
    past = PriorHistory(reader, record)
    shown = handed_on(record, reader)
    names = [reference.standard for reference in record.evidence_ref] if standard is None else [standard]
    packs = [_pack(reader, record, name) for name in dict.fromkeys(names)]
    # One --level over several standards is meant for those that have levels.
    for found in [found for found in packs if found.pack.levels] or packs:
        found.check_level(level)
    return [_matrix(found, level, record, shown, past) for found in packs]


def _pack(reader: Reader, record: Record, standard: str) -> FoundPack:
    stored = record.artifacts.get(f"pack:{standard}")
    if stored is None:
        return find_pack(standard, Path(), [reference.standard for reference in record.evidence_ref])
    content = reader.artifact(stored)
    if content is None:
        raise InputError(f"the record's copy of the pack {standard} is withheld. Give its file with --standard.")
    return own_pack(f"the pack {standard}", content)


def _matrix(found: FoundPack, level: int | None, record: Record, shown: HandedOn, past: PriorHistory) -> Matrix:
    pack = found.pack
    named = [reference for reference in record.evidence_ref if reference.standard == pack.id]
    if not pack.levels:
        level = None
    if level is None and named and all(reference.level for reference in named):
        level = max(reference.level or 0 for reference in named)
    asked = [control for control in pack.controls if level is None or (control.level or 0) <= level]
    rows = tuple(_row(pack, control, record, shown, past) for control in asked)
    tally = Counter(row.status for row in rows)
    counts = {status: tally[status] for status in STATUSES}
    mapping = "The mapping is that of your own pack." if found.own else MODEL_LABELLED
    return Matrix(
        standard=pack.id,
        name=pack.name,
        edition=pack.edition,
        level=level,
        digest=found.digest,
        record=record.id,
        model=record.model,
        window=record.window,
        counts=counts,
        out_of_reach=[row.support for row in rows].count("none"),
        summary=_summary(rows, pack.noun),
        notes=_notes(found, named, record, past),
        disclaimer=f"{NO_CLAIM} {mapping}",
        controls=rows,
    )


def _summary(rows: Sequence[ControlRow], noun: str) -> str:
    reachable = [row for row in rows if row.support != "none"]
    if not reachable:
        return f"No test can show any of its {plural(len(rows), noun)}."
    tally = Counter(row.status for row in reachable)
    partial = f"{tally['partial']} partial"
    if complete := sum(row.is_complete for row in reachable):
        partial += f" ({complete} as far as any record goes)"
    summary = f"A record can support {len(reachable)} of {plural(len(rows), noun)}: {tally['evidenced']} evidenced, "
    summary += f"{partial}, {tally['failing']} failing, {tally['not-covered']} not covered yet."
    if beyond := len(rows) - len(reachable):
        summary += f" No test can show the other {beyond}."
    return summary


def _notes(found: FoundPack, named: list[EvidenceRef], record: Record, past: PriorHistory) -> tuple[str, ...]:
    failed = sorted(name for name, check in record.checks.items() if check.status == "failed")
    notes = [f'The check "{name}" failed, and is evidence of nothing.' for name in failed]
    if caveat := caveat_of(record.gate):
        notes.insert(0, caveat)
    if record.candidate:
        notes.append("This record is a candidate run, not a released window.")
    if past.run and past.run.unvouched:
        notes.append(UNVOUCHED)
    if named and named[0].digest != found.digest:
        notes.append(f"The pack has changed since the run, which used the one with digest {named[0].digest[:12]}.")
    if found.pack.note:
        notes.append(found.pack.note)
    return tuple(notes)


def _row(pack: Pack, control: Control, record: Record, shown: HandedOn, past: PriorHistory) -> ControlRow:
    """Follows the numbered steps at the top of this module."""
    assessments = [assess_need(need, record, shown, past) for need in control.needs]
    conditions = (*control.only_if, *control.assumes)
    declared = {name: shown.declared[name] for name in conditions if _declares(record.declared.get(name, ""))}
    undeclared = {name: pack.declarations[name] for name in conditions if name not in declared}
    missing = [step for assessment in assessments for step in assessment.missing]

    status: ControlStatus = "evidenced" if control.reach == "full" else "partial"
    if control.reach == "none" or undeclared.keys() & control.only_if or not all(each.sources for each in assessments):
        status = "not-covered"
    elif missing:
        status = "partial" if control.reach == "full" else "not-covered"
    for fact in control.log_shows:
        assessments.append(upkeep := assess_log(fact, past))
        is_basis = not control.needs and not control.signed_log
        missing += [step.model_copy(update={"raises": is_basis or control.reach == "full"}) for step in upkeep.missing]
        if upkeep.missing and is_basis:
            status = "not-covered"
    if (control.signed_log or control.log_shows) and status != "not-covered":
        assessments.append(_log(past))
    failures = [failure for assessment in assessments for failure in assessment.failures]
    doubts = [doubt for assessment in assessments for doubt in assessment.doubts]
    if all_undecided(record.gate):
        doubts.append("Every rule of this run is undecided.")
    if past.run and past.run.unvouched:
        doubts.append(UNVOUCHED)
    if status != "not-covered" and failures:
        status = "failing"
    elif status == "evidenced" and (doubts or undeclared or missing):
        status = "partial"

    for name, meaning in undeclared.items():
        words = f"If it holds, declare {name}: {meaning}"
        raises = name in control.only_if or control.reach == "full"
        lines = declaration_lines(record, name, meaning)
        missing.append(Step(kind="declaration", words=words, plan=lines, raises=raises))
    waiting = _waiting_step(control, missing, past)
    missing = [
        waiting.model_copy(update={"raises": each.raises}) if each.words == LATER_WINDOW.words else each
        for each in missing
    ]
    then = _then(control, missing, fails=bool(failures), is_in_doubt=bool(doubts))
    if status == "not-covered":  # it cites nothing, for or against
        assessments = []
        failures = doubts = []
    return ControlRow(
        id=control.id,
        oscal_id=pack.token(control),
        title=control.title,
        level=control.level,
        section=control.section,
        status=status,
        support=control.reach,
        sources=tuple(source for assessment in assessments for source in assessment.sources),
        shown=tuple(dict.fromkeys(fact for assessment in assessments for fact in assessment.shown)),
        problems=tuple(dict.fromkeys([*failures, *doubts])),
        declared=declared,
        undeclared=undeclared,
        missing=tuple(each_once(missing)),
        then=then,
        not_shown=control.not_shown,
    )


def _waiting_step(control: Control, steps: Sequence[Step], past: PriorHistory) -> Step:
    """How to get a later window. A baseline that stands will do, unless it lacks a check or a rule that is needed."""
    is_baseline = past.run is not None and past.run.adopted
    if not is_baseline and past.record.diff is None:
        return LATER_WINDOW
    shows = {fact for need in control.needs for fact in need.shows}
    changes_check = any(step.kind == "check" or (step.kind == "setting" and step.check and step.plan) for step in steps)
    lacks_rule = not is_baseline or any(step.kind == "rule" for step in steps)
    if changes_check or (lacks_rule and "earlier_rule" in shows):
        return NEW_BASELINE
    return NEXT_WINDOW


def _then(control: Control, steps: Sequence[Step], *, fails: bool, is_in_doubt: bool) -> ControlStatus | None:
    if not steps:
        return None
    if fails or any(step.breaches for step in steps):
        return "failing"
    return "evidenced" if control.reach == "full" and not is_in_doubt else "partial"


def _declares(words: str) -> bool:
    return is_written(words) and words.strip().rstrip(".").lower() not in _DECLARES_NOTHING


def _log(past: PriorHistory) -> NeedAssessment:
    if past.verification.ok:
        return NeedAssessment(shown=["The record is on a signed, append-only log, whose signatures and digests hold."])
    return NeedAssessment(failures=[f"The log does not verify: {past.verification.problem}"])
