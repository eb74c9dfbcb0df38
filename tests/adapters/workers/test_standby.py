"""Workers that start before their request is known."""

import os
import time

import psutil
import pytest

import trigpoint
from trigpoint.adapters import locks
from trigpoint.adapters.workers.runner import open_runner
from trigpoint.adapters.workers.standby import Standby
from trigpoint.core.errors import CheckFailed

LOCK = locks.bundled("fairlearn")
SCRIPT = """
import os, pathlib, time
pathlib.Path(__file__).with_name("loaded").mkdir(exist_ok=True)
pathlib.Path(__file__).with_name("loaded").joinpath(str(os.getpid())).touch()

def work(request, progress):
    progress("working")
    time.sleep(request.get("sleep", 0))
    return {"pid": os.getpid(), "variable": os.environ.get("EXTRA")}
"""


@pytest.fixture
def waiting(tmp_path):
    """Starts a worker, and gives its script and its process id once it has loaded."""
    with open_runner(LOCK, 600, print):
        (script := tmp_path / "script.py").write_text(SCRIPT)

    def start(standby):
        standby.start(LOCK, script)
        for _ in range(3000):
            if loaded := list(tmp_path.glob("loaded/*")):
                return script, int(loaded[0].name)
            time.sleep(0.02)
        pytest.fail("the worker did not start")

    return start


def test_a_waiting_worker_answers_once_and_reports_its_progress(waiting):
    said = []
    with Standby() as standby, open_runner(LOCK, 60, said.append, standby) as runner:
        script, pid = waiting(standby)
        assert runner.run(script, {}, variables={"EXTRA": "x"})["variable"] == "x"
        assert runner.run(script, {})["pid"] == pid
        assert runner.run(script, {})["pid"] not in (pid, os.getpid())
    assert said == ["working"] * 3


def test_an_unused_worker_ends_with_its_run(waiting):
    with pytest.raises(ZeroDivisionError), Standby() as standby:
        _, pid = waiting(standby)
        assert psutil.pid_exists(pid)
        raise ZeroDivisionError
    assert not psutil.pid_exists(pid)


def test_a_waiting_worker_keeps_the_checks_deadline(waiting):
    with Standby() as standby:
        script, pid = waiting(standby)
        with (
            open_runner(LOCK, 0.3, print, standby) as runner,
            pytest.raises(CheckFailed, match="did not finish within"),
        ):
            runner.run(script, {"sleep": 600})
        assert not psutil.pid_exists(pid)


def test_a_tables_worker_starts_before_the_table_is_read(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(Standby, "start", lambda self, lock, script: started.append((lock.name, script.name)))
    (tmp_path / "t.csv").write_text("g,p\na,1\na,\nb,0\n")
    plan = "model: {id: m, revision: v1}\nchecks: {c: {tool: fairlearn, data: t.csv, prediction: p}}"
    (tmp_path / "plan.yaml").write_text(plan)
    with pytest.raises(trigpoint.InputError, match="line 3"):
        trigpoint.run(tmp_path / "plan.yaml", direct=True, registry=tmp_path / "evidence")
    assert started == [("fairlearn", "worker.py")]
