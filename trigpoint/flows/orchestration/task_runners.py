"""Where a flow's tasks run: on threads here, or on a Dask cluster."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from trigpoint.core.errors import InputError
from trigpoint.flows.request import RunRequest
from trigpoint.system.scratch import scratch_folder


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
    with contextlib.ExitStack() as stack:
        if request.dask == "local":
            workers = min(checks, max(2, request.jobs))
            runner = DaskTaskRunner(cluster_kwargs=stack.enter_context(local_cluster_options(workers)))
        else:
            runner = DaskTaskRunner(address=request.dask, client_kwargs={"timeout": 15})
        stack.enter_context(runner)
        try:
            runner.client.scheduler_info()
        except (OSError, ValueError):
            way_out = "Give its address, such as tcp://127.0.0.1:8786, or `local`."
            raise InputError(f"No Dask scheduler answers at {request.dask}. {way_out}") from None
        yield runner


@contextlib.contextmanager
def local_cluster_options(workers: int) -> Iterator[dict[str, Any]]:
    """For a cluster that is started within the block, and that the machine's other users can neither use nor watch."""
    import dask.config

    no_pages: dict[str, Any] = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}
    with scratch_folder() as scratch, dask.config.set({**no_pages, "temporary-directory": str(scratch)}):
        yield {
            # Dask's defaults listen on every interface, and probe a public address to learn their own.
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
            # Whoever can connect can run code, so each side must show a certificate that is made for this cluster.
            "security": True,
            "processes": True,
            "n_workers": workers,
            "threads_per_worker": 1,
            "memory_limit": None,
            "silence_logs": logging.CRITICAL,
        }
