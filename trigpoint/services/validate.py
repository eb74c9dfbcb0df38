"""Checks a plan and its files as a run would, without measuring or storing anything."""

from dataclasses import dataclass
from pathlib import Path

from trigpoint.adapters.catalog import adapter_for
from trigpoint.core.measurement import Measurement
from trigpoint.core.plan import Plan
from trigpoint.core.wording import listed
from trigpoint.flows.notify import unset_recipients
from trigpoint.flows.prepare_commands import MadeData, awaiting_data, prepare_commands
from trigpoint.flows.steps.pins import pin_checks
from trigpoint.flows.steps.plan import period_of, resolve_claims, window_label
from trigpoint.gate.power import RulePower, paired_checks, power_of_rules
from trigpoint.plans.reader import read_plan
from trigpoint.registry.store import Registry


@dataclass(frozen=True)
class Validation:
    """A plan that can run, what its user should know, and what each rule can detect."""

    plan: Plan
    notes: list[str]
    planning: list[RulePower]


def validate_plan(path: Path, registry: Path, window: str | None, revision: str | None) -> Validation:
    label = window_label(window)
    source = read_plan(path, window=label, revision=revision)
    resolve_claims(source)
    reader = Registry(registry)
    commands = prepare_commands(source, label, period_of(source.plan.schedule, window))
    made = {name: MadeData(failure="not made yet") for name in awaiting_data(source, commands)}
    baseline = reader.baseline(source.plan.model.id)
    jobs = [job for job in pin_checks(source, reader, baseline, made) if not job.failure]
    figures: list[Measurement] = []
    paired: set[str] = set()
    for job in jobs:
        preview = adapter_for(job.settings.tool).preview(job.settings, job.prepared.payload, job.context)
        if preview is None and baseline and job.name in baseline.checks:
            figures += [each for each in baseline.measurements if each.check == job.name]
            if job.name in paired_checks(baseline):
                paired.add(job.name)
        elif preview is not None:
            figures += preview.measurements
            if preview.outcomes and not job.settings.rolling:
                paired.add(job.name)
    planning = power_of_rules(source.plan.policy, source.plan.statistics, figures, paired=paired)
    notes = [f"{name}: its data is not made yet, so it was not checked. A run prepares it." for name in made]
    if unknown := sorted({rule.check for rule in source.plan.policy} - {each.check for each in planning} - set(made)):
        notes.append(f"What the rules on {listed(unknown)} can detect is known once there is a baseline.")
    notes += unset_recipients(source.plan.notify)
    return Validation(source.plan, notes, planning)
