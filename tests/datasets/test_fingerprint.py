"""Baselines hold these digests for ever, so they are worked out here with no DuckDB, as docs/input.md states them."""

import hashlib
import json
import struct

import pytest

from tests.tables import Run, write

COLUMNS = {
    "id": "b-7,10,9,007,4294967296,é",
    "y": "1,1,1,1,1,0",
    "p": "1,0,1,0,0,1",
    "g": "a,a,a,a,a,b",
    "w": "1,2,3,4,5,6",
}
SETTINGS = {"label": "y", "prediction": "p", "sensitive": ["g"]}
STRATA = [[{"g": "a"}, "1", 5], [{"g": "b"}, "0", 1]]


def sha256(header, **arrays):
    opening = json.dumps([header, list(arrays)], separators=(",", ":")).encode()
    return hashlib.sha256(opening + b"".join(arrays.values())).hexdigest()


def pack(code, values):
    return struct.pack(f"<{len(values)}{code}", *values)


def key(name):
    return int(name) + 1 if name in ("9", "10") else int.from_bytes(hashlib.md5(name.encode()).digest()[8:], "little")


def test_the_digests_of_a_table_of_counts(tmp_path):
    prepared = Run(write(tmp_path / "t.csv", **COLUMNS), **SETTINGS).prepared
    assert (prepared.fingerprint.method, prepared.fingerprint.digest) == ("table/1", sha256(STRATA))
    assert prepared.outputs == sha256([sha256(STRATA), ["0", "1"]], cells=pack("q", [3, 2, 0, 1]))


def test_the_digests_of_a_table_with_ids_and_weights(tmp_path):
    prepared = Run(write(tmp_path / "t.csv", **COLUMNS), id="id", weight="w", **SETTINGS).prepared
    rows = zip(*(COLUMNS[name].split(",") for name in ("g", "id", "w", "p")), strict=True)
    _, ids, weights, decisions = zip(*sorted((g, key(name), float(w), int(p)) for g, name, w, p in rows), strict=True)
    items = sha256(STRATA, id=pack("Q", ids), weight=pack("d", weights))
    assert prepared.fingerprint.digest == items
    assert prepared.outputs == sha256([items, ["0", "1"]], cells=pack("q", [3, 2, 0, 1]), decision=pack("h", decisions))


@pytest.mark.parametrize(("column", "first"), [("id", "b-8"), ("y", "0"), ("g", "b"), ("w", "1.5"), ("p", "0")])
def test_one_changed_value_changes_the_digest_that_covers_it(tmp_path, column, first):
    changed = COLUMNS | {column: [first, *COLUMNS[column].split(",")[1:]]}
    old, new = (
        Run(write(tmp_path / "t.csv", **each), id="id", weight="w", **SETTINGS).prepared for each in (COLUMNS, changed)
    )
    assert (old.fingerprint == new.fingerprint, old.outputs == new.outputs) == (column == "p", False)
