"""Where a flow's tasks run: on threads here, or on a Dask cluster."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from trigpoint.core.errors import InputError
from trigpoint.flows.request import RunRequest


@contextlib.contextmanager
def task_runner(request: RunRequest, checks: int) -> Iterator[TaskRunner[Any]]:
    if not request.dask:
        with ThreadPoolTaskRunner[Any](max_workers=request.jobs) as threads:
            yield threads
        return
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("--dask needs the dask extra. Install Trigpoint with it: pip install '.[dask]'.") from None
    if request.dask == "local":
        # Dask's defaults listen on every interface, and probe a public address to learn their own.
        loopback = {"host": "127.0.0.1", "processes": True, "dashboard_address": "127.0.0.1:0"}
        size = {"n_workers": min(checks, max(2, request.jobs)), "threads_per_worker": 1, "memory_limit": None}
        runner = DaskTaskRunner(cluster_kwargs=loopback | size | {"silence_logs": logging.CRITICAL})
    else:
        runner = DaskTaskRunner(address=request.dask, client_kwargs={"timeout": 15})
    with runner:
        try:
            runner.client.scheduler_info()
        except (OSError, ValueError):
            way_out = "Give its address, such as tcp://127.0.0.1:8786, or `local`."
            raise InputError(f"No Dask scheduler answers at {request.dask}. {way_out}") from None
        yield runner
