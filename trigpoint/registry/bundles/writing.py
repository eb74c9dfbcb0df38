"""Writes a bundle: one model's evidence in one archive, which proves itself and shows no other model's."""

import base64
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pydantic_core import from_json, to_json

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.record import Artifact
from trigpoint.registry.bundles.manifest import (
    LEAVES,
    MANIFEST,
    Manifest,
    ProvenEvent,
    ProvenHead,
    artifact_member,
    record_member,
)
from trigpoint.registry.bundles.reading import examine_bundle
from trigpoint.registry.log.bodies import ExperimentBody
from trigpoint.registry.log.events import DECISION_KINDS, FORMAT, VerifiedEvent
from trigpoint.registry.log.merkle import Tree
from trigpoint.registry.log.records import named_artifacts, start_of
from trigpoint.registry.log.trust import tree_of
from trigpoint.registry.reading import baselines_in, locate, of_kind, redacted_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.store import Registry
from trigpoint.registry.verify.examination import Expectation
from trigpoint.system.files import replacing


def write_bundle(
    folder: Path, record_id: str, out: Path, *, history: bool, transcripts: bool, for_gating: bool = False
) -> None:
    """The same log always gives the same bytes. Nothing is left at `out` unless it verifies."""
    registry = Registry(folder)
    with registry.reading() as log:
        subject = locate(log, folder, record_id, None)
        model = str(subject.model)
        events = log.events(model)
        if not history:
            records = {subject.record, *(event.record for event in baselines_in(events).values())}
            if diff := from_json(log.record_bytes(subject))["diff"]:
                records.add(diff["baseline"])
            events = _needed(events, records)
        leaves = [stored.leaf for stored in log.stored.events()]
        manifest = Manifest(
            format=FORMAT,
            model=model,
            record=str(subject.record),
            history=history,
            transcripts=transcripts,
            checkpoint=log.stored.tip().checkpoint,
            keys_head=_proven_head(log, None),
            model_head=_proven_head(log, model),
            events=_proven_events([*log.key_events(), *events], Tree(leaves)),
        )
    with replacing(out) as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            _add(archive, MANIFEST, to_json(manifest.to_json(), indent=2))
            _add(archive, LEAVES, b"".join(leaves))
            for name, content in _files(registry, events, transcripts):
                _add(archive, name, content)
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


def _files(registry: Registry, events: list[VerifiedEvent], transcripts: bool) -> Iterator[tuple[str, bytes]]:
    artifacts: list[Artifact] = []
    for event in of_kind(events, "experiment"):
        artifacts += event.body_as(ExperimentBody).artifacts.values()
    for event, record in registry.contents(of_kind(events, "record")):
        yield record_member(event.record_digest), record
        artifacts += named_artifacts(from_json(record)).values()
    wanted = {artifact.sha256: artifact for artifact in artifacts if transcripts or not artifact.transcript}
    for sha256 in sorted(wanted.keys() - redacted_in(events)):
        if (content := registry.artifact(wanted[sha256])) is not None:
            yield artifact_member(sha256), content


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o644 << 16
    archive.writestr(member, content, zipfile.ZIP_DEFLATED)
