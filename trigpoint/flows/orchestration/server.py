"""The Prefect API that a flow reports to: the configured one, or else one started for the purpose.

Prefect can start its embedded server by itself, but leaves it running after a signal, and two first starts race on
the database's migrations. So the same server is started here, as a child that cannot outlive us, under a lock.
"""

import contextlib
import os
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import Popen

import httpx
from filelock import FileLock
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.progress import Progress
from trigpoint.system.processes import Exit, spawn, users_variables

STARTUP_SECONDS = 300
DEFAULT_PORT = 4200


def configured_api() -> str | None:
    return get_current_settings().api.url


@contextlib.contextmanager
def prefect_api(progress: Progress) -> Iterator[str]:
    """Within this block flows have an API, whose URL it gives. An inner block uses the outer one's."""
    if url := configured_api():
        _require_reachable(url)
        yield url
        return
    progress("Starting Prefect's embedded server (--direct runs without it)")
    port = _free_port()
    command = [sys.executable, "-P", "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "error", "--lifespan", "on"]
    variables = {"PREFECT_UI_ENABLED": "0", "PREFECT__SERVER_EPHEMERAL": "1", "PREFECT__SERVER_FINAL": "1"}
    with _server(command, variables, port) as url:
        yield url


@contextlib.contextmanager
def serving_api(port: int | None, progress: Progress) -> Iterator[str]:
    """The configured API, or else a full server, with the scheduler and the UI, where `trigger` will find it."""
    if configured_api():
        with prefect_api(progress) as url:
            yield url
        return
    if running := _served_api():
        raise InputError(
            f"`trigpoint serve` already runs a server at {running}. Set PREFECT_API_URL to it to share it."
        )
    chosen = _free_port(DEFAULT_PORT if port is None else port)
    if port and chosen != port:
        raise InputError(f"Port {port} of 127.0.0.1 is not free. Choose another with --port.")
    progress(f"Starting a Prefect server on http://127.0.0.1:{chosen}")
    command = [sys.executable, "-P", "-m", "prefect", "--no-prompt", "server", "start", "--host", "127.0.0.1"]
    url = f"http://127.0.0.1:{chosen}/api"
    with _server([*command, "--port", str(chosen), "--analytics-off"], {"PREFECT_API_URL": url}, chosen):
        _address_file().write_text(url)
        try:
            yield url
        finally:
            _address_file().unlink(missing_ok=True)


@contextlib.contextmanager
def served_api() -> Iterator[str]:
    """The API on which `trigpoint serve` is serving."""
    url = configured_api() or _served_api()
    if not url:
        raise InputError("Nothing is being served. Start `trigpoint serve PLAN`, or set PREFECT_API_URL to its server.")
    with temporary_settings({PREFECT_API_URL: url}):
        _require_reachable(url)
        yield url


def _address_file() -> Path:
    return get_current_settings().home / "trigpoint-server.url"


def _served_api() -> str | None:
    with contextlib.suppress(OSError, httpx.HTTPError):
        url = _address_file().read_text()
        httpx.get(f"{url}/health", trust_env=False, timeout=30).raise_for_status()
        _bypass_proxy()
        return url
    return None


def _bypass_proxy() -> None:
    """A proxy that the user has set must not be asked for loopback."""
    bypass = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = bypass


@contextlib.contextmanager
def _server(command: list[str], variables: dict[str, str], port: int) -> Iterator[str]:
    url, home = f"http://127.0.0.1:{port}/api", get_current_settings().home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _bypass_proxy()
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(tempfile.NamedTemporaryFile(prefix="trigpoint-prefect-"))
        with FileLock(home / "trigpoint-server.lock"):
            server = stack.enter_context(spawn(command, env=users_variables() | variables, output=log.fileno()))
            import prefect.flow_engine  # noqa: F401 - the client loads while the server does

            _await_health(url, server, Path(log.name))
        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        stack.callback(_flush)
        yield url


def _await_health(url: str, server: Popen[bytes], log: Path) -> None:
    ends_at = time.monotonic() + STARTUP_SECONDS
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < ends_at:
            with contextlib.suppress(httpx.TransportError):
                if client.get(f"{url}/health").is_success:
                    return
            time.sleep(0.1)
    ended = Exit(server.poll(), log.read_text(errors="replace"))
    raise TrigpointError(
        f"Prefect's server {ended.describe(STARTUP_SECONDS)} while starting: {ended.last_words()} "
        "Point PREFECT_HOME at a fresh folder, or run with --direct."
    )


def _require_reachable(url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if error:
        shown = httpx.URL(url).copy_with(userinfo=b"")
        raise TrigpointError(
            f"The Prefect server at {shown} does not answer ({type(error).__name__}). "
            "Start it, unset PREFECT_API_URL, or run with --direct."
        )


def _flush() -> None:
    """Send what is queued while there is still a server to take it; at exit Prefect would wait for one in vain."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=10)


def _free_port(wanted: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except (OSError, OverflowError):
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
