"""Plans for the probe tool, and a watch on the processes that it starts."""

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

PLUGIN = Path(__file__).parent / "plugin"


def write_outcomes(path, ones, total=400):
    path.write_text("1\n" * ones + "0\n" * (total - ones))


def write_plan(folder, checks=None, policy=(), name="trigpoint.yaml", **more):
    """JSON is YAML too. Each check reads outcomes.txt, 360 ones in 400, unless it says otherwise."""
    if not (folder / "outcomes.txt").exists():
        write_outcomes(folder / "outcomes.txt", 360)
    checks = {name: {"tool": "probe", "data": "outcomes.txt"} | check for name, check in (checks or {"a": {}}).items()}
    rules = [{"check": "a", "metric": "accuracy", "action": "block-release"} | rule for rule in policy]
    plan = {"model": {"id": "m", "revision": "v1"}, "checks": checks, "policy": rules} | more
    (folder / name).write_text(json.dumps(plan, indent=1))
    return folder / name


def started(folder):
    """Each start of a worker: the check's name and its process ids."""
    log = folder / "started.log"
    lines = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
    return [(name, [int(pid) for pid in pids]) for name, *pids in lines]


def wait_until(condition, seconds=300):
    ends_at = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < ends_at, "waited in vain"
        time.sleep(0.1)
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(pids):
    assert pids
    wait_until(lambda: not any(map(alive, pids)), seconds=20)


@contextlib.contextmanager
def background(folder, *arguments, module="trigpoint", env=None):
    """A command of ours that runs meanwhile; `said()` gives its output so far, and `until` waits while it runs."""
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".log") as log:
        command = [sys.executable, "-m", module, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=os.environ | (env or {}), stdout=log, stderr=log)
        process.said = Path(log.name).read_text
        process.until = lambda condition: wait_until(lambda: condition() or (process.poll() is not None and _ended()))
        try:
            yield process
        finally:
            print(process.said())
            with contextlib.suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()


def _ended():
    raise AssertionError("the command ended first")


def stop(process, number):
    """Signal a command, see that all it started ends, and give its exit code."""
    family = [child.pid for child in process.children(recursive=True)]
    process.send_signal(number)
    code = process.wait(60)
    assert_all_end(family)
    assert "Traceback" not in process.said()
    return code
