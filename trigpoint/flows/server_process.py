"""The process of a Prefect server. Prefect is not imported here, so that the server can load while we do."""

import contextlib
import os
import secrets
import socket
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import Popen

from trigpoint.system.processes import PREFECT_TOKEN_PREFIX, spawn, users_variables
from trigpoint.system.scratch import scratch_folder

PROGRAM = "trigpoint.flows.orchestration.server_app"
UNLESS_CONFIGURED = "unless-configured"
_EMBEDDED = {"PREFECT_UI_ENABLED": "0", "PREFECT__SERVER_EPHEMERAL": "1"}
# Our flows use no block and no automation, and getting those ready would hold up every run by a second.
_LEFT_OUT = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


@dataclass(frozen=True)
class ServerProcess:
    """A server that loads at once, but leaves its database alone until the first connection."""

    process: Popen[bytes]
    port: int
    log: Path
    token: str = field(repr=False)


class EmbeddedServer(contextlib.ExitStack):
    """The server of a command's flows, if it needs one. It does not outlive the `with` block, used or not."""

    def __init__(self) -> None:
        super().__init__()
        self._started: ServerProcess | None = None

    def start_early(self) -> None:
        """Only Prefect knows whether a profile names a server, so the child asks it, and leaves if one does.

        Once Prefect is imported, its settings may differ from those that a child would read, and asking is quick.
        """
        if "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL"):
            self.start(UNLESS_CONFIGURED)

    def start(self, *flags: str) -> ServerProcess:
        """The same server at each call."""
        if self._started is None:
            variables = _LEFT_OUT | users_variables() | _EMBEDDED
            self._started = self.enter_context(server_process(listening(0), random_token(), variables, *flags))
        return self._started


def random_token() -> str:
    return PREFECT_TOKEN_PREFIX + secrets.token_urlsafe(32)


def listening(port: int) -> socket.socket:
    """On loopback. Port 0 is any that is free."""
    listener = socket.create_server(("127.0.0.1", port))
    # Connections inherit this. uvicorn does not set it on a socket that it is handed.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def server_process(
    listener: socket.socket, token: str, variables: Mapping[str, str], *flags: str
) -> Iterator[ServerProcess]:
    """The server inherits the open port, so that no other program can take it while the server loads."""
    port = listener.getsockname()[1]
    command = [sys.executable, "-P", "-m", PROGRAM, str(listener.fileno()), *flags]
    env = {**variables, "PREFECT_SERVER_API_AUTH_STRING": token, "PREFECT__SERVER_FINAL": "1"}
    with contextlib.ExitStack() as stack:
        with listener:
            log = stack.enter_context(scratch_folder()) / "prefect.log"
            with log.open("wb") as output:
                starting = spawn(command, env=env, output=output.fileno(), pass_fds=[listener.fileno()], umask=0o077)
                process = stack.enter_context(starting)
        yield ServerProcess(process, port, log, token)
