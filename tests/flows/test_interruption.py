import signal
import sys

import pytest

import trigpoint
from tests.probing import background, started, stop, write_outcomes, write_plan
from trigpoint.flows.server_process import PROGRAM
from trigpoint.registry.store import Registry

pytestmark = pytest.mark.usefixtures("probe")
slow = pytest.mark.slow


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "number"),
    [
        (["--direct"], signal.SIGINT),
        (["--direct", "--jobs", "2"], signal.SIGTERM),
        (["--direct"], signal.SIGKILL),
        pytest.param([], signal.SIGINT, marks=slow),
        pytest.param([], signal.SIGTERM, marks=slow),
    ],
)
def test_a_signal_leaves_no_process_and_resume_repeats_only_what_it_must(tmp_path, flags, number):
    write_outcomes(tmp_path / "other.txt", 100)
    write_plan(tmp_path, {"a": {}, "b": {"data": "other.txt"}, "c": {"wait_for": "go", "behaviour": "orphan"}})
    registry = Registry(tmp_path / "evidence")
    with background(tmp_path, "run", "--window", "w", *flags) as run:
        run.until(lambda: len(started(tmp_path)) == 3 and len(kept(registry)) == 2)
        assert stop(run, number) not in (0, 1, 2, 3)
    assert registry.verify().ok
    (interrupted,) = registry.unfinished()

    (tmp_path / "go").touch()
    write_outcomes(tmp_path / "other.txt", 200)
    assert not any(
        check.resumed_from for check in trigpoint.run(direct=True, window="x", resume=True).record.checks.values()
    )
    (tmp_path / "started.log").unlink()
    record = trigpoint.run(direct=True, window="w", resume=True).record
    assert [name for name, _ in started(tmp_path)] == ["b", "c"]
    assert [check.resumed_from for check in record.checks.values()] == [interrupted.id, None, None]
    assert [each.value for each in record.measurements] == [0.9, 0.5, 0.9]
    assert registry.verify().ok


def kept(registry):
    from trigpoint.system.folders import cache_folder

    return list((cache_folder() / "unfinished" / registry.unfinished()[0].id).glob("[0-9a-f]*"))


def test_a_signal_during_a_prepare_command_ends_it(tmp_path):
    wait = "import pathlib, time; pathlib.Path('waiting').touch(); time.sleep(600)"
    write_plan(tmp_path, {"a": {"prepare": [sys.executable, "-c", wait]}})
    with background(tmp_path, "run", "--direct") as run:
        run.until((tmp_path / "waiting").exists)
        assert stop(run, signal.SIGTERM) == 128 + signal.SIGTERM
    assert not (tmp_path / "evidence").exists()


@slow
def test_a_signal_while_the_embedded_server_starts_ends_it(tmp_path):
    write_plan(tmp_path)
    with background(tmp_path, "run") as run:
        run.until(lambda: any(PROGRAM in child.cmdline() for child in run.children()))
        assert stop(run, signal.SIGINT) == 128 + signal.SIGINT


@slow
def test_two_first_runs_at_once_both_succeed(tmp_path):
    write_plan(tmp_path)
    fresh = {name: str(tmp_path / name.lower()) for name in ("PREFECT_HOME", "TRIGPOINT_CONFIG", "TRIGPOINT_CACHE")}
    with background(tmp_path, "run", env=fresh) as one, background(tmp_path, "run", env=fresh) as two:
        assert [one.wait(600), two.wait(600)] == [0, 0]
    verified = Registry(tmp_path / "evidence").verify()
    assert (verified.ok, verified.records) == (True, 2)
