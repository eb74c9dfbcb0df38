"""Workers that start before their request is known."""

import os
import time

import psutil
import pytest

from trigpoint.adapters import locks
from trigpoint.adapters.workers import standby
from trigpoint.adapters.workers.runner import open_runner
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

    def start():
        standby.stand_by(LOCK, script)
        for _ in range(3000):
            if loaded := list(tmp_path.glob("loaded/*")):
                return script, int(loaded[0].name)
            time.sleep(0.02)
        pytest.fail("the worker did not start")

    return start


def test_a_waiting_worker_answers_once_and_reports_its_progress(waiting):
    said = []
    with standby.early_starts(), open_runner(LOCK, 60, said.append) as runner:
        script, pid = waiting()
        assert runner.run(script, {}, variables={"EXTRA": "x"})["variable"] == "x"
        assert runner.run(script, {})["pid"] == pid
        assert runner.run(script, {})["pid"] not in (pid, os.getpid())
    assert said == ["working"] * 3


def test_an_unused_worker_ends_with_its_run(waiting):
    with pytest.raises(ZeroDivisionError), standby.early_starts():
        _, pid = waiting()
        assert psutil.pid_exists(pid)
        raise ZeroDivisionError
    assert not psutil.pid_exists(pid)


def test_a_waiting_worker_keeps_the_checks_deadline(waiting):
    with standby.early_starts():
        script, pid = waiting()
        with open_runner(LOCK, 0.3, print) as runner, pytest.raises(CheckFailed, match="did not finish within"):
            runner.run(script, {"sleep": 600})
        assert not psutil.pid_exists(pid)
