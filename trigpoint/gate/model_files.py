"""A revision stands for one set of bytes: the notices that hold it to them, and the check of a file that is to ship."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from trigpoint.core.decision import Gate, Notice
from trigpoint.core.ledger import Ledger, LoggedRun
from trigpoint.core.policy import Stage
from trigpoint.core.record import CheckRecord, Record
from trigpoint.core.shape import digest
from trigpoint.core.wording import listed
from trigpoint.gate.notices import notice

Digests = Mapping[str, str]
"""The SHA-256 of each file, by its path."""
OTHER_BYTES = "other-bytes"
_OF_NO_BYTES = digest(b"")


@dataclass(frozen=True)
class Shipment:
    """The files that are to ship, and a way to look at those that lie beside them."""

    files: Digests
    digest_at: Callable[[str], str | None]
    """The SHA-256 of what is at a path, or None if nothing is."""


def with_other_bytes(record: Record, ledger: Ledger) -> Record:
    """A record that has just been judged, with the notice if its revision was measured with other files before."""
    files = record.model_digests()
    earlier = _standing(ledger, record) if files else None
    if earlier is None or _agree(earlier.model_files, files):
        return record
    changed = {path: sha256 for path, sha256 in files.items() if earlier.model_files.get(path) != sha256}
    replaced = {path: sha256 for path, sha256 in earlier.model_files.items() if files.get(path) != sha256}
    message = (
        f"Revision {record.model.revision} is now {in_words(changed)}, and was {in_words(replaced)} in record "
        f"{earlier.id[:12]}. Give the new model a revision of its own, or accept the review if this one replaces it."
    )
    gate, raised = record.gate, notice(OTHER_BYTES, None, "open-review", message)
    return record.model_copy(update={"gate": Gate.of(gate.rules, (*gate.notices, raised), gate.failed, gate.skipped)})


def _standing(ledger: Ledger, record: Record) -> LoggedRun | None:
    """The revision's first run, or the last whose other bytes were accepted. Running them twice accepts nothing.

    Each stage has its own, since a check of one may run another export of the model.
    """
    by_stage: dict[Stage | None, LoggedRun] = {}
    last = None
    for run in ledger.runs:
        if run.model != record.model or not run.model_files or run.unvouched or run.decision == "incomplete":
            continue
        before = by_stage.get(run.stage, last)
        if before is None or _covers(run.model_files, before.model_files) or _was_accepted(run, ledger):
            by_stage[run.stage] = last = run
    return by_stage.get(record.stage, last)


def _was_accepted(run: LoggedRun, ledger: Ledger) -> bool:
    review = ledger.approvals.of_record(run.id).get(notice(OTHER_BYTES, None, "open-review", "").id)
    return run.adopted or (review is not None and review.outcome == "accepted")


def _covers(more: Digests, fewer: Digests) -> bool:
    """A file may be moved, and another may be pinned beside it."""
    is_unchanged = all(more.get(path, sha256) == sha256 for path, sha256 in fewer.items())
    return is_unchanged and set(fewer.values()) <= set(more.values())


def _agree(one: Digests, other: Digests) -> bool:
    return _covers(one, other) or _covers(other, one)


def no_longer_pinned(baseline: Record, record: Record) -> Iterator[Notice]:
    """A file of predictions in place of the model would leave the revision's name to be taken on trust again."""
    if record.stage == "monitor" or any(check.status == "failed" for check in record.checks.values()):
        return
    for name, check in record.checks.items():
        if name in baseline.checks and baseline.checks[name].model_files and not check.model_files:
            message = (
                f'At the baseline "{name}" ran the model itself, and now it takes the outputs on trust. '
                "Put its predictor back, or accept a baseline without one."
            )
            yield notice("model-not-pinned", name, "open-review", message)
    if baseline.model_files and not record.model_digests():
        message = (
            "The baseline pins the model's files, and this record pins none, so nothing ties it to what ships. "
            "Put model.files back, or accept a baseline without them."
        )
        yield notice("model-not-pinned", None, "open-review", message)


def fewer_blanks(baseline: Record, record: Record) -> Iterator[Notice]:
    """A model that can no longer take a blank is held under no rule, so no rule need miss the blanks either."""
    for name, check in record.checks.items():
        before = baseline.checks.get(name)
        if before is None or not check.model_files or check.status == "failed":
            continue
        could_take_them = all(warning.code != "cannot_take_blanks" for warning in before.warnings)
        if could_take_them and _share_of_blanks(check) < (share := _share_of_blanks(before)):
            message = (
                f'At the baseline "{name}" tried the model with blanks, and now it has fewer or none. '
                f"Put blank: {share:g} back under perturb, or accept a baseline without it."
            )
            yield notice("fewer-blanks", name, "open-review", message)


def _share_of_blanks(check: CheckRecord) -> float:
    qualifiers: Any = check.pins.instrument.get("qualifiers", {})
    return float(qualifiers.get("perturbation = blank", {}).get("share", 0))


def why_not_measured(record: Record, shipment: Shipment) -> Iterator[str]:
    """Each file that is to ship must be pinned, whatever it is called now. If the model was run, one must have run."""
    shipping = shipment.files
    unpinned = list(_why_not_pinned(record.model_digests(), shipping, record.id))
    yield from unpinned
    ran = record.measured_digests()
    if shipping and not unpinned and set(shipping.values()).isdisjoint(ran.values()):
        yield (
            f"Record {record.id[:12]} ran {in_words(ran)}, and only hashed {in_words(shipping)}. "
            "Give what was run with --file too, or measure what is to ship as the predictor."
        )
    for path, place, found in _companions(record, shipment):
        if found != ran[path]:
            yield (
                f"{in_words({place: found})} lies where the model reads {path}, and is not the file that was measured: "
                f"record {record.id[:12]} has {in_words({path: ran[path]})}. "
                "Ship that, or measure this one under a revision of its own."
            )


def not_checked(record: Record, shipment: Shipment) -> Iterator[str]:
    """That a function is unchanged says nothing of weights that are not at hand."""
    ran = {path: sha256 for check in record.checks.values() for path, sha256 in check.model_files.items()}
    given = [path for path, sha256 in record.measured_digests().items() if sha256 in shipment.files.values()]
    checked = {*given, *(path for path, _, _ in _companions(record, shipment))}
    folders = tuple(path for path in given if path.endswith("/"))
    left = {path: sha256 for path, sha256 in ran.items() if path not in checked and not path.startswith(folders)}
    if given and left:
        yield f"The model also has {in_words(left)}, which is neither given with --file nor beside it, so is unchecked."


def _companions(record: Record, shipment: Shipment) -> Iterator[tuple[str, str, str]]:
    """What else ran with a file that is to ship: its path in the record, its place beside that file, and its digest."""
    names = {sha256: name for name, sha256 in shipment.files.items() if sha256 != _OF_NO_BYTES}
    for check in record.checks.values():
        given = {path: names[sha256] for path, sha256 in check.model_files.items() if sha256 in names}
        others = [path for path in check.model_files if path not in given]
        places = {(other, _beside(name, path, other)) for path, name in given.items() for other in others}
        for path, place in sorted(places):
            if found := shipment.digest_at(place):
                yield path, place, found


def _beside(now: str, then: str, other: str) -> str:
    """Where `other` is, if it has moved together with the file that was at `then`."""
    if posixpath.isabs(other) or posixpath.isabs(then):
        return other
    step = posixpath.relpath(other, posixpath.join(then, ".."))
    return posixpath.normpath(posixpath.join(now, "..", step))


def _why_not_pinned(measured: Digests, shipping: Digests, record: str) -> Iterator[str]:
    for name, sha256 in shipping.items():
        if not measured:
            yield (
                f"Record {record[:12]} pins no file, so nothing shows that {name} is what it measured. "
                "Give the plan model.files or a predictor, and run it again."
            )
        elif sha256 == _OF_NO_BYTES or sha256 not in measured.values():
            yield (
                f"{in_words({name: sha256})} is not the file that was measured: record {record[:12]} has "
                f"{in_words(measured)}. Ship that, or measure this one under a revision of its own."
            )


def in_words(files: Digests) -> str:
    """Such as "model.pkl (SHA-256 3f9a1c0b77de)"."""
    return listed([f"{path} (SHA-256 {sha256[:12]})" for path, sha256 in files.items()], most=3)
