"""The records in a list whose decision is no longer the one that their run ended on."""

from collections.abc import Sequence
from contextlib import suppress

from trigpoint.core.errors import EvidenceError
from trigpoint.registry.interface import Entry, Reader
from trigpoint.system.identity import now
from trigpoint.views.decision import decision_under
from trigpoint.views.heading import Badge, badge_of


def changed_since(reader: Reader, entries: Sequence[Entry]) -> dict[str, Badge]:
    """Today's heading of each record whose decision a waiver or a review has changed, by id."""
    ledgers = {model: reader.ledger(model) for model in {entry.model.id for entry in entries}}
    changed = {}
    for entry in entries:
        ledger = ledgers[entry.model.id]
        if ledger.approvals.waivers or ledger.approvals.of_record(entry.id):
            with suppress(EvidenceError):  # `headings` names a damaged record
                today = decision_under(ledger, reader.find(entry.id), now())
                if today.decision != entry.decision:
                    changed[entry.id] = badge_of(today)
    return changed
