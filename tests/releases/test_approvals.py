"""A waiver covers what was seen, a rejection stands, and duties are separate."""

import pytest

from tests.registry.scenes import on_both
from tests.releases.team import RULE

pytestmark = pytest.mark.slow

WHY = ("--reason", "Agreed with counsel")
FOR_REVIEW = (RULE | {"action": "open-review"},)


@on_both
def test_a_waiver_covers_that_group_about_that_deep_and_nothing_else(team):
    team.launch()
    rule = team.rule_of(team.run("v2", b=0.73, expect=1))
    team.do("waive", rule, "--expires", "30d", *WHY)
    team.do("gate", "--revision", "v2")
    team.run("v3", b=0.725)
    team.run("v4", a=0.1, b=0.0, expect=1)
    team.run("v5", b=0.6, expect=1)
    team.run("v6", a=0.73, expect=1)
    assert "does not cover A" in team.do("gate", "--revision", "v6", expect=1).out
    team.clock("2027-01-01T09:00:00Z")
    assert "held until 2026-12-31T09:00:00Z" in team.do("gate", "--revision", "v2", expect=1).out


def test_a_candidate_does_not_take_a_waiver_that_may_be_meant_for_another_revision(team):
    team.launch()
    meant = team.run("v2", b=0.73, expect=1)
    team.run("v3", "--candidate", b=0.1, expect=1)
    waive = ("waive", team.rule_of(meant), "--expires", "2027-01-05", *WHY)
    assert "--record" in team.do(*waive, expect=2).err
    assert "through 2027-01-05" in team.do(*waive, "--record", meant).out
    team.do("gate", "--revision", "v3", expect=1)


def test_a_waiver_given_before_any_finding_covers_nothing(team):
    team.launch()
    rule = team.rule_of(team.run("v1"))
    assert "covers nothing" in team.do("waive", rule, "--expires", "30d", *WHY).out
    team.run("v2", b=0.6, expect=1)


def test_a_waiver_lasts_no_longer_than_the_baseline_allows(team):
    team.launch()
    rule = team.rule_of(team.run("v2", b=0.73, expect=1))
    assert "365 days" in team.do("waive", rule, "--expires", "9999-01-01", *WHY, expect=2).err
    team.plan(approvals={"max_waiver_days": 30})
    team.run("v1", "--as-baseline", "A shorter leash")
    team.plan(approvals={"max_waiver_days": 300})
    team.run("v3", b=0.73, expect=1)
    team.do("waive", rule, "--expires", "2027-01-01", *WHY, expect=2)
    team.do("waive", rule, "--expires", "2026-12-31", *WHY)


@on_both
def test_a_rejection_stands_until_a_run_supersedes_it(team):
    team.launch(policy=FOR_REVIEW)
    rejected = team.run("v2", b=0.7, expect=3)
    team.do("review", "--reject", *WHY)
    lucky = team.run("v2", expect=1)
    team.run("v2", "--window", "another", expect=1)
    team.do("report", lucky, "--out", "report.html")
    assert "was rejected" in (team.folder / "report.html").read_text()
    team.do("deploy", "v2", expect=1)
    corrected = team.run("v2", "--supersedes", rejected, "--reason", "The file was of another model")
    assert team.notices(corrected) == {"earlier-attempt": "investigate"}


def test_a_blocked_revision_that_passes_on_a_second_try_is_held_however_often_it_is_run(team):
    team.launch()
    team.run("v2", b=0.7, expect=1)
    assert team.notices(team.run("v2", expect=3)) == {"earlier-attempt": "open-review"}
    team.run("v2", "--window", "another", expect=3)
    team.do("review", "--accept", *WHY)
    team.do("gate", "--revision", "v2")
    assert team.notices(team.run("v2")) == {}


def test_a_lone_key_is_shown_beside_the_name_that_it_claims(team):
    team.launch(policy=FOR_REVIEW)
    record = team.run("v2", b=0.7, expect=3)
    team.do("review", "--accept", "--name", "Model risk committee", *WHY)
    team.do("report", record, "--out", "report.html")
    for shown in (team.do("gate").out, (team.folder / "report.html").read_text()):
        assert "which also ran the record" in " ".join(shown.split())


@on_both
def test_the_key_that_ran_a_record_cannot_approve_it_once_another_may_review(team):
    team.launch(policy=FOR_REVIEW)
    team.admit("risk", "review")
    team.plan(policy=FOR_REVIEW, approvals={"separate": False})  # only the baseline's plan can say so
    record = team.run("v2", b=0.7, expect=3)
    assert "risk" in team.do("review", "--accept", "--name", "Model risk committee", *WHY, expect=2).err
    team.do("waive", team.rule_of(record), "--expires", "30d", *WHY, expect=2)
    team.do("key", "admit", "risk.pub", "--name", "again", expect=2)
    with team.as_key("risk"):
        team.do("review", "--accept", *WHY)
    assert "admitted as risk" in " ".join(team.do("gate").out.split())
    team.do("verify")


def test_verify_holds_separate_duties_against_a_writer_that_does_not(team, monkeypatch):
    team.launch(policy=FOR_REVIEW)
    team.admit("risk", "review")
    team.run("v2", b=0.7, expect=3)
    with monkeypatch.context() as lax:
        lax.setattr("trigpoint.services.decisions.check_separate", lambda *_: None)
        team.do("review", "--accept", *WHY)
    assert "which ran the record" in " ".join(team.do("verify", expect=1).out.split())


def test_a_baseline_can_turn_separate_duties_off(team):
    team.launch(policy=FOR_REVIEW, approvals={"separate": False})
    team.admit("risk", "review")
    team.run("v2", b=0.7, expect=3)
    team.do("review", "--accept", *WHY)
    team.do("verify")


def test_a_review_key_only_reviews_and_a_run_key_only_runs(team):
    team.launch()
    team.admit("risk", "review")
    team.admit("ci", "run")
    with team.as_key("ci"):
        record = team.run("v2", b=0.7, expect=1)
        waive = ("waive", team.rule_of(record), "--expires", "30d", *WHY)
        for refused in (waive, ("deploy", "v2", "--override", "Urgent"), ("retire", *WHY), ("baseline", record, *WHY)):
            team.do(*refused, expect=2)
    with team.as_key("risk"):
        team.do(*waive)
        team.do("gate", "--revision", "v2")
        for refused in (("run", "--direct"), ("deploy", "v2"), ("baseline", record, *WHY), ("retire", *WHY)):
            assert "only to review" in team.do(*refused, expect=2).err
    with team.as_key("ci"):
        team.do("deploy", "v2")
    team.do("verify", "--deep")
