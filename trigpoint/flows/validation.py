"""Checks a plan and its files as a run would, without measuring or storing anything."""

from dataclasses import dataclass
from pathlib import Path

from trigpoint.adapters.catalog import adapter_for
from trigpoint.core.measurement import Measurement
from trigpoint.core.plan import Plan
from trigpoint.flows.inputs import pin_checks, resolve_claims
from trigpoint.flows.notify import unset_recipients
from trigpoint.flows.preparation import Made, awaiting_data, period_of, prepare_commands
from trigpoint.identity import now
from trigpoint.plans.reader import read_plan
from trigpoint.registry.store import Registry


@dataclass(frozen=True)
class Validation:
    plan: Plan
    notes: list[str]
    preview: tuple[Measurement, ...]


def validate_plan(path: Path, registry: Path, window: str | None, revision: str | None) -> Validation:
    label = now()[:10] if window is None else window
    source = read_plan(path, window=label, revision=revision)
    resolve_claims(source)
    reader = Registry(registry)
    commands = prepare_commands(source, label, period_of(source.plan.schedule, window))
    made = {name: Made(failure="not made yet") for name in awaiting_data(source, commands)}
    jobs = pin_checks(source, reader, reader.baseline(source.plan.model.id), made)
    previews = [
        adapter_for(job.settings.tool).preview(job.settings, job.prepared.payload, job.context)
        for job in jobs
        if not job.failure
    ]
    notes = [f"{name}: its data is not made yet, so it was not checked. A run prepares it." for name in made]
    notes += unset_recipients(source.plan.notify)
    return Validation(source.plan, notes, tuple(measurement for preview in previews for measurement in preview))
