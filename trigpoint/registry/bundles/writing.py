"""Writes a bundle: one model's evidence in one archive, which proves itself and shows no other model's."""

import base64
import zipfile
from pathlib import Path

from pydantic_core import from_json, to_json

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.secrets import holds_secret
from trigpoint.registry.bundles.contents import Use, not_asked_for, uses_in_experiments, uses_in_record
from trigpoint.registry.bundles.manifest import (
    LEAVES,
    MANIFEST,
    Manifest,
    Privacy,
    ProvenEvent,
    ProvenHead,
    artifact_member,
    record_member,
)
from trigpoint.registry.bundles.reading import examine_bundle
from trigpoint.registry.bundles.selection import deciding_records, needed_records
from trigpoint.registry.log.bodies import ExperimentBody
from trigpoint.registry.log.events import DECISION_KINDS, FORMAT, VerifiedEvent
from trigpoint.registry.log.merkle import Tree
from trigpoint.registry.log.records import start_of
from trigpoint.registry.log.trust import tree_of
from trigpoint.registry.reading import locate, of_kind, redacted_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.store import Registry
from trigpoint.registry.verify.examination import Expectation
from trigpoint.system.files import replacing
from trigpoint.system.text import text_of


def write_bundle(
    folder: Path, record_id: str, out: Path, *, history: bool, transcripts: bool, for_gating: bool = False
) -> None:
    """The same log always gives the same bytes. Nothing is left at `out` unless it verifies."""
    registry = Registry(folder)
    if for_gating:
        registry.check_in_service()
    with registry.reading() as log:
        subject = locate(log, folder, record_id, None)
        model = str(subject.model)
        events = log.events(model)
        if not history:
            document = from_json(log.record_bytes(subject))
            events = _needed(events, needed_records(events, document) | deciding_records(events, document))
        leaves = [stored.leaf for stored in log.stored.events()]
        manifest = Manifest(
            format=FORMAT,
            model=model,
            record=str(subject.record),
            history=history,
            transcripts=transcripts,
            for_gating=for_gating,
            checkpoint=log.stored.tip().checkpoint,
            keys_head=_proven_head(log, None),
            model_head=_proven_head(log, model),
            events=_proven_events([*log.key_events(), *events], Tree(leaves)),
        )
    with replacing(out) as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            _add(archive, LEAVES, b"".join(leaves))
            withheld = _add_files(archive, registry, events, manifest)
            _add(archive, MANIFEST, to_json(manifest.model_copy(update={"withheld": withheld}).to_json(), indent=2))
        stream.flush()
        try:
            found = examine_bundle(Path(stream.name), Expectation())
        except InputError as error:
            raise InputError(f"No bundle was written: {str(error).replace(stream.name, str(out))}") from None
        if not found.ok:
            raise EvidenceError(f"No bundle was written, because {found.problem} Run `trigpoint verify`.")


def _needed(events: list[VerifiedEvent], records: set[str | None]) -> list[VerifiedEvent]:
    """Every decision goes in, so that the reader can see that none was left out."""
    revisions = {start_of(event).model.revision for event in of_kind(events, "record") if event.record in records}

    def is_needed(event: VerifiedEvent) -> bool:
        if event.kind in DECISION_KINDS:
            return True
        if event.kind == "experiment" and event.body_as(ExperimentBody).experiment.revision in revisions:
            return True
        return event.kind in ("record", "gate", "experiment") and event.record in records

    return list(filter(is_needed, events))


def _proven_events(events: list[VerifiedEvent], tree: Tree) -> tuple[ProvenEvent, ...]:
    return tuple(
        ProvenEvent(
            seq=event.seq,
            event=event.stored.data.decode(),
            signature=base64.b64encode(event.stored.signature).decode(),
            proof=tuple(node.hex() for node in tree.proof(event.seq)),
        )
        for event in sorted(events, key=lambda event: event.seq)
    )


def _proven_head(log: Log, model: str | None) -> ProvenHead:
    heads = log.state.heads
    index = list(heads).index(model)
    return ProvenHead(head=heads[model], index=index, proof=tuple(node.hex() for node in tree_of(heads).proof(index)))


def _add_files(
    archive: zipfile.ZipFile, registry: Registry, events: list[VerifiedEvent], manifest: Manifest
) -> dict[str, Privacy]:
    """Add the records, and the artifacts that may travel. Gives those that were left out."""
    uses = list(uses_in_experiments(events))
    for event, record in registry.contents(of_kind(events, "record")):
        _add(archive, record_member(event.record_digest), record)
        uses += uses_in_record(from_json(record))
    redacted = redacted_in(events)
    uses = [use for use in uses if use.artifact.sha256 not in redacted]
    withheld = _withheld(registry, uses, manifest)
    artifacts = {use.artifact.sha256: use.artifact for use in uses}
    for sha256 in sorted(artifacts.keys() - withheld.keys()):
        if (content := registry.artifact(artifacts[sha256])) is not None:
            _add(archive, artifact_member(sha256), content)
        elif sha256 in registry.storage.files.left_behind():
            raise InputError(
                f"{registry.folder} lacks the transcript {sha256[:12]}, since git leaves transcripts out of a clone. "
                "Export from the original, or leave out --transcripts."
            )
    return withheld


def _withheld(registry: Registry, uses: list[Use], manifest: Manifest) -> dict[str, Privacy]:
    withheld = not_asked_for(uses, manifest)
    plans = {use.artifact.sha256: use.artifact for use in uses if use.is_plan}
    for sha256, plan in plans.items():
        if sha256 not in withheld and holds_secret(text_of(registry.artifact(plan) or b"")):
            withheld[sha256] = "secret"
    return dict(sorted(withheld.items()))


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o644 << 16
    archive.writestr(member, content, zipfile.ZIP_DEFLATED)
