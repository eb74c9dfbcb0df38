"""Puts a copy in service, by a move or a restore. Every step can be repeated after a kill.

A move marks its source before it lifts its target's mark, so at no moment are both in service.
"""

from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.core.progress import Progress, silent
from trigpoint.registry.copying import Copied, copy_registry, full_name, mark_of_copy, verified
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.marks import ServiceMark
from trigpoint.registry.store import Registry
from trigpoint.registry.verify.examination import Expectation


def move_registry(
    source_path: Path, target_path: Path, key_id: str | None = None, progress: Progress = silent
) -> Copied:
    """Copy, take the source out of service, and put the target in service."""
    source, target = Registry(source_path), Registry(target_path)
    source.require()
    moved = ServiceMark(kind="moved", place=full_name(target))
    mark = source.storage.mark()
    is_repeated = mark == moved and target.exists and target.storage.mark() in (None, mark_of_copy(source))
    if mark and not is_repeated:
        raise InputError(
            f"{mark.remark(source.path)} Nothing was moved. Move the registry in service, or if that is lost, "
            "give --restore instead of --move."
        )
    if not mark and (waiting := spool.waiting(source.path)):
        raise InputError(
            f"Record {spool.record_id(waiting[0])} is spooled for {source.path}, and would be left behind. Nothing was "
            "moved. First run a command that writes there, such as `trigpoint gate`, which takes it in."
        )
    done = copy_registry(source.path, target.path, key_id, progress)
    if not mark:
        source.storage.set_mark(moved)
    if source.checkpoint() != done.checkpoint:  # writers went on until the mark
        rest = copy_registry(source.path, target.path, key_id, progress)
        totals = {"events": done.events + rest.events, "artifacts": done.artifacts + rest.artifacts}
        done = done.model_copy(update=totals | {"checkpoint": rest.checkpoint})
    return _put_in_service(target, done)


def restore_registry(
    source_path: Path, target_path: Path, key_id: str | None = None, progress: Progress = silent
) -> Copied:
    """Put a backup's log in service at the target, which may be the backup's own place."""
    source, target = Registry(source_path), Registry(target_path)
    source.require()
    mark = source.storage.mark()
    if full_name(source) == full_name(target):
        found = verified(source, Expectation(key_id), "Nothing was restored, because", progress)
        notes = tuple(note for note in found.notes if not mark or note != mark.remark(source.path))
        done = Copied(events=0, artifacts=0, checkpoint=source.checkpoint(), notes=notes, in_service=mark is None)
    elif mark:
        done = copy_registry(source.path, target.path, key_id, progress)
    else:
        raise InputError(
            f"{source.path} is in service, and a restore would make two that are. Nothing was copied. Give --move "
            "instead of --restore."
        )
    return _put_in_service(target, done)


def _put_in_service(target: Registry, done: Copied) -> Copied:
    if not done.in_service:
        target.storage.set_mark(None)
    return done.model_copy(update={"in_service": True})
