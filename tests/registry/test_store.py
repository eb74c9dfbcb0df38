import json
import stat

import pytest

from tests import builders
from tests.registry.scenes import as_user, in_a_folder, made, rows, rule, run, sql
from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.record import Supersedes
from trigpoint.core.shape import digest
from trigpoint.registry.log.bodies import ExperimentSummary
from trigpoint.registry.log.keys import key_path
from trigpoint.registry.opening import open_reader
from trigpoint.registry.storage import spool
from trigpoint.registry.storage.files import escaped


def test_a_registry_that_does_not_exist_reads_as_empty_and_is_not_made(registry):
    assert (registry.models(), registry.history(), registry.earlier("m"), registry.baseline("m")) == ([], [], [], None)
    registry.check_writer("admin")
    with pytest.raises(InputError, match="no registry"):
        open_reader(registry.folder)
    assert not registry.exists and not registry.folder.exists()


def test_a_record_is_found_by_id_prefix_window_or_as_the_latest(story, told):
    registry = told
    assert registry.find(story.second.id) == registry.find(story.second.id[:10].upper()) == story.second
    assert registry.find("loan-screen@Q1") == registry.baseline("loan-screen") == story.first
    assert registry.find(model="loan-screen") == story.third
    assert list(registry.records("loan-screen")) == [story.first, story.second, story.third]
    assert [(check.window, check.check) for check in registry.earlier("secret-model")] == [("Q1", "lending")]
    assert [start.id for start in registry.unfinished()] == [story.abandoned.id]


@pytest.mark.parametrize(
    ("reference", "model", "message"),
    [
        (None, None, "say which with --model"),
        (None, "loan-scren", 'Did you mean "loan-screen"'),
        ("loan-screen@Q9", None, 'no window "Q9"'),
        ("loan-screen@Q1", "secret-model", "Leave out --model"),
        ("zz' OR 1=1", None, "has no record"),
        ("", None, "has no record"),
    ],
)
def test_a_reference_to_nothing_gets_the_way_out(told, reference, model, message):
    with pytest.raises(InputError, match=message):
        told.find(reference, model)


def test_a_second_run_is_a_new_record_and_a_candidate_is_never_the_latest(registry, kind):
    first = run(registry, id="a" * 32)
    second = run(registry, id="a" * 31 + "b", supersedes=Supersedes(record=first.id, reason="Labels matured"))
    run(registry, candidate=True)
    assert registry.find() == registry.find("loan-screen@2026-Q4") == second
    if kind == "folder":
        assert json.loads((registry.folder / "records/loan-screen/2026-Q4.json").read_text()) == second.to_json()
    assert [entry.superseded_by for entry in registry.history()] == [second.id, None, None]
    with pytest.raises(InputError, match="begins 2 ids"):
        registry.find("aaaaaaaa")
    assert stat.S_IMODE(key_path().stat().st_mode) == 0o600


@in_a_folder
def test_users_names_stay_text_in_file_names(registry):
    record = run(registry, model="../o'rg/m@1", window="../../é@x")
    (copy,) = registry.folder.parent.rglob("*.json")
    assert copy.relative_to(registry.folder).parts == (
        "records",
        "%2E.%2Fo%27rg%2Fm%401",
        "%2E.%2F..%2F%C3%A9%40x.json",
    )
    assert registry.find("../o'rg/m@1@../../é@x") == record
    names = ["", ".", "..", "%", "%2E", "é" * 300, "é" * 301]
    assert len({escaped(name) for name in names} - {"", ".", ".."}) == len(names)
    assert max(len(escaped(name)) for name in names) <= 200


def test_a_record_is_imported_once_and_its_id_cannot_be_reused(registry):
    record, contents = made()
    assert [registry.add_record(record, contents, imported=True) for _ in range(2)] == [True, False]
    with pytest.raises(InputError, match="a different record under the id"):
        registry.add_record(record.model_copy(update={"window": "other"}), contents, imported=True)
    assert [entry.imported for entry in registry.history()] == [True]
    assert not spool.waiting(registry.folder)


def test_a_record_without_its_artifacts_is_refused(registry):
    record, contents = made()
    with pytest.raises(InputError, match="came without its artifact"):
        registry.add_record(record, {})
    with pytest.raises(InputError, match="does not have that digest"):
        registry.add_record(record, dict.fromkeys(contents, b"other bytes"))
    assert registry.history() == []


def test_a_baseline_that_breaches_its_floors_is_marked_and_a_failed_one_is_refused(registry, trigpoint):
    breaching = run(registry, rule())
    printed = trigpoint("baseline", "--reason", "Best so far").out
    assert "breaches a floor" in printed and "trigpoint key show" in printed and "trigpoint checkpoint" in printed
    assert rows(registry, "SELECT reason, breaches_floors FROM baselines") == [("Best so far", True)]
    registry.add_record(builders.record(checks={"lending": builders.check_record(status="failed")}), {})
    assert '"lending" failed' in trigpoint("baseline", "--reason", "x", expect=2).err
    assert "reason is empty" in trigpoint("baseline", breaching.id, "--reason", " ", expect=2).err
    accepted = registry.accept_baseline(run(registry).id, "Better")
    assert (accepted.first, accepted.breaches_floors, accepted.advice) == (False, False, "")
    assert [(entry.baseline, entry.was_baseline) for entry in registry.history()] == [
        (False, True),
        (False, False),
        (True, True),
    ]


@in_a_folder
def test_hiding_the_newest_baseline_does_not_bring_back_an_older_one(told, story):
    told.accept_baseline(story.second.id, "Stricter")
    sql(told, "UPDATE log.events SET model = 'elsewhere' WHERE seq = 13")
    with pytest.raises(EvidenceError, match="one is missing"):
        told.baseline("loan-screen")


@in_a_folder
def test_a_history_rests_on_verified_events(told, story):
    sql(told, "UPDATE log.events SET event = replace(event, 'block-release', 'pass') WHERE kind = 'record'")
    for read in (told.history, told.unfinished):
        for model in (None, "loan-screen"):
            with pytest.raises(EvidenceError, match="not those that were signed"):
                read(model)
    assert [entry.id for entry in told.history("secret-model")] == [story.other.id]


@in_a_folder
def test_a_model_cannot_be_hidden_by_filing_its_records_elsewhere(told):
    sql(told, "UPDATE log.events SET model = 'loan-screen' WHERE model = 'secret-model'")
    with pytest.raises(EvidenceError, match='of "secret-model"'):
        told.models()


@in_a_folder
def test_a_writer_does_not_sign_over_a_log_with_a_gap(told):
    sql(told, "DELETE FROM log.events WHERE seq = 12")
    with pytest.raises(EvidenceError, match="signed for 13"):
        told.start_run(made()[0])


def test_a_key_that_is_not_admitted_is_refused_before_it_measures(told, tmp_path):
    with as_user(tmp_path / "stranger"), pytest.raises(InputError, match="not admitted"):
        told.check_writer("run")


def test_an_experiment_is_linked_to_its_record_and_its_files_are_verified(told, story):
    told.log_experiment(
        "loan-screen", ExperimentSummary(record=story.third.id, method="reweighing"), {digest(b"model"): b"model"}
    )
    assert rows(told, "SELECT record_id FROM events WHERE kind = 'experiment'") == [(story.third.id,)]
    assert told.verify().ok
    told.storage.files.delete(digest(b"model"))
    assert "(experiment" in told.verify().problem


@in_a_folder
def test_a_registry_of_a_newer_format_is_refused_untouched(told, trigpoint):
    sql(told, "UPDATE log.format SET format = 3")

    def contents():
        return {path: path.read_bytes() for path in told.folder.rglob("*") if path.is_file()}

    before = contents()
    for arguments in (["verify"], ["verify", "--rebuild"], ["query", "FROM records"], ["baseline", "--reason", "x"]):
        assert "Upgrade Trigpoint" in trigpoint(*arguments, expect=2).err
    with pytest.raises(InputError, match="format 3"):
        told.start_run(made()[0])
    assert contents() == before


@in_a_folder
def test_a_lost_or_damaged_database_is_never_replaced_by_a_new_log(told, trigpoint):
    (told.folder / "registry.duckdb").write_bytes(b"not a database" * 1000)
    assert "damaged" in trigpoint("verify", expect=1).out
    (told.folder / "registry.duckdb").unlink()
    with pytest.raises(InputError, match="Restore that file"):
        told.start_run(made()[0])
