"""Opens stored evidence, whether it is a registry's folder, its bucket or a bundle."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.progress import Progress, silent
from trigpoint.registry.bundles.reading import Bundle, examine_bundle
from trigpoint.registry.log.keys import fingerprint
from trigpoint.registry.log.known_keys import known_at
from trigpoint.registry.result_archive import is_result_archive
from trigpoint.registry.result_file import ResultFile
from trigpoint.registry.store import Registry
from trigpoint.registry.verify.examination import Examined, Expectation
from trigpoint.registry.verify.one_model import examine_model
from trigpoint.registry.verify.rebuilding import rebuild_derived
from trigpoint.registry.verify.recognition import recognised
from trigpoint.registry.verify.verification import verify_registry
from trigpoint.system.folders import registry_from_environment, registry_path
from trigpoint.system.places import registry_place

Evidence = Registry | Bundle


class _RecognisedBundle(Bundle):
    """A bundle whose verification says whose it is, as `verify` does."""

    def verify(self) -> Examined:
        return _recognised_bundle(super().verify(), self.path, registry_path(None))


def registry_for(plans: Sequence[Path], given: Path | None) -> Path:
    """The registry of a command that names plans: the one given, else ./evidence if it exists, else beside the plans.

    A plan that is run from another folder so finds its baseline, and does not begin an empty registry.
    """
    usual = registry_path(given)
    if given or registry_from_environment() or not plans:
        return usual
    beside = {(plan.parent / usual).resolve(): plan.parent / usual for plan in plans}
    if usual.is_dir() and (Registry(usual).exists or not any(folder.is_dir() for folder in beside)):
        return usual
    if len(beside) > 1:
        raise InputError("The plans are in different folders, so say which registry they share with --registry.")
    return next(iter(beside.values()))


def open_reader(path: Path, key: Path | str | None = None) -> Evidence:
    """Either is an `interface.Reader`. A bundle is verified first. With `key`, that key must vouch for the log."""
    key_id = None if key is None else fingerprint(key)
    if path.is_file():
        return _RecognisedBundle(path, key_id)
    registry = Registry(path)
    registry.require()
    if mark := registry.storage.mark():
        logging.getLogger("trigpoint").warning("%s", mark.remark(registry.path))
    if key_id is not None:
        with registry.reading() as log:
            log.check_anchor(key_id)
    return registry


def open_to_present(path: Path) -> Evidence | ResultFile:
    """For a command that presents one record and decides nothing, and so may read an unsigned result too."""
    if path.is_file() and is_result_archive(path):
        return ResultFile(path)
    return open_reader(path)


def change_stamp(path: Path) -> object:
    """A cheap value that differs once the registry's log, or the bundle, has been written to."""
    if path.is_file():
        return path.stat().st_mtime_ns
    return Registry(path).storage.change_stamp()


def model_stamps(evidence: Evidence) -> dict[str, str]:
    """For each model that has a record, in order, a value that differs once it has another event."""
    if isinstance(evidence, Bundle):
        return dict.fromkeys(evidence.models(), "")
    with evidence.reading() as log:
        return {model: log.state.heads[model].events for model in log.models()}


def verify_model(evidence: Evidence, model: str) -> Examined:
    """One model's events, records and artifacts. A bundle holds no other."""
    if isinstance(evidence, Bundle):
        return evidence.verify()
    stored = evidence.uncached()
    return recognised(examine_model(stored, model, stored.checkpoint, stored.artifact), evidence.path)


def verify_evidence(
    path: Path, expected: Expectation, *, rebuild: bool = False, nearby: Path | None = None, progress: Progress = silent
) -> Examined:
    """With `rebuild`, a log that holds first has its query tables and records/ made again.

    `nearby` is the registry that a bundle may have been exported from.
    """
    path = registry_place(path)
    if path.is_file():
        if rebuild:
            raise InputError(f"{path} is a bundle, which has nothing to rebuild. Leave out --rebuild.")
        return _recognised_bundle(examine_bundle(path, expected), path, registry_path(nearby))
    registry = Registry(path)
    registry.require()
    if rebuild:
        from trigpoint.registry.storage.bucket.storage import BucketStorage  # slow to load

        found = verify_registry(registry.storage, expected, derived=False, progress=progress)
        if not found.ok:
            return found
        if isinstance(registry.storage, BucketStorage):
            registry.storage.cache.forget_tables()
        rebuild_derived(registry.storage)
    return recognised(verify_registry(registry.storage, expected, progress=progress), path)


def _recognised_bundle(found: Examined, path: Path, nearby: Path) -> Examined:
    """A bundle does not say where its registry is. If that is `nearby`, it is judged as that registry would be."""
    found = recognised(found, path)
    if found.ok and not found.signer_known and found.checkpoint and known_at(nearby):
        with suppress(TrigpointError):  # a missing or damaged registry says nothing about the bundle
            if Registry(nearby).checkpoint().registry == found.checkpoint.registry:
                return recognised(found, nearby)
    return found
