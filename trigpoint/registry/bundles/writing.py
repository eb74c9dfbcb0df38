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
from trigpoint.registry.log.events import DECISION_KINDS, FORMAT, KEY_KINDS, Logged, named_artifacts, start_of
from trigpoint.registry.log.merkle import Tree
from trigpoint.registry.log.trust import tree_of
from trigpoint.registry.reading import locate, of_kind, withheld_in
from trigpoint.registry.signed_log import Log
from trigpoint.registry.store import Registry
from trigpoint.registry.verify.examination import Expectation
from trigpoint.system.files import replacing


def write_bundle(folder: Path, record_id: str, out: Path, *, history: bool, transcripts: bool) -> None:
    """The same log always gives the same bytes. Nothing is left at `out` unless it verifies."""
    registry = Registry(folder)
    with registry.reading() as log:
        subject = locate(log, folder, record_id, None)
        model = str(subject.model)
        events = log.proven(model)
        baseline = next((event.record for event in reversed(of_kind(events, "baseline"))), None)
        if not history:
            judged_by = (from_json(log.body(subject))["diff"] or {}).get("baseline")
            events = _needed(events, {subject.record, judged_by, baseline})
        leaves = [logged.leaf for logged in log.where("true")]
        manifest = Manifest(
            format=FORMAT,
            model=model,
            record=str(subject.record),
            history=history,
            transcripts=transcripts,
            checkpoint=log.stored_checkpoint()[0],
            keys_head=_proven_head(log, None),
            model_head=_proven_head(log, model),
            events=_proven_events([*log.events(None, KEY_KINDS), *events], Tree(leaves)),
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


def _needed(events: list[Logged], records: set[str | None]) -> list[Logged]:
    """Every decision goes in, so that the reader can see that none was left out."""
    revisions = {start_of(event).model.revision for event in of_kind(events, "record") if event.record in records}
    return [
        logged
        for logged in events
        if logged.event.kind in DECISION_KINDS
        or (logged.event.kind in ("record", "gate", "experiment") and logged.event.record in records - {None})
        or (logged.event.kind == "experiment" and logged.event.body["experiment"].get("revision") in revisions)
    ]


def _proven_events(events: list[Logged], tree: Tree) -> tuple[ProvenEvent, ...]:
    return tuple(
        ProvenEvent(
            seq=logged.seq,
            event=logged.data.decode(),
            signature=base64.b64encode(logged.signature).decode(),
            proof=tuple(node.hex() for node in tree.proof(logged.seq)),
        )
        for logged in sorted(events, key=lambda logged: logged.seq)
    )


def _proven_head(log: Log, model: str | None) -> ProvenHead:
    heads = log.state.heads
    index = list(heads).index(model)
    return ProvenHead(head=heads[model], index=index, proof=tuple(node.hex() for node in tree_of(heads).proof(index)))


def _files(registry: Registry, events: list[Logged], transcripts: bool) -> Iterator[tuple[str, bytes]]:
    named = [fields for event in of_kind(events, "experiment") for fields in named_artifacts(event.body).values()]
    for event, body in registry.bodies(of_kind(events, "record")):
        yield record_member(event.body["digest"]), body
        named += named_artifacts(from_json(body)).values()
    wanted = {fields["sha256"]: fields for fields in named if transcripts or not fields["transcript"]}
    for sha256 in sorted(wanted.keys() - withheld_in(events)):
        if (content := registry.artifact(Artifact.model_validate(wanted[sha256]))) is not None:
            yield artifact_member(sha256), content


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o644 << 16
    archive.writestr(member, content, zipfile.ZIP_DEFLATED)
