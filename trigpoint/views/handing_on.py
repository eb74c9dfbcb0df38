"""The form of a record that may leave the terminal. Pages, exports and notifications take no other.

It holds every verdict of the stored record, and no secret, no prompt and no figure of fewer than five people.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from pydantic import PrivateAttr

from trigpoint.core.comparison import Diff
from trigpoint.core.errors import TrigpointError
from trigpoint.core.measurement import Measurement
from trigpoint.core.prompts import without_prompts
from trigpoint.core.record import CheckRecord, Record
from trigpoint.core.secrets import without_secrets
from trigpoint.core.shape import digest_of
from trigpoint.diff.renaming import under_new_names
from trigpoint.gate.release import Answer
from trigpoint.registry.interface import Reader
from trigpoint.views.private_text import check_without_private_text, diff_without_secrets
from trigpoint.views.small_groups import SmallGroups
from trigpoint.views.withheld_details import check_without_few
from trigpoint.views.withheld_figures import Compared, diff_without_few, gate_without_few, measurements_without_few


class HandedOn(Record):
    """A record, less what is private. No signature holds for it, and only `handed_on` makes one."""

    _stored: Record = PrivateAttr()
    _release: Answer | None = PrivateAttr(default=None)
    _decided_on: str | None = PrivateAttr(default=None)
    _origin: str | None = PrivateAttr(default=None)

    @property
    def stored(self) -> Record:
        """The whole record, for deciding. Nothing of it may be shown."""
        return self._stored

    @property
    def release(self) -> Answer | None:
        """Whether its revision may ship, once `views.decision.as_of_today` has asked the log."""
        return self._release

    @property
    def decided_on(self) -> str:
        """The day, in UTC, whose waivers and reviews its gate is under."""
        return self._decided_on or self.created_at[:10]

    @property
    def origin(self) -> str | None:
        """Whether it is a candidate or was imported, in words; None for the registry's own window."""
        sentences = [self._origin, "It is a candidate run, not a released window." if self.candidate else None]
        return " ".join(filter(None, sentences)) or None

    def answered(self, release: Answer, day: str, imported: str | None) -> Self:
        copy = self.model_copy()
        copy._release = release
        copy._decided_on = day
        copy._origin = imported
        return copy

    @property
    def stored_digest(self) -> str:
        """The digest that the log holds. Fields added since the record was written are no part of it."""
        return digest_of(self._stored.model_dump(mode="json", by_alias=True, exclude_unset=True))


class HandedOnDiff(Diff):
    """A comparison of two records, less what is private in either."""


class HandedOnCheck(NamedTuple):
    """A check that is in no record, such as an audit of a table, less the figures of a few people."""

    check: CheckRecord
    measurements: tuple[Measurement, ...]


def handed_on(record: Record, reader: Reader | None = None, *, transcripts: bool = False) -> HandedOn:
    """With `transcripts`, prompts and the errors of release 0.1.0 stay.

    A record holds its baseline's figures without their sizes. `reader` finds those; without it, every older figure
    that could be a few people's is withheld.
    """
    if isinstance(record, HandedOn):
        return record
    stored = record
    if not transcripts:
        record = without_prompts(stored)
    small = _small_groups(record)
    sides, challenge = (Compared(small, _older(reader, diff, stored), diff) for diff in (record.diff, record.challenge))
    checks = {
        name: check_without_private_text(
            check_without_few(name, _without_recounts(check), small), record.trigpoint, transcripts=transcripts
        )
        for name, check in record.checks.items()
    }
    parts: dict[str, Any] = {
        "checks": checks,
        "measurements": measurements_without_few(record.measurements, small),
        "declared": {name: without_secrets(words) for name, words in record.declared.items()},
        "diff": record.diff and _diff(record.diff, sides),
        "challenge": record.challenge and _diff(record.challenge, challenge),
        "gate": gate_without_few(record.gate, sides, challenge),
        "judgement": record.judgement and gate_without_few(record.judgement, sides, challenge),
    }
    shown = HandedOn.model_construct(**dict(record) | parts)
    shown._stored = stored
    return shown


def handed_on_diff(reader: Reader, old: Record, new: Record) -> HandedOnDiff:
    """Compare any two stored records now."""
    from trigpoint.diff.changes import diff_pair  # these load the statistics, for which `gate` has no use
    from trigpoint.views.diff import record_pair

    pair = record_pair(reader, without_prompts(old), without_prompts(new))
    diff = diff_pair(pair)
    sides = Compared(_small_groups(pair.new), _small_groups(pair.old), diff)
    return HandedOnDiff.model_construct(**dict(_diff(diff, sides)))


def handed_on_check(name: str, check: CheckRecord, measurements: Sequence[Measurement]) -> HandedOnCheck:
    """`name` is the one that its measurements give as their check."""
    small = SmallGroups({name: check}, measurements)
    return HandedOnCheck(check_without_few(name, check, small), measurements_without_few(measurements, small))


def _small_groups(record: Record) -> SmallGroups:
    return SmallGroups(record.checks, record.measurements)


def _without_recounts(check: CheckRecord) -> CheckRecord:
    return check.model_copy(update={"common": check.common and check.common.without_figures()})


def _older(reader: Reader | None, diff: Diff | None, record: Record) -> SmallGroups | None:
    from trigpoint.views.diff import older_side  # it loads the statistics

    if reader and diff:
        with suppress(TrigpointError):  # a bundle may lack it
            return _small_groups(under_new_names(older_side(reader, record, diff), record))
    return None


def _diff(diff: Diff, sides: Compared) -> Diff:
    return diff_without_secrets(diff_without_few(diff, sides))
