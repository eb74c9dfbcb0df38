"""A year of one model, as the inventory, its timeline and the report of a period tell it."""

import json
import re
import shutil
import subprocess
from unittest.mock import patch

import pytest

from tests.conftest import unavailable
from tests.registry import scenes as logged
from tests.releases.team import RULE, team_in
from tests.reports.looking import text_of
from tests.reports.test_web import client_of
from trigpoint.registry.opening import verify_model
from trigpoint.registry.store import Registry
from trigpoint.reports.html.output import find_browser
from trigpoint.reports.web.inventory import Inventory
from trigpoint.views.choosing import standing_of
from trigpoint.views.handing_on import handed_on
from trigpoint.views.period import account_of, span_named

WHY = ("--reason", "A fix is due")


@pytest.fixture
def year(tmp_path, trigpoint, clock, monkeypatch):
    """January's window passes, February's is waived, March's is missed, and April's collapse is overridden."""
    with team_in(tmp_path, trigpoint, clock, monkeypatch) as team:
        plan = {"schedule": {"cron": "0 6 1 * *", "window": "month"}}
        clock("2026-02-01T07:00:00Z")
        team.launch("--window", "2026-01", **plan)
        team.do("deploy", "v1")
        team.admit("risk", "review")
        clock("2026-03-01T07:00:00Z")
        rule = team.rule_of(team.run("v2", "--window", "2026-02", b=0.73, expect=1))
        with team.as_key("risk"):
            team.do("waive", rule, "--expires", "2026-04-10", *WHY)
        team.do("deploy", "v2")
        clock("2026-05-01T07:00:00Z")
        team.run("v3", "--window", "2026-04", b=0.2, expect=1)
        team.do("deploy", "v3", "--override", "Outage")
        clock("2026-06-01T07:00:00Z")
        team.plan(policy=(RULE, RULE | {"metric": "accuracy", "by": []}), **plan)
        team.run("v4", "--window", "2026-05", "--as-baseline", "Mended")
        team.do("deploy", "v4")
        clock("2026-06-15T07:00:00Z")
        yield team


@pytest.mark.slow
def test_a_period_accounts_for_service_windows_and_breaches_as_the_log_stood_at_its_end(year):
    registry = Registry(year.folder / "evidence")
    first, may, whole = (
        account_of(registry, "loans", span_named(label, "2026-06-15T07:00:00Z"))
        for label in ("2026-Q1", "2026-05", "2026")
    )
    assert [(each.deployment.revision, each.until) for each in first.services] == [
        ("v1", "2026-03-01T07:00:00Z"),
        ("v2", None),
    ]
    (waived,) = first.breaches
    assert (waived.is_open, waived.closings[0].how) == (False, "Waived through 2026-04-10: A fix is due")
    assert "admitted as risk" in waived.closings[0].by
    assert [(each.run.model.revision, each.is_open) for each in may.breaches] == [("v2", True), ("v3", True)]
    assert [each.revision for each in may.overrides] == ["v3"]
    assert [(each.closings[-1].time[:10], each.is_open) for each in whole.breaches] == [("2026-06-01", False)] * 2
    assert (whole.missed, whole.windows[-1].label) == (["2026-03"], "2026-05")
    assert [[rule.metric for rule in each.added] for each in whole.baselines] == [["tpr"], ["accuracy"]]

    year.do("export", "--format", "bundle", "--history", "--out", "history.zip")
    year.do("export", "--format", "bundle", "--out", "part.zip")
    assert "--history" in year.do("report", "--period", "2026", "--registry", "part.zip", expect=2).err
    year.do("report", "--period", "2027", expect=2)
    year.do("report", "--period", "2026", "--registry", "history.zip")
    page = (year.folder / "report-2026.html").read_text()
    assert all(words in text_of(page) for words in ("4 of 5 run", "1 waiver, 1 override", "Outage", "Trends"))
    assert 'alt="True positive rate by race' in page  # the last record is a baseline, which skips that rule
    (year.folder / "kept").write_text(text_of(re.search('(?s)<pre id="checkpoint">.*?</pre>', page)[0]))
    year.do("verify", "--checkpoint", "kept")

    client = client_of(registry.folder)
    (then,) = client.get("/api/models", params={"as_of": "2026-04-12"}).json()
    assert (then["in_service"], [need["kind"] for need in then["needs"]]) == ("v2", ["failing", "overdue"])
    assert client.get("/api/models", params={"as_of": "2026-01-01"}).json() == []
    assert client.get("/", params={"as_of": "June"}).status_code == 422
    kinds = [each["kind"] for each in client.get("/api/timeline", params={"model": "loans"}).json()]
    assert kinds[:5] == ["deployment", "baseline", "run", "override", "run"]
    assert "Outage" in client.get("/model", params={"name": "loans"}).text


def test_the_inventory_puts_needs_first_and_follows_the_log_and_the_clock(tmp_path, trigpoint, clock):
    clock("2026-06-01T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    logged.run(registry, logged.rule(verdict="pass"), model="alpha", owner="cards")
    logged.run(registry, logged.rule(), model="beta", owner="loans")
    client = client_of(registry.folder)

    def listed(**asked):
        return re.findall(r'href="/model\?name=(\w+)', client.get("/", params=asked).text)

    def needs():
        return [need["kind"] for need in client.get("/api/models").json()[1]["needs"]]

    assert (listed(), listed(owner="cards"), listed(needs=1), listed(name="ALP")) == (
        ["beta", "alpha"],
        ["alpha"],
        ["beta"],
        ["alpha"],
    )
    trigpoint("waive", "aaaa", "--model", "beta", "--expires", "2026-06-30", *WHY)
    assert needs() == []
    clock("2026-06-20T09:00:00Z")
    assert needs() == ["expires soon"]
    clock("2026-07-01T00:00:00Z")
    assert needs() == ["held back"]

    before = client.get("/api/models").json()
    with patch("trigpoint.reports.web.inventory.holding_of", side_effect=AssertionError("It was worked out again.")):
        assert client_of(registry.folder).get("/api/models").json() == before
    Inventory(registry).file.write_text("damaged")
    assert client_of(registry.folder).get("/api/models").json() == before


def test_a_blocked_record_waits_for_its_review_once_the_block_is_waived(tmp_path, trigpoint, clock):
    clock("2026-06-01T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    blocked = logged.run(registry, logged.rule(), logged.rule("bbbb11112222", "open-review"), revision="v2")
    logged.run(registry, logged.rule(verdict="pass"), revision="v3")
    client = client_of(registry.folder)
    assert client.get("/api/reviews").json() == []
    trigpoint("waive", "aaaa", "--record", blocked.id, "--expires", "2026-06-30", *WHY)
    assert [(each["revision"], each["finding"]) for each in client.get("/api/reviews").json()] == [
        ("v2", "bbbb11112222")
    ]


def test_a_period_names_its_windows_that_were_logged_after_it_and_what_was_waived(tmp_path, trigpoint, clock):
    clock("2026-10-02T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    late = logged.run(registry, logged.rule(), window="2026-09")
    other = logged.run(registry, logged.rule(), window="2026-10")
    trigpoint("waive", "aaaa", "--expires", "2026-10-30", *WHY)
    third, fourth = (text_of(trigpoint("report", "--period", f"2026-Q{n}", "--out", "-").out) for n in (3, 4))
    assert (late.id[:12] in third, other.id[:12] in third) == (True, False)
    assert "1 record that did not pass came after the period's end" in third
    assert "logged after it ended" not in fourth
    assert "lending: accuracy at least 0.95" in fourth


@pytest.mark.slow
def test_the_checkpoint_verifies_when_copied_from_the_pdf(tmp_path, trigpoint, clock):
    if not (find_browser() and shutil.which("pdftotext")):
        unavailable("needs chromium and pdftotext on the path")
    clock("2026-10-02T09:00:00Z")
    logged.run(Registry(tmp_path / "evidence"))
    trigpoint("report", "--period", "2026", "--out", "year.pdf")
    text = subprocess.check_output(["pdftotext", tmp_path / "year.pdf", "-"], text=True)
    (tmp_path / "kept").write_text(text[text.index("{") : text.index("}") + 1])
    trigpoint("verify", "--checkpoint", "kept")


def test_one_models_verification_reads_its_own_records_and_no_others(tmp_path):
    registry = Registry(tmp_path / "evidence")
    logged.run(registry, model="alpha")
    changed = logged.run(registry, model="beta", window="one")
    logged.edit_body(registry, changed, b'"one"', b'"two"')
    sound, damaged = (verify_model(registry, model) for model in ("alpha", "beta"))
    assert (sound.ok, sound.records, sound.artifacts, damaged.ok) == (True, 1, 2, False)


def held_and_open(registry):
    """The revisions that wait for a review: by the inventory, and by the report of the year."""
    account = account_of(registry, "loan-screen", span_named("2026", "2026-12-31T00:00:00Z"))
    listed = client_of(registry.folder).get("/api/reviews").json()
    return [each["revision"] for each in listed], [each.run.model.revision for each in account.open_breaches]


@pytest.mark.parametrize(
    ("later", "waiting"),
    [
        ({"revision": "v2"}, []),
        ({"revision": "v3"}, []),
        ({"revision": "v2", "stage": "monitor"}, ["v2"]),
        ({"revision": "v1", "stage": "monitor"}, ["v2"]),
    ],
)
def test_a_review_is_open_on_every_page_for_as_long_as_it_holds_the_gate(tmp_path, trigpoint, clock, later, waiting):
    clock("2026-06-01T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    logged.run(registry, logged.rule(action="open-review"), revision="v2", window="2026-04")
    assert held_and_open(registry) == (["v2"], ["v2"])
    logged.run(registry, logged.rule(action="open-review", verdict="pass"), window="2026-05", **later)
    assert held_and_open(registry) == (waiting, waiting)
    (status,) = json.loads(trigpoint("status", "--json").out)
    assert status["decision"] == ("open-review" if waiting else "pass")
    trigpoint("gate", expect=3 if waiting else 0)


def test_the_monitoring_of_an_older_revision_closes_nothing(tmp_path, clock):
    clock("2026-06-01T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    held, passed = logged.rule(action="open-review"), logged.rule(action="open-review", verdict="pass")
    logged.run(registry, passed, revision="v1", window="2026-02")
    logged.run(registry, held, revision="v2", window="2026-03")
    logged.run(registry, passed, revision="v1", window="2026-04", stage="monitor")
    logged.run(registry, held, revision="v3", window="2026-05")
    assert held_and_open(registry) == (["v3", "v2"], ["v2", "v3"])


def test_a_pass_that_rests_on_a_review_has_one_look_on_every_page(tmp_path, trigpoint, clock):
    clock("2026-06-01T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    other = logged.run(registry, logged.rule(), revision="v1")
    held = logged.run(registry, logged.rule(action="open-review"), revision="v2")
    trigpoint("review", held.id, "--all", "--accept", *WHY)
    trigpoint("deploy", "v2")
    client = client_of(registry.folder)
    pages = [client.get(path).text for path in ("/", "/history", "/model?name=loan-screen")]
    with patch("trigpoint.reports.figures.drawing.image", return_value=b""):
        pages.append(trigpoint("report", "--period", "2026", "--out", "-").out)
    assert [set(re.findall(r'badge (\w+)">pass<', page)) for page in pages] == [{"info"}] * 4
    assert standing_of(registry, handed_on(held)).badge == ("pass", "waived")
    assert standing_of(registry, handed_on(other)).badge == ("block-release", "block-release")


def test_a_day_before_a_backfill_has_its_owner_and_says_that_nothing_was_measured_yet(tmp_path, trigpoint, clock):
    clock("2026-06-01T09:00:00Z")
    registry = Registry(tmp_path / "evidence")
    logged.run(registry, logged.rule(verdict="pass"), window="2026-02", owner="cards")
    trigpoint("deploy", "v1", "--at", "2026-01-05")
    pages = (
        text_of(client_of(registry.folder).get("/", params={"as_of": "2026-03-31"}).text),
        text_of(trigpoint("report", "--period", "2026-Q1", "--out", "-").out),
        trigpoint("status", "--as-of", "2026-03-31").out,
    )
    assert all("cards" in page and "2026-06-01" in page and "incomplete" not in page for page in pages)
    assert all("v1 not measured" in page for page in pages[:2])
