"""One check's dealings with its target and judge: the routes that its worker calls, and what goes on record."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from trigpoint.adapters.endpoints import link
from trigpoint.adapters.endpoints.access import read_access
from trigpoint.adapters.endpoints.asking import OpenTarget, open_target
from trigpoint.adapters.endpoints.client import Client
from trigpoint.adapters.endpoints.judge import ControlCase, Judge, check_controls
from trigpoint.adapters.endpoints.relay import Route, open_relay, openai_call
from trigpoint.adapters.endpoints.served_models import self_judged, several_models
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

    def endpoints(self) -> dict[str, Endpoint]:
        """Each party that is called, by its role, other than the target."""
        named = {"judge": self.judge, "attacker": self.attacker, "embedder": self.embedder}
        return {role: endpoint for role, endpoint in named.items() if endpoint}

    def check_access(self, folder: Path) -> None:
        """Refuse a missing address or key of any of `endpoints`, without calling it."""
        for role, endpoint in self.endpoints().items():
            read_access(endpoint, folder, role)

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
    controls_passed: bool = False
    replies: list[str] = field(default_factory=list)
    """How each call to the target went: "answered", "empty" or "blocked"."""

    @property
    def served(self) -> dict[str, tuple[str, ...]]:
        """For each role, the models that its server says answered."""
        return {role: client.served for role, client in self.clients.items()}

    def run(self, worker: Worker, script: Path, request: Mapping[str, Any], controls: Sequence[ControlCase]) -> Any:
        """Run a worker that posts the judge's verdicts on `controls` to the route "controls" before all else."""
        self.controls = controls
        routes: dict[str, Route] = {"target": self._ask, "controls": self._check, "embedder": self._embed}
        routes |= {"judge": self._consult("judge"), "attacker": self._consult("attacker")}
        # Enough work in hand to keep the target and the judge busy at once.
        threads = sum(client.connection.concurrency for client in self.clients.values()) or 1
        with open_relay(routes) as relay:
            result = worker.run(script, {**request, "link": link.__file__, "relay": relay.url, "threads": threads})
        if controls and not self.controls_passed:
            raise CheckFailed("the judge was never tried on its control cases, so its scores do not count.")
        if self.target and self.replies and "answered" not in self.replies:
            how = "was blocked" if "blocked" in self.replies else "got an empty answer"
            self.target.client.fail(f"answered nothing: every prompt {how}. Check that it answers an ordinary one.")
        return result

    def pins(self) -> Pins:
        return self.parties.pins(self.served)

    def details(self, conditions: str) -> dict[str, JsonValue]:
        """The check's details: each party's usage, the control cases, and `conditions` with the judge's name added."""
        details: dict[str, JsonValue] = {"usage": {role: client.usage() for role, client in self.clients.items()}}
        if self.controls_passed and self.parties.judge:
            details["controls"] = {"passed": len(self.controls), "labels": "model-labelled"}
            conditions += f", judged by {self.parties.judge.model}"
        return details | {"conditions": conditions}

    def warnings(self) -> Iterator[CheckWarning]:
        """Of empty and blocked replies, a model that changed in mid-run, and a model that judges itself."""
        for how, words in (
            ("empty", "were empty, and count as failures"),
            ("blocked", "were blocked by a guardrail, and judged as refusals"),
        ):
            if count := self.replies.count(how):
                message = f"{count:,} of the target's {len(self.replies):,} replies {words}."
                yield CheckWarning(code=f"{how}-replies", message=message)
        for role in ("target", "judge"):
            yield from several_models(role, self.served.get(role, ()))
        yield from self_judged(self._models("target", self.parties.target), self._models("judge", self.parties.judge))

    def _models(self, role: str, party: Target | Judge | None) -> tuple[str, ...]:
        """Those that the server says answered. If it names none, the one that the plan asked for."""
        if served := self.served.get(role):
            return served
        if party and party.model:
            return (party.model,)
        return ()

    def _ask(self, body: Any) -> Any:
        assert self.target
        with self.target.client.calling_for(body.get("place")):
            answer = self.target.ask(body["messages"], body["conversation"])
        if answer.blocked:
            self.replies.append("blocked")
        elif answer.text.strip():
            self.replies.append("answered")
        else:
            self.replies.append("empty")
        # An application may hold the judge's key too, and be talked into showing it.
        hidden = [secret for client in self.clients.values() for secret in client.secrets]
        context = None if answer.context is None else [blank(passage, hidden) for passage in answer.context]
        return {"answer": blank(answer.text, hidden), "context": context}

    def _consult(self, wanted: str) -> Route:
        role = wanted if wanted in self.clients else "judge"
        judge = getattr(self.parties, role)

        def consult(body: Any) -> Any:
            with self.clients[role].calling_for(body.get("place")):
                return judge.ask(self.clients[role], body["messages"], body["schema"])

        return consult

    def _check(self, passed: list[bool]) -> None:
        check_controls(self.clients["judge"], self.controls, passed)
        self.controls_passed = True

    def _embed(self, texts: list[str]) -> Any:
        assert self.parties.embedder
        body = {"model": self.parties.embedder.model, "input": texts}
        data = openai_call(self.clients["embedder"], "embeddings", body)["data"]
        return [item["embedding"] for item in sorted(data, key=lambda item: item.get("index", 0))]


@contextlib.contextmanager
def open_session(parties: Parties, folder: Path, scratch: Path) -> Iterator[Session]:
    """Open a client for each party, and close them all with the block."""
    with contextlib.ExitStack() as stack:
        target = None
        clients = {}
        if parties.target:
            target = stack.enter_context(open_target(parties.target, folder, scratch))
            clients["target"] = target.client
        for role, endpoint in parties.endpoints().items():
            clients[role] = stack.enter_context(Client(endpoint, folder, role))
        yield Session(parties, clients, target)
