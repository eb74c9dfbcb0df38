"""Small registries, and the ways in which someone with the files, or with a key, might alter one."""

import json
import shutil
import zlib
from contextlib import contextmanager

import duckdb
import pytest

from tests import builders
from trigpoint.core.comparison import Diff
from trigpoint.core.decision import Finding, Gate, RuleResult
from trigpoint.core.record import Artifact
from trigpoint.core.shape import digest
from trigpoint.registry.log.keys import stored_or_new_key
from trigpoint.registry.query import run_query
from trigpoint.registry.storage.bucket.objects import Objects
from trigpoint.registry.store import Registry
from trigpoint.system.places import BucketPath

LOCK, OUTCOMES, TRANSCRIPT = b"fairlearn==0.15.0\n", b"\x01\x00\x01", b"Dear Ms Smith, your loan"

KINDS = ["folder", pytest.param("bucket", marks=pytest.mark.slow)]
on_both = pytest.mark.parametrize("kind", KINDS)
in_a_folder = pytest.mark.parametrize("kind", ["folder"])
"""For a test of a folder's own files, or of something that no storage has a part in."""


def artifact(content, **more):
    return Artifact(sha256=digest(content), size=len(content), **more)


def rule(id="aaaa11112222", action="block-release", verdict="breach", findings=None):
    raised = None if verdict == "pass" else action
    findings = findings or [Finding(bound="floor", verdict=verdict, raised=raised, message="Accuracy is low.")]
    about = {"check": "lending", "metric": "accuracy", "floor": 0.95, "origin": "plan"}
    return RuleResult(id=id, action=action, verdict=verdict, raised=raised, findings=findings, **about)


def made(*rules, notices=(), against=None, files=None, **changes):
    """A record and its artifacts' contents."""
    files = {"lock": LOCK, "outcomes": OUTCOMES} | (files or {})
    artifacts = {name: artifact(content, transcript=name == "transcript") for name, content in files.items()}
    fields = {"checks": {"lending": builders.check_record(artifacts=artifacts)}, "gate": Gate.of(rules, notices)}
    record = builders.record(**fields | {"diff": against and Diff(baseline=against.id)} | changes)
    return record, {digest(content): content for content in files.values()}


def run(registry, *rules, **changes):
    record, contents = made(*rules, **changes)
    registry.start_run(record)
    assert registry.add_record(record, contents)
    return record


def copied(registry, folder):
    return Registry(shutil.copytree(registry.folder, folder / "evidence"))


def wipe(registry):
    """Of a bucket, this machine's cache goes too, or else what comes next would be reported as a rollback."""
    if not isinstance(registry.path, BucketPath):
        shutil.rmtree(registry.path)
        return
    objects = Objects(str(registry.path))
    for key in objects.listing(""):
        objects.delete(key)
    shutil.rmtree(registry.storage.cache.folder)
    registry.storage = Registry(registry.path).storage


def sql(registry, statement, *parameters):
    """As anyone with a plain DuckDB client can."""
    with duckdb.connect(registry.folder / "registry.duckdb") as connection:
        return connection.execute(statement, parameters).fetchall()


def rows(registry, statement):
    """As `trigpoint query` gives them."""
    return run_query(registry.path, statement).rows


def edit_body(registry, record, old, new):
    ((seq, body),) = sql(
        registry, "SELECT seq, body FROM log.bodies JOIN log.events USING (seq) WHERE record_id = ?", record.id
    )
    assert old in zlib.decompress(body)
    sql(
        registry,
        "UPDATE log.bodies SET body = ? WHERE seq = ?",
        zlib.compress(zlib.decompress(body).replace(old, new)),
        seq,
    )


def logged_events(registry):
    with registry.reading() as log:
        return [json.loads(event.data) for event in log.stored.events()]


@contextmanager
def as_user(config):
    """Someone else, with a key of their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIGPOINT_CONFIG", str(config))
        stored_or_new_key()
        yield
