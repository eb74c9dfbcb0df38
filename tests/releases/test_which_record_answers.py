"""`gate` answers for a revision, and no other record displaces that answer."""

import pytest

from tests.registry.scenes import on_both

pytestmark = pytest.mark.slow


def test_correcting_or_filling_in_an_earlier_month_leaves_the_latest_blocked(team):
    team.launch("--window", "2026-08")
    september = team.run("v1", "--window", "2026-09")
    november = team.run("v2", "--window", "2026-11", b=0.6, expect=1)
    team.run("v1", "--supersedes", september, "--reason", "Late labels")
    team.run("v1b", "--window", "2026-10")
    assert team.json("gate", expect=1)["record"]["id"] == november
    assert [(each["revision"], each["decision"]) for each in team.json("status")] == [("v2", "block-release")]


def test_a_routine_window_of_an_older_revision_does_not_answer_for_the_newest(team):
    team.launch()
    team.run("v2")
    team.run("v3", b=0.6, expect=1)
    team.run("v2", "--window", "routine")
    assert "Revision v3 of loans may not ship" in team.do("gate", expect=1).out
    team.do("gate", "--revision", "v2")


def test_a_candidate_an_unfinished_run_and_an_unknown_revision_can_each_be_asked_about(team):
    team.launch()
    team.run("v3", "--candidate", b=0.6, expect=1)
    (team.folder / "holdout.csv").unlink()
    team.do("run", "--direct", "--revision", "v4", expect=2)
    team.do("gate", "--revision", "v3", expect=1)
    team.do("gate", "--revision", "v4", expect=4)
    assert "Nothing has measured it" in team.do("gate", "--revision", "V1", expect=4).out
    team.do("gate", "--revision", "", expect=2)
    team.do("gate", "--revision", "v1")


def test_a_pass_labelled_far_in_the_future_is_not_the_latest_for_ever(team):
    team.launch("--window", "2099-01")
    team.run("v2", "--window", "2026-11", b=0.6, expect=1)
    team.do("gate", expect=1)


def test_a_pass_under_the_default_label_hides_no_later_block_of_an_earlier_period(team):
    team.launch()
    team.run("v2")
    team.run("v2", "--window", "2026-Q3", b=0.6, expect=1)
    team.do("gate", "--revision", "v2", expect=1)
    team.run("v3", "--window", "2026-11", b=0.6, expect=1)
    assert "Revision v3" in team.do("gate", expect=1).out


@on_both
def test_an_imported_result_clears_nothing_without_release(team):
    team.launch()
    team.run("v2", b=0.6, expect=1)
    for revision in ("v2", "v3"):
        record = team.result_from_elsewhere(revision)
        team.do("import", "result.zip")
        team.do("gate", expect=1)
        team.do("gate", record, expect=1 if revision == "v2" else 4)
    team.do("gate", "--revision", "v2", expect=1)
    team.do("deploy", "v3", expect=4)
    team.result_from_elsewhere("v4")
    team.do("import", "--release", "result.zip")
    assert "Revision v4 of loans may ship" in team.do("gate").out


@on_both
def test_a_lucky_result_from_elsewhere_meets_the_earlier_attempt_once_it_is_imported(team):
    team.launch()
    team.run("v2", b=0.6, expect=1)
    record = team.result_from_elsewhere("v2")
    team.do("import", "--release", "result.zip")
    team.do("gate", "--revision", "v2", expect=3)
    assert team.notices(record) == {"earlier-attempt": "open-review"}


def test_a_monthly_schedule_with_only_an_old_record_is_overdue(team):
    team.launch("--window", "2026-08", schedule={"cron": "0 6 1 * *", "window": "month"})
    team.clock("2026-12-15T09:00:00Z")
    (status,) = team.json("status", expect=1)
    assert (status["overdue"], status["missed"]) == ("2026-11", ["2026-09", "2026-10"])
    team.do("retire", "--reason", "Replaced")
    (status,) = team.json("status")
    assert (status["overdue"], status["next_due"], status["in_service"]) == (None, None, None)
