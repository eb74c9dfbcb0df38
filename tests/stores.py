"""A real S3 server and a real PostgreSQL server, on loopback. `.ci/run` installs both.

def test_it_reads(s3):  # the variables point at the server, with static keys
    url = s3.put("folder/t.csv", b"...")

`postgres.url` has a password, so a plan names it through `database_env`.
"""

import contextlib
import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.conftest import CACHE, unavailable

WEED = Path(CACHE, "programs/seaweedfs/bin/weed")
KEY, SECRET = "trigpoint-tests", "not-a-real-secret-0123456789"
READER = "trigpoint-reader"
"""A key, with the same secret, that may only read."""
PASSWORD = "tangerine-Walrus-42"
SECONDS_TO_START = 120


def free_ports(count):
    """Below those that the system hands to clients, one of which could take a port before the server does."""
    ports = []
    for port in random.SystemRandom().sample(range(15_000, 32_000), 200):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            break
    return ports


@contextlib.contextmanager
def _running(arguments, log, is_ready, stop=signal.SIGKILL, **options):
    with log.open("wb") as stream, subprocess.Popen(arguments, stdout=stream, stderr=stream, **options) as process:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{arguments[0]} did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.1)
            yield
        finally:
            process.send_signal(stop)


@dataclass(frozen=True)
class S3Server:
    """It has one bucket. A test keeps to a prefix of its own."""

    endpoint: str
    bucket: str = "tests"

    @property
    def variables(self):
        """With static keys, a client never asks a metadata address for any."""
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return keys | {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": "us-east-1", "NO_PROXY": "127.0.0.1"}

    @property
    def store(self):
        from obstore.store import S3Store

        keys = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        return S3Store(self.bucket, endpoint=self.endpoint, **keys, **options)

    def url(self, key):
        return f"s3://{self.bucket}/{key}"

    def put(self, key, content):
        self.store.put(key, content)
        return self.url(key)

    def put_folder(self, folder):
        """Under a new prefix, whose URL it returns."""
        prefix = uuid.uuid4().hex
        for path in filter(Path.is_file, folder.rglob("*")):
            self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return self.url(prefix)


@contextlib.contextmanager
def serving_s3(folder):
    """SeaweedFS, with its data and its log in `folder`. Started there again, it has the same data and ports."""
    if not WEED.exists():
        unavailable("needs SeaweedFS: run scripts/install-program seaweedfs seaweedfs=4.18")
    from obstore.exceptions import BaseError

    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    reader = {"name": READER, "credentials": [{"accessKey": READER, "secretKey": SECRET}], "actions": ["Read", "List"]}
    (folder / "identities.json").write_text(json.dumps({"identities": [identity, reader]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    if not (folder / "ports.json").exists():
        (folder / "ports.json").write_text(json.dumps(dict(zip(names, free_ports(len(names)), strict=True))))
    ports = json.loads((folder / "ports.json").read_text())
    arguments = [WEED, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    arguments += ["-s3", f"-s3.config={folder}/identities.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256"]
    arguments += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    arguments += [f"-{name}={port}" for name, port in ports.items()]
    server = S3Server(f"http://127.0.0.1:{ports['s3.port']}")

    def is_ready():
        with contextlib.suppress(httpx.TransportError, BaseError, FileNotFoundError):
            # To the filer, a bucket is a folder.
            httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/{server.bucket}/", trust_env=False)
            return server.put("ready", b"ready")

    try:
        with _running(arguments, folder / "weed.log", is_ready, cwd=folder):
            yield server
    finally:  # it has no flag to put these elsewhere
        for part in ("master", "volume", "filer", "s3"):
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with serving_s3(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server, with the usual variables set for it, here and in any command that the test runs."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.variables.items():
        monkeypatch.setenv(name, value)
    return s3_server


@dataclass(frozen=True)
class PostgresServer:
    port: int

    @property
    def url(self):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)


@contextlib.contextmanager
def serving_postgres():
    """Debian's PostgreSQL, with a cluster of its own. It will not run as root, and then runs as `nobody`."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if programs is None:
        unavailable("needs PostgreSQL: install Debian's postgresql")
    import psycopg

    user = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None
    server = PostgresServer(*free_ports(1))

    def is_ready():
        with contextlib.suppress(psycopg.OperationalError), server.connect():
            return True

    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as made:
        folder = Path(made)
        (folder / "password").write_text(PASSWORD)
        if user is not None:
            shutil.chown(folder, user)
        setup = [programs, "-D", "data", "-U", "tester", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        subprocess.run(
            [*setup, "--encoding=UTF8", "--no-locale"], cwd=folder, user=user, check=True, capture_output=True
        )
        arguments = [programs.with_name("postgres"), "-D", "data", "-p", str(server.port), "-F"]
        arguments += ["-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories="]
        with _running(arguments, folder / "postgres.log", is_ready, signal.SIGINT, cwd=folder, user=user):
            yield server


@pytest.fixture(scope="module")
def postgres():
    with serving_postgres() as server:
        yield server
