"""What `verify` found, the answer first."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from trigpoint.core.wording import plural
from trigpoint.registry.verify.examination import Examined
from trigpoint.reports.console import plain

_LISTED = 10


def render_verification(found: Examined) -> list[RenderableType]:
    if not found.ok:
        return [Text.assemble(plain("NOT VERIFIED", "bold red"), plain(f": {found.problem}"))]
    counts = (
        f"{plural(found.events, 'event')}, {plural(found.records, 'record')}, {plural(found.artifacts, 'artifact')}"
    )
    deep = ", with schemas and canonical form" if found.deep else ""
    answer = (
        plain("VERIFIED", "bold green") if found.signer_known else plain("consistent, signer unknown", "bold yellow")
    )
    lines: list[RenderableType] = [Text.assemble(answer, plain(f": {counts}{deep}."))]
    if found.bundle:
        lines.append(plain(f"The bundle is about record {found.bundle}. {_scope(found)}"))
    if found.key_given:
        lines.append(plain(f"The signatures lead to the key that you gave, {found.key}."))
    elif found.signer_known:
        lines.append(plain(f"The signatures lead to a key that this machine knows, {found.key}."))
    else:
        whose = "bundle" if found.bundle else "registry"
        lines.append(plain(f"Only the {whose}'s own copy of the public key was used: {found.key}.", "yellow"))
        lines.append(
            plain("Give --key to rule out a log that was signed anew with another key. It is then remembered.")
        )
    if found.extends:
        lines.append(plain(f"The log extends your checkpoint of {found.extends.time} ({found.extends.size:,} events)."))
    else:
        lines.append(plain("Give --checkpoint, with one kept earlier, to rule out a cut-off or rewritten history."))
    runs = [
        f"{run.id[:12]}  {run.model.id}@{run.window}, revision {run.model.revision}, "
        f"started {run.started_at} by {run.trigger.actor}"
        for run in found.unfinished
    ]
    files = [f"{file.sha256[:12]}  of {file.model}, {file.reason}" for file in found.withheld]
    lines += _listing(f"{plural(len(runs), 'run')} started and did not finish:", runs)
    lines += _listing(f"{plural(len(files), 'artifact')} withheld:", files)
    return lines + _listing("Note:", found.notes)


def _scope(found: Examined) -> str:
    if found.whole_history:
        return "It holds the model's whole history: no event is missing."
    return "It holds all of the model's decisions but not its other runs; for those, ask for one made with --history."


def _listing(title: str, items: Sequence[str]) -> list[RenderableType]:
    if not items:
        return []
    lines: list[RenderableType] = [plain(title, "bold"), *(plain(f"  {item}") for item in items[-_LISTED:])]
    if len(items) > _LISTED:
        lines.append(plain(f"  and {len(items) - _LISTED:,} before these; --json lists all"))
    return lines
