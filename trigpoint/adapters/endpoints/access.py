"""A server's address and secrets, read from the environment and the key file when they are needed, and never stored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from trigpoint.adapters.endpoints.hosts import in_clear, is_public_http
from trigpoint.adapters.endpoints.settings import Connection, url_fault
from trigpoint.core.errors import SettingError
from trigpoint.core.secrets import holds_secret
from trigpoint.system.folders import config_folder
from trigpoint.system.text import text_of

MAX_KEY_BYTES = 16_384


@dataclass(frozen=True)
class Access:
    """`place` is the address as a message may show it, and `key_source` says where the key came from, if any did."""

    place: str
    key_source: str | None
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


def default_key_file(url: str) -> Path:
    """One file per host and port, so that no server is ever sent another's key."""
    host = urlsplit(url).netloc.rpartition("@")[2].lower()
    return config_folder() / "api-keys" / re.sub(r"[^a-z0-9.-]", "_", host)


def read_access(connection: Connection, folder: Path, *setting: str) -> Access:
    """`setting` leads from the check to the connection. Call this in `prepare` too: a missing key is bad input."""
    secrets: list[str] = []
    url = connection.url or ""
    if connection.url_env:
        url = _variable(connection.url_env, *setting, "url_env")
        if fault := url_fault(url):
            raise SettingError(f"the value of {connection.url_env} {fault}", *setting, "url_env")
    connection.refuse_clear_text(url, *setting)
    parts = urlsplit(url)
    if is_public_http(url) and ("@" in parts.netloc or holds_secret(url)):
        raise SettingError(in_clear(f"the secret in {connection.url_env or 'the URL'}"), *setting)
    place = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    if connection.url_env:
        password = parts.password or parts.username or ""
        secrets += [password, unquote(password), parts.query, *(value for _, value in parse_qsl(parts.query))]
    else:
        place += parts.path

    headers = {name: value.strip() for name, value in connection.headers.items()}
    for name, variable in connection.headers_env.items():
        headers[name] = _secret_variable(variable, *setting, "headers_env")
        secrets += [headers[name], headers[name].rpartition(" ")[2]]

    key, source = _key(connection, url, folder, setting)
    if key:
        name = connection.api_key_header or "Authorization"
        headers = {other: value for other, value in headers.items() if other.lower() != name.lower()}
        headers[name] = key if connection.api_key_header else f"Bearer {key}"
        secrets.append(key)
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)
    return Access(place, source, url, headers, tuple(longest_first))


def _key(connection: Connection, url: str, folder: Path, setting: tuple[str, ...]) -> tuple[str | None, str | None]:
    """The key, and where it came from."""
    if name := connection.api_key_env:
        return _secret_variable(name, *setting, "api_key_env"), name
    if connection.api_key_file:
        name = connection.api_key_file
        setting = (*setting, "api_key_file")
        path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    else:
        path = default_key_file(url)
        name = f"api-keys/{path.name} in your config folder"
        if not path.exists() or "authorization" in map(str.lower, connection.headers_env):
            return None, None
        if is_public_http(url):
            raise SettingError(in_clear(f"the key in {name}"), *setting)
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_KEY_BYTES + 1)
    except OSError as error:
        raise SettingError(f"{name} cannot be read: {error.strerror}. Save the key in it.", *setting) from None
    return _sendable(text_of(content).strip(), name, *setting), name


def _variable(name: str, *setting: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise SettingError(f"the environment variable {name} is not set, or is empty. Set it and run again.", *setting)
    return value


def _secret_variable(name: str, *setting: str) -> str:
    return _sendable(_variable(name, *setting), name, *setting)


def _sendable(value: str, source: str, *setting: str) -> str:
    if not (0 < len(value) <= MAX_KEY_BYTES and value.isascii() and value.isprintable()):
        raise SettingError(f"{source} must hold one line of plain ASCII: the secret and nothing else.", *setting)
    return value
