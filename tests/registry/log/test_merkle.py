from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from trigpoint.registry.log.merkle import Frontier, Tree, included, leaf_hash


def split(n):
    """The largest power of two smaller than n."""
    return 1 << (n - 1).bit_length() - 1


def mth(entries):
    """RFC 6962, section 2.1."""
    if len(entries) <= 1:
        return sha256(b"\x00" + entries[0] if entries else b"").digest()
    k = split(len(entries))
    return sha256(b"\x01" + mth(entries[:k]) + mth(entries[k:])).digest()


def path(m, entries):
    """RFC 6962, section 2.1.1."""
    if len(entries) == 1:
        return []
    k = split(len(entries))
    return [*path(m, entries[:k]), mth(entries[k:])] if m < k else [*path(m - k, entries[k:]), mth(entries[:k])]


@given(st.integers(0, 70), st.binary(max_size=8))
def test_roots_and_proofs_are_those_of_rfc_6962(size, salt):
    entries = [salt + bytes([index]) for index in range(size)]
    tree, frontier = Tree(map(leaf_hash, entries)), Frontier()
    assert tree.root == mth(entries)
    for index, entry in enumerate(entries):
        assert frontier.root == mth(entries[:index])
        frontier.append(leaf_hash(entry))
        assert tree.proof(index) == path(index, entries)
        assert included(leaf_hash(entry), index, size, path(index, entries), mth(entries))


@given(st.integers(2, 70), st.data())
def test_a_proof_holds_for_no_other_leaf_place_or_path(size, data):
    entries = [bytes([index]) for index in range(size)]
    index = data.draw(st.integers(0, size - 1))
    leaf, proof, root = leaf_hash(entries[index]), path(index, entries), mth(entries)
    assert not included(leaf_hash(b"another"), index, size, proof, root)
    assert not any(included(leaf, other, size, proof, root) for other in range(-1, size + 1) if other != index)
    for wrong in (proof[:-1], [*proof, root], [leaf, *proof[1:]]):
        assert not included(leaf, index, size, wrong, root)
