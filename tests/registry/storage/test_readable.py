import gzip
import json
import shutil

import duckdb
import pytest

from tests.registry.scenes import run
from trigpoint.registry.storage import readable_copies
from trigpoint.registry.storage.files import readable
from trigpoint.registry.store import Registry


def test_a_readable_copy_has_a_line_for_each_figure():
    figures = [{"by": ["sex"], "of": {}, "value": 0.5}, {"by": [], "of": {'a"\n': "é"}, "value": None}]
    document = {"empty": {}, "measurements": figures, "gate": {"rules": [{"id": "1", "findings": figures[:1]}]}}
    text = readable(document).decode()
    assert json.loads(text) == document
    assert text.splitlines()[3] == '    {"by":["sex"],"of":{},"value":0.5},'
    assert '          {"by":["sex"],"of":{},"value":0.5}' in text.splitlines()


@pytest.fixture
def windows(tmp_path, monkeypatch):
    """A registry that keeps two plain copies, the folder of its copies, and its four records by window."""
    monkeypatch.setattr(readable_copies, "PLAIN_COPIES", 2)
    registry = Registry(tmp_path / "evidence")
    records = {window: run(registry, window=window) for window in ("d", "b", "c", "a")}
    return registry, registry.folder / "records/loan-screen", records


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_older_windows_are_compressed_and_still_read_whole(windows, trigpoint):
    registry, folder, records = windows
    assert names(folder) == ["a.json", "b.json.gz", "c.json", "d.json.gz"]
    assert json.loads(gzip.decompress((folder / "d.json.gz").read_bytes())) == records["d"].to_json()
    assert (folder / "d.json.gz").stat().st_mode & 0o777 == 0o600
    assert duckdb.sql(f"SELECT count(DISTINCT id) FROM read_json('{folder}/*.json*')").fetchall() == [(4,)]
    again = run(registry, window="d")
    assert names(folder) == ["a.json", "b.json.gz", "c.json.gz", "d.json"]
    assert json.loads((folder / "d.json").read_text())["id"] == again.id
    assert registry.verify().ok
    shutil.rmtree(folder)
    trigpoint("verify", "--rebuild")
    trigpoint("copy", "evidence", "backup")
    for place in (folder, registry.folder.with_name("backup") / "records/loan-screen"):
        assert names(place) == ["a.json", "b.json.gz", "c.json.gz", "d.json"]


def test_a_compressed_copy_is_verified_like_a_plain_one(windows):
    registry, folder, _ = windows
    packed = folder / "d.json.gz"
    honest = packed.read_bytes()
    text = gzip.decompress(honest)
    (folder / "d.json").write_bytes(text)  # as a kill leaves it, or `gunzip --keep`
    assert registry.verify().ok
    padded = text + b" " * 10 * len(text) + b"{}"
    for forged in (gzip.compress(text.replace(b'"pass"', b'"fail"')), gzip.compress(padded), honest[:-9], text):
        packed.write_bytes(forged)
        assert "d.json.gz was changed" in registry.verify().problem
    packed.rename(folder / "e.json.gz")
    assert "e.json.gz is no record on the log" in registry.verify().problem
