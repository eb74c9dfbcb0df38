"""The Merkle tree of RFC 6962, section 2.1."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

EMPTY_ROOT = sha256(b"").digest()


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """The roots of a tree's perfect subtrees, largest first: all that an append needs."""

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size = size
        self.hashes = list(hashes)

    def append(self, leaf: bytes) -> None:
        carry = self.size
        while carry & 1:
            leaf = _node(self.hashes.pop(), leaf)
            carry >>= 1
        self.hashes.append(leaf)
        self.size += 1

    @property
    def root(self) -> bytes:
        if not self.hashes:
            return EMPTY_ROOT
        root = self.hashes[-1]
        for left in reversed(self.hashes[:-1]):
            root = _node(left, root)
        return root


class Tree:
    """Every level of a tree, for proofs. A node without a sibling moves up unchanged."""

    def __init__(self, leaves: Iterable[bytes]) -> None:
        self._levels = [list(leaves)]
        while len(level := self._levels[-1]) > 1:
            pairs = [_node(left, right) for left, right in zip(level[::2], level[1::2], strict=False)]
            self._levels.append(pairs + level[2 * len(pairs) :])

    @property
    def root(self) -> bytes:
        return self._levels[-1][0] if self._levels[-1] else EMPTY_ROOT

    def proof(self, index: int) -> list[bytes]:
        """The audit path of a leaf, from its sibling upwards."""
        siblings = ((level, (index >> height) ^ 1) for height, level in enumerate(self._levels))
        return [level[sibling] for level, sibling in siblings if sibling < len(level)]


def included(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    """Whether `proof` places `leaf` at `index` in the tree of `size` leaves that has this root."""
    if not 0 <= index < size:
        return False
    path = list(reversed(proof))
    last = size - 1
    while last:
        is_right_child = index % 2 == 1
        if is_right_child or index < last:
            if not path:
                return False
            sibling = path.pop()
            leaf = _node(sibling, leaf) if is_right_child else _node(leaf, sibling)
        index //= 2
        last //= 2
    return not path and leaf == root
