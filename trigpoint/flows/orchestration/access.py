"""A Prefect server's address and token, and how `serve` tells its owner's other commands of them."""

import contextlib
import fcntl
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, get_current_settings, temporary_settings

from trigpoint.flows.server_process import random_token
from trigpoint.system.files import write_whole


@dataclass(frozen=True)
class ServerAccess:
    url: str
    token: str = field(repr=False)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Prefect hands these settings on to the flow runs and Dask tasks that start within the block."""
        with temporary_settings({PREFECT_API_URL: self.url, PREFECT_API_AUTH_STRING: self.token}):
            yield

    def is_at(self, url: str) -> bool:
        return url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == self.url


def new_token() -> str:
    """A random one, unless the owner has chosen one in Prefect's own setting."""
    chosen = get_current_settings().server.api.auth_string
    if chosen and chosen.get_secret_value():
        return chosen.get_secret_value()
    return random_token()


def token_file() -> Path:
    return get_current_settings().home / "trigpoint-server.token"


def _address_file() -> Path:
    return get_current_settings().home / "trigpoint-server.url"


@contextlib.contextmanager
def published(access: ServerAccess) -> Iterator[None]:
    """Within this block, `find_published` gives the access to this user's other commands."""
    write_whole(_address_file(), access.url.encode(), 0o600)
    write_whole(token_file(), access.token.encode(), 0o600)
    with token_file().open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            yield
        finally:
            token_file().unlink(missing_ok=True)
            _address_file().unlink(missing_ok=True)


def find_published() -> ServerAccess | None:
    """The files of a `serve` that was killed do not count: anyone may be listening on its port by now."""
    with contextlib.suppress(OSError), token_file().open(encoding="utf-8") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return ServerAccess(_address_file().read_text(), stream.read())
    return None
