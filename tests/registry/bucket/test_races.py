"""Another writer's commit lands between a command's reading of the log and its own commit."""

import json

import pytest

from tests.registry.bucket.scenes import Prefix
from tests.registry.scenes import as_user, logged_events, made, rule, run
from trigpoint.core.errors import InputError
from trigpoint.registry.admissions import admit_key, revoke_key
from trigpoint.registry.log.keys import signing_key
from trigpoint.registry.moving import move_registry
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.bucket.log import BucketLog
from trigpoint.registry.store import Registry
from trigpoint.services.releases import gate_again
from trigpoint.services.waivers import waive_rule

pytestmark = pytest.mark.slow


@pytest.fixture
def overtake(monkeypatch):
    """`overtake(other)` calls it just before the next commit that has an event of that kind."""

    def arrange(other, kind=None):
        append = BucketLog.append

        def late(log, commit):
            if kind is None or kind in [new.event.claim.kind for new in commit.events]:
                monkeypatch.setattr(BucketLog, "append", append)
                other()
            append(log, commit)

        monkeypatch.setattr(BucketLog, "append", late)

    return arrange


def kinds(registry):
    return [event["kind"] for event in logged_events(registry)]


@pytest.mark.parametrize("command", [["gate"], ["deploy", "v1"]])
def test_a_waiver_that_is_withdrawn_first_clears_nothing(registry, trigpoint, overtake, command):
    run(registry, rule(), revision="v1")
    waive_rule(registry, "aaaa", None, reason="Fix is due", expires="9d")
    overtake(lambda: waive_rule(registry, "aaaa", None, reason="No longer", expires=None))
    trigpoint(*command, expect=1)
    assert "deployment" not in kinds(registry)
    assert all(event["body"]["decision"] != "pass" for event in logged_events(registry) if event["kind"] == "gate")


def test_a_run_is_decided_by_the_waivers_at_the_place_where_it_lands(bucket, lender, overtake):
    lender.baseline()
    rules = lender.run("--window", "2026-04", expect=1)["gate"]["rules"]
    registry, breached = Registry(bucket), next(each["id"] for each in rules if each["raised"])
    waive_rule(registry, breached, None, reason="Fix is due", expires="9d")
    lender.run("--window", "2026-04")
    overtake(lambda: waive_rule(registry, breached, None, reason="No longer", expires=None), "record")
    lender.run("--window", "2026-04", expect=1)
    assert kinds(registry)[-3:] == ["run-started", "waiver", "record"]
    assert registry.history()[-1].decision == "block-release" and not spool.waiting(registry.path)
    assert registry.find().plan_path == "../trigpoint.yaml"


def test_a_key_that_is_revoked_first_logs_nothing(registry, overtake, tmp_path, monkeypatch):
    run(registry)
    with as_user(tmp_path / "admin-two"):
        second = signing_key().public
    admit_key(registry, second, "admin", "second")
    first = signing_key().key_id

    def revoke():
        with as_user(tmp_path / "admin-two"):
            revoke_key(registry, first, "Left")

    overtake(revoke)
    with pytest.raises(InputError, match="was revoked"):
        registry.accept_baseline(registry.find().id, "Mine")
    assert kinds(registry)[-1] == "key-revoked" and registry.verify().ok


def test_a_run_does_not_replace_a_baseline_that_it_never_saw(registry, overtake):
    other = run(registry)
    overtake(lambda: registry.accept_baseline(other.id, "First"))
    with pytest.raises(InputError, match="changed while"):
        registry.add_baseline(*made(), "Second", None)
    assert registry.baseline("loan-screen") == other


def test_two_founders_begin_one_log(registry, overtake):
    overtake(lambda: run(Registry(registry.path)))
    run(registry)
    assert kinds(registry) == ["registry-created", *2 * ["run-started", "record"]] and registry.verify().ok


def test_the_same_event_from_two_commands_in_one_second_is_logged_twice(registry, overtake, clock):
    run(registry)
    clock("2030-01-01T00:00:00Z")
    overtake(lambda: gate_again(registry, None, None))
    gate_again(registry, None, None)
    assert kinds(registry).count("gate") == 2


def test_a_rotation_that_is_overtaken_makes_one_new_key(registry, trigpoint, overtake, tmp_path):
    with as_user(tmp_path / "admin"):
        run(registry)
        overtake(lambda: run(registry))
        new = json.loads(trigpoint("key", "rotate", "--json").out)["fingerprint"]
        assert signing_key().key_id == new and len(list(tmp_path.glob("admin/keys/*"))) == 1
        assert kinds(registry)[-3:] == ["record", "key-admitted", "key-revoked"]


def test_two_models_cannot_share_an_id(registry):
    first = run(registry)
    with pytest.raises(InputError, match="another model under the id"):
        registry.add_record(*made(id=first.id, model="other"))
    assert registry.verify().ok and not spool.waiting(registry.path)


@pytest.mark.parametrize("status", [200, 501])
def test_a_store_without_conditional_writes_is_refused_before_anything_is_logged(proxy, bucket, s3, lender, status):
    proxy.fault = lambda request: status if request.path.endswith("/trigpoint-registry") else None
    lender.plan()
    first = ("run", "--direct", "--window", "2026-01", "--as-baseline", "First")
    assert "conditional writes" in lender.trigpoint(*first, expect=2).err
    assert Prefix(s3, bucket).keys("") == []


def test_a_write_that_lands_after_a_move_is_not_acknowledged(registry, trigpoint, overtake, tmp_path):
    run(registry, rule())
    overtake(lambda: move_registry(registry.path, tmp_path / "new"))
    said = trigpoint("waive", "aaaa", "--expires", "9d", "--reason", "Fix is due", expect=2).err
    assert f"may not have reached {tmp_path / 'new'}" in said
