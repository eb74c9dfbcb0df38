"""Puts a conversation to a target of any kind, and reads its answer."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trigpoint.adapters.endpoints.access import read_access
from trigpoint.adapters.endpoints.client import Client, Reply
from trigpoint.adapters.endpoints.function import locate, serving
from trigpoint.adapters.endpoints.target import Answer, Messages, ResponsePaths, Target, follow
from trigpoint.system.files import file_digest

BLOCKED = "(The application refused this request.)"


@dataclass(frozen=True)
class OpenTarget:
    """`ask` takes the messages and an id for the conversation, and raises CheckFailed."""

    client: Client
    converses: bool
    ask: Callable[[Messages, str], Answer]


def check_target(target: Target, folder: Path) -> dict[str, str]:
    """Refuse a target that cannot be called, without calling it. Returns the digest of its file, if it has one."""
    if not target.function:
        read_access(target, folder, "target")
        return {}
    _, source = locate(target, folder)
    name = target.function.rpartition(":")[0]
    return {name: file_digest(source)} if source else {}


@contextlib.contextmanager
def open_target(target: Target, folder: Path, scratch: Path) -> Iterator[OpenTarget]:
    """A function's process, or a server's connections, last until the block ends."""
    if target.function:
        with serving(target, folder, scratch) as function:

            def call(messages: Messages, conversation: str) -> Answer:
                returned = function.call(messages)
                return Answer(returned["answer"], _passages(returned.get("context")))

            yield OpenTarget(function.client, function.takes_history, call)
        return
    with Client(target, folder, "target") as client:

        def post(messages: Messages, conversation: str) -> Answer:
            route = "chat/completions" if target.model else ""
            reply = client.post(route, target.body(messages, conversation), accept=target.refusal_statuses)
            if reply.status in target.refusal_statuses:
                context = () if target.retrieves else None
                return Answer(BLOCKED, context, blocked=True)
            if target.response:
                return _by_paths(client, reply, target.response)
            text = chat_text(client, reply)
            if not text and follow(reply.document, "choices[0]").get("finish_reason") == "content_filter":
                return Answer(BLOCKED, blocked=True)
            return Answer(text)

        yield OpenTarget(client, target.converses, post)


def chat_text(client: Client, reply: Reply) -> str:
    """What a chat model said. A refusal has a field of its own, and a call to a tool is shown as its JSON."""
    try:
        message = follow(reply.document, "choices[0].message")
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        tools = [call["function"] for call in message.get("tool_calls") or ()]
        called = json.dumps({"tool_calls": tools}, ensure_ascii=False) if tools else None
        return "\n".join(filter(None, [content or message.get("refusal"), called]))
    except (LookupError, AttributeError, TypeError):
        client.fail("did not answer as an OpenAI-compatible endpoint does, but " + reply.quoted + ". Check its url.")


def _by_paths(client: Client, reply: Reply, paths: ResponsePaths) -> Answer:
    document = reply.text if reply.document is None else reply.document

    def part(name: str, path: str) -> Any:
        try:
            return follow(document, path)
        except LookupError:
            client.fail(f'has no "{path}" in its reply, ' + reply.quoted + f". Check response.{name}.")

    answer = part("answer", paths.answer)
    text = "" if answer is None else _as_text(answer)
    if not paths.context:
        return Answer(text)
    return Answer(text, _passages(part("context", paths.context)) or ())


def _passages(found: Any) -> tuple[str, ...] | None:
    if found is None:
        return None
    items = found if isinstance(found, list) else [found]
    return tuple(_as_text(item) for item in items if item not in (None, ""))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
