"""The server that a run starts before it knows whether it will need one."""

import socket
import sys

import pytest

from trigpoint.flows.server_process import UNLESS_CONFIGURED, EmbeddedServer


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    (tmp_path / "prefect").mkdir()
    return tmp_path / "prefect"


def test_none_is_started_early_if_a_variable_names_a_server(home, monkeypatch):
    started = []
    monkeypatch.delitem(sys.modules, "prefect", raising=False)
    monkeypatch.setattr(EmbeddedServer, "start", lambda self, *flags: started.append(flags))
    EmbeddedServer().start_early()
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:9/api")
    EmbeddedServer().start_early()
    assert started == [(UNLESS_CONFIGURED,)]


@pytest.mark.slow
def test_it_leaves_without_a_database_if_a_profile_names_a_server(home):
    (home / "profiles.toml").write_text('active = "own"\n[profiles.own]\nPREFECT_API_URL = "http://127.0.0.1:9/api"\n')
    with EmbeddedServer() as server:
        assert server.start(UNLESS_CONFIGURED).process.wait(300) == 0
    assert not list(home.glob("prefect.db*"))


def test_one_that_is_not_used_is_ended_and_frees_its_port(home):
    with EmbeddedServer() as server:
        started = server.start()
        assert server.start() is started
    assert started.process.poll() is not None and not started.log.exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", started.port))
    assert not list(home.glob("prefect.db*"))
