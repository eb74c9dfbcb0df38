"""All that is checked before a run is logged. A fault found here exits 2 and leaves no record."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trigpoint.adapters.interface import Attachment, Context
from trigpoint.core.errors import InputError, suggest
from trigpoint.core.record import CheckRecord, EvidenceRef, Record
from trigpoint.evidence.packs import declarations, resolve_claim
from trigpoint.flows.checks import Job, pin_check
from trigpoint.flows.prepare_commands import Made
from trigpoint.plans.reader import PlanFile
from trigpoint.registry.interface import Reader


@dataclass(frozen=True)
class Claims:
    refs: tuple[EvidenceRef, ...] = ()
    packs: dict[str, Attachment] = field(default_factory=dict)


def resolve_claims(source: PlanFile) -> Claims:
    plan, refs, packs = source.plan, [], {}
    for position, claim in enumerate(plan.evidence):
        try:
            ref, own = resolve_claim(claim, source.folder)
        except InputError as error:
            raise source.document.error(("evidence", position), str(error)) from None
        refs.append(ref)
        if own is not None:
            packs[f"pack:{ref.standard}"] = Attachment(own, "text/plain")
    if plan.declare:
        known = declarations(plan.evidence, source.folder)
        for name in plan.declare:
            if name not in known:
                message = f'no standard asks for a declaration "{name}". {suggest(name, known)}'
                raise source.document.error(("declare", name), message)
    return Claims(tuple(refs), packs)


def pin_checks(
    source: PlanFile, reader: Reader, baseline: Record | None, made: Mapping[str, Made], *, as_baseline: bool = False
) -> list[Job]:
    """`baseline` is the record whose locks and frozen pins are reused."""
    jobs = []
    for name, settings in source.plan.checks.items():
        check = baseline.checks.get(name) if baseline else None
        check = check if check and check.tool == settings.tool else None
        rules = tuple(rule for rule in source.plan.policy if rule.check == name)
        context = Context(name, source.folder, check, reusable_artifacts(reader, check), rules, as_baseline)
        with source.blaming("checks", name):
            jobs.append(pin_check(settings, context, *made.get(name, Made())))
    return jobs


def reusable_artifacts(reader: Reader, check: CheckRecord | None) -> dict[str, bytes]:
    wanted = {name: artifact for name, artifact in (check.artifacts if check else {}).items() if name != "outcomes"}
    return {name: content for name, artifact in wanted.items() if (content := reader.artifact(artifact)) is not None}
