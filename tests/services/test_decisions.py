"""Reviews, waivers, `gate` and redaction, through their commands."""

import json

import pytest

from tests.registry.scenes import LOCK, TRANSCRIPT, artifact, in_a_folder, logged_events, rule, run, sql
from trigpoint.core.decision import Finding
from trigpoint.core.record import Supersedes
from trigpoint.core.shape import digest
from trigpoint.gate.notices import notice

WHY = ("--reason", "Agreed with counsel")


def test_an_accepted_review_unblocks_the_release_and_rewrites_nothing(registry, trigpoint):
    record = run(registry, rule(action="open-review"))
    trigpoint("gate", expect=3)
    trigpoint("review", "--accept", "--name", "counsel", *WHY)
    assert "Review accepted by counsel" in trigpoint("gate", record.id[:8]).out
    assert registry.find(record.id).gate.decision == "open-review"
    assert [each["body"]["decision"] for each in logged_events(registry) if each["kind"] == "gate"] == [
        "open-review",
        "pass",
    ]
    run(registry, rule(action="open-review"), revision="v2")
    trigpoint("gate", expect=3)
    trigpoint("review", "--reject", *WHY)
    trigpoint("gate", expect=1)
    assert registry.verify().ok


def test_a_review_closes_only_the_finding_that_it_names(registry, trigpoint):
    changed = notice("incomparable", "lending", "open-review", "The data changed.")
    run(registry, rule(action="open-review"), notices=[changed])
    assert changed.id in trigpoint("review", "--accept", *WHY, expect=2).err
    trigpoint("review", "--accept", "--finding", changed.id, *WHY)
    trigpoint("gate", expect=3)
    trigpoint("review", "--accept", "--all", *WHY)
    trigpoint("gate")


def test_a_review_cannot_lift_a_block(registry, trigpoint):
    run(registry, rule())
    assert "trigpoint waive" in trigpoint("review", "--accept", *WHY, expect=2).err


def test_a_waiver_lifts_one_rule_of_one_model_until_it_expires(registry, trigpoint, clock):
    clock("2090-01-01T09:00:00Z")
    run(registry, rule())
    run(registry, rule(), model="other")
    mine = ("--model", "loan-screen")
    trigpoint("waive", "aaaa", "--expires", "2090-01-31", *mine, *WHY)
    assert json.loads(trigpoint("gate", "--json", *mine).out)["gate"]["rules"][0]["verdict"] == "waived"
    trigpoint("gate", "--model", "other", expect=1)
    for moment, code in (("2090-01-31T23:59:59Z", 0), ("2090-02-01T00:00:00Z", 1)):
        clock(moment)
        trigpoint("gate", *mine, expect=code)


def test_a_withdrawn_waiver_blocks_again(registry, trigpoint):
    run(registry, rule())
    trigpoint("waive", "aaaa", "--expires", "30d", *WHY)
    trigpoint("waive", "aaaa", "--withdraw", *WHY)
    trigpoint("gate", expect=1)


@pytest.mark.parametrize("verdicts", [["no-evidence"], ["breach", "no-evidence"]])
def test_a_waiver_never_lifts_no_evidence(registry, trigpoint, verdicts):
    findings = [Finding(bound="floor", verdict=each, raised="block-release", message="") for each in verdicts]
    run(registry, rule(verdict=verdicts[0], findings=findings))
    trigpoint("waive", "aaaa", "--expires", "30d", *WHY)
    trigpoint("gate", expect=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("aaaa",), "must expire"),
        (("aaaa", "--expires", "2020-01-01"), "has passed"),
        (("aaaa", "--expires", "soon"), "not understood"),
        (("aaaa", "--expires", "9999-01-01"), "at most 365 days"),
        (("aaaa", "--expires", "366d"), "at most 365 days"),
        (("ffff", "--expires", "30d"), "aaaa11112222"),
    ],
)
def test_a_bad_waiver_is_refused_and_not_logged(registry, trigpoint, arguments, message):
    run(registry, rule())
    assert message in trigpoint("waive", *arguments, *WHY, expect=2).err
    assert not registry.ledger("loan-screen").approvals.waivers


def test_a_superseded_record_releases_nothing_and_a_stale_one_says_so(registry, trigpoint):
    first = run(registry, rule(verdict="pass"))
    second = run(registry, rule(verdict="pass"), supersedes=Supersedes(record=first.id, reason="Labels matured"))
    assert second.id[:12] in trigpoint("gate", first.id, expect=2).err
    run(registry, rule(), window="later")
    assert "not the model's last run" in trigpoint("gate", second.id).out


def test_a_redacted_artifact_is_gone_and_listed_as_withheld(told, story, trigpoint):
    assert "--record" in trigpoint("redact", "lending/transcript", *WHY, expect=2).err
    trigpoint("redact", "lending/transcript", "--record", story.second.id, *WHY)
    assert not any(TRANSCRIPT in path.read_bytes() for path in told.folder.rglob("*") if path.is_file())
    assert told.artifact(artifact(TRANSCRIPT)) is None
    assert [each["sha256"] for each in json.loads(trigpoint("verify", "--json").out)["withheld"]] == [
        digest(TRANSCRIPT)
    ]
    assert "lock" in trigpoint("redact", digest(LOCK), *WHY, expect=2).err


@in_a_folder
def test_edited_query_tables_change_no_waiver_and_no_redaction(told, story, trigpoint):
    sql(told, "DELETE FROM rules; UPDATE artifacts SET artifact = 'lending/transcript', model = 'elsewhere'")
    trigpoint("waive", "bbbb", "--expires", "30d", "--model", "loan-screen", *WHY)
    assert told.ledger("loan-screen").approvals.waivers[-1].rule == "bbbb11112222"
    assert "a tool's lock" in trigpoint("redact", digest(LOCK), *WHY, expect=2).err
    trigpoint("redact", "lending/transcript", "--record", story.second.id, *WHY)
    assert told.artifact(artifact(TRANSCRIPT)) is None


def test_the_start_of_two_rules_ids_is_refused_though_only_one_is_in_the_last_record(registry, trigpoint):
    run(registry, rule("aaaa00000000"))
    run(registry, rule())
    assert "not the id of one rule" in trigpoint("waive", "aaaa", "--expires", "30d", *WHY, expect=2).err
