"""What was in service, and who approved it."""

import json
import shutil

import pytest

from tests.releases.team import CHECK, RULE

pytestmark = pytest.mark.slow


def test_a_late_entry_keeps_both_times(team):
    team.launch()
    team.run("v2")
    team.do("deploy", "v2")
    team.clock("2026-12-20T09:00:00Z")
    assert "still holds" in team.do("deploy", "v1", "--at", "2026-11-05").out
    team.do("deploy", "v1", "--at", "2026-12-21", expect=2)
    rows = team.json("query", "SELECT revision, in_service_from::DATE::TEXT, logged_at::DATE::TEXT FROM deployments")
    assert [tuple(row.values()) for row in rows] == [
        ("v2", "2026-12-01", "2026-12-01"),
        ("v1", "2026-11-05", "2026-12-20"),
    ]
    days = ("2026-11-04", "2026-11-05", "2026-12-01", "2026-12-20")
    assert [team.json("status", "--as-of", day)[0]["in_service"] for day in days] == [None, "v1", "v2", "v2"]


def test_an_override_shows_everywhere_and_clears_nothing(team):
    team.launch()
    record = team.run("v2", b=0.6, expect=1)
    team.do("deploy", "v2", expect=1)
    assert team.json("query", "FROM deployments") == []
    team.do("deploy", "v2", "--override", "Outage")
    assert "Outage" in team.do("gate", "--revision", "v2", expect=1).out
    for command in (("status",), ("show", record), ("history",), ("query", "FROM deployments", "--json")):
        assert "Outage" in team.do(*command).out, command
    for kind in ("markdown", "junit", "cyclonedx", "oscal"):
        assert "Outage" in team.do("export", record, "--format", kind).out, kind
    team.do("report", record, "--out", "report.html")
    assert "Outage" in (team.folder / "report.html").read_text()


def test_a_model_risk_team_answers_for_30_june_from_a_bundle_alone(team):
    everywhere = RULE | {"check": "*", "by": "*"}
    (team.folder / "company.yaml").write_text(
        json.dumps({"policy": [everywhere], "approvals": {"max_waiver_days": 60}})
    )
    team.clock("2026-05-01T09:00:00Z")
    for model in ("loans", "cards"):
        team.plan({model: CHECK}, (), f"{model}.yaml", model, extends="company.yaml")
        team.run("v1", f"{model}.yaml", "--as-baseline", "Launch")
        team.do("deploy", "v1", "--model", model)
    team.admit("ci", "run")
    team.admit("risk", "review")

    team.clock("2026-06-10T09:00:00Z")
    with team.as_key("ci"):
        blocked = team.run("v2", "loans.yaml", b=0.73, expect=1)
        team.run("v2", "cards.yaml", b=0.73, expect=1)
        team.do("deploy", "v2", "--model", "loans", expect=1)
    with team.as_key("risk"):
        waive = ("waive", team.rule_of(blocked), "--model", "loans", "--reason", "A fix is due", "--expires")
        team.do(*waive, "90d", expect=2)
        team.do(*waive, "2026-07-10")
    with team.as_key("ci"):
        team.do("deploy", "v2", "--model", "loans")
        team.do("deploy", "v2", "--model", "cards", expect=1)
    team.clock("2026-07-11T09:00:00Z")
    team.do("gate", "--revision", "v2", "--model", "loans", expect=1)
    team.do("deploy", "v2", "--model", "cards", "--override", "The regulator agreed")

    (team.folder / "admin.pub").write_text(team.do("key", "show").out)
    for model in ("loans", "cards"):
        team.do("export", "--format", "bundle", "--history", "--model", model, "--out", f"{model}.zip")
    shutil.rmtree(team.folder / "evidence")

    def status(model, *flags):
        team.do("verify", f"{model}.zip", "--key", "admin.pub")
        return team.json("status", "--registry", f"{model}.zip", *flags)[0]

    loans, cards = (status(model, "--as-of", "2026-06-30") for model in ("loans", "cards"))
    assert (loans["in_service"], cards["in_service"]) == ("v2", "v1")
    assert (loans["deployment"]["key_name"], loans["service"]["may_ship"]) == ("ci", True)
    assert "admitted as risk" in loans["deployment"]["approvals"][0]
    assert not status("loans")["service"]["may_ship"]
    assert status("cards")["deployment"]["override"] == "The regulator agreed"
