"""Takes in a result that was gated elsewhere, against a bundle.

Nobody signed it, so its measurements are only as good as the machine that made them, and the log marks it as imported.
What can be checked is: that it is whole, and that its decision follows from its own figures and a baseline of ours.
"""

from pathlib import Path

from pydantic import ValidationError

from trigpoint.core.decision import Gate
from trigpoint.core.errors import InputError
from trigpoint.core.record import Record
from trigpoint.flows.checks import outcomes_in
from trigpoint.gate.rules import assess
from trigpoint.registry.interface import outcomes_of
from trigpoint.registry.result_archive import read_result_archive
from trigpoint.registry.store import Registry
from trigpoint.views.decision import judgement_of


def import_result(path: Path, folder: Path, *, candidates_only: bool) -> str:
    """Gives what was done, in words."""
    document, contents = read_result_archive(path)
    try:
        record = Record.model_validate_json(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"{path} holds no valid record ({place}: {fault['msg']}). Use one version of Trigpoint."
        ) from None

    def refuse(cause: str) -> InputError:
        return InputError(f"{path} was not imported: {cause}. Run it again with --against and a current bundle.")

    if any(artifact.sha256 not in contents for artifact in record.all_artifacts()):
        raise refuse("an artifact is missing or changed")
    if record.as_baseline or record.supersedes:
        raise refuse("it claims to be a baseline or a correction, which only a run on the registry can be")
    if candidates_only and not record.candidate:
        raise refuse("it was not run with --candidate")
    registry = Registry(folder)
    accepted = {
        entry.id: entry for entry in registry.history() if entry.was_baseline and entry.model.id == record.model.id
    }
    if record.diff is None or record.diff.baseline not in accepted:
        raise refuse(f"it was not judged against a baseline of {record.model.id} in {folder}")
    baseline = registry.find(record.diff.baseline)
    outcomes = outcomes_in(record.checks, contents)
    again = assess(
        record, baseline=baseline, outcomes=outcomes, baseline_outcomes=outcomes_of(registry, baseline), earlier=[]
    )
    waived = {waiver.rule for waiver in registry.approvals(record.model.id).waivers}
    if not _follows(record.gate, again.gate, waived) or not _follows(judgement_of(record), again.gate, set()):
        raise refuse(f"it claims the decision {record.gate.decision}, which does not follow from its own figures")
    wanted = {artifact.sha256: contents[artifact.sha256] for artifact in record.all_artifacts()}
    name = f"{record.model.id} {record.model.revision} ({record.gate.decision}), record {record.id[:12]}"
    if not registry.add_record(record, wanted, imported=True):
        return f"Already on the log: {name}."
    stale = "" if accepted[baseline.id].baseline else " Its baseline has since been replaced: export a new bundle."
    return f"Imported {name}.{stale}"


def _follows(claimed: Gate, judged: Gate, waived: set[str]) -> bool:
    """The claim may be stricter, since the runner knew of earlier windows; milder only by a waiver of ours."""
    rules = {rule.id: rule for rule in claimed.rules}
    notices = {(notice.id, notice.raised) for notice in claimed.notices}
    return (
        claimed.decision == Gate.of(claimed.rules, claimed.notices, judged.failed).decision
        and all((notice.id, notice.raised) in notices for notice in judged.notices)
        and all(
            rule.id in rules
            and (
                (rules[rule.id].verdict, rules[rule.id].raised) == (rule.verdict, rule.raised)
                or (rule.id in waived and rules[rule.id].verdict == "waived" and rule.verdict != "no-evidence")
            )
            for rule in judged.rules
        )
    )
