"""The Prefect API that a flow reports to: the configured one, or else one started for the purpose.

Prefect can start its embedded server by itself, but leaves it running after a signal, and two first starts race on
the database's migrations. So the same server is started here, as a child that cannot outlive us, under a lock.
It answers only to a token, which reaches it through its environment.
"""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
from filelock import FileLock
from prefect.settings import get_current_settings

from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.progress import Progress
from trigpoint.flows.orchestration.access import ServerAccess, find_published, new_token, published, token_file
from trigpoint.flows.server_process import EmbeddedServer, ServerProcess, listening, server_process
from trigpoint.system.network import check_proxies
from trigpoint.system.processes import Exit, users_variables

STARTUP_SECONDS = 300
DEFAULT_PORT = 4200


def configured_api() -> str | None:
    return get_current_settings().api.url


@contextlib.contextmanager
def prefect_api(progress: Progress, early: EmbeddedServer | None = None) -> Iterator[str]:
    """Within this block flows have an API, whose URL it gives. An inner block uses the outer one's.

    `early` is the caller's own server, which may be loading already.
    """
    if url := configured_api():
        with _joined(url):
            yield url
        return
    progress("Starting Prefect's embedded server (--direct runs without it)")
    with EmbeddedServer() as own, _connected((early or own).start()) as access:
        yield access.url


@contextlib.contextmanager
def serving_api(port: int | None, progress: Progress) -> Iterator[str]:
    """The configured API, or else a full server, with the scheduler and the UI, where `trigger` will find it."""
    if url := configured_api():
        with _joined(url):
            yield url
        return
    if running := find_published():
        raise InputError(
            f"`trigpoint serve` already runs a server at {running.url}. Set PREFECT_API_URL to it to share it."
        )
    listener = _listening(port)
    address = _address(listener.getsockname()[1])
    progress(f"Starting a Prefect server on {address}")
    _bypass_proxy()
    token = new_token()
    variables = users_variables() | {"PREFECT_API_URL": f"{address}/api", "PREFECT_API_AUTH_STRING": token}
    with server_process(listener, token, variables) as server, _connected(server) as access, published(access):
        progress(f"Prefect's UI is at {address}. Its password is in {token_file()}")
        yield access.url


@contextlib.contextmanager
def served_api() -> Iterator[str]:
    """The API on which `trigpoint serve` is serving."""
    url = configured_api()
    if not url and (running := find_published()):
        url = running.url
    if not url:
        raise InputError("Nothing is being served. Start `trigpoint serve PLAN`, or set PREFECT_API_URL to its server.")
    with _joined(url):
        yield url


@contextlib.contextmanager
def _joined(url: str) -> Iterator[None]:
    """Use a server that is running. The token of this user's `serve` goes to that server and to no other."""
    with contextlib.ExitStack() as stack:
        if (running := find_published()) and running.is_at(url):
            _bypass_proxy()
            stack.enter_context(running.in_use())
        _require_reachable(url)
        yield


def _bypass_proxy() -> None:
    """A proxy that the user has set must not be asked for loopback."""
    bypass = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = bypass


@contextlib.contextmanager
def _connected(server: ServerProcess) -> Iterator[ServerAccess]:
    """Wait for a server that was started, and send this block's flows to it."""
    check_proxies()
    _bypass_proxy()
    access = ServerAccess(f"{_address(server.port)}/api", server.token)
    with FileLock(_private_home() / "trigpoint-server.lock"):
        with contextlib.suppress(OSError):  # waiting for its health tells why it has gone
            socket.create_connection(("127.0.0.1", server.port)).close()  # now it opens its database
        import prefect.flow_engine  # noqa: F401 - the client loads while the server does

        _await_health(access.url, server)
    with access.in_use():
        try:
            yield access
        finally:
            _flush()


def _private_home() -> Path:
    """A folder that exists may hold more than Prefect's files, so there only the database is closed to others."""
    home = get_current_settings().home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file in home.glob("prefect.db*"):
        with contextlib.suppress(OSError):  # it is another user's, or a journal that has just gone
            file.chmod(0o600)
    return home


def _await_health(url: str, server: ServerProcess) -> None:
    ends_at = time.monotonic() + STARTUP_SECONDS
    with httpx.Client(trust_env=False, verify=False) as client:  # it has no TLS, and authorities are slow to load
        while server.process.poll() is None and time.monotonic() < ends_at:
            with contextlib.suppress(httpx.TransportError):
                if client.get(f"{url}/health").is_success:
                    return
            time.sleep(0.1)
    ended = Exit(server.process.poll(), server.log.read_text(errors="replace"))
    raise TrigpointError(
        f"Prefect's server {ended.describe(STARTUP_SECONDS)} while starting: {ended.last_words()} "
        "Point PREFECT_HOME at a fresh folder, or run with --direct."
    )


def _require_reachable(url: str) -> None:
    from prefect.client.orchestration import get_client

    shown = httpx.URL(url).copy_with(userinfo=b"")
    check_proxies()
    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
        try:
            if not error:
                client.hello()  # unlike the health check, it needs the token
        except httpx.HTTPError as failure:
            if _wants_credentials(failure):
                error = failure
    if _wants_credentials(error):
        raise TrigpointError(
            f"The Prefect server at {shown} wants its token. Set PREFECT_API_AUTH_STRING to it, or for Prefect Cloud "
            f"or a gateway, PREFECT_API_KEY. `trigpoint serve` keeps its token in {token_file().name}, in the "
            "PREFECT_HOME of the user who started it."
        )
    if error:
        raise TrigpointError(
            f"The Prefect server at {shown} does not answer ({type(error).__name__}). "
            "Start it, unset PREFECT_API_URL, or run with --direct."
        )


def _wants_credentials(error: Exception | None) -> bool:
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403)


def _flush() -> None:
    """Send what is queued while there is still a server to take it; at exit Prefect would wait for one in vain."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=10)


def _listening(port: int | None) -> socket.socket:
    """With no port, the usual one if it is free, and else any."""
    try:
        return listening(DEFAULT_PORT if port is None else port)
    except OSError:
        if port is None:
            return listening(0)
        raise InputError(f"Port {port} of 127.0.0.1 is not free. Choose another with --port.") from None


def _address(port: int) -> str:
    return f"http://127.0.0.1:{port}"
