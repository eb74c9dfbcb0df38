"""The store fails, stalls or goes away."""

import json

import pytest

from tests.registry.bucket.scenes import elsewhere
from tests.registry.scenes import logged_events, made, run
from trigpoint.core.errors import TrigpointError
from trigpoint.registry.log import keys
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.bucket.objects import Objects
from trigpoint.registry.storage.container import pack, unpack
from trigpoint.registry.store import Registry

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("fault", [500, 503, "lost", "stall", "late"])
def test_a_commit_that_meets_a_fault_is_logged_once(proxy, registry, trigpoint, monkeypatch, fault):
    run(registry)
    monkeypatch.setattr(Objects, "_stall_seconds", 1.0)
    proxy.once(lambda request: request.is_commit, fault)
    trigpoint("gate")
    assert [event["kind"] for event in logged_events(registry)][3:] == ["gate"]


def test_gate_never_answers_from_the_cache(proxy, registry, trigpoint, monkeypatch):
    run(registry)
    trigpoint("gate")
    trigpoint("query", "FROM records")
    proxy.fault = lambda request: 503
    monkeypatch.setenv("TRIGPOINT_REGISTRY_WAIT", "0")
    for command in (["gate"], ["query", "FROM records"], ["verify"]):
        printed = trigpoint(*command, expect=4)
        assert "cannot be reached (503" in printed.err and not printed.out


@pytest.mark.parametrize("first", ["import", "spool"])
def test_a_record_that_cannot_be_logged_waits_in_the_spool_and_in_a_result_file(
    proxy, bucket, lender, trigpoint, tmp_path, monkeypatch, first
):
    """It is the first baseline, which no unsigned result could be."""
    lender.plan()
    with monkeypatch.context() as patch:

        def fail_after_the_start(request):
            def go_down():
                patch.setenv("TRIGPOINT_REGISTRY_WAIT", "0")
                proxy.fault = lambda request: 503

            return go_down if request.is_commit and request.path.endswith("/001") else None

        proxy.fault = fail_after_the_start
        said = trigpoint("run", "--direct", "--window", "2026-01", "--as-baseline", "First", expect=4).err
    proxy.fault = lambda request: None
    (result,) = tmp_path.glob("trigpoint-result-*.zip")
    assert "is not on the log" in said and str(result) in said
    registry = Registry(bucket)
    assert registry.history() == [] and len(spool.waiting(registry.path)) == 1
    if first == "spool":
        registry.take_in("run")
    monkeypatch.setenv(keys.VARIABLE, str(keys.key_path()))
    with monkeypatch.context() as patch, elsewhere(tmp_path / "other"):
        patch.setenv("TRIGPOINT_CONFIG", str(tmp_path / "other"))
        assert trigpoint("import", result).out.startswith({"import": "Logged", "spool": "Already"}[first])
    registry.take_in("run")
    assert [(entry.baseline, entry.imported) for entry in registry.history()] == [(True, False)]
    assert not spool.waiting(registry.path) and registry.verify().ok


def test_a_signed_result_is_taken_only_unchanged_and_by_its_own_registry(
    proxy, registry, trigpoint, tmp_path, monkeypatch
):
    record, contents = made()
    registry.start_run(record)
    run(Registry(tmp_path / "another"))
    with monkeypatch.context() as patch, pytest.raises(TrigpointError, match="not on the log"):
        patch.setenv("TRIGPOINT_REGISTRY_WAIT", "0")
        proxy.fault = lambda request: 500
        registry.add_record(record, contents)
    proxy.fault = lambda request: None
    spool.waiting(registry.path)[0].unlink()
    (result,) = tmp_path.glob("trigpoint-result-*.zip")
    assert "did not begin on" in trigpoint("import", result, "--registry", "another", expect=2).err
    assert "--candidate" in trigpoint("import", result, "--candidates-only", expect=2).err
    names = ("result.json", "claim.json", "signatures.json")
    documents = dict(zip(names, unpack(result, names, limited=True)[0], strict=True))
    documents["result.json"] = json.dumps(json.loads(documents["result.json"]) | {"window": "other"}).encode()
    with (tmp_path / "edited.zip").open("wb") as stream:
        pack(stream, documents, contents)
    assert "changed after it was signed" in trigpoint("import", "edited.zip", expect=2).err
    assert registry.history() == []


def test_wrong_credentials_and_a_missing_bucket_are_bad_input(bucket, trigpoint, monkeypatch):
    assert "no such bucket" in trigpoint("history", "--registry", "s3://absent/x", expect=2).err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "refused the credentials" in trigpoint("history", expect=2).err


def test_a_run_with_a_mistyped_prefix_begins_no_registry(bucket, lender, trigpoint):
    """April is worse than the baseline, and would pass where there is none."""
    lender.baseline()
    mistyped = f"{bucket}x"
    said = trigpoint("run", "--direct", "--window", "2026-04", "--registry", mistyped, expect=2).err
    assert "Check the prefix" in said and not Registry(mistyped).exists
    lender.run("--window", "2026-04", expect=1)
