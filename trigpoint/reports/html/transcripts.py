"""A few of a check's prompts, replies and images. They may be personal, so a report takes them only on request."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from trigpoint.core.errors import EvidenceError
from trigpoint.core.record import Artifact, CheckRecord
from trigpoint.registry.interface import Reader
from trigpoint.reports.html.pages import as_text

_CASES = 5
_FIELDS = 24
_LARGEST = {"image/png": 1_000_000, "application/jsonl": 50_000_000}


@dataclass(frozen=True)
class Exhibit:
    name: str
    note: str
    picture: str = ""
    cases: list[list[tuple[str, str]]] = field(default_factory=list)


def exhibits_of(reader: Reader, check: CheckRecord, *, transcripts: bool) -> list[Exhibit]:
    """The check's pictures and transcripts. Without `transcripts`, a transcript is only named."""
    exhibits = []
    for name, artifact in check.artifacts.items():
        if artifact.media_type not in _LARGEST:
            continue
        if artifact.transcript and not transcripts:
            exhibits.append(Exhibit(name, "Left out, as it may hold personal data. To take it in, add --transcripts."))
        elif artifact.transcript or artifact.media_type == "image/png":
            exhibits.append(_exhibit(reader, name, artifact))
    return exhibits


def _exhibit(reader: Reader, name: str, artifact: Artifact) -> Exhibit:
    if artifact.size > _LARGEST[artifact.media_type]:
        return Exhibit(name, f"Too large to show. It is the artifact {artifact.sha256}.")
    try:
        content = reader.artifact(artifact)
    except EvidenceError as error:
        return Exhibit(name, f"It does not hold: {error}")
    if content is None:
        return Exhibit(name, "Withheld: it was redacted, or left out of this bundle.")
    if artifact.media_type == "image/png":
        return Exhibit(name, "", picture="data:image/png;base64," + base64.b64encode(content).decode())
    try:
        cases = [list(_fields(json.loads(line))) for line in content.splitlines() if line.strip()]
    except (ValueError, RecursionError):
        return Exhibit(name, f"It is not JSON Lines. It is the artifact {artifact.sha256}.")
    cases.sort(key=lambda case: not any(map(_tells_of_failure, case)))
    note = f"{min(_CASES, len(cases))} of {len(cases):,} cases, any that failed first."
    return Exhibit(name, note, cases=[case[:_FIELDS] for case in cases[:_CASES]])


def _tells_of_failure(pair: tuple[str, str]) -> bool:
    return pair[0].endswith(("passed", "success")) and pair[1] == "false"


def _fields(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """The leaves of a JSON value, each under the keys that lead to it."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _fields(part, f"{name} {key}".strip())
    elif isinstance(value, list):
        for index, part in enumerate(value, 1):
            numbered = f"{name} {index}" if len(value) > 1 else name
            yield from _fields(part, numbered)
    elif value is not None and value != "":
        yield name, as_text(value)
