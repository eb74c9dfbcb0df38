"""`gate`, `deploy` and `retire`. Each asks the one answer and logs its event under the same lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trigpoint.adapters.predictors.digests import entry_name, model_digest
from trigpoint.core.decision import Gate, strongest
from trigpoint.core.errors import InputError, suggest
from trigpoint.core.ledger import Deployment, Ledger, LoggedRun
from trigpoint.core.moments import moment_of
from trigpoint.core.record import Record
from trigpoint.gate.model_files import Digests, Shipment
from trigpoint.gate.release import Loader, answer, gate_of, never_adopted, why_overtaken
from trigpoint.registry.log.bodies import DeploymentBody, GateBody, RetirementBody
from trigpoint.registry.racing import retried
from trigpoint.registry.reading import chosen_model, corrections_in, ledger_in, loaded, locate, record_event
from trigpoint.registry.signed_log import Log
from trigpoint.registry.store import Registry, stated
from trigpoint.system.identity import now, written
from trigpoint.views.decision import Gated


@dataclass(frozen=True)
class Deployed:
    """`deployment` is None if the revision was refused."""

    gated: Gated
    deployment: Deployment | None
    in_service: Deployment | None
    """What is in effect now, which is another deployment if this one was dated before it."""


@retried
def gate_again(
    registry: Registry, reference: str | None, model: str | None, revision: str | None = None, files: Sequence[str] = ()
) -> Gated:
    """Decide on a record, a revision or else the newest revision, and log the outcome. A review key logs nothing."""
    if reference is not None and revision is not None:
        raise InputError("A record and --revision exclude each other. Give one.")
    if reference is not None and files:
        raise InputError("--file asks about a revision, and not about one record. Name it with --revision.")
    shipping = _digests(files)
    registry.check_signer()
    with registry.writing(None) as (log, key):
        if reference is None:
            gated = _gate_revision(log, _model(log, model), revision, shipping)
        else:
            gated = _gate_record(log, reference, model)
        if gated.record and log.may(key, "run"):
            about = record_event(log.events(gated.answer.model), gated.record.id)
            applied = gated.gate.approvals
            with log.appending(key) as appender:
                body = GateBody(
                    digest=about.record_digest, decision=gated.gate.decision, approvals=applied, files=shipping
                )
                appender.add(gated.answer.model, body, gated.record.id)
    return gated


@retried
def deploy_revision(
    registry: Registry,
    revision: str,
    model: str | None,
    *,
    at: str | None,
    override: str | None,
    files: Sequence[str] = (),
) -> Deployed:
    """Log that a revision is in service, if it may ship today or an admin overrides that."""
    reason = None if override is None else stated(override)
    since, shipping = _effective_time(at), _digests(files)
    registry.check_signer()
    with registry.writing("run" if reason is None else "admin") as (log, key):
        model = _model(log, model)
        gated = _gate_revision(log, model, revision, shipping)
        found = gated.answer
        if not found.may_ship and reason is None:
            return Deployed(gated, None, None)
        body = DeploymentBody(
            revision=revision,
            at=since,
            decision=found.decision,
            approvals=found.approvals,
            override=None if found.may_ship else reason,
            files=found.files if set(shipping.values()) <= set(found.files.values()) else shipping,
        )
        with log.appending(key) as appender:
            appender.add(model, body, found.record)
        ledger = ledger_in(log, model)
    return Deployed(gated, ledger.deployments[-1], ledger.service_at(now()))


@retried
def retire_model(registry: Registry, model: str | None, *, reason: str, at: str | None) -> Deployment:
    """Log that a model is out of service, so that no window of it is due."""
    body = RetirementBody(at=_effective_time(at), reason=stated(reason))
    registry.check_signer()
    with registry.writing("admin") as (log, key):
        model = _model(log, model)
        if retired := ledger_in(log, model).retirement_at(body.at):
            raise InputError(f'"{model}" has been retired since {retired.at}. `trigpoint deploy` puts it back.')
        with log.appending(key) as appender:
            appender.add(model, body)
        return ledger_in(log, model).deployments[-1]


def _digests(files: Sequence[str]) -> dict[str, str]:
    if not all(name.strip() for name in files):
        raise InputError("--file is empty, as when a variable is not set. Name the file that is to ship.")
    return {entry_name(name, Path()): model_digest(Path(name), name) for name in files}


def _digest_at(name: str) -> str | None:
    return model_digest(Path(name), name) if Path(name).exists() else None


def _effective_time(given: str | None) -> str:
    if given is None:
        return now()
    moment = written(moment_of("--at", given))
    if moment > now():
        raise InputError(
            f'--at "{given}" has not come yet; it is now {now()}. The answer may change by then, so log it afterwards.'
        )
    return moment


def _model(log: Log, model: str | None) -> str:
    """One whose only run never finished is known too."""
    known = log.models()
    begun = [name for name in log.state.heads if name is not None]
    if model is not None and model not in begun:
        raise InputError(f'{log.folder} has no record of a model "{model}". {suggest(model, begun)}')
    return model or chosen_model(known or begun, log.folder, None)


def _loader(log: Log, model: str) -> Loader:
    events = log.events(model)
    return cache(lambda record: loaded(log, record_event(events, record)))


def _gate_revision(log: Log, model: str, revision: str | None, shipping: Digests) -> Gated:
    if revision is not None and not revision.strip():
        raise InputError("The revision is empty, as when a variable is not set. Name the revision.")
    ledger, load = ledger_in(log, model), _loader(log, model)
    found = answer(ledger, revision, now(), load, Shipment(shipping, cache(_digest_at)))
    if found.record is None:
        return Gated(found, None, Gate(decision=found.decision))
    record = load(found.record)
    gate = gate_of(ledger, record, now()).model_copy(update={"decision": found.decision})
    return Gated(found, record, gate, _later_run(ledger, record) if revision is None else None)


def _gate_record(log: Log, reference: str, model: str | None) -> Gated:
    record = loaded(log, locate(log, log.folder, reference, model))
    if correction := corrections_in(log.events(record.model.id)).get(record.id):
        raise InputError(
            f"Record {record.id[:12]} has been superseded, so it can no longer release anything. "
            f"Gate its correction: `trigpoint gate {correction[:12]}`."
        )
    ledger = ledger_in(log, record.model.id)
    run = next(run for run in ledger.runs if run.id == record.id)
    if record.as_baseline and not record.gate.failed and not run.adopted:
        raise InputError(never_adopted(record))
    if run.can_clear and (why := why_overtaken(run, record)):
        raise InputError(why)
    found = answer(ledger, record.model.revision, now(), _loader(log, ledger.model))
    gate = gate_of(ledger, record, now())
    if not run.can_clear and not found.may_ship:  # naming such a record must not be a way to make it clear one
        gate = gate.model_copy(update={"decision": strongest([gate.decision, found.decision])})
    return Gated(found, record, gate, _later_run(ledger, record))


def _later_run(ledger: Ledger, record: Record) -> LoggedRun | None:
    place = [run.id for run in ledger.runs].index(record.id)
    return next((run for run in reversed(ledger.runs[place + 1 :]) if not run.candidate), None)
