"""`serve` against the real Prefect server that it starts on loopback."""

import json
import signal
from datetime import UTC, datetime, timedelta

import httpx
import pytest

import trigpoint
from tests import builders
from tests.probing import background, stop, write_outcomes, write_plan
from tests.webhook import webhook
from trigpoint.core.record import RunStart
from trigpoint.registry.store import Registry

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("probe")]


def runs(folder, via):
    return [entry for entry in Registry(folder / "evidence").history() if entry.trigger.via == via]


def test_schedule_trigger_and_watch_across_a_restart(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    registry, now = Registry(tmp_path / "evidence"), datetime.now(UTC)
    notify = [{"url_env": "HOOK"}]
    write_outcomes(tmp_path / "v1.txt", 360)
    write_outcomes(tmp_path / "v2; rm x.txt", 300)
    write_plan(tmp_path, {"a": {"data": "{revision}.txt"}}, [{"max_regression": 0.02}], notify=notify)
    trigpoint.run(direct=True, as_baseline="first")
    (tmp_path / "current").write_text("r1")
    watch = {"command": ["cat", "current"], "every_seconds": 1}
    write_plan(tmp_path, name="watched.yaml", model={"id": "watched"}, watch=watch)
    write_plan(tmp_path, name="nightly.yaml", model={"id": "nightly"}, schedule={"cron": "* * * * *"}, notify=notify)
    old = builders.record(model="nightly", started_at=f"{now - timedelta(days=3):%Y-%m-%dT%H:%M:%SZ}", window="old")
    registry.start_run(RunStart(**dict(old)))
    registry.add_record(old, {})
    cli("trigger", "--revision", "v1", expect=2)

    plans = ["trigpoint.yaml", "watched.yaml", "nightly.yaml"]
    with webhook() as hook, background(tmp_path, "serve", *plans, "--port", 0, env={"HOOK": hook.url}) as serve:
        serve.until(lambda: "Serving" in serve.said())
        api = (tmp_path / "prefect/trigpoint-server.url").read_text()
        token = tuple((tmp_path / "prefect/trigpoint-server.token").read_text().split(":"))

        def listed(kind):
            return httpx.post(f"{api}/{kind}/filter", json={}, auth=token, trust_env=False, timeout=60).json()

        blocked = json.loads(cli("trigger", "--revision", "v2; rm x", "--wait", "--json", expect=1).stdout)
        assert "Trigpoint: block-release for m v2; rm x" in [post["title"] for post in hook.posts]
        assert "Bad input" in cli("trigger", "--revision", "v3", "--wait", expect=2).stderr
        serve.until(lambda: "v3.txt does not exist" in serve.said())
        assert any("Bad input" in post["message"] for post in hook.posts)
        assert any(f"{now - timedelta(days=2):%Y-%m-%d}" in post["message"] for post in hook.posts), "a missed window"

        def fired():
            recorded = {entry.trigger.flow_run for entry in runs(tmp_path, "schedule")}
            return any(run["auto_scheduled"] and run["id"] in recorded for run in listed("flow_runs"))

        serve.until(lambda: fired() and runs(tmp_path, "watch"))
        serve.until(
            lambda: any((t["flow_run_id"], t["name"]) == (blocked["flow_run"], "a") for t in listed("task_runs"))
        )
        assert any(a["flow_run_id"] == blocked["flow_run"] and "accuracy" in a["data"] for a in listed("artifacts"))
        # Prefect raises on SIGTERM, and Python prints a traceback if that lands in a finalizer of a run that is ending.
        serve.until(lambda: all(run["state_type"] not in ("PENDING", "RUNNING") for run in listed("flow_runs")))
        assert stop(serve, signal.SIGTERM) == 0
    scheduled = registry.find(runs(tmp_path, "schedule")[0].id)
    assert scheduled.window == scheduled.period.start < scheduled.started_at[:10]
    assert b"planted-token" not in b"".join(path.read_bytes() for path in (tmp_path / "prefect").glob("prefect.db*"))

    with background(tmp_path, "serve", "watched.yaml", "--port", 0) as serve:
        serve.until(lambda: "Serving" in serve.said())
        assert "not being served" in cli("trigger", "--revision", "v1", expect=2).stderr
        (tmp_path / "current").write_text("r2")
        serve.until(lambda: len(runs(tmp_path, "watch")) > 1)
        assert stop(serve, signal.SIGINT) == 0
    assert [entry.model.revision for entry in runs(tmp_path, "watch")] == ["r1", "r2"]
    assert registry.verify().ok
