"""Without the token, our real servers on loopback give nothing and start nothing."""

import asyncio
import contextlib
import json
import re
import signal
import sys
import uuid
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.probing import assert_all_end, background, started, write_plan
from trigpoint.flows.server_process import PROGRAM
from trigpoint.registry.store import Registry

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("probe")]
SOCKETS = ("events/in", "events/out", "logs/out", "task_runs/subscriptions/scheduled", "work_pools/a/workers/connect")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    return tmp_path / "prefect"


def ports_of(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [each.laddr.port for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    return []


def server_of(command):
    """The address of the Prefect server that a command started, and its token."""
    (server,) = (child for child in command.children() if PROGRAM in child.cmdline())
    return f"http://127.0.0.1:{ports_of(server)[0]}/api", server.environ()["PREFECT_SERVER_API_AUTH_STRING"]


def assert_closed(api, token):
    with httpx.Client(base_url=api, trust_env=False, timeout=300) as client:
        described = client.get("/openapi.json", auth=tuple(token.split(":"))).json()["paths"]
        routes = [(method, path) for path, methods in described.items() for method in methods]
        assert len(routes) > 150
        for auth in (None, tuple(f"{token}x".split(":"))):
            answered = {
                (method, path)
                for method, path in routes
                if client.request(method, re.sub("{.*?}", str(uuid.uuid4()), path), auth=auth).status_code != 401
            }
            assert answered == {("get", "/health"), ("get", "/ready")}
    for path in SOCKETS:
        address = f"{api.replace('http', 'ws')}/{path}"
        with pytest.raises(InvalidStatus, match="403"), connect(address, proxy=None, open_timeout=300):
            pass
        with connect(address, subprotocols=["prefect"], proxy=None, open_timeout=300) as socket:
            socket.send(json.dumps({"type": "auth", "token": "wrong"}))
            with pytest.raises(ConnectionClosed, match="1008"):
                socket.recv(300)


def assert_hidden(token, command, home):
    for process in command.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            assert token not in " ".join(process.cmdline())
    assert token not in command.said()
    assert all(token.encode() not in file.read_bytes() for file in home.glob("prefect.db*"))
    assert {path.stat().st_mode & 0o077 for path in (home, *home.glob("prefect.db*"), *home.glob("*.token"))} == {0}


def test_serve_answers_only_to_the_token_which_its_owners_commands_find(tmp_path, home, cli):
    script = "import os, shutil; open('seen', 'w').write(str(os.environ)); shutil.copy('outcomes.txt', 'made.txt')"
    write_plan(tmp_path, {"a": {"data": "made.txt", "prepare": [sys.executable, "export.py"]}})
    (tmp_path / "export.py").write_text(script)
    with background(tmp_path, "serve", "--port", 0) as serve:
        serve.until(lambda: "Serving" in serve.said())
        api, token = server_of(serve)
        assert Path(re.search("password is in (.*)", serve.said())[1]).read_text() == token
        assert_closed(api, token)
        site = api.removesuffix("/api")
        settings = httpx.get(f"{site}/ui-settings", trust_env=False, timeout=300)
        assert (settings.json()["api_url"], settings.json()["auth"], token in settings.text) == (api, "BASIC", False)
        assert "<html" in httpx.get(site, headers={"Accept": "text/html"}, trust_env=False, follow_redirects=True).text

        outsider = {"PREFECT_API_URL": api, "PREFECT_HOME": str(tmp_path / "outsider")}
        assert "PREFECT_API_AUTH_STRING" in cli("trigger", "--revision", "v0", env=outsider, expect=4).stderr
        cli("trigger", "--revision", "v1", "--wait", env={"PREFECT_API_URL": api}, expect=0)
        assert [entry.model.revision for entry in Registry(tmp_path / "evidence").history()] == ["v1"]
        seen = (tmp_path / "seen").read_text()
        assert ("PATH" in seen, token in seen) == (True, False)
        assert_hidden(token, serve, home)

        family = [child.pid for child in serve.children()]
        serve.send_signal(signal.SIGKILL)
        assert_all_end(family)
    assert "Nothing is being served" in cli("trigger", "--revision", "v2", expect=2).stderr


def test_the_embedded_server_and_a_local_cluster_are_closed_to_others(tmp_path, home):
    from distributed.core import rpc

    async def ask_who_is_there(port):
        async with rpc(f"tcp://127.0.0.1:{port}", timeout=3) as scheduler:
            return await asyncio.wait_for(scheduler.identity(), 10)

    write_plan(tmp_path, {"a": {"wait_for": "go"}})
    with background(tmp_path, "run", "--dask", "local") as run:
        ((_, pids),) = run.until(lambda: started(tmp_path))
        api, token = server_of(run)
        assert_closed(api, token)
        assert_hidden(token, run, home)
        assert token not in str(psutil.Process(pids[0]).environ())
        ports = set(ports_of(run)) - {httpx.URL(api).port}
        assert ports
        for port in ports:
            with pytest.raises(OSError):
                asyncio.run(ask_who_is_there(port))
            with contextlib.suppress(httpx.TransportError):
                assert httpx.get(f"http://127.0.0.1:{port}/json/identity.json", trust_env=False).status_code == 404

        def tasks():
            return httpx.post(f"{api}/task_runs/filter", auth=tuple(token.split(":")), trust_env=False, timeout=300)

        run.until(lambda: [task["name"] for task in tasks().json()] == ["a"])
        (tmp_path / "go").touch()
        assert run.wait(600) == 0
