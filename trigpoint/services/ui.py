"""Serves the web view on loopback."""

import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from trigpoint.core.errors import InputError
from trigpoint.reports.web.access import Token
from trigpoint.reports.web.app import web_view

USUAL_PORT = 8765


def serve_view(path: Path, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the address with its token, once the port is open."""
    token = Token(os.environ.get("TRIGPOINT_UI_TOKEN") or secrets.token_urlsafe(32))
    app = web_view(path, token)
    with _listening(port) as listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?{token.query}")
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=3
        )
        uvicorn.Server(config).run([listener])


def _listening(port: int | None) -> socket.socket:
    wanted = USUAL_PORT if port is None else port
    try:
        return socket.create_server(("127.0.0.1", wanted))
    except OSError as error:
        if port is None:
            return _listening(0)
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"--port {port} cannot be used: {cause}. Choose another, or 0 for any free one.") from None
