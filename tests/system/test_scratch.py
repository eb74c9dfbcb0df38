"""Temporary copies of people's rows."""

import gzip
import signal
import tempfile

import pytest

from tests.probing import background
from trigpoint.system.scratch import scratch_folder, sweep_scratch


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


@pytest.mark.usefixtures("temporary")
@pytest.mark.parametrize("in_home", [False, True])
def test_a_sweep_takes_abandoned_folders_and_no_others(tmp_path, in_home):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    with scratch_folder(in_home=in_home) as used:
        abandoned = used.with_name(f"{used.name}-abandoned")
        abandoned.mkdir()
        used.with_name(f"{used.name}-link").symlink_to(tmp_path / "kept")
        sweep_scratch()
        assert (used.exists(), abandoned.exists(), (tmp_path / "kept/file").exists()) == (True, False, True)
    assert not used.exists()


@pytest.mark.slow
def test_the_rows_of_a_killed_audit_are_private_and_gone_by_the_next_command(tmp_path, temporary, cli):
    (tmp_path / "people.csv.gz").write_bytes(gzip.compress(b"y,p,g\n" + b"1,0,marked\n0,1,other\n" * 2_000_000, 1))
    with background(
        tmp_path, "audit", "people.csv.gz", "--label", "y", "--prediction", "p", "--sensitive", "g"
    ) as audit:
        audit.until(lambda: any(path.stat().st_size > 100 for path in temporary.glob("*/table")))
        audit.kill()
        assert audit.wait() == -signal.SIGKILL
    assert any(b"marked" in path.read_bytes() for path in temporary.glob("*/table"))
    assert {left.stat().st_mode & 0o777 for left in temporary.iterdir()} == {0o700}
    cli("validate", "absent.yaml", expect=2)
    assert list(temporary.iterdir()) == []
