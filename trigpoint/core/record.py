"""The record: all that one run of a plan measured, with the pins that make the numbers mean something."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, JsonValue

from trigpoint.core.common_rows import CommonRows
from trigpoint.core.comparison import Diff
from trigpoint.core.coverage import Coverage
from trigpoint.core.decision import Gate
from trigpoint.core.inheritance import Inherited
from trigpoint.core.long_arrays import lazy_json
from trigpoint.core.measurement import Measurement
from trigpoint.core.method import Method
from trigpoint.core.policy import ApprovalRules, Rule, Stage, Statistics
from trigpoint.core.schedule import Period, Schedule
from trigpoint.core.shape import Shape
from trigpoint.core.sketch import Sketch

PinScope = Literal["metric", "attribute", "reference", "qualifier", "column", "columns", "growing"]
"""What a pin is about. The first four have an entry for each metric, attribute or key of `of`, which touches only the
figures that have it; for reference, only those against a reference group. The rest touch every figure, and
`renamed` applies to them. They name one column, or have an entry for each, or for growing have lists to which a later
record may add."""


class Model(Shape):
    """The model that was measured."""

    id: str
    """The name under which its history is kept."""
    revision: str
    """The release that was measured."""


class Artifact(Shape):
    """A content-addressed file in the registry."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    """The digest of its bytes."""
    size: int
    """Its length in bytes."""
    media_type: str = "application/octet-stream"
    """What it holds."""
    transcript: bool = False
    """Whether it holds prompts, replies or images, which a bundle takes only on request."""


class Fingerprint(Shape):
    """Identifies the items that were measured, whatever their order or file format."""

    method: str
    """Named and versioned; digests of different methods say nothing about each other."""
    digest: str
    """SHA-256, in hexadecimal."""


class Pins(Shape):
    """What a check's numbers depend on, by role. Data and instrument decide whether two checks compare."""

    model: dict[str, JsonValue] = Field(default_factory=dict)
    """What was measured: weights, endpoints, thresholds."""
    data: dict[str, JsonValue] = Field(default_factory=dict)
    """What it was measured on, apart from the fingerprint. These must hold even when the rows roll."""
    instrument: dict[str, JsonValue] = Field(default_factory=dict)
    """What it was measured with: judge, attack, prompts, batch size."""
    method: Method = Field(default_factory=Method)
    """How Trigpoint made figures of it. Only the metrics that a correction moved stop being comparable."""

    def by_role(self) -> dict[str, dict[str, JsonValue]]:
        return {"model": self.model, "data": self.data, "instrument": self.instrument}


class CheckWarning(Shape):
    """Something that a reader of a check's numbers should know."""

    code: str
    """A stable name."""
    message: str
    """The warning in words."""
    undermines: bool = False
    """Whether the figures may not mean what a rule takes them to. The gate then opens a review, under this code."""


class CheckRecord(Shape):
    """One tool run on one dataset with one set of settings."""

    tool: str
    """The adapter's name."""
    version: str
    """The tool's version, from its lock."""
    lock: str
    """The lock's name; its text is the artifact `lock`."""
    python: str | None = None
    """The version of Python that ran the tool."""
    status: Literal["ok", "failed"]
    """A failed check has no measurements, and satisfies no rule or control."""
    error: str | None = None
    """Why it failed."""
    warnings: tuple[CheckWarning, ...] = ()
    """What a reader of its numbers should know."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The settings that the plan gave, with a digest in place of each prompt."""
    rationale: str | None = None
    """Why these metrics were chosen."""
    stage: Stage | None = None
    """The stage that it is for; null for both."""
    was: str | None = None
    """The name that the plan says it had before."""
    renamed: dict[str, str] = Field(default_factory=dict)
    """The names that the plan says its columns had before, each with the name that it has now."""
    rolling: bool = False
    """Whether each window is expected to bring new items."""
    panel: bool = False
    """Whether the same people are expected to return in each window."""
    windows: int | None = Field(default=None, ge=1)
    """For a rolling check whose plan leaves `statistics.windows` out, the windows in a year, which stand in for it."""
    live: bool = False
    """Whether the model itself was asked or run for this record, so that its outputs cannot be a stale file."""
    grows: bool = False
    """Whether items may be added between windows: it stays comparable while every older key is still there."""
    pins: Pins = Field(default_factory=Pins)
    """What the numbers depend on."""
    scopes: dict[str, PinScope] = Field(default_factory=dict)
    """The pins whose change does not, or not always, make the whole check incomparable."""
    fingerprint: Fingerprint | None = None
    """Identifies the items."""
    common: CommonRows | None = None
    """For a fixed table that is not its baseline's, what the two have in common."""
    sketch: Sketch | None = None
    """Tells how far the items overlap with another window's."""
    coverage: Coverage | None = None
    """Which items reached the figures, and which did not. Null where the tool, or its release, kept no account."""
    outputs: str | None = None
    """A digest of the model's outputs on those items."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each input file, by its path in the plan."""
    model_files: dict[str, str] = Field(default_factory=dict)
    """Those of `files` that are the model which it ran: the predictor's own, and the modules that it imported."""
    frozen: dict[str, JsonValue] = Field(default_factory=dict)
    """What later windows reuse once this record is the baseline: reference groups, bin edges, dataset revisions."""
    provides: tuple[str, ...] = ()
    """The kinds of evidence that it gives, in the words of the standards packs."""
    details: dict[str, JsonValue] = Field(default_factory=dict)
    """What else the tool reports: row counts, score histograms, calls and tokens."""
    artifacts: dict[str, Artifact] = Field(default_factory=dict)
    """Its files by name: `lock`, `outcomes` where items can be paired, and the tool's own."""
    prepared_by: tuple[str, ...] = ()
    """The command that made its data."""
    resumed_from: str | None = None
    """The id of the interrupted run whose result was reused."""
    seconds: float | None = None
    """How long it took to measure."""

    @property
    def lock_digest(self) -> str | None:
        """The SHA-256 of the lock that the tool ran under."""
        lock = self.artifacts.get("lock")
        return lock.sha256 if lock else None

    @property
    def fingerprint_label(self) -> str | None:
        """The fingerprint as one string, "method:digest"."""
        return f"{self.fingerprint.method}:{self.fingerprint.digest}" if self.fingerprint else None

    @property
    def conditions(self) -> str | None:
        """What its figures must be read with, in the adapter's words: a threat model, say, or a judge."""
        words = self.details.get("conditions")
        return words if isinstance(words, str) else None


class EvidenceRef(Shape):
    """A standard that the plan names."""

    standard: str
    """The pack's id."""
    edition: str
    """The standard's edition."""
    level: int | None = None
    """The level aimed at."""
    digest: str
    """The SHA-256 of the pack."""


class Trigger(Shape):
    """Who or what started a run."""

    actor: str
    """The person or account."""
    via: Literal["command", "python", "schedule", "trigger", "watch"] = "command"
    """How it was started."""
    engine: Literal["direct", "prefect"] = "direct"
    """What ran the steps."""
    flow_run: str | None = None
    """Prefect's id of the flow run."""


class Supersedes(Shape):
    """The record that this one corrects."""

    record: str
    """Its id."""
    reason: str
    """Why it is corrected."""


class RunStart(Shape):
    """What is logged before anything is measured, so that an abandoned run leaves a trace."""

    id: str = Field(pattern="^[0-9a-f]{32}$")
    """The id of the run, and of its record."""
    model: Model
    """The model and its revision."""
    window: str
    """The run's label."""
    started_at: str
    """When it began, in UTC, as RFC 3339."""
    trigger: Trigger
    """Who or what started it."""
    candidate: bool = False
    """A candidate is gated and logged, but is never the latest."""
    stage: Stage | None = None
    """The stage whose checks were run; null for all of them."""


class Record(RunStart):
    """All that one run of a plan measured."""

    format: Literal[1, 2] = 2
    """The version of this format."""
    trigpoint: str
    """The version of Trigpoint that wrote it."""
    created_at: str
    """When it was finished, in UTC, as RFC 3339."""
    period: Period | None = None
    """The dates that its data cover."""
    supersedes: Supersedes | None = None
    """The record that it corrects."""
    as_baseline: bool = False
    """Whether it was run to become the baseline, and so judged by its own plan alone."""
    refreshed: bool = False
    """Whether its locks and pins were resolved anew, rather than taken from the baseline."""
    schedule: Schedule | None = None
    """The plan's schedule, by which a later window counts as overdue."""
    tools: dict[str, str]
    """Each tool's version."""
    checks: dict[str, CheckRecord]
    """Each check, by name."""
    measurements: tuple[Measurement, ...]
    """Every figure of every check that finished."""
    policy: tuple[Rule, ...] = ()
    """The plan's rules, with the inherited ones, and with a plain rule for each match of a wildcard."""
    wildcards: tuple[Rule, ...] = ()
    """The rules that have "*" for a check or an attribute, as written."""
    inherited: Inherited | None = None
    """What the plan took from the files that it extends."""
    statistics: Statistics = Field(default_factory=Statistics)
    """The plan's error rate."""
    approvals: ApprovalRules = Field(default_factory=ApprovalRules)
    """The plan's rules on approvals."""
    owner: str | None = None
    """Who answers for the model."""
    tier: str | None = None
    """The model's risk tier."""
    model_files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file or folder under the plan's `model.files`, by its path."""
    out_of_stage: tuple[str, ...] = ()
    """The plan's checks that were not run, because they are for the other stage."""
    baselines: dict[str, str] = Field(default_factory=dict)
    """By check, the id of the record that was its baseline, where that is not the one that the diff names."""
    pooled: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By check, the ids of the earlier records that its regression rules pooled with this one, oldest first."""
    evidence_ref: tuple[EvidenceRef, ...] = ()
    """The standards that the plan names."""
    declared: dict[str, str] = Field(default_factory=dict)
    """Conditions that the plan declares and no record can show."""
    artifacts: dict[str, Artifact] = Field(default_factory=dict)
    """The run's own files by name: `plan`, `extends:N` for those that it extends, and `pack:ID` for a user's pack."""
    plan_path: str | None = None
    """Where the plan was, relative to the registry; a replay looks for the inputs beside it."""
    diff: Diff | None = None
    """The comparison with the baseline; null without one."""
    challenge: Diff | None = None
    """For a candidate on rolling data, the comparison with the latest record that has the same items."""
    gate: Gate
    """The decision, as it was taken then, with the waivers that held then."""
    judgement: Gate | None = None
    """What was raised before those waivers; null when none applied. Every later decision starts from it."""

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        """A notebook would otherwise print every figure."""
        yield from {"id": self.id, "model": self.model, "window": self.window, "decision": self.gate.decision}.items()

    def to_lazy_json(self) -> dict[str, Any]:
        """As `to_json`, with a `LongArray` for the measurements and for each diff's changes."""
        diffs = {name: diff for name, diff in (("diff", self.diff), ("challenge", self.challenge)) if diff}
        without_changes = {name: diff.model_copy(update={"metrics": ()}) for name, diff in diffs.items()}
        record = self.model_copy(update={"measurements": (), **without_changes}).to_json()
        record["measurements"] = lazy_json(self.measurements)
        for name, diff in diffs.items():
            record[name]["metrics"] = lazy_json(diff.metrics)
        return record

    def document(self, *, lazy: bool = False) -> dict[str, Any]:
        """What `run --json` and `show --json` print."""
        record = self.to_lazy_json() if lazy else self.to_json()
        return {"record": record, "diff": record["diff"], "gate": record["gate"]}

    def source_of(self, check: str) -> str:
        """As a baseline, the id of the stored record that holds this check."""
        return self.id

    def model_digests(self) -> dict[str, str]:
        """The SHA-256 of every file of the model, by its path: those that the plan lists, and those that checks ran."""
        digests = dict(self.model_files)
        for check in self.checks.values():
            digests |= check.model_files
        return digests

    def measured_digests(self) -> dict[str, str]:
        """Of those, the files that checks ran and the folders that hold them. If none was run, all stand for it."""
        ran = {path for check in self.checks.values() for path in check.model_files}
        return {
            path: sha256
            for path, sha256 in self.model_digests().items()
            if not ran or path in ran or (path.endswith("/") and any(each.startswith(path) for each in ran))
        }

    def all_artifacts(self) -> Iterator[Artifact]:
        """The run's own files, then each check's."""
        yield from self.artifacts.values()
        for check in self.checks.values():
            yield from check.artifacts.values()


class EarlierCheck(Shape):
    """What the gate needs of a model's earlier checks, to notice repeated rows and stale outputs."""

    record: str
    window: str
    revision: str
    candidate: bool
    check: str
    fingerprint: Fingerprint | None
    outputs: str | None
    sketch: Sketch | None = None
    model_files: dict[str, str] = Field(default_factory=dict)
