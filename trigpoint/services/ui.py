"""Serves the web view on loopback."""

import socket
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from trigpoint.core.errors import InputError
from trigpoint.diff.changes import diff_pair
from trigpoint.registry.opening import open_reader
from trigpoint.reports.web.app import Site, create_app
from trigpoint.reports.web.overview import Verifier
from trigpoint.views.diff import record_pair
from trigpoint.views.status import status_of

USUAL_PORT = 8765


def web_view(path: Path) -> FastAPI:
    reader = open_reader(path)
    return create_app(
        Site(
            path,
            reader,
            Verifier(reader, path),
            status_of=lambda reader, model: status_of(reader, model, {}, datetime.now(UTC)),
            diff_of=lambda reader, old, new: diff_pair(record_pair(reader, old, new)),
        )
    )


def serve_view(path: Path, port: int | None, announce: Callable[[str], None]) -> None:
    app = web_view(path)
    with _listening(port) as listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        config = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"--port {port} cannot be used: {cause}. Choose another, or 0 for any free one.") from None
