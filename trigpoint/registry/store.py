"""The registry: a folder or a bucket with the log and its artifacts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from trigpoint.core.canonical import Written, written
from trigpoint.core.errors import EvidenceError, InputError, TrigpointError
from trigpoint.core.record import Artifact, Record, RunStart
from trigpoint.core.secrets import holds_secret
from trigpoint.core.shape import Shape, digest
from trigpoint.registry import intake
from trigpoint.registry.interface import Verification
from trigpoint.registry.log import keys
from trigpoint.registry.log.appending import first_commit
from trigpoint.registry.log.bodies import BaselineBody, ExperimentBody, ExperimentSummary, KeyRole, RunStartedBody
from trigpoint.registry.log.events import VerifiedEvent, encoded_by
from trigpoint.registry.log.keys import SigningKey
from trigpoint.registry.log.known_keys import KnownRegistry, known_at, remade, remember
from trigpoint.registry.log.trust import Checkpoint
from trigpoint.registry.racing import retried
from trigpoint.registry.reading import EventSource, Excerpt, Reading, locate, of_kind, parsed, redacted_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.duckdb_storage import DuckDBStorage
from trigpoint.registry.storage.interface import Storage, Unanswered, Unreachable
from trigpoint.registry.storage.marks import NotInService
from trigpoint.registry.verify.recognition import recognised
from trigpoint.registry.verify.verification import verify_registry
from trigpoint.system.identity import in_ci
from trigpoint.system.places import BucketPath, registry_place

_RECORDS_AT_ONCE = 50
_BREACHES = "This baseline breaches a floor or ceiling of its own plan. The log marks that, and the rule still applies."
_LOOSENED = "This baseline loosens what the one before it asked for. The log and the reports mark that:"
_FIRST = (
    "This is the registry's first baseline. Send your auditor the public key and a checkpoint, to keep elsewhere:\n"
    "  trigpoint key show > trigpoint.pub\n"
    "  trigpoint checkpoint > checkpoint.json\n"
    "The key's fingerprint is {key}.\n"
    "Its private half is in {place}. Back it up: without an admin's key, no baseline can be accepted."
)


class Outdated(TrigpointError):
    """A record was decided by waivers and reviews that are no longer the latest. It was not logged."""


class Acceptance(Shape):
    """A record has become its model's baseline."""

    record: str
    model: str
    first: bool
    """Whether it is the first baseline in the registry."""
    breaches_floors: bool
    """Whether it breaches a floor or a ceiling of its own plan."""
    loosened: tuple[str, ...] = ()
    """In which ways it asks less than the baseline before it."""
    advice: str
    """What to tell the admin; often nothing."""


def _storage_at(folder: Path) -> Storage:
    if not isinstance(folder, BucketPath):
        return DuckDBStorage(folder)
    from trigpoint.registry.storage.bucket.storage import BucketStorage  # slow to load

    return BucketStorage(folder)


class Registry(Reading):
    """Holds nothing open between calls, so threads and processes can share it. A missing folder reads as empty."""

    def __init__(self, folder: Path | str) -> None:
        self.path = self.folder = registry_place(folder)
        self.storage = _storage_at(self.folder)

    def uncached(self) -> "Registry":
        """The same registry, read with no help from this machine's cache of a bucket."""
        registry = Registry(self.folder)
        registry.storage = self.storage.uncached()
        return registry

    @property
    def exists(self) -> bool:
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file, and this needs a registry's folder. A bundle can only be read.")
        return self.storage.exists()

    def require(self) -> None:
        """InputError unless the registry exists."""
        if not self.exists:
            raise InputError(
                f"There is no registry or bundle at {self.folder}. Give --registry, or begin with `trigpoint run`."
            )

    @contextmanager
    def source(self) -> Iterator[EventSource]:
        if not self.exists:
            yield Excerpt()
            return
        with self.reading() as log:
            yield log

    @contextmanager
    def reading(self) -> Iterator[Log]:
        """The log of a registry that exists."""
        self.require()
        with self._pointing_to_verify(), self.storage.reading() as stored:
            yield Log(self.folder, stored)

    @contextmanager
    def writing(self, role: KeyRole | None, *, create: bool = False) -> Iterator[tuple[Log, SigningKey]]:
        """The log with every spooled record taken in, and a key for that role's work. `create` makes a missing one."""
        if not self.exists and not create:
            self.require()
        begin = None
        if not self.exists:
            self.check_in_service()
            self.storage.check_unused()
            begin = partial(first_commit, self._founding_key())
        with self._pointing_to_verify(), self.storage.writing(begin) as stored:
            self.check_in_service()
            log = Log(self.folder, stored, self._check_not_moved_meanwhile)
            key = log.writer(role)
            # A forger can admit this user's key, so only beginning a registry replaces what is remembered.
            if begin or not known_at(self.folder):
                remember(self.folder, _identity(log))
            if log.may(key, "run"):
                intake.take_in(log, key)
            yield log, key

    def check_in_service(self) -> None:
        """Refuse a copy, or a registry that has been moved. Either may lack a later block, rejection or withdrawal."""
        if mark := self.storage.mark():
            raise mark.refusal(self.folder)

    def _check_not_moved_meanwhile(self) -> None:
        """A bucket has no lock. A move marks it and then reads the log, so one of the two sees the other's write."""
        with suppress(Unreachable):  # the commit has landed, and an outage is no sign of a move
            if mark := self.storage.mark():
                raise NotInService(
                    f"{self.folder} was taken out of service while this was being logged, so it may not have reached "
                    f"{mark.place}. Do it again there."
                )

    def _founding_key(self) -> SigningKey:
        self._check_founder()
        return keys.stored_or_new_key()

    def _check_founder(self) -> None:
        if keys.has_key():
            keys.signing_key()
        elif in_ci():
            raise InputError(
                f"There is no registry at {self.folder}, and CI is set: a key made here would be a new registry's "
                "only admin key, and would be lost with the runner. Make one on your own machine with `trigpoint key "
                f"new --out admin.key`, and give it to this job as {keys.VARIABLE}."
            )

    def signed_by_user(self) -> bool:
        """Whether one of the user's keys has signed anything on this log."""
        with self.reading() as log:
            for key_id in keys.held_key_ids():
                with suppress(EvidenceError):
                    log.check_anchor(key_id)
                    return True
        return False

    @contextmanager
    def _pointing_to_verify(self) -> Iterator[None]:
        try:
            yield
        except EvidenceError as error:
            raise EvidenceError(
                f"The evidence in {self.folder} does not hold: {error} Run `trigpoint verify` for the way out."
            ) from error

    def artifact(self, artifact: Artifact) -> bytes | None:
        files = self.storage.files
        path = files.place_of(artifact.sha256)
        content = files.read(artifact.sha256)
        if content is None:
            if artifact.transcript and artifact.sha256 in files.left_behind():
                return None
            with self.source() as source:
                if artifact.sha256 in redacted_in(source.decisions(None)):
                    return None
            raise EvidenceError(f"{path} is missing. Restore it from a backup.")
        if digest(content) != artifact.sha256:
            raise EvidenceError(f"{path} was changed: it no longer has its digest. Restore it from a backup.")
        return content

    def contents(self, events: Sequence[VerifiedEvent]) -> Iterator[tuple[VerifiedEvent, bytes]]:
        for first in range(0, len(events), _RECORDS_AT_ONCE):
            with self.reading() as log:
                batch = list(log.contents(events[first : first + _RECORDS_AT_ONCE]))
            yield from batch

    def checkpoint(self) -> Checkpoint:
        """The latest one, verified."""
        with self.reading() as log:
            checkpoint = log.stored.tip().checkpoint
            log.state.keyring.check(checkpoint)
            return checkpoint

    def latest_time(self, model: str) -> str | None:
        if not self.exists:
            return None
        return max(self.checkpoint().time, super().latest_time(model) or "")

    def verify(self) -> Verification:
        if not self.exists:
            return Verification(ok=False, problem="there is no registry.")
        return recognised(verify_registry(self.storage), self.folder)

    def check_writer(self, role: KeyRole) -> None:
        """Refuse a key that could not write, or a registry that is not the right one, before anything is measured."""
        exists = self.exists
        self.check_in_service()
        if not exists:
            # Under a mistyped prefix, a run would find no baseline and no earlier block, and clear its own release.
            if isinstance(self.folder, BucketPath) and role != "admin":
                raise InputError(
                    f"There is no registry at {self.folder}. Check the prefix. To begin a registry there, run with "
                    "--as-baseline, or bring one with `trigpoint copy FROM TO --move`."
                )
            self._check_founder()
            return
        with self.reading() as log:
            log.writer(role)
        self.check_signer()

    def check_signer(self) -> None:
        """Refuse a registry that was made anew with another key than the one that this machine knows it by."""
        with self.reading() as log:
            if alarm := remade(self.folder, _identity(log)):
                raise InputError(f"Nothing was done, as {alarm}")

    @retried
    def start_run(self, start: RunStart) -> None:
        """Log that a run began, once."""
        with self.writing("run", create=True) as (log, key):
            if not log.stored.events_about(start.id, start.model.id):
                with log.appending(key) as appender:
                    appender.add(start.model.id, RunStartedBody(start=start), start.id)

    def add_record(
        self,
        record: Record,
        contents: Mapping[str, bytes],
        *,
        imported: bool = False,
        released: bool = False,
        decided_by: str | None = None,
    ) -> bool:
        """Log a record with its artifacts, given by SHA-256. False if that very record is already there.

        `decided_by` is the `decisions_stamp` that its decision rests on. Outdated if that no longer holds.
        """
        return self._add(record, contents, imported=imported, released=released, decided_by=decided_by)

    def decisions_stamp(self, model: str) -> str | None:
        """A value that differs once the model has another baseline, waiver or review. None with no log."""
        if not self.exists:
            return None
        with self.reading() as log:
            return log.head(model).decisions

    def add_baseline(
        self, record: Record, contents: Mapping[str, bytes], reason: str, replaces: str | None
    ) -> Acceptance:
        """Log a record and make it the baseline, both or neither. `replaces` is the id of the one that judged it."""
        self._add(record, contents, adoption=spool.Adoption(reason=stated(reason), replaces=replaces))
        with self.reading() as log:
            accepted = of_kind(log.decisions(None), "baseline")
        own = next(event for event in reversed(accepted) if event.record == record.id)
        return _acceptance(record, own.body_as(BaselineBody), first=own is accepted[0], key_id=own.key)

    def _add(
        self,
        record: Record,
        contents: Mapping[str, bytes],
        *,
        imported: bool = False,
        released: bool = False,
        adoption: spool.Adoption | None = None,
        decided_by: str | None = None,
    ) -> bool:
        wanted = {artifact.sha256 for artifact in record.all_artifacts()}
        files = _checked({sha256: content for sha256, content in contents.items() if sha256 in wanted})
        own = encoded_by(written, record.to_lazy_json())
        if not keys.has_key():
            with suppress(Unreachable):
                if not self.exists:
                    self._founding_key()  # the spool is signed too
        with spool.holding(
            self.folder, record.id, own.content, files, imported=imported, released=released, adoption=adoption
        ) as path:
            try:
                return self._take(path, own, record.model.id, decided_by)
            except TrigpointError as error:
                if isinstance(error, intake.Refused | Outdated) or (imported and isinstance(error, InputError)):
                    path.unlink()
                    raise
                if isinstance(self.folder, BucketPath) or isinstance(error, NotInService):
                    raise type(error)(_not_logged(error, record, path, imported=imported)) from error
                raise type(error)(
                    f"{error} Record {record.id} is safe in {path.parent}; the next command that writes takes it in."
                ) from error

    @retried
    def _take(self, path: Path, own: Written, model: str, decided_by: str | None) -> bool:
        with self.writing("run", create=True) as (log, key):
            if decided_by not in (None, log.head(model).decisions):
                raise Outdated(f'A decision about "{model}" was logged first, so its record must be decided again.')
            return intake.take(log, key, path, own)

    @retried
    def add_signed_result(self, path: Path) -> bool:
        """Log a record that was saved when its run could not reach this registry. False if it is already there."""
        with self.writing("run") as (log, key):
            return intake.take_result(log, key, path)

    @retried
    def take_in(self, role: KeyRole) -> None:
        """Log the records that wait in the spool."""
        with self.writing(role):
            pass

    @retried
    def accept_baseline(self, record_id: str, reason: str) -> Acceptance:
        """Make a record its model's baseline. One with a failed check is refused."""
        reason = stated(reason)
        with self.writing("admin") as (log, key):
            event = locate(log, self.folder, record_id, None)
            record = parsed(event, log.record_bytes(event))
            if failed := [name for name, check in record.checks.items() if check.status == "failed"]:
                raise InputError(
                    f'Record {record.id[:12]} cannot be a baseline: its check "{failed[0]}" failed, so later windows '
                    "would have nothing to be compared with. Put that right and run again."
                )
            first = not of_kind(log.decisions(None), "baseline")
            body = intake.baseline_body(log, record, event.record_digest, reason)
            with log.appending(key) as appender:
                appender.add(record.model.id, body, record.id)
        return _acceptance(record, body, first=first, key_id=key.key_id)

    @retried
    def log_experiment(self, model: str, summary: ExperimentSummary, contents: Mapping[str, bytes]) -> None:
        """Log an experiment, linked to the record that its summary names, with its files by SHA-256."""
        artifacts = {sha256: Artifact(sha256=sha256, size=len(file)) for sha256, file in _checked(contents).items()}
        with self.writing("run", create=True) as (log, key):
            record = record_digest = None
            if summary.record:
                linked = locate(log, self.folder, summary.record, model)
                record, record_digest = linked.record, linked.record_digest
            log.files.expect(artifacts.values())
            needed = log.files.absent(contents) - redacted_in(log.decisions(model))
            log.files.keep({sha256: contents[sha256] for sha256 in needed})
            with log.appending(key) as appender:
                appender.add(
                    model, ExperimentBody(experiment=summary, artifacts=artifacts, digest=record_digest), record
                )


def _not_logged(error: TrigpointError, record: Record, spooled: Path, *, imported: bool) -> str:
    """A runner's spool dies with it, so the record is also put where a job can keep it. Says where it is."""
    unless = " unless it did" if isinstance(error, Unanswered) else ""
    words = (
        f"{error} Record {record.id} is finished, and is not on the log{unless}. It waits in {spooled.parent} "
        "for the next command that writes from this machine."
    )
    if imported:
        return words
    out = Path(f"trigpoint-result-{record.id}.zip").absolute()
    try:
        spool.save_as_result(spooled, out)
    except OSError as error:
        return f"{words} It could not also be saved as {out}: {error.strerror}."
    return f"{words} It is also in {out}, which `trigpoint import` takes from anywhere. Either way it is logged once."


def _acceptance(record: Record, body: BaselineBody, *, first: bool, key_id: str) -> Acceptance:
    advice = []
    if body.loosened:
        advice += [_LOOSENED, *(f"  {words}" for words in body.loosened)]
    if body.breaches_floors:
        advice.append(_BREACHES)
    if first:
        advice.append(_FIRST.format(key=key_id, place=keys.VARIABLE if keys.key_variable() else keys.key_path()))
    return Acceptance(
        record=record.id,
        model=record.model.id,
        first=first,
        breaches_floors=body.breaches_floors,
        loosened=body.loosened,
        advice="\n".join(advice),
    )


def _identity(log: Log) -> KnownRegistry:
    keyring = log.state.keyring
    return KnownRegistry(registry=str(keyring.registry), key=keyring.first.public.key_id)


def stated(reason: str) -> str:
    """A reason as it goes on the log; InputError if it is blank or holds a secret."""
    if not reason.strip():
        raise InputError("The reason is empty. Say why, for whoever reads the log later.")
    if holds_secret(reason):
        raise InputError("The reason holds a secret, and the log cannot be edited. Say why without it.")
    return reason.strip()


def _checked(contents: Mapping[str, bytes]) -> Mapping[str, bytes]:
    for sha256, content in contents.items():
        if digest(content) != sha256:
            raise InputError(f"The artifact {sha256} was changed: it does not have that digest. Make it again.")
    return contents
