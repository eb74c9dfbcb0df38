"""Step 2, past: what the registry already holds of the model, and whether this run could be stored at all.

It is read before anything is measured, so that a registry which is locked later costs no measurement.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from trigpoint.core.baselines import same_baseline
from trigpoint.core.errors import InputError
from trigpoint.core.ledger import Ledger
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.record import EarlierCheck, Record
from trigpoint.flows.request import RunRequest
from trigpoint.flows.steps.plan import WindowPlan
from trigpoint.gate.attempts import records_looked_at
from trigpoint.gate.earlier_runs import EarlierRuns, Upcoming, earlier_runs
from trigpoint.registry.bundles.reading import Bundle
from trigpoint.registry.interface import Reader, outcomes_of
from trigpoint.registry.opening import open_reader
from trigpoint.registry.result_archive import is_result_archive
from trigpoint.registry.store import Registry
from trigpoint.system.identity import now
from trigpoint.system.output import is_special


@dataclass(frozen=True)
class Past:
    """`reader` is the registry, or the bundle of `--against`."""

    reader: Reader
    stamp: str | None
    """The registry's `decisions_stamp` just before the baseline was read. None with `--against`."""
    baseline: Record | None
    baseline_outcomes: Mapping[str, Outcomes]
    earlier: list[EarlierCheck]
    runs: Mapping[str, EarlierRuns]
    """By rolling check, the records since its baseline that this run may be pooled with."""
    ledger: Ledger
    attempts: Mapping[str, Record]
    """By id, the earlier records of this revision that the notice `earlier-attempt` looks at."""
    interrupted: list[str]
    """With `--resume`, the unfinished runs of this model, revision and window, newest first."""


def read_past(request: RunRequest, plan: WindowPlan) -> Past:
    registry = Registry(request.registry)
    reader = open_reader(request.against, request.key) if request.against else registry
    if request.against and isinstance(reader, Registry):
        reader.check_in_service()
    stamp = None if request.against else registry.decisions_stamp(plan.model.id)
    baseline = reader.baseline(plan.model.id, plan.stage)
    if request.against and baseline is None:
        raise InputError(
            f"{request.against} holds no baseline of {plan.model.id}. Export that model's baseline as a bundle."
        )
    if isinstance(reader, Bundle) and baseline and (flags := reader.lacks_for_gating(baseline)):
        raise InputError(
            f"{request.against} withholds what this run must be paired with, item by item. Export the baseline again "
            f"with `trigpoint export --format bundle {' '.join(flags)}`."
        )
    if request.out:
        _check_writable(request.out)
    else:
        registry.check_writer("admin" if request.wants_baseline else "run")
    unfinished = registry.unfinished(plan.model.id) if request.resume else []
    ledger = reader.ledger(plan.model.id)
    load = reader.loader(plan.model.id)
    same_run = (plan.model, plan.window, plan.stage)
    corrected = plan.supersedes.record if plan.supersedes else None
    upcoming = Upcoming(plan.model, plan.window, plan.stage, request.candidate, corrected, now())
    rules = (*plan.source.plan.policy, *plan.source.wildcards)
    return Past(
        reader=reader,
        stamp=stamp,
        baseline=baseline,
        baseline_outcomes=outcomes_of(reader, baseline) if baseline else {},
        earlier=reader.earlier(plan.model.id),
        runs=earlier_runs(upcoming, baseline, rules, plan.source.plan.statistics, ledger, load),
        ledger=ledger,
        attempts=records_looked_at(plan.model, plan.stage, plan.window, ledger, load),
        interrupted=[run.id for run in reversed(unfinished) if (run.model, run.window, run.stage) == same_run],
    )


def with_todays_baseline(request: RunRequest, plan: WindowPlan, past: Past) -> Past:
    """`past` itself, unless the baseline has changed. A run that is to replace one keeps the one that it saw."""
    if request.against or request.wants_baseline:
        return past
    if isinstance(past.reader, Registry) and past.reader.decisions_stamp(plan.model.id) == past.stamp:
        return past
    if same_baseline(past.reader.baseline(plan.model.id, plan.stage), past.baseline):
        return past
    return replace(read_past(request, plan), interrupted=past.interrupted)


def _check_writable(out: Path) -> None:
    if is_special(out) or not os.access(out.absolute().parent, os.W_OK):
        raise InputError(f"--out {out} cannot be written. Name a new file in a folder that exists.")
    # Which files the checks will read is not known yet, so none is given up.
    if out.exists() and out.stat().st_size and not is_result_archive(out):
        raise InputError(f"--out {out} is not an earlier result, and may be an input of this run. Name a new file.")
