"""A large table is read once if its first rows have every combination. Whatever comes later must still be seen."""

import numpy as np
import pytest

from tests.tables import Run
from trigpoint.core.errors import InputError
from trigpoint.datasets import scan

SETTINGS = {"id": "id", "label": "y", "score": "s", "threshold": 0.5, "sensitive": ["g"]}
ROWS = [f"u{at},{at % 2},0.{at % 9 + 1},{'ab'[at // 2 % 2]}" for at in range(200)]


def read(tmp_path, monkeypatch, first_rows, last_line):
    monkeypatch.setattr(scan, "FIRST_ROWS", first_rows)
    (tmp_path / "t.csv").write_text("\n".join(["id,y,s,g", *ROWS, last_line, ""]))
    try:
        run = Run(tmp_path / "t.csv", **SETTINGS)
    except InputError as error:
        return str(error)
    return run.prepared.fingerprint, run.prepared.outputs, run.rows


@pytest.mark.parametrize(
    ("last_line", "is_refused"),
    [
        ("z,1,0.5,a", False),
        ("z,1,0.5,late group", False),
        ("z,1,50%,a", False),
        ('z,1,0.5,  "a"', False),
        (",,,", False),
        ("z,1,0.5,a,extra", True),
        ("z,1,0.5", True),
        ("z,1,high,a", True),
        ("z,maybe,0.5,a", True),
        ("u7,1,0.5,a", True),
    ],
)
def test_a_row_after_the_first_ones_counts_as_one_among_them(tmp_path, monkeypatch, last_line, is_refused):
    late, among = (read(tmp_path, monkeypatch, first_rows, last_line) for first_rows in (100, 1000))
    assert late == among
    assert isinstance(late, str) == is_refused


def test_keys_that_share_their_last_bits_keep_their_own_places():
    known = [5 + (at << 40) for at in (3, 1, 2)]
    keys = np.array([known[at] for at in (2, 0, 1, 1)], dtype=np.uint64)
    assert scan._places(keys, known).tolist() == [2, 0, 1, 1]
    assert scan._places(keys, known[:2]) is None
    assert scan._places(keys, [*known, known[0]]) is None
