"""Of a registry and its copies, only one is in service."""

import json

import pytest

from tests.registry.scenes import in_a_folder, made, rule, run
from trigpoint.core.errors import InputError
from trigpoint.registry import copying, moving
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.marks import NotInService
from trigpoint.registry.store import Registry
from trigpoint.services.waivers import waive_rule

WHY = ("--reason", "Because")


def waived(registry):
    run(registry, rule(), revision="v1")
    waive_rule(registry, "aaaa", None, reason="Fix is due", expires="9d")
    return registry


def withdraw(registry):
    waive_rule(registry, "aaaa", None, reason="No longer", expires=None)


@pytest.fixture
def original(tmp_path):
    """A folder in which a blocked revision may ship under a waiver."""
    return waived(Registry(tmp_path / "original"))


def test_a_stale_backup_passes_nothing_and_takes_no_write_but_is_read_and_caught_up(original, registry, trigpoint):
    assert "--move" in trigpoint("copy", original.path, registry.path).out
    withdraw(original)
    for command in (["gate"], ["deploy", "v1"], ["retire", *WHY], ["baseline", *WHY], ["key", "rotate"]):
        printed = trigpoint(*command, expect=2)
        assert f"is a copy of {original.path}" in printed.err and not printed.out
    assert "is a copy of" in trigpoint("export", "--format", "bundle", "--for-gating", "--out", "b.zip", expect=2).err
    with pytest.raises(NotInService):
        registry.check_writer("run")
    assert "is a copy of" in " ".join(trigpoint("verify", "--rebuild").out.split())
    trigpoint("report", "--out", "report.html")
    done = json.loads(trigpoint("copy", original.path, registry.path, "--json").out)
    assert (done["events"], done["in_service"]) == (1, False)
    trigpoint("copy", registry.path, "second")
    trigpoint("gate", "--registry", "second", expect=2)
    trigpoint("gate", "--registry", original.path, expect=1)


@in_a_folder
def test_a_reader_of_a_backup_is_told_so(original, registry, trigpoint, caplog):
    trigpoint("copy", original.path, registry.path)
    trigpoint("status")
    assert f"is a copy of {original.path}" in caplog.text


def test_a_move_leaves_its_source_out_of_service_and_can_be_undone_by_another(original, registry, trigpoint):
    for _ in range(2):
        trigpoint("copy", original.path, registry.path, "--move")
    withdraw(registry)
    assert f"was moved to {registry.path}" in trigpoint("gate", "--registry", original.path, expect=2).err
    trigpoint("gate", expect=1)
    assert "Nothing was moved" in trigpoint("copy", original.path, "third", "--move", expect=2).err
    trigpoint("copy", registry.path, original.path, "--move")
    trigpoint("gate", expect=2)
    trigpoint("gate", "--registry", original.path, expect=1)


def test_a_restore_is_only_of_a_backup_and_says_where_its_log_ends(original, registry, trigpoint):
    assert "Give --move" in trigpoint("copy", original.path, registry.path, "--restore", expect=2).err
    trigpoint("copy", original.path, registry.path)
    assert "--restore" in trigpoint("copy", registry.path, "new", "--move", expect=2).err
    for target in ("new", registry.path):
        trigpoint("gate", expect=2)
        assert original.checkpoint().time in trigpoint("copy", registry.path, target, "--restore").out
        trigpoint("gate", "--registry", target)


@in_a_folder
def test_swapped_or_equal_places_leave_the_registry_in_service(original, registry, trigpoint, tmp_path):
    trigpoint("copy", original.path, registry.path)
    trigpoint("copy", registry.path, original.path)
    (tmp_path / "link").symlink_to(original.path)
    assert "are both" in trigpoint("copy", original.path, "link", expect=2).err
    trigpoint("gate", "--registry", original.path)


@in_a_folder
def test_a_damaged_mark_still_holds(original, registry, trigpoint):
    trigpoint("copy", original.path, registry.path)
    (registry.path / "registry.not-in-service").write_bytes(b"")
    assert "is a copy" in trigpoint("gate", expect=2).err


def test_what_is_logged_while_a_move_copies_goes_with_it(registry, trigpoint, monkeypatch):
    waived(registry)
    catch_up = copying.catch_up

    def overtaken(*given):
        monkeypatch.setattr(copying, "catch_up", catch_up)
        withdraw(registry)
        catch_up(*given)

    monkeypatch.setattr(copying, "catch_up", overtaken)
    trigpoint("copy", registry.path, "new", "--move")
    trigpoint("gate", "--registry", "new", expect=1)


def test_a_move_that_was_killed_leaves_neither_in_service_and_is_run_again(original, registry, trigpoint, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(moving, "_put_in_service", lambda _, done: done)
        trigpoint("copy", original.path, registry.path, "--move")
    for place in (original.path, registry.path):
        trigpoint("gate", "--registry", place, expect=2)
    trigpoint("copy", original.path, registry.path, "--move")
    trigpoint("gate")


def test_a_run_that_ends_after_a_move_is_imported_at_the_new_place(registry, trigpoint, tmp_path):
    record, contents = made(rule())
    registry.start_run(record)
    trigpoint("copy", registry.path, "new", "--move")
    with pytest.raises(InputError, match="trigpoint import"):
        registry.add_record(record, contents)
    trigpoint("import", f"trigpoint-result-{record.id}.zip", "--registry", "new")
    trigpoint("gate", "--registry", "new", expect=1)


@in_a_folder
def test_a_move_leaves_no_spooled_record_behind(original, registry, trigpoint):
    record, contents = made()
    with spool.holding(original.path, record.id, record.model_dump_json().encode(), contents, imported=False):
        assert record.id in trigpoint("copy", original.path, registry.path, "--move", expect=2).err
    assert not registry.exists
