import contextlib
import json

import psutil
import pytest

import trigpoint
from tests.causes import whole_cause
from tests.probing import assert_all_end, background, started, wait_until, write_outcomes, write_plan
from trigpoint.registry.store import Registry

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("probe")]
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def test_a_cluster_gives_the_same_measurements_though_a_worker_is_killed(tmp_path):
    for ones in (100, 200, 300):
        write_outcomes(tmp_path / f"{ones}.txt", ones)
    (tmp_path / "p.csv").write_text("y,p\n1,1\n1,0\n0,0\n")
    checks = {str(ones): {"data": f"{ones}.txt", "wait_for": "go"} for ones in (100, 200, 300)}
    write_plan(tmp_path, checks | {"table": {"tool": "fairlearn", "data": "p.csv", "label": "y", "prediction": "p"}})
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            background(tmp_path, "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", "s.json", module="dask")
        )
        address = json.loads(wait_until(lambda: (tmp_path / "s.json").exists() and (tmp_path / "s.json").read_text()))[
            "address"
        ]
        workers = []
        for name in ("one", "two"):
            own = {"TRIGPOINT_CACHE": str(tmp_path / name), "TRIGPOINT_CONFIG": str(tmp_path / "no-key")}
            flags = [address, *LOOPBACK, "--nthreads", 1, "--no-nanny"]
            workers.append(stack.enter_context(background(tmp_path, "worker", *flags, module="dask", env=own)))
        wait_until(lambda: all("Registered to" in worker.said() for worker in workers))
        run = stack.enter_context(background(tmp_path, "run", "--dask", address))
        pids = run.until(lambda: len(started(tmp_path)) == 2 and started(tmp_path))[0][1]
        psutil.Process(pids[0]).parent().kill()
        assert_all_end(pids)
        (tmp_path / "go").touch()
        assert run.wait(600) == 0
    record = Registry(tmp_path / "evidence").find()
    assert record.measurements == trigpoint.run(direct=True).record.measurements
    assert all(list((tmp_path / name / "environments").glob("probe-*/bin")) for name in ("one", "two"))
    assert not (tmp_path / "no-key").exists()


def test_a_local_cluster_stays_on_loopback_and_records_a_failed_check(tmp_path):
    write_plan(tmp_path, {"a": {"wait_for": "go"}, "b": {"behaviour": "raise"}})
    with background(tmp_path, "run", "--dask", "local") as run:
        run.until(lambda: len(started(tmp_path)) == 2)
        family = [run, *run.children(recursive=True)]
        listening = set()
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                listening |= {each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
        (tmp_path / "go").touch()
        assert run.wait(600) == 4
    assert listening == {"127.0.0.1"}
    assert_all_end([process.pid for process in family])
    registry = Registry(tmp_path / "evidence")
    assert whole_cause(registry, registry.find().checks["b"]) == "the model folder is empty"
