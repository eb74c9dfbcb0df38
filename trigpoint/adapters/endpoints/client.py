"""The one way out to a target or a judge: it adds the key, bounds the calls, retries, and counts what was used.

The first call that fails for good stops all the others, so a dead server costs one round of retries and not one per
case, and no tool can turn the failure into a score. Redirects are not followed: they lead to hosts that no plan named.
"""

import contextlib
import ipaddress
import json
import math
import random
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self
from urllib.parse import urlsplit

from pydantic import JsonValue

from trigpoint.adapters.endpoints.access import default_key_file, read_access
from trigpoint.adapters.endpoints.served_models import recorded_name
from trigpoint.adapters.endpoints.settings import Connection
from trigpoint.adapters.workers.runner import blank
from trigpoint.core.errors import CheckFailed, SettingError
from trigpoint.core.privacy import Message, Private, reveal
from trigpoint.core.wording import plural

if TYPE_CHECKING:
    from tenacity import RetryCallState

MAX_REPLY_BYTES = 64 << 20
MAX_WAIT_SECONDS = 600
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 30
_ROUTES = ("/chat/completions", "/completions", "/embeddings")


@dataclass(frozen=True)
class Reply:
    """`text` is the body, its secrets blanked; `document` is that as JSON, or None when it is not JSON."""

    status: int
    text: str
    document: Any

    @property
    def quoted(self) -> Private:
        """The start of the body, for a message."""
        return Private(excerpt(self.text))


@dataclass
class _RetryableError(Exception):
    """`retry_after` is the number of seconds that the server asked to be left alone for, if it did."""

    cause: Message
    way_out: str
    retry_after: float | None = None


class Client:
    """Safe to share between threads. `role` is what messages call the server: "target", "judge"."""

    def __init__(self, connection: Connection, folder: Path, role: str) -> None:
        import httpx

        try:
            self._access = read_access(connection, folder)
        except SettingError as error:
            raise CheckFailed(f"the {role} cannot be called: " + Private(str(error))) from None
        self.connection = connection
        self.name = f"the {role} at {self._access.place}"
        self.secrets = self._access.secrets
        self.failure: Message | None = None
        self.calls = 0
        self._tokens: dict[str, int] = {}
        self._served: set[str] = set()
        self._not_before = 0.0
        self._lock = threading.Lock()
        self._thread = threading.local()
        self._slots = threading.BoundedSemaphore(connection.concurrency)
        self._stopped = threading.Event()
        host = urlsplit(self._access.url).hostname or ""
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=connection.concurrency)
        # A proxy cannot reach this machine's loopback, and must not be shown a key that was meant for it.
        transport = httpx.HTTPTransport(limits=limits) if _loopback(host) else None
        self._http = httpx.Client(
            headers={"Content-Type": "application/json", "User-Agent": "trigpoint", **self._access.headers},
            timeout=connection.timeout,
            limits=limits,
            transport=transport,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._stopped.set()
        self._http.close()

    @property
    def served(self) -> tuple[str, ...]:
        """The models that the server says answered."""
        with self._lock:
            return tuple(sorted(self._served))

    def usage(self) -> dict[str, JsonValue]:
        """For a check's details. Tokens appear only when the server counts them."""
        return {"calls": self.calls, **self._tokens, "served": list(self.served)}

    @contextlib.contextmanager
    def calling_for(self, place: str | None) -> Iterator[None]:
        """A failure of this thread's calls names the place of their case, such as "cases.jsonl line 3"."""
        self._thread.place = place
        try:
            yield
        finally:
            self._thread.place = None

    def fail(self, cause: Message) -> NoReturn:
        """Stop every call. The first cause is the one that is reported."""
        message = f"{self.name} " + cause
        if place := getattr(self._thread, "place", None):
            message += f" The call was for {place}."
        with self._lock:
            self.failure = self.failure or _blanked_message(message, self.secrets)
        self._stopped.set()
        raise CheckFailed(self.failure)

    def post(self, route: str, body: Any, *, accept: Collection[int] = ()) -> Reply:
        """Send JSON to the URL, or to a route under it such as "chat/completions". Raises CheckFailed."""
        import tenacity

        attempts = self.connection.retries + 1
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_RetryableError),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_backoff,
            before_sleep=self._obey_retry_after,
            sleep=self._sleep,
            reraise=True,
        )
        with self._slots:
            try:
                reply = retrying(self._attempt, self._url(route), json.dumps(body).encode(), accept)
            except _RetryableError as error:
                self.fail(error.cause + f", after {plural(attempts, 'attempt')}. {error.way_out}")
            self._count(reply.document, route)
        return reply

    def _attempt(self, url: str, content: bytes, accept: Collection[int]) -> Reply:
        import httpx

        self._take_turn()
        try:
            reply, retry_after = self._send(url, content)
        except (httpx.TimeoutException, TimeoutError):
            cause = f"did not answer in {self.connection.timeout:g} seconds"
            raise _RetryableError(cause, "Raise its timeout.") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            kind = type(error).__name__
            unreached = "cannot be reached (" + Private(str(error).rstrip(".") or kind, kind) + ")"
            raise _RetryableError(unreached, "Check its address, and that it is running.") from None
        if reply.status < 300 or reply.status in accept:
            return reply
        if reply.status < 500 and reply.status not in (408, 429):
            self.fail(self._refusal(reply))
        way_out = "Lower its concurrency, or raise its retries." if reply.status == 429 else "See its log."
        raise _RetryableError(_describe(reply), way_out, retry_after)

    def _url(self, route: str) -> str:
        if not route:
            return self._access.url
        parts = urlsplit(self._access.url)
        base = parts.path.rstrip("/")
        base = next((base.removesuffix(known) for known in _ROUTES if base.endswith(known)), base)
        return parts._replace(path=f"{base}/{route}").geturl()

    def _take_turn(self) -> None:
        """Wait for as long as the server has asked, and count the call against max_calls."""
        while time.monotonic() < self._not_before and not self._stopped.is_set():
            self._sleep(self._not_before - time.monotonic())
        if self._stopped.is_set():
            self.fail("was called after the check had ended.")
        with self._lock:
            if allowed := self.calls != self.connection.max_calls:
                self.calls += 1
        if not allowed:
            self.fail(f"has had its max_calls of {self.calls:,}, and the check needs more. Raise it, or measure less.")

    def _sleep(self, seconds: float) -> None:
        """Ends early when the calls are stopped."""
        self._stopped.wait(seconds)

    def _obey_retry_after(self, state: "RetryCallState") -> None:
        """The server is asking every call to wait, not only this one."""
        seconds = _requested_wait(state)
        if seconds is None:
            return
        if seconds > MAX_WAIT_SECONDS:
            self.fail(f"asks for a wait of {seconds:,.0f} seconds, over the limit of {MAX_WAIT_SECONDS}. Run it later.")
        with self._lock:
            self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _send(self, url: str, content: bytes) -> tuple[Reply, float | None]:
        ends_at = time.monotonic() + self.connection.timeout
        body = bytearray()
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
            document = None
            text = blank(text, self.secrets)
        return Reply(response.status_code, text, document), _retry_after(response.headers.get("Retry-After"))

    def _count(self, document: Any, route: str) -> None:
        if not isinstance(document, dict):
            return
        usage, model = document.get("usage"), document.get("model")
        with self._lock:
            if isinstance(model, str) and model and route != "embeddings" and len(self._served) < 20:
                self._served.add(recorded_name(model, getattr(self.connection, "model", None)))
            for name in ("prompt_tokens", "completion_tokens"):
                if isinstance(usage, dict) and type(tokens := usage.get(name)) is int and 0 <= tokens < 1 << 32:
                    self._tokens[name] = self._tokens.get(name, 0) + tokens

    def _refusal(self, reply: Reply) -> Message:
        if reply.status in (401, 403):
            # The body is left out: providers quote part of the key in it.
            if source := self._access.key_source:
                return f"refused the key from {source} ({reply.status}). Check the key, and what it may call."
            default = f"api-keys/{default_key_file(self._access.url).name} in your config folder"
            return f"wants a key ({reply.status}). Name one with api_key_env or api_key_file, or save it as {default}."
        if reply.status < 400:
            return f"answered with a redirect ({reply.status}), which is not followed. Give the address it leads to."
        if reply.status == 404:
            return _describe(reply) + ". Check its url, which often ends in /v1, and the model's name."
        return _describe(reply) + ". Check its settings against what it accepts."


def _requested_wait(state: "RetryCallState") -> float | None:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _RetryableError)
    return error.retry_after


def _backoff(state: "RetryCallState") -> float:
    """Exponential, with jitter. A wait that the server asked for takes its place, at the start of the next attempt."""
    import tenacity

    if _requested_wait(state) is not None:
        return 0
    return tenacity.wait_exponential(FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS)(state) * random.uniform(0.75, 1.25)


def excerpt(text: str, length: int = 200) -> str:
    """The start of a text, on one line and in quotes. Wrap it in Private unless we wrote the text."""
    line = " ".join(text.split())
    if len(line) > length:
        line = f"{line[:length]}..."
    return json.dumps(line, ensure_ascii=False)


def _describe(reply: Reply) -> Message:
    """The status of a reply, with the server's own explanation if it gives one."""
    match reply.document:
        case {"error": {"message": str(message)}} | {"error": str(message)}:
            return f"answered {reply.status}, saying " + Private(excerpt(message))
    if reply.text.strip():
        return f"answered {reply.status}, saying " + reply.quoted
    return f"answered {reply.status}"


def _blanked_message(message: Message, secrets: tuple[str, ...]) -> Message:
    if isinstance(message, Private):
        return Private(blank(reveal(message), secrets), blank(message.stand_in, secrets))
    return blank(message, secrets)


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
