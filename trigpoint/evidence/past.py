"""What the log held when a record was written. Later windows are left out, so that its evidence never changes."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile

from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.ledger import Ledger, LoggedRun
from trigpoint.core.measurement import Measurement
from trigpoint.core.record import CheckRecord, EarlierCheck, Record
from trigpoint.plans.document import Document
from trigpoint.registry.interface import Reader, Verification
from trigpoint.system.identity import written
from trigpoint.views.breaches import Breach, breaches_of
from trigpoint.views.handing_on import handed_on
from trigpoint.views.period import DueWindow, ReportPeriod, windows_due_in


class PriorHistory:
    """Reads lazily: most controls ask nothing of the history, and a long one is slow to verify."""

    def __init__(self, reader: Reader, record: Record) -> None:
        self._reader = reader
        self.record = record
        self._records: dict[str, Record] = {}

    @cached_property
    def verification(self) -> Verification:
        return self._reader.verify()

    @cached_property
    def baseline(self) -> Record | None:
        """The baseline that the record was judged by, which need not be today's."""
        diff = self.record.diff
        if diff is None or not {diff.baseline, *self.record.baselines.values()} <= self._earlier_ids:
            return None
        return self._reader.baseline_then(self.record)

    @cached_property
    def plan(self) -> Document | None:
        """The record's own plan; None where it is withheld, or damaged, which `verification` tells."""
        stored = self.record.artifacts.get("plan")
        with suppress(EvidenceError, InputError):
            if stored and (content := self._reader.artifact(stored)):
                return Document.parse("the record's plan", content)
        return None

    @cached_property
    def run(self) -> LoggedRun | None:
        """The record's own entry; None for a result that is on no log."""
        runs = self._reader.ledger(self.record.model.id).runs
        return next((run for run in runs if run.id == self.record.id), None)

    @cached_property
    def ledger(self) -> Ledger:
        """As it stood once the record was logged."""
        if self.run is None:
            return Ledger(self.record.model.id)
        ledger = self._reader.ledger(self.record.model.id, self._moment)
        kept = self._earlier_ids | {self.record.id}
        return replace(ledger, runs=tuple(run for run in ledger.runs if run.id in kept))

    @property
    def year_before(self) -> str:
        return written(datetime.fromisoformat(self._moment) - timedelta(days=365))

    @cached_property
    def runs_of_the_year(self) -> list[LoggedRun]:
        """The earlier records of the last 365 days, without candidates."""
        since = self.year_before
        return [run for run in self.ledger.runs if run.id != self.record.id and not run.candidate and run.time >= since]

    @cached_property
    def windows_due(self) -> list[DueWindow]:
        """Those of the record's schedule in the last 365 days."""
        if self.record.schedule is None:
            return []
        return windows_due_in(
            self.record.schedule, self.ledger, ReportPeriod("", self.year_before, self._moment, is_over=True)
        )

    @cached_property
    def breaches(self) -> list[Breach]:
        """What the earlier records of the last 365 days raised, and what had become of it."""
        raising = [run for run in self.runs_of_the_year if run.decision != "pass"]
        return breaches_of(raising, self.ledger, self._moment, self._load, handed_on)

    @property
    def _moment(self) -> str:
        return self.run.time if self.run else self.record.created_at

    def last_finished(self, check: str) -> CheckRecord | None:
        """The check as it last finished, which tells what a failed one would have given."""
        last = next((each for each in reversed(self._checks) if each.check == check), None)
        if last is None:
            return None
        earlier = self._load(last.record).checks[check]
        return earlier if earlier.tool == self.record.checks[check].tool else None

    def last_measured(self, check: str) -> list[Measurement]:
        """The check's figures as it last finished."""
        last = next((each for each in reversed(self._checks) if each.check == check), None)
        return [each for each in self._load(last.record).measurements if each.check == check] if last else []

    def previous_window(self, check: str) -> Record | None:
        """The latest record of another window in which the check finished."""
        others = (each for each in reversed(self._checks) if each.window != self.record.window)
        last = next((each for each in others if each.check == check), None)
        return self._load(last.record) if last else None

    @cached_property
    def _earlier_ids(self) -> frozenset[str]:
        ids = [entry.id for entry in self._reader.history(self.record.model.id)]
        return frozenset(takewhile(lambda record_id: record_id != self.record.id, ids))

    @cached_property
    def _checks(self) -> list[EarlierCheck]:
        finished = self._reader.earlier(self.record.model.id)
        return [each for each in finished if each.record in self._earlier_ids and not each.candidate]

    def _load(self, record: str) -> Record:
        if record not in self._records:
            self._records[record] = self._reader.find(record)
        return self._records[record]
