"""What a run is asked to do, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from trigpoint.core.decision import Decision
from trigpoint.core.errors import InputError
from trigpoint.core.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class RunRequest:
    plan: Path
    registry: Path
    window: str | None = None
    revision: str | None = None
    as_baseline: str | None = None
    refresh: bool = False
    candidate: bool = False
    supersedes: str | None = None
    reason: str | None = None
    direct: bool = False
    jobs: int = 1
    via: Literal["command", "python", "schedule", "trigger", "watch"] = "command"
    resume: bool = False
    dask: str | None = None
    against: Path | None = None
    key: str | None = None
    out: Path | None = None

    def __post_init__(self) -> None:
        baseline = self.as_baseline is not None
        faults = {
            '--as-baseline needs a reason, such as --as-baseline "first audit".': baseline
            and not (self.as_baseline or "").strip(),
            "--refresh resolves the pins anew for a new baseline. Add --as-baseline REASON.": self.refresh
            and not baseline,
            "A run is either a candidate or the baseline. Drop --candidate or --as-baseline.": self.candidate
            and baseline,
            "--supersedes and --reason go together. Give both.": bool(self.supersedes)
            != bool((self.reason or "").strip()),
            "A candidate corrects no record. Drop --candidate or --supersedes.": self.candidate and self.supersedes,
            "--against, --key and --out go together. Give all three.": len(
                {each is None for each in (self.against, self.key, self.out)}
            )
            > 1,
            "With --against there is no registry, so no --as-baseline, --supersedes or --resume.": self.against
            and (baseline or self.supersedes or self.resume),
            "--dask runs through Prefect. Drop --direct or --dask.": self.dask and self.direct,
            "--jobs must be at least 1.": self.jobs < 1,
        }
        for message, present in faults.items():
            if present:
                raise InputError(message)


@dataclass(frozen=True)
class RunResult:
    """A finished run."""

    record: Record
    notes: tuple[str, ...] = ()

    @property
    def decision(self) -> Decision:
        return self.record.gate.decision

    @property
    def exit_code(self) -> int:
        return self.record.gate.exit_code

    def to_json(self) -> dict[str, Any]:
        """The document that `trigpoint run --json` prints."""
        return self.record.document()

    def figures(self, metrics: str | Sequence[str] = ()) -> dict[str, "Figure"]:
        """matplotlib figures by name: the changes since the baseline, and each check's. `metrics` chooses the rates."""
        from trigpoint.reports.figures.files import as_figures
        from trigpoint.reports.figures.records import own_charts

        return as_figures(own_charts(self.record, [metrics] if isinstance(metrics, str) else metrics))
