"""What the gate raises outside the rules: signs that the numbers may not mean what the rules take them to."""

from collections.abc import Iterator, Sequence

from trigpoint.core.decision import Notice
from trigpoint.core.policy import Action
from trigpoint.core.record import EarlierCheck, Record
from trigpoint.core.shape import digest_of
from trigpoint.core.wording import listed
from trigpoint.diff.pair import RecordPair


def notice(code: str, check: str | None, raised: Action, message: str) -> Notice:
    return Notice(id=digest_of([code, check])[:12], code=code, check=check, raised=raised, message=message)


def against_baseline(pair: RecordPair) -> Iterator[Notice]:
    for name, stand in pair.comparability.items():
        if stand.obstacles:
            yield notice(
                "incomparable",
                name,
                "open-review",
                f'"{name}" cannot be compared with the baseline, because {listed(stand.obstacles)}; put that back, '
                "or accept a new baseline.",
            )
    for name in pair.old.checks:
        if name not in pair.new.checks:
            yield notice(
                "check-dropped",
                name,
                "open-review",
                f'The baseline has the check "{name}" and the plan no longer does; put it back, '
                "or accept a new baseline.",
            )


def against_history(record: Record, baseline: Record | None, earlier: Sequence[EarlierCheck]) -> Iterator[Notice]:
    """Candidates are left out of the history: a release is expected to repeat the run that tried it out."""
    history = [each for each in earlier if not each.candidate and each.record != record.id]
    if baseline is not None and all(each.record != baseline.id for each in history):
        history += _checks_of(baseline)
    for name, check in record.checks.items():
        if check.status != "ok":
            continue
        same_items = [each for each in history if each.check == name and each.fingerprint == check.fingerprint]
        rolling = check.rolling or (baseline is not None and name in baseline.checks and baseline.checks[name].rolling)
        # A window may be run again on its own rows, but running it twice does not make another window's rows its own.
        owner = same_items[0].window if same_items and check.fingerprint else record.window
        if rolling and owner != record.window and not (record.candidate or record.as_baseline):
            yield notice(
                "repeated-rows",
                name,
                "open-review",
                f'"{name}" expects new rows each window, but these are the rows of window {owner}; export the new '
                "ones, or run a challenger with --candidate.",
            )
        first = next((each for each in same_items if check.outputs and each.outputs == check.outputs), None)
        accepted = baseline is not None and _is_rerun(record, baseline, name)
        if first is not None and first.revision != record.model.revision and not accepted:
            yield notice(
                "stale-outputs",
                name,
                "investigate",
                f'Revision {record.model.revision} gives exactly the outputs of revision {first.revision} in "{name}"; '
                "make sure that they came from the new model.",
            )


def _is_rerun(record: Record, baseline: Record, name: str) -> bool:
    outputs = baseline.checks[name].outputs if name in baseline.checks else None
    return record.model.revision == baseline.model.revision and record.checks[name].outputs == outputs


def _checks_of(record: Record) -> list[EarlierCheck]:
    return [
        EarlierCheck(
            record=record.id,
            window=record.window,
            revision=record.model.revision,
            candidate=False,
            check=name,
            fingerprint=check.fingerprint,
            outputs=check.outputs,
        )
        for name, check in record.checks.items()
        if check.status == "ok"
    ]
