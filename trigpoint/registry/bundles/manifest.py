"""What a bundle's archive holds, and the limits on it. docs/bundles.md describes it for other verifiers."""

from trigpoint.core.shape import Shape
from trigpoint.registry.log.trust import Checkpoint, Head

MANIFEST = "bundle.json"
LEAVES = "leaves.bin"

MOST_MEMBERS = 200_000
LARGEST_JSON = 128 << 20
LARGEST_ARTIFACT = 1 << 30
LARGEST_TOTAL = 8 << 30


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
    checkpoint: Checkpoint
    keys_head: ProvenHead
    model_head: ProvenHead
    events: tuple[ProvenEvent, ...]


def record_member(digest: str) -> str:
    return f"records/{digest}.json"


def artifact_member(sha256: str) -> str:
    return f"artifacts/{sha256}"
