"""Checks a plan and its files as a run would, without measuring or storing anything."""

from dataclasses import dataclass
from pathlib import Path

from trigpoint.adapters.catalog import adapter_for
from trigpoint.core.measurement import Measurement
from trigpoint.core.plan import Plan
from trigpoint.flows.checks import Job
from trigpoint.flows.inputs import pin_checks, resolve_claims
from trigpoint.identity import now
from trigpoint.plans.reader import read_plan
from trigpoint.registry.store import Registry


@dataclass(frozen=True)
class Validation:
    plan: Plan
    jobs: list[Job]
    preview: tuple[Measurement, ...]


def validate_plan(path: Path, registry: Path, window: str | None, revision: str | None) -> Validation:
    source = read_plan(path, window=now()[:10] if window is None else window, revision=revision)
    resolve_claims(source)
    reader = Registry(registry)
    jobs = pin_checks(source, reader, reader.baseline(source.plan.model.id))
    previews = [adapter_for(job.settings.tool).preview(job.settings, job.prepared.payload, job.context) for job in jobs]
    return Validation(source.plan, jobs, tuple(measurement for preview in previews for measurement in preview))
