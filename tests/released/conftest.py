"""What release 0.1.0 stored, in each test's own folder. scripts/release_fixture.py tells its story."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def _unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).parents[1] / "fixtures/release-0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def release(_unpacked, tmp_path, monkeypatch):
    """A copy that the test may change, with its admin's key at hand."""
    shutil.copytree(_unpacked, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("TRIGPOINT_SIGNING_KEY", str(tmp_path / "admin.key"))
    return tmp_path


@pytest.fixture
def stored(_unpacked):
    """`stored("Q1")` is that window's record, as 0.1.0 wrote it."""
    return lambda window: json.loads((_unpacked / f"evidence/records/income/{window}.json").read_text())


@pytest.fixture
def printed(trigpoint, release):
    """The document that a command prints with `--json`."""
    return lambda *arguments, expect=0: json.loads(trigpoint(*arguments, "--json", expect=expect).out)


@pytest.fixture
def outside_tool(release, monkeypatch):
    """Work beside the probe tool as it was written for 0.1.0. Only a new process sees it, so use `cli`."""
    monkeypatch.setenv("PYTHONPATH", str(release / "probe/plugin"))
    return release / "probe"
