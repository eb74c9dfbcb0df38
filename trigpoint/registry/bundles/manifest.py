"""What a bundle's archive holds, and the limits on it. docs/bundles.md describes it for other verifiers."""

from typing import Literal

from trigpoint.core.shape import Shape
from trigpoint.registry.log.trust import Checkpoint, Head

MANIFEST = "bundle.json"
LEAVES = "leaves.bin"

MOST_MEMBERS = 200_000
LARGEST_JSON = 128 << 20
LARGEST_ARTIFACT = 1 << 30
LARGEST_TOTAL = 8 << 30

Privacy = Literal["per-row", "transcript", "secret"]
"""Why an artifact is left out of a bundle."""


class ProvenEvent(Shape):
    seq: int
    event: str
    """The stored JSON, as text, so that its bytes survive."""
    signature: str
    """In base64."""
    proof: tuple[str, ...]
    """Its audit path to the checkpoint's `root`."""


class ProvenHead(Shape):
    head: Head
    index: int
    proof: tuple[str, ...]
    """Its audit path to the checkpoint's `heads`."""


class Manifest(Shape):
    """Not signed itself: a verifier proves whatever it claims."""

    format: int
    model: str
    record: str
    """The id of the record that the bundle is about."""
    history: bool
    """Whether it holds all of the model's events."""
    transcripts: bool
    """Whether it holds the artifacts that are transcripts."""
    for_gating: bool = True
    """Whether it holds the per-row numbers. A bundle of release 0.1.0 always does, and does not say so."""
    withheld: dict[str, Privacy] | None = None
    """By digest, each artifact that the export left out. Release 0.1.0 kept no list."""
    checkpoint: Checkpoint
    keys_head: ProvenHead
    model_head: ProvenHead
    events: tuple[ProvenEvent, ...]


def record_member(digest: str) -> str:
    return f"records/{digest}.json"


def artifact_member(sha256: str) -> str:
    return f"artifacts/{sha256}"
