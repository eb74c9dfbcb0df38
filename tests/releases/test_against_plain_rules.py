"""Seeded histories are played through the real commands and on a plain model of the rules, and must agree."""

import json
import random
from collections import Counter
from contextlib import contextmanager
from datetime import date, timedelta
from types import SimpleNamespace
from unittest.mock import patch
from xml.etree.ElementTree import fromstring

import pytest

from tests.probing import write_plan
from tests.releases.plain_rules import Rules, Run
from tests.reports.test_web import client_of
from trigpoint.registry.store import Registry
from trigpoint.views.decision import answer_today

REVISIONS = ("v1", "v2", "v3")
WHY = ("--reason", "Agreed")
CORRECT = {0: 360, 1: 300, 2: 100}
FIRST_DAY = date(2026, 12, 1)
STEPS = 40


class Play:
    """Each move is made on both sides. One that does not apply does nothing."""

    def __init__(self, team, seed):
        self.team, self.rules, self.random = team, Rules(), random.Random(seed)
        self.registry = Registry(team.folder / "evidence")
        self.files = 0
        stages = {"strict": "release", "soft": "release", "live": "monitor"}
        actions = {"strict": "block-release", "soft": "open-review", "live": "block-release"}
        checks = {name: {"data": f"{name}.txt", "stage": stage} for name, stage in stages.items()}
        policy = [{"check": name, "max_regression": 0.03, "action": action} for name, action in actions.items()]
        write_plan(team.folder, checks, policy)
        self.baseline = self._run(Run("v1", 1), "--as-baseline", "Launch")
        self._run(Run("v1", 1, monitor=True), "--as-baseline", "Launch")
        (team.folder / "admin.pub").write_text(team.do("key", "show").out)

    def _write(self, run):
        for name, fall in (("strict", run.fall), ("soft", int(run.soft_fails)), ("live", run.fall)):
            self.files += 1
            ones = CORRECT[fall]
            (self.team.folder / f"{name}.txt").write_text("1\n" * ones + "0\n" * (400 - ones) + " " * self.files)

    def _flags(self, run):
        stage = "monitor" if run.monitor else "release"
        return "run", "--direct", "--revision", run.revision, "--window", f"2026-{run.month:02}", "--stage", stage

    def _run(self, run, *flags):
        self._write(run)
        run.id = self.team.json(*self._flags(run), *flags, expect=None)["record"]["id"]
        self.rules.add(run)
        return run

    def _some_run(self, **fields):
        pick = self.random.choice
        drawn = {"revision": pick(REVISIONS), "month": self.random.randint(2, 6), "fall": pick((0, 0, 0, 1, 1, 2))}
        return Run(**drawn | {"soft_fails": self.random.random() < 0.25} | fields)

    def _one_of(self, wanted):
        found = [run for run in self.rules.runs if run.finished and not run.superseded and wanted(run)]
        return self.random.choice(found[-4:]) if found else None

    def run(self):
        self._run(self._some_run())

    def candidate(self):
        self._run(self._some_run(candidate=True), "--candidate")

    def monitor(self):
        self._run(self._some_run(monitor=True, soft_fails=False, fall=self.random.choice((0, 0, 1))))

    def crash(self):
        run = self._some_run(finished=False)
        self._write(run)
        with patch("trigpoint.flows.steps.judge.assess", side_effect=MemoryError):
            self.team.do(*self._flags(run), expect=4)
        self.rules.add(run)

    def correct(self):
        if old := self._one_of(lambda run: run.clears and not run.candidate and run.month > 1):
            run = self._some_run(revision=old.revision, month=old.month, corrects=old)
            self._run(run, "--supersedes", old.id, *WHY)

    def import_result(self):
        run = self._some_run(unvouched=self.random.random() < 0.6)
        run.candidate = run.unvouched
        self._write(run)
        self.team.do("export", self.baseline.id, "--format", "bundle", "--for-gating", "--out", "baseline.zip")
        against = ("--against", "baseline.zip", "--key", "admin.pub", "--out", "result.zip")
        run.id = self.team.json(*self._flags(run), *against, expect=None)["record"]["id"]
        self.team.do("import", "result.zip", *([] if run.unvouched else ["--release"]))
        self.rules.add(run)

    def new_baseline(self):
        good = self._one_of(lambda run: run.clears and not (run.candidate or run.fall or run.needs_review))
        if good and good is not self.baseline:
            self.team.do("baseline", good.id, *WHY)
            self.baseline, self.rules.baseline = good, good.id

    def review(self):
        if run := self._one_of(lambda run: run.needs_review and not run.review):
            run.review = self.random.choice(("accepted", "accepted", "rejected"))
            run.rejection_corrected = False
            self.team.do("review", run.id, "--all", f"--{run.review.removesuffix('ed')}", *WHY)

    def waive(self):
        if run := self._one_of(lambda run: run.fall and not run.monitor):
            self.rules.waived_fall, self.rules.waived_through = run.fall, self.rules.day + 20
            last_day = FIRST_DAY + timedelta(self.rules.waived_through)
            self.team.do("waive", self._strict_rule(), "--record", run.id, "--expires", last_day, *WHY)

    def withdraw(self):
        if self.rules.waived:
            self.team.do("waive", self._strict_rule(), "--withdraw", *WHY)
            self.rules.waived_through = -1

    def _strict_rule(self):
        return next(rule.id for rule in self.registry.find(self.baseline.id).policy if rule.check == "strict")

    def deploy(self):
        revision, overridden = self.random.choice(REVISIONS), self.random.random() < 0.2
        done = self.team.json("deploy", revision, *(["--override", "Urgent"] * overridden), expect=None)
        assert (done["deployment"] is not None) == (overridden or self.rules.may_ship(revision))
        if done["deployment"]:
            self.rules.in_service = revision

    def wait(self):
        self.rules.day += self.random.choice((1, 20, 21))
        self.team.clock(f"{FIRST_DAY + timedelta(self.rules.day)}T09:00:00Z")

    def check_answers(self):
        answers = {revision: answer_today(self.registry, "m", revision) for revision in REVISIONS}
        assert {name: each.may_ship for name, each in answers.items()} == {
            revision: self.rules.may_ship(revision) for revision in REVISIONS
        }, "\n".join(map(repr, [*self.rules.runs, self.rules.waived, *answers.values()]))
        return answers

    def check_every_view(self):
        team, newest = self.team, self.rules.newest()
        gated = team.json("gate", expect=answer_today(self.registry, "m", newest).exit_code)["release"]
        assert (gated["revision"], gated["may_ship"]) == (newest, self.rules.may_ship(newest)), self.rules.runs
        for listed in (team.json("status"), client_of(self.registry.folder).get("/api/models").json()):
            assert [(each["revision"], each["decision"], each["in_service"]) for each in listed] == [
                (newest, gated["decision"], self.rules.in_service)
            ]
        last = team.json("query", "SELECT revision FROM deployments ORDER BY seq DESC LIMIT 1")
        assert [row["revision"] for row in last] == list(filter(None, [self.rules.in_service]))
        if record := gated["record"]:
            logged = team.json("query", "SELECT body FROM events WHERE kind = 'gate' ORDER BY seq DESC LIMIT 1")
            assert json.loads(logged[0]["body"])["decision"] == gated["decision"]
            assert json.loads(team.do("export", record, "--format", "summary").out)["release"] == gated
            suite = fromstring(team.do("export", record, "--format", "junit").out)
            assert suite.find(".//property[@name='release']").get("value") == gated["decision"]


WEIGHTS = {
    Play.run: 5,
    Play.candidate: 1,
    Play.monitor: 1,
    Play.crash: 1,
    Play.correct: 2,
    Play.import_result: 1,
    Play.new_baseline: 1,
    Play.review: 4,
    Play.waive: 2,
    Play.withdraw: 1,
    Play.deploy: 2,
    Play.wait: 2,
}


@contextmanager
def counting_in_process(*_):
    environment = SimpleNamespace(python_version="3")
    yield SimpleNamespace(run=lambda _, request: {"hits": sum(request["outcomes"])}, environment=environment)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_revision_ships_just_when_the_plain_rules_let_it_and_every_view_agrees(probe, team, monkeypatch, seed):
    monkeypatch.setattr("trigpoint.flows.checks.open_runner", counting_in_process)
    play = Play(team, seed)
    seen = Counter()
    for step in range(1, STEPS + 1):
        (move,) = play.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        move(play)
        seen.update(answer.may_ship for answer in play.check_answers().values())
        if step % 5 == 0:
            play.check_every_view()
    assert seen[True]
    assert seen[False]
    team.do("verify", "--deep")
