"""The document that a committee or an auditor asks for: every model's account of one period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trigpoint.core.decision import RuleResult
from trigpoint.core.errors import InputError
from trigpoint.core.ledger import LoggedRun, in_window_order
from trigpoint.core.policy import Stage
from trigpoint.registry.bundles.reading import Bundle
from trigpoint.registry.interface import Reader
from trigpoint.registry.opening import Evidence, verify_model
from trigpoint.registry.reading import chosen_model
from trigpoint.reports.figures.charts import Chart
from trigpoint.reports.figures.results import CheckMeasurements
from trigpoint.reports.figures.trends import MOST_WINDOWS, TrendWindow, trend_charts
from trigpoint.reports.html.pages import render
from trigpoint.system.identity import now
from trigpoint.views.handing_on import handed_on
from trigpoint.views.period import Account, ReportPeriod, account_of


@dataclass(frozen=True)
class Chapter:
    account: Account
    trends: Sequence[Chart]


def period_page(evidence: Evidence, span: ReportPeriod, model: str | None = None) -> str:
    """Of all models, or of one."""
    models = evidence.models()
    if model is not None:
        models = [chosen_model(models, evidence.path, model)]
    verification = evidence.verify() if model is None else verify_model(evidence, model)
    if isinstance(evidence, Bundle) and not evidence.verify().whole_history:
        raise InputError(
            f"{evidence.path} holds only some of the model's runs, so it cannot account for a period. "
            "Ask for a bundle that was exported with --history."
        )
    accounts = filter(None, (account_of(evidence, name, span) for name in models))
    chapters = [Chapter(account, _trends(evidence, account)) for account in accounts]
    return render("period.html", span=span, chapters=chapters, verification=verification, made_at=now(), model=model)


def _trends(reader: Reader, account: Account) -> list[Chart]:
    """Each check over the period's records that measured it."""
    runs = in_window_order(run for run in account.runs if run.finished and not run.candidate)
    standing = [run for run in runs if not run.superseded]
    of_each_stage = {run.id for stage in ("release", "monitor", None) for run in _last(standing, stage)}
    windows = [TrendWindow(handed_on(reader.find(run.id)), run.adopted) for run in standing if run.id in of_each_stage]
    latest = {each.name: each for window in windows for each in CheckMeasurements.in_record(window.record)}
    charts: list[Chart] = []
    for name, results in latest.items():
        measured = [window for window in windows if name in window.record.checks]
        followed = replace(results, rules=_standing_rules(measured, name))
        charts += trend_charts(measured[-MOST_WINDOWS:], [followed], among_others=len(latest) > 1)
    return charts


def _standing_rules(windows: Sequence[TrendWindow], check: str) -> list[RuleResult]:
    """The last window's, and those that it skipped as a new baseline. Each is as it was last breached, if it was."""
    gate = windows[-1].record.gate
    standing = {*gate.skipped, *(rule.id for rule in gate.rules)}
    judged = [rule for window in windows for rule in window.record.gate.rules if rule.check == check]
    breached_last = sorted(judged, key=lambda rule: rule.raised is not None)
    return list({rule.id: rule for rule in breached_last if rule.id in standing}.values())


def _last(runs: Sequence[LoggedRun], stage: Stage | None) -> list[LoggedRun]:
    return [run for run in runs if run.stage == stage][-MOST_WINDOWS:]
