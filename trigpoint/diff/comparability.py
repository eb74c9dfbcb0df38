"""Whether a check of one record can be compared with the check of the same name in an older record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from trigpoint.core.measurement import Measurement
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.prompts import check_without_prompts
from trigpoint.core.record import CheckRecord, Pins
from trigpoint.core.wording import listed


@dataclass(frozen=True)
class Comparability:
    """What two finished runs of one check have in common."""

    obstacles: tuple[str, ...]
    """Why the two cannot be compared at all, each as a clause."""
    corrected_metrics: frozenset[str]
    """The metrics that cannot be compared, because a correction of Trigpoint's own method moved them."""
    same_items: bool
    same_outputs: bool
    added: int
    """How many items joined a check that grows, all the older ones being still there."""

    @property
    def can_pair(self) -> bool:
        """Whether every item of the older check was measured again, in the same way."""
        return not self.obstacles and (self.same_items or self.added > 0)


def comparability_of(
    old: CheckRecord, new: CheckRecord, old_outcomes: Outcomes, new_outcomes: Outcomes, figures: Sequence[Measurement]
) -> Comparability:
    """`figures` are the newer check's measurements."""
    both_roll = old.rolling and new.rolling
    same_items = old.fingerprint == new.fingerprint
    if both_roll and new.fingerprint is None:
        same_items = False

    added = 0
    if old.grows and new.grows and old.fingerprint != new.fingerprint:
        added = _items_added(old_outcomes, new_outcomes)

    obstacles = list(_changes_of_setup(old, new))
    if not (same_items or added or both_roll):
        clause = "its data are not the same items"
        if new.rolling:
            clause += ", and the older record was not rolling"
        obstacles.append(clause)

    corrected_metrics: frozenset[str] = frozenset()
    if old.tool == new.tool:  # each adapter numbers its own versions
        corrected_metrics = old.pins.method.metrics_moved(new.pins.method, figures)

    same_outputs = same_items and new.outputs is not None and old.outputs == new.outputs
    return Comparability(tuple(obstacles), corrected_metrics, same_items, same_outputs, added)


def pins_to_compare(check: CheckRecord) -> Pins:
    """Release 0.1.0 pinned a prompt's text, and later ones pin its digest."""
    return check_without_prompts(check).pins


def differing_pins(old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]) -> list[str]:
    """The names whose values differ. A name that one side lacks counts as null there."""
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _changes_of_setup(old: CheckRecord, new: CheckRecord) -> Iterator[str]:
    if old.tool != new.tool:
        yield f"the tool changed from {old.tool} to {new.tool}"
    elif old.lock_digest != new.lock_digest:
        yield "the tool's locked environment changed"
    before, after = pins_to_compare(old), pins_to_compare(new)
    if names := differing_pins(before.data, after.data):
        yield f"its data settings changed ({listed(names)})"
    if names := differing_pins(before.instrument, after.instrument):
        yield f"its instrument settings changed ({listed(names)})"


def _items_added(old: Outcomes, new: Outcomes) -> int:
    """Zero unless every older item can be shown, by its key, to be still there."""
    added = 0
    for name, series in old.items():
        new_keys = new[name].keys if name in new else None
        if series.keys is None or new_keys is None or not set(new_keys).issuperset(series.keys):
            return 0
        added = max(added, len(new_keys) - len(series.keys))
    return added
