"""Copies a registry, whole, between folders and buckets. Every step can be repeated after a kill."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic_core import from_json

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.progress import Progress, silent
from trigpoint.core.record import Artifact
from trigpoint.core.shape import Shape
from trigpoint.registry.log.bodies import ExperimentBody
from trigpoint.registry.log.events import VerifiedEvent
from trigpoint.registry.log.records import named_artifacts
from trigpoint.registry.log.trust import Checkpoint
from trigpoint.registry.opening import verify_evidence
from trigpoint.registry.racing import retried
from trigpoint.registry.reading import latest_by_window, of_kind, redacted_in
from trigpoint.registry.storage.bucket.objects import in_parallel
from trigpoint.registry.storage.marks import ServiceMark
from trigpoint.registry.store import Registry
from trigpoint.registry.transfer import Snapshot, catch_up
from trigpoint.registry.verify.examination import Examined, Expectation
from trigpoint.system.pace import Pace
from trigpoint.system.places import BucketPath

_BYTES_AT_ONCE = 64 << 20


class Copied(Shape):
    """What `copy` did."""

    events: int
    """How many were new to the target."""
    artifacts: int
    """How many were new to the target."""
    checkpoint: Checkpoint
    """Where the target's log now ends."""
    notes: tuple[str, ...]
    """What the verification of the source remarked on."""
    in_service: bool
    """Whether the target now answers `gate` and takes writes."""


def copy_registry(
    source_path: Path, target_path: Path, key_id: str | None = None, progress: Progress = silent
) -> Copied:
    """Make a backup, or catch one up. Both ends are verified. With `key_id`, that key must vouch for the log."""
    source, target = Registry(source_path), Registry(target_path)
    if full_name(source) == full_name(target):
        raise InputError(f"FROM and TO are both {source.path}. Name another place, or add --restore to use a backup.")
    with source.reading() as log:
        snapshot = Snapshot.of(log, source.contents)
    had = 0
    if target.exists:
        checkpoint = target.checkpoint()
        snapshot.require_extends(checkpoint, target.storage)
        had = checkpoint.size
    expected = Expectation(key_id, kept=snapshot.tip.checkpoint)
    notes = verified(source, expected, "Nothing was copied, because", lambda line: progress(f"original: {line}")).notes
    needed = _unredacted(source, snapshot.events)
    artifacts = _copy_artifacts(source, target, needed, progress)
    events = len(snapshot.events) - had
    _mark_as_copy(source, target, is_behind=events > 0)  # first, so that a kill leaves no log without it
    retried(catch_up)(target.storage, snapshot)
    _write_copies(target, snapshot.events)
    redacted = redacted_in(snapshot.events) - {artifact.sha256 for artifact in needed}
    for sha256 in redacted - target.storage.files.absent(redacted):
        target.storage.files.delete(sha256)
    verified(target, expected, "The log was copied, but", lambda line: progress(f"copy: {line}"))
    return Copied(
        events=events,
        artifacts=artifacts,
        checkpoint=snapshot.tip.checkpoint,
        notes=notes,
        in_service=target.storage.mark() is None,
    )


def full_name(registry: Registry) -> str:
    """Its URL, or its absolute path with links followed."""
    return str(registry.path.resolve())


def mark_of_copy(source: Registry) -> ServiceMark:
    return ServiceMark(kind="copy", place=full_name(source))


def _mark_as_copy(source: Registry, target: Registry, *, is_behind: bool) -> None:
    """A backup that has nothing new takes no registry out of service, so swapping FROM and TO does no harm."""
    mark = target.storage.mark()
    is_due = mark is None and is_behind
    if source.storage.mark() is None:
        is_due = mark != mark_of_copy(source)
    if is_due:
        target.storage.set_mark(mark_of_copy(source))


def verified(registry: Registry, expected: Expectation, outcome: str, progress: Progress) -> Examined:
    """EvidenceError, whose message begins with `outcome`, unless the registry holds."""
    found = verify_evidence(registry.path, expected, progress=progress)
    if not found.ok:
        raise EvidenceError(f"{outcome} the evidence in {registry.path} does not hold: {found.problem}")
    return found


def _artifacts_in(source: Registry, events: Sequence[VerifiedEvent]) -> Iterator[tuple[str | None, Artifact]]:
    """Each use of an artifact, with its model."""
    for event in of_kind(events, "experiment"):
        yield from ((event.model, artifact) for artifact in event.body_as(ExperimentBody).artifacts.values())
    for event, content in source.contents(of_kind(events, "record")):
        yield from ((event.model, artifact) for artifact in named_artifacts(from_json(content)).values())


def _unredacted(source: Registry, events: Sequence[VerifiedEvent]) -> list[Artifact]:
    """Another model may have made the same bytes after they were redacted, and then needs them."""
    redactions = of_kind(events, "redaction")
    redacted = {(event.model, sha256) for event in redactions for sha256 in redacted_in([event])}
    return [artifact for model, artifact in _artifacts_in(source, events) if (model, artifact.sha256) not in redacted]


def _copy_artifacts(source: Registry, target: Registry, uses: list[Artifact], progress: Progress) -> int:
    files = target.storage.files
    by_digest = {artifact.sha256: artifact for artifact in uses}
    absent = files.absent(by_digest)
    if lost := source.storage.files.absent(absent & source.storage.files.left_behind()):
        raise InputError(
            f"{source.path} lacks the transcript {min(lost)[:12]}, since git leaves transcripts out of a clone. "
            "Nothing was copied. Copy from the original."
        )
    files.expect(uses)
    pace = Pace(progress, "artifacts copied", len(absent))
    for batch in _batches([by_digest[sha256] for sha256 in sorted(absent)]):
        contents = zip(batch, in_parallel(source.artifact, batch), strict=True)
        files.keep({artifact.sha256: content for artifact, content in contents if content is not None})
        pace.advance(len(batch))
    return len(absent)


def _batches(artifacts: Sequence[Artifact]) -> Iterator[list[Artifact]]:
    batch: list[Artifact] = []
    size = 0
    for artifact in artifacts:
        if batch and size + artifact.size > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(artifact)
        size += artifact.size
    yield batch


def _write_copies(target: Registry, events: Sequence[VerifiedEvent]) -> None:
    """All of them, since a copy that was killed may have left any out."""
    if not isinstance(target.path, BucketPath):
        latest = sorted(latest_by_window(events).values(), key=lambda event: event.seq)
        for _, content in target.contents(latest):
            target.storage.files.write_copy(from_json(content))
