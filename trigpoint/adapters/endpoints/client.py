"""The one way out to a target or a judge: it adds the key, bounds the calls, retries, and counts what was used.

The first call that fails for good stops all the others, so a dead server costs one round of retries and not one per
case, and no tool can turn the failure into a score. Redirects are not followed: they lead to hosts that no plan named.
"""

import ipaddress
import json
import math
import random
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NoReturn, Self
from urllib.parse import urlsplit

from pydantic import JsonValue

from trigpoint.adapters.endpoints.access import default_key_file, read_access
from trigpoint.adapters.endpoints.settings import Connection
from trigpoint.adapters.workers.runner import blank
from trigpoint.core.errors import CheckFailed, SettingError
from trigpoint.core.wording import plural

MAX_REPLY_BYTES = 64 << 20
MAX_WAIT_SECONDS = 600
FIRST_PAUSE_SECONDS = 0.5
_ROUTES = ("/chat/completions", "/completions", "/embeddings")


@dataclass(frozen=True)
class Reply:
    """`text` is the body, its secrets blanked; `document` is that as JSON, or None when it is not JSON."""

    status: int
    text: str
    document: Any


class Client:
    """Safe to share between threads. `role` is what messages call the server: "target", "judge"."""

    def __init__(self, connection: Connection, folder: Path, role: str) -> None:
        import httpx

        try:
            self._access = read_access(connection, folder)
        except SettingError as error:
            raise CheckFailed(f"the {role} cannot be called: {error}") from None
        self.connection = connection
        self.name = f"the {role} at {self._access.place}"
        self.secrets = self._access.secrets
        self.failure: str | None = None
        self.calls = 0
        self._tokens: dict[str, int] = {}
        self._served: set[str] = set()
        self._not_before = 0.0
        self._guard = threading.Lock()
        self._slots = threading.BoundedSemaphore(connection.concurrency)
        self._stopped = threading.Event()
        address = urlsplit(self._access.url)
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=connection.concurrency)
        self._http = httpx.Client(
            headers={"Content-Type": "application/json", "User-Agent": "trigpoint", **self._access.headers},
            timeout=connection.timeout,
            limits=limits,
            # A proxy cannot reach this machine's loopback, and must not be shown a key that was meant for it.
            transport=httpx.HTTPTransport(limits=limits) if _loopback(address.hostname or "") else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._stopped.set()
        self._http.close()

    @property
    def served(self) -> tuple[str, ...]:
        """The models that the server says answered."""
        with self._guard:
            return tuple(sorted(self._served))

    def usage(self) -> dict[str, JsonValue]:
        """For a check's details. Tokens appear only when the server counts them."""
        return {"calls": self.calls, **self._tokens, "served": list(self.served)}

    def fail(self, cause: str) -> NoReturn:
        """Stop every call. The first cause is the one that is kept."""
        with self._guard:
            self.failure = self.failure or blank(f"{self.name} {cause}", self.secrets)
        self._stopped.set()
        raise CheckFailed(self.failure)

    def post(self, route: str, body: Any, *, accept: Collection[int] = ()) -> Reply:
        """Send JSON to the URL, or to a route under it such as "chat/completions". Raises CheckFailed."""
        import httpx

        url, content, attempt = self._url(route), json.dumps(body).encode(), 0
        with self._slots:
            while True:
                self._take_turn()
                asked = None
                try:
                    reply, asked = self._send(url, content)
                except (httpx.TimeoutException, TimeoutError):
                    cause, way_out = f"did not answer in {self.connection.timeout:g} seconds", "Raise its timeout."
                except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                    cause = f"cannot be reached ({str(error).rstrip('.') or type(error).__name__})"
                    way_out = "Check its address, and that it is running."
                else:
                    if reply.status < 300 or reply.status in accept:
                        self._count(reply.document, route)
                        return reply
                    if reply.status < 500 and reply.status not in (408, 429):
                        self.fail(self._refusal(reply))
                    cause = f"answered {reply.status}{_said(reply)}"
                    way_out = "Lower its concurrency, or raise its retries." if reply.status == 429 else "See its log."
                if attempt == self.connection.retries:
                    self.fail(f"{cause}, after {plural(attempt + 1, 'attempt')}. {way_out}")
                self._pause(attempt, asked)
                attempt += 1

    def _url(self, route: str) -> str:
        if not route:
            return self._access.url
        parts = urlsplit(self._access.url)
        base = parts.path.rstrip("/")
        base = next((base.removesuffix(known) for known in _ROUTES if base.endswith(known)), base)
        return parts._replace(path=f"{base}/{route}").geturl()

    def _take_turn(self) -> None:
        while (wait := self._not_before - time.monotonic()) > 0 and not self._stopped.wait(wait):
            pass
        if self._stopped.is_set():
            self.fail("was called after the check had ended.")
        with self._guard:
            if allowed := self.calls != self.connection.max_calls:
                self.calls += 1
        if not allowed:
            self.fail(f"has had its max_calls of {self.calls:,}, and the check needs more. Raise it, or measure less.")

    def _pause(self, attempt: int, asked: float | None) -> None:
        if asked is None:
            self._stopped.wait(min(30, FIRST_PAUSE_SECONDS * 2**attempt) * random.uniform(0.75, 1.25))
        elif asked > MAX_WAIT_SECONDS:
            self.fail(f"asks for a wait of {asked:,.0f} seconds, over the limit of {MAX_WAIT_SECONDS}. Run it later.")
        else:
            with self._guard:  # the server is asking every call to wait, not only this one
                self._not_before = max(self._not_before, time.monotonic() + asked)

    def _send(self, url: str, content: bytes) -> tuple[Reply, float | None]:
        ends_at, body = time.monotonic() + self.connection.timeout, bytearray()
        with self._http.stream("POST", url, content=content) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    self.fail(f"sent a reply of over {MAX_REPLY_BYTES >> 20} MiB. Limit the length of its replies.")
                if time.monotonic() > ends_at:  # httpx times each read, which a trickle never trips
                    raise TimeoutError
        text = body.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
        try:
            document = _blanked(json.loads(text), self.secrets)
            text = json.dumps(document, ensure_ascii=False)
        except (ValueError, RecursionError):
            document, text = None, blank(text, self.secrets)
        return Reply(response.status_code, text, document), _retry_after(response.headers.get("Retry-After"))

    def _count(self, document: Any, route: str) -> None:
        if not isinstance(document, dict):
            return
        usage, model = document.get("usage"), document.get("model")
        with self._guard:
            if isinstance(model, str) and model and route != "embeddings" and len(self._served) < 20:
                self._served.add(model[:200])
            for name in ("prompt_tokens", "completion_tokens"):
                if isinstance(usage, dict) and type(tokens := usage.get(name)) is int and 0 <= tokens < 1 << 32:
                    self._tokens[name] = self._tokens.get(name, 0) + tokens

    def _refusal(self, reply: Reply) -> str:
        if reply.status in (401, 403):
            # The body is left out: providers quote part of the key in it.
            if source := self._access.key_source:
                return f"refused the key from {source} ({reply.status}). Check the key, and what it may call."
            default = f"api-keys/{default_key_file(self._access.url).name} in your config folder"
            return f"wants a key ({reply.status}). Name one with api_key_env or api_key_file, or save it as {default}."
        if reply.status < 400:
            return f"answered with a redirect ({reply.status}), which is not followed. Give the address it leads to."
        way_out = "Check its url, which often ends in /v1, and the model's name." if reply.status == 404 else ""
        return f"answered {reply.status}{_said(reply)}. {way_out or 'Check its settings against what it accepts.'}"


def excerpt(text: str, length: int = 200) -> str:
    line = " ".join(text.split())
    return json.dumps(line[:length] + ("..." if len(line) > length else ""), ensure_ascii=False)


def _said(reply: Reply) -> str:
    error = reply.document.get("error") if isinstance(reply.document, dict) else None
    message = error.get("message") if isinstance(error, dict) else error
    return f", saying {excerpt(message if isinstance(message, str) else reply.text)}" if reply.text.strip() else ""


def _blanked(value: Any, secrets: tuple[str, ...]) -> Any:
    """After parsing, since JSON can spell a secret in many ways. Half a surrogate pair could not be stored."""
    if isinstance(value, str):
        return blank(value, secrets).encode(errors="replace").decode()
    if isinstance(value, list):
        return [_blanked(item, secrets) for item in value]
    if isinstance(value, dict):
        return {_blanked(key, secrets): _blanked(item, secrets) for key, item in value.items()}
    return value


def _retry_after(header: str | None) -> float | None:
    try:
        seconds = float(header or "")
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return None
    return None if math.isnan(seconds) else max(0.0, seconds)


def _loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
