import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.registry.scenes import OUTCOMES, TRANSCRIPT, copied, in_a_folder, run
from trigpoint.core.shape import digest
from trigpoint.registry.query import run_query
from trigpoint.registry.storage.files import artifact_path
from trigpoint.registry.storage.tables import TABLES
from trigpoint.registry.store import Registry
from trigpoint.services.redaction import redact_artifact


@pytest.mark.slow
def test_a_released_registry_goes_to_a_bucket_and_back_with_the_same_root(bucket, trigpoint, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/release-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    trigpoint("copy", "evidence", bucket, "--key", "admin.pub", "--move")
    trigpoint("copy", bucket, "back")
    original = Registry("evidence").checkpoint()
    assert original.format == 1
    for place in (bucket, "back"):
        assert Registry(place).checkpoint() == original
        trigpoint("verify", "--deep", "--key", "admin.pub", "--checkpoint", "Q1.checkpoint", "--registry", place)
    monkeypatch.setenv("TRIGPOINT_SIGNING_KEY", "admin.key")
    trigpoint("retire", "--reason", "Moved")
    assert Registry(bucket).checkpoint().format == 2
    trigpoint("verify", "--checkpoint", "Q3.checkpoint")


def test_a_copy_catches_up_and_follows_a_redaction(story, registry, trigpoint, tmp_path):
    source = copied(story.registry, tmp_path / "source")

    def copy():
        done = json.loads(trigpoint("copy", source.path, registry.path, "--json").out)
        return done["events"], done["artifacts"]

    assert copy() == (13, 4)
    assert copy() == (0, 0)
    run(source, window="Q5", files={"outcomes": b"new"})
    redact_artifact(source, digest(TRANSCRIPT), None, None, "Personal data")
    assert copy() == (3, 1)
    assert registry.storage.files.read(digest(TRANSCRIPT)) is None
    for sql in (f"FROM {table} ORDER BY ALL" for table in TABLES):
        assert run_query(registry.path, sql) == run_query(source.path, sql)


def test_a_target_with_another_history_is_refused_untouched(story, told, trigpoint, tmp_path):
    source = copied(story.registry, tmp_path / "source")
    run(told)
    before = told.checkpoint()
    assert "has 15 events" in trigpoint("copy", source.path, told.path, expect=2).err
    run(source, files={"outcomes": b"forked"})
    assert "events that the source lacks" in trigpoint("copy", source.path, told.path, expect=2).err
    run(Registry(tmp_path / "other"))
    assert "another registry" in trigpoint("copy", "other", told.path, expect=2).err
    assert told.checkpoint() == before and told.storage.files.read(digest(b"forked")) is None


@in_a_folder
def test_a_source_that_is_not_whole_is_not_copied(told, trigpoint, tmp_path):
    clone = shutil.copytree(told.folder, tmp_path / "clone")
    (clone / ".transcripts").unlink()
    artifact_path(clone, digest(TRANSCRIPT)).unlink()
    assert "lacks the transcript" in trigpoint("copy", clone, "backup", expect=2).err
    artifact_path(told.folder, digest(OUTCOMES)).write_bytes(b"changed")
    assert "Nothing was copied" in trigpoint("copy", told.folder, "backup", expect=4).err
    assert not (tmp_path / "backup").exists()
