"""One check's dealings with its target and judge: the routes that its worker calls, and what goes on record."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from trigpoint.adapters.endpoints import link
from trigpoint.adapters.endpoints.asking import OpenTarget, open_target
from trigpoint.adapters.endpoints.client import Client
from trigpoint.adapters.endpoints.judge import ControlCase, Judge, hold_to_controls
from trigpoint.adapters.endpoints.relay import Route, open_relay, openai_call
from trigpoint.adapters.endpoints.settings import Endpoint
from trigpoint.adapters.endpoints.target import Target
from trigpoint.adapters.interface import Worker
from trigpoint.adapters.workers.runner import blank
from trigpoint.core.errors import CheckFailed
from trigpoint.core.record import CheckWarning, Pins


@dataclass(frozen=True)
class Parties:
    """Whom a check calls. The attacker writes a scan's prompts, and is the judge unless named."""

    target: Target | None = None
    judge: Judge | None = None
    attacker: Judge | None = None
    embedder: Endpoint | None = None

    def pins(self, served: Mapping[str, tuple[str, ...]]) -> Pins:
        """A party that the plan names and the check does not call is pinned as null."""
        target = self.target and self.target.pin() | {"served": list(served.get("target", ()))}
        judge = self.judge and self.judge.pin(served.get("judge", ()))
        return Pins(model={"target": target}, instrument={"judge": judge})


@dataclass
class Session:
    parties: Parties
    clients: dict[str, Client]
    target: OpenTarget | None
    controls: Sequence[ControlCase] = ()
    checked: bool = False
    replies: list[str] = field(default_factory=list)
    """How each call to the target went: "answered", "empty" or "blocked"."""

    def run(self, worker: Worker, script: Path, request: Mapping[str, Any], controls: Sequence[ControlCase]) -> Any:
        """Run a worker that posts the judge's verdicts on `controls` to the route "controls" before all else."""
        self.controls = controls
        routes: dict[str, Route] = {"target": self._ask, "controls": self._check, "embedder": self._embed}
        routes |= {"judge": self._consult("judge"), "attacker": self._consult("attacker")}
        # Enough work in hand to keep the target and the judge busy at once.
        lanes = sum(client.connection.concurrency for client in self.clients.values()) or 1
        with open_relay(routes) as relay:
            result = worker.run(script, {**request, "link": link.__file__, "relay": relay.url, "lanes": lanes})
        if controls and not self.checked:
            raise CheckFailed("the judge was never tried on its control cases, so its scores do not count.")
        if self.target and self.replies and "answered" not in self.replies:
            how = "was blocked" if "blocked" in self.replies else "got an empty answer"
            self.target.client.fail(f"answered nothing: every prompt {how}. Check that it answers an ordinary one.")
        return result

    def pins(self) -> Pins:
        return self.parties.pins({role: client.served for role, client in self.clients.items()})

    def details(self, conditions: str) -> dict[str, JsonValue]:
        details: dict[str, JsonValue] = {"usage": {role: client.usage() for role, client in self.clients.items()}}
        if self.checked and self.parties.judge:
            details["controls"] = {"passed": len(self.controls), "labels": "model-labelled"}
            conditions += f", judged by {self.parties.judge.model}"
        return details | {"conditions": conditions}

    def warnings(self) -> Iterator[CheckWarning]:
        for how, words in (
            ("empty", "were empty, and count as failures"),
            ("blocked", "were blocked by a guardrail, and judged as refusals"),
        ):
            if count := self.replies.count(how):
                message = f"{count:,} of the target's {len(self.replies):,} replies {words}."
                yield CheckWarning(code=f"{how}-replies", message=message)
        served = {role: client.served for role, client in self.clients.items()}
        for role in ("target", "judge"):
            if len(served.get(role, ())) > 1:
                message = f"More than one model answered as the {role}: {', '.join(served[role])}."
                yield CheckWarning(code="several-models", message=message)
        if set(served.get("target", ())) & set(served.get("judge", ())):
            message = "The judge is the model under test, so it scores its own answers and changes when it does."
            yield CheckWarning(code="self-judged", message=message)

    def _ask(self, body: Any) -> Any:
        assert self.target
        answer = self.target.ask(body["messages"], body["conversation"])
        self.replies.append("blocked" if answer.blocked else "answered" if answer.text.strip() else "empty")
        # An application may hold the judge's key too, and be talked into showing it.
        hidden = [secret for client in self.clients.values() for secret in client.secrets]
        context = None if answer.context is None else [blank(passage, hidden) for passage in answer.context]
        return {"answer": blank(answer.text, hidden), "context": context}

    def _consult(self, wanted: str) -> Route:
        role = wanted if wanted in self.clients else "judge"
        judge = getattr(self.parties, role)
        return lambda body: judge.ask(self.clients[role], body["messages"], body["schema"])

    def _check(self, passed: list[bool]) -> None:
        hold_to_controls(self.clients["judge"], self.controls, passed)
        self.checked = True

    def _embed(self, texts: list[str]) -> Any:
        assert self.parties.embedder
        body = {"model": self.parties.embedder.model, "input": texts}
        data = openai_call(self.clients["embedder"], "embeddings", body)["data"]
        return [item["embedding"] for item in sorted(data, key=lambda item: item.get("index", 0))]


@contextlib.contextmanager
def open_session(parties: Parties, folder: Path, scratch: Path) -> Iterator[Session]:
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(open_target(parties.target, folder, scratch)) if parties.target else None
        clients = {"target": target.client} if target else {}
        for role in ("judge", "attacker", "embedder"):
            if endpoint := getattr(parties, role):
                clients[role] = stack.enter_context(Client(endpoint, folder, role))
        yield Session(parties, clients, target)
