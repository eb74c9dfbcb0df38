"""One model's account of a year, a quarter or a month, by what had been logged when it ended."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import pairwise

from trigpoint.core.approvals import Waiver
from trigpoint.core.decision import RuleResult
from trigpoint.core.errors import InputError
from trigpoint.core.ledger import AcceptedBaseline, Deployment, Ledger, LoggedRun
from trigpoint.core.policy import Rule
from trigpoint.core.schedule import Schedule, period_named
from trigpoint.gate.release import Loader
from trigpoint.registry.interface import Reader
from trigpoint.views.breaches import Breach, breaches_of
from trigpoint.views.handing_on import handed_on
from trigpoint.views.heading import Badge, badge_of
from trigpoint.views.status import Status, status_of
from trigpoint.views.windows_due import owed_between


@dataclass(frozen=True)
class ReportPeriod:
    """The first and last second of a period, in UTC. One that has not ended stops now."""

    label: str
    start: str
    end: str
    is_over: bool

    def holds(self, moment: str) -> bool:
        return self.start <= moment <= self.end


@dataclass(frozen=True)
class Service:
    deployment: Deployment
    until: str | None
    """None if it was still in service when the period ended."""


@dataclass(frozen=True)
class DueWindow:
    label: str
    run: LoggedRun | None
    """Its last complete record."""


@dataclass(frozen=True)
class BaselineChange:
    adoption: AcceptedBaseline
    revision: str
    added: list[Rule]
    removed: list[Rule]


@dataclass(frozen=True)
class Account:
    status: Status
    """At the period's end."""
    services: list[Service]
    windows: list[DueWindow] | None
    """None without a schedule."""
    runs: list[LoggedRun]
    breaches: list[Breach]
    """Those of the period, after any from before it that were still open when it began. Candidates are left out."""
    waivers: list[Waiver]
    """Those that were given, withdrawn or in force during it."""
    baselines: list[BaselineChange]
    late: list[LoggedRun]
    """Records of the period's windows that were logged after it ended, and so count in nothing else here."""
    rules: Mapping[str, RuleResult]
    """The waived rules, by id."""
    badges: Mapping[str, Badge]
    """By id, the heading that each record of `services`, `windows` and `late` had when it was run."""

    def gate_said(self, deployment: Deployment) -> Badge:
        """The answer that was logged with a deployment."""
        decision = deployment.decision or "incomplete"
        if decision == "pass" and deployment.approvals:
            return Badge(decision, "waived")
        if decision == "pass" and deployment.record:
            return self.badges[deployment.record]
        return Badge(decision, decision)

    @property
    def overrides(self) -> list[Deployment]:
        return [each.deployment for each in self.services if each.deployment.override]

    @property
    def missed(self) -> list[str]:
        return [window.label for window in self.windows or () if window.run is None]

    @property
    def open_breaches(self) -> list[Breach]:
        return [breach for breach in self.breaches if breach.is_open]


def span_named(label: str, now: str) -> ReportPeriod:
    period = period_named(label, ("year", "quarter", "month"))
    if period is None:
        raise InputError(f'--period "{label}" is not understood. Write it as 2026, 2026-Q3 or 2026-11.')
    start, end = f"{period.start}T00:00:00Z", f"{period.end}T23:59:59Z"
    if start > now:
        raise InputError(f"--period {label} has not begun; it is now {now}. Name an earlier one.")
    return ReportPeriod(label, start, min(end, now), is_over=end < now)


def account_of(reader: Reader, model: str, span: ReportPeriod) -> Account | None:
    """None for a model that had no run and was not in service by the period's end, and has no window in it."""
    known, whole = reader.ledger(model, span.end), reader.ledger(model)
    services = list(_services(whole, span))
    late = [run for run in whole.runs if _is_late(run, span)]
    if not known.runs and not services and not late:
        return None
    load = cache(reader.find)
    released = [run for run in known.runs if run.finished and not run.candidate]
    breaches = breaches_of(released, known, span.end, load, partial(handed_on, reader=reader))
    schedule = load(released[-1].id).schedule if released else None
    windows = windows_due_in(schedule, known, span) if schedule else None
    listed = [window.run.id for window in windows or () if window.run] + [run.id for run in late]
    listed += [each.deployment.record for each in services if each.deployment.record]
    return Account(
        status=status_of(reader, model, {}, datetime.fromisoformat(span.end), as_known_then=True),
        services=services,
        windows=windows,
        runs=[run for run in known.runs if span.holds(run.time)],
        breaches=[each for each in breaches if _was_open_during(each, span)],
        waivers=_waivers(known.approvals.waivers, span),
        baselines=list(_baselines(known, span, load)),
        late=late,
        rules=_waived_rules(known, load),
        badges={record: badge_of(load(record).gate) for record in listed},
    )


def _is_late(run: LoggedRun, span: ReportPeriod) -> bool:
    """A month's window is run in the next, so the last of every period is late."""
    if not run.finished or run.candidate or run.superseded or run.time <= span.end:
        return False
    window = period_named(run.window)
    return window is not None and span.start[:10] <= window.start and window.end <= span.end[:10]


def _waived_rules(ledger: Ledger, load: Loader) -> dict[str, RuleResult]:
    """Each from the latest record that has it."""
    wanted = {waiver.rule for waiver in ledger.approvals.waivers}
    found: dict[str, RuleResult] = {}
    for run in reversed(ledger.runs):
        if run.finished and wanted - found.keys():
            found |= {rule.id: rule for rule in load(run.id).gate.rules if rule.id in wanted}
    return found


def _services(ledger: Ledger, span: ReportPeriod) -> Iterator[Service]:
    """From the whole log, since a deployment may be entered late."""
    begun = sorted((each for each in ledger.deployments if each.at <= span.end), key=lambda each: each.at)
    for deployment, following in pairwise([*begun, None]):
        until = following.at if following else None
        if deployment and deployment.revision is not None and (until is None or until >= span.start):
            yield Service(deployment, until)


def windows_due_in(schedule: Schedule, ledger: Ledger, span: ReportPeriod) -> list[DueWindow]:
    """A window that is still within its grace is listed only if it has been run."""
    start, end = datetime.fromisoformat(span.start), datetime.fromisoformat(span.end)
    owed = owed_between(schedule, ledger, start, end)
    pressing = owed_between(schedule, ledger, start, end - timedelta(minutes=schedule.grace_minutes))
    return [DueWindow(label, run) for label, run in owed.items() if run or label in pressing]


def _was_open_during(breach: Breach, span: ReportPeriod) -> bool:
    if span.holds(breach.run.time) or breach.is_open:
        return True
    return breach.closings[-1].time >= span.start


def _waivers(waivers: Sequence[Waiver], span: ReportPeriod) -> list[Waiver]:
    before = {waiver.rule: waiver for waiver in waivers if waiver.time < span.start}
    carried = [waiver for waiver in before.values() if waiver.expires > span.start]
    return [*carried, *(waiver for waiver in waivers if span.holds(waiver.time))]


def _baselines(ledger: Ledger, span: ReportPeriod, load: Loader) -> Iterator[BaselineChange]:
    """A record of one stage changes only the rules of its own checks."""
    standing: dict[str, Rule] = {}
    for adoption in ledger.adoptions:
        record = load(adoption.record)
        kept = {name: rule for name, rule in standing.items() if rule.check in record.out_of_stage}
        rules = kept | {rule.id: rule for rule in record.policy}
        if span.holds(adoption.time):
            added = [rule for name, rule in rules.items() if name not in standing]
            removed = [rule for name, rule in standing.items() if name not in rules]
            yield BaselineChange(adoption, record.model.revision, added, removed)
        standing = rules
