import json

import pytest

from tests.registry.scenes import OUTCOMES, as_user, copied, edit_body, in_a_folder, made, run, sql
from trigpoint.core.errors import EvidenceError
from trigpoint.core.shape import digest
from trigpoint.registry.admissions import admit_key
from trigpoint.registry.log.events import Body
from trigpoint.registry.log.keys import signing_key
from trigpoint.registry.storage.files import artifact_path
from trigpoint.registry.store import Registry
from trigpoint.registry.verify import verification
from trigpoint.registry.verify.examination import Expectation
from trigpoint.registry.verify.verification import verify_registry


def problem(registry, **expected):
    found = verify_registry(registry.storage, Expectation(**expected))
    assert not found.ok
    return found.problem


def test_an_honest_registry_verifies_and_says_what_it_could_not_check(told, story, trigpoint):
    printed = trigpoint("verify").out
    assert "VERIFIED: 13 events, 4 records, 4 artifacts" in printed
    assert "a key that this machine knows" in printed
    assert f"1 run started and did not finish:\n  {story.abandoned.id[:12]}" in printed


def test_a_key_and_a_checkpoint_as_the_commands_print_them_are_accepted(told, trigpoint, tmp_path):
    (tmp_path / "key.pub").write_text(trigpoint("key", "show").out)
    (tmp_path / "kept.json").write_text(trigpoint("checkpoint").out, encoding="utf-16")  # as PowerShell saves it
    run(told, window="Q5")
    found = json.loads(trigpoint("verify", "--key", "key.pub", "--checkpoint", "kept.json", "--deep", "--json").out)
    assert (found["ok"], found["key_given"], found["extends"]["size"], found["events"]) == (True, True, 13, 15)
    assert "not a checkpoint" in trigpoint("verify", "--checkpoint", "key.pub", expect=2).err


@in_a_folder
def test_a_changed_value_in_a_record_exits_1_and_names_the_record(told, story, cli):
    edit_body(told, story.first, b'"value":0.9', b'"value":0.99')
    assert f"record {story.first.id} (loan-screen@Q1) was changed" in cli("verify", expect=1).stdout
    with pytest.raises(EvidenceError, match=story.first.id):
        told.baseline("loan-screen")


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE log.events SET event = replace(event, 'Launch', 'Lunch')", "event 3 (baseline"),
        ("UPDATE log.events SET event = '{' WHERE seq = 5", "event 5 was changed"),
        ("DELETE FROM log.events WHERE seq = 6", "event 6 is missing"),
        ("DELETE FROM log.events WHERE seq = 12", "event 12 is missing"),
        ("DELETE FROM log.events", "event 0 is missing"),
        ("UPDATE log.events SET seq = 10 - seq WHERE seq IN (4, 6)", "was moved to place 4"),
        ("INSERT INTO log.events FROM log.events WHERE seq = 3", "second copy"),
        ("UPDATE log.events SET model = 'x' WHERE kind = 'review'", "filed under another"),
        ("DELETE FROM log.bodies WHERE seq = 2", "contents are missing"),
        ("DELETE FROM log.checkpoint", "checkpoint is missing"),
        ('UPDATE log.checkpoint SET signed = replace(signed, \'"time":"2\', \'"time":"1\')', "signature"),
        ("DROP TABLE log.events", "damaged"),
    ],
)
@in_a_folder
def test_an_altered_log_is_caught_at_the_first_fault(told, statement, named):
    sql(told, statement)
    assert named in problem(told)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE measurements SET value = 0.99 WHERE window_label = 'Q3'", "measurements does not agree"),
        ("UPDATE records SET decision = 'pass'", "records does not agree"),
        ("DELETE FROM waivers", "waivers does not agree"),
        ("INSERT INTO reviews FROM reviews", "reviews does not agree"),
        ("INSERT INTO baselines (seq, model) VALUES (NULL, 'x')", "baselines has rows that no event"),
        ("ALTER TABLE rules DROP COLUMN verdict", "other columns"),
        ("DROP TABLE checks; CREATE VIEW checks AS SELECT 1", 'view "checks"'),
        ("CREATE MACRO min(x) AS 1", 'macro "min"'),
    ],
)
@in_a_folder
def test_an_edited_query_table_is_caught(told, statement, named):
    sql(told, statement)
    assert named in problem(told)


@in_a_folder
def test_rebuilding_restores_what_is_derived_and_never_mends_the_log(told, story, trigpoint):
    sql(
        told, "UPDATE measurements SET value = 0; CREATE MACRO min(x) AS 1; DROP TABLE rules; CREATE VIEW v AS SELECT 1"
    )
    (told.folder / "records/loan-screen/Q2.json").unlink()
    trigpoint("verify", "--rebuild")
    assert sql(told, "SELECT min(value) FROM measurements") == [(0.9,)]
    edit_body(told, story.third, b"block-release", b"pass")
    assert story.third.id in trigpoint("verify", "--rebuild", expect=1).out


@in_a_folder
def test_the_files_under_records_must_say_what_the_log_says(told, story):
    path = told.folder / "records/loan-screen/Q3.json"
    honest = path.read_text()
    path.write_text(json.dumps(json.loads(honest), indent=4), newline="\r\n")
    assert told.verify().ok
    for forged in (honest.replace("block-release", "pass"), '{"window": "Q9",' + honest[1:]):
        path.write_text(forged)
        assert f"Q3.json was changed: it is not record {story.third.id}" in problem(told)
    path.rename(path.with_name("Q9.json"))
    assert "Q3.json is missing" in problem(told)
    path.write_text(honest)
    assert "Q9.json is no record on the log" in problem(told)


@in_a_folder
def test_a_windows_earlier_record_cannot_stand_in_for_its_latest(told):
    path = told.folder / "records/loan-screen/Q1.json"
    earlier = path.read_bytes()
    run(told, window="Q1")
    path.write_bytes(earlier)
    assert "Q1.json was changed" in problem(told)


@in_a_folder
def test_a_changed_or_missing_artifact_is_caught(told, story):
    path = artifact_path(told.folder, digest(OUTCOMES))
    for damage, fault in ((lambda: path.write_bytes(b"\x01\x01\x01"), "was changed"), (path.unlink, "is missing")):
        damage()
        assert f'"lending/outcomes" of record {story.first.id} (loan-screen@Q1) {fault}' in problem(told)
        with pytest.raises(EvidenceError, match=fault):
            told.artifact(story.first.checks["lending"].artifacts["outcomes"])


def test_a_log_signed_anew_is_caught_even_if_it_admits_the_auditors_key(registry, story, tmp_path):
    honest = signing_key()
    with as_user(tmp_path / "forger"):
        registry.add_record(*made())
        admit_key(registry, honest.public, "admin", "tester")
    assert registry.verify().ok
    assert f"nothing here is signed by key {honest.key_id}" in problem(registry, key_id=honest.key_id)
    assert "another registry" in problem(registry, kept=story.registry.checkpoint())


@in_a_folder
def test_a_cut_off_tail_and_a_rewritten_history_need_a_checkpoint_to_be_caught(told, tmp_path):
    earlier = copied(told, tmp_path / "backup")
    run(told, window="Q5")
    kept = told.checkpoint()
    assert earlier.verify().ok
    assert "tail was cut off" in problem(earlier, kept=kept)
    run(earlier, window="Q5")
    assert "history was rewritten" in problem(earlier, kept=kept)


def test_deep_catches_a_signed_record_that_is_not_canonical(told):
    body = json.dumps(made(candidate=True)[0].to_json()).encode()
    with told.writing("run") as (log, key), log.appending(key) as appender:
        appender.add_record(body, imported=False, author="tester", key_id=key.key_id)
    assert told.verify().ok
    assert "canonical form" in problem(told, deep=True)


def test_deep_catches_a_signed_record_that_breaks_the_schema(told):
    record, contents = made()
    told.add_record(record.model_copy(update={"tools": {"fairlearn": "1"}, "format": 0}), contents)
    assert "does not fit its schema at format" in problem(told, deep=True)


def test_a_signed_event_that_lacks_a_field_of_its_kind_is_reported(told):
    class Unexplained(Body):
        kind = "redaction"
        sha256: str

    with told.writing("admin") as (log, key), log.appending(key) as appender:
        appender.add("loan-screen", Unexplained(sha256=digest(OUTCOMES)))
    assert problem(told) == "event 13 (redaction) is signed but malformed (KeyError: 'reason')."


@in_a_folder
def test_a_run_can_write_between_the_batches_of_a_long_verification(told, monkeypatch):
    monkeypatch.setattr(verification, "_BATCH_EVENTS", 5)
    check, added = verification._Walk.check_artifacts, []

    def and_write(walk, *, final):
        check(walk, final=final)
        if not added:
            added.append(run(Registry(told.folder), window="Q1"))

    monkeypatch.setattr(verification._Walk, "check_artifacts", and_write)
    found = told.verify()
    assert (found.ok, found.records) == (True, 5)
    sql(told, "DELETE FROM log.events WHERE seq BETWEEN 5 AND 9")
    assert "event 5 is missing" in problem(told)
