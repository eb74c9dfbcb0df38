"""Whether a check of one record can be compared with the check of the same name in an older record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from trigpoint.core.common_rows import CommonRows
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.outcomes import Outcomes, item_of
from trigpoint.core.prompts import check_without_prompts
from trigpoint.core.record import CheckRecord, Pins
from trigpoint.core.wording import listed
from trigpoint.diff.recounts import common_rows_of
from trigpoint.diff.scoped_pins import ChangedEntry, changed_pins, figures_touched

REBASELINE = "`trigpoint rebaseline` measures the baseline's revision under today's plan."
"""The way out, wherever a figure cannot be compared."""
_UNLIKELY = 0.001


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
    common: CommonRows | None = None
    """For a fixed table that is not the baseline's, what the two have in common."""
    incomparable: Mapping[Key, str] = field(default_factory=dict)
    """The figures of both records that cannot be compared although the rest can, each with its cause as a clause."""
    redefined: frozenset[Key] = frozenset()
    """Those of them that the plan now measures in another way. The rest are lost to a change of rows."""

    @property
    def changed_rows(self) -> CommonRows | None:
        """`common`, if rows were added, removed or changed."""
        return None if self.common is None or self.common.same_rows else self.common

    @property
    def can_pair(self) -> bool:
        """Whether the figures are compared on items that both checks measured, in the same way."""
        return not self.obstacles and (self.same_items or self.added > 0 or self.common is not None)


def comparability_of(
    old: CheckRecord,
    new: CheckRecord,
    old_outcomes: Outcomes,
    new_outcomes: Outcomes,
    figures: Sequence[Measurement],
    old_figures: Mapping[Key, Measurement],
) -> Comparability:
    """`figures` are the newer check's measurements."""
    both_roll = old.rolling and new.rolling
    same_items = old.fingerprint == new.fingerprint
    if both_roll and (new.fingerprint is None or _alike_by_chance(old, new)):
        same_items = False

    added = 0
    if old.grows and new.grows and old.fingerprint != new.fingerprint:
        added = _items_added(old_outcomes, new_outcomes)

    common = common_rows_of(old, new)
    same_items = same_items or (common is not None and common.same_rows)

    obstacles, entries = _changes_of_setup(old, new, same_items=same_items)
    if not (same_items or added or both_roll or common):
        clause = "its data are not the same items"
        if new.rolling:
            clause += ", and the older record was not rolling"
        obstacles.append(clause)

    corrected_metrics: frozenset[str] = frozenset()
    if old.tool == new.tool:  # each adapter numbers its own versions
        corrected_metrics = old.pins.method.metrics_moved(new.pins.method, figures)

    outputs = common.outputs if common else new.outputs
    same_outputs = same_items and outputs is not None and old.outputs == outputs

    incomparable: dict[Key, str] = {}
    if not obstacles:
        touched = figures_touched([*entries, *sorted(_turned_around(old_figures, figures))], figures)
        incomparable = {key: cause for key, cause in touched.items() if key in old_figures}
    return Comparability(
        tuple(obstacles),
        corrected_metrics,
        same_items,
        same_outputs,
        added,
        common,
        incomparable,
        frozenset(incomparable),
    )


def _alike_by_chance(old: CheckRecord, new: CheckRecord) -> bool:
    """Without ids a fingerprint may cover only counts, which samples of a set size or with quotas all share."""
    return new.sketch is not None and new.sketch.coincidence > _UNLIKELY and old.outputs != new.outputs


def incomparable_words(causes: Mapping[Key, str]) -> str:
    """Such as "f2 and f2_gap cannot be compared, because the definition of f2 changed"."""
    metrics = list(dict.fromkeys(key.metric for key in causes))
    return f"{listed(metrics)} cannot be compared, because {listed(list(dict.fromkeys(causes.values())))}"


def pins_to_compare(check: CheckRecord) -> Pins:
    """Release 0.1.0 pinned a prompt's text, and later ones pin its digest."""
    return check_without_prompts(check).pins


def differing_pins(old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]) -> list[str]:
    """The names whose values differ. A name that one side lacks counts as null there."""
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _changes_of_setup(old: CheckRecord, new: CheckRecord, *, same_items: bool) -> tuple[list[str], list[ChangedEntry]]:
    """The changes that touch every figure, as clauses, and those that touch only some."""
    obstacles, entries = [], []
    if old.tool != new.tool:
        obstacles.append(f"the tool changed from {old.tool} to {new.tool}")
    elif old.lock_digest != new.lock_digest:
        obstacles.append("the tool's locked environment changed")
    before, after = pins_to_compare(old).by_role(), pins_to_compare(new).by_role()
    for role in ("data", "instrument"):
        changes = changed_pins(before[role], after[role], new, same_items=same_items)
        if changes.whole:
            obstacles.append(f"its {role} settings changed ({listed(list(dict.fromkeys(changes.whole)))})")
        entries += changes.entries
    return obstacles, entries


def _turned_around(old_figures: Mapping[Key, Measurement], figures: Sequence[Measurement]) -> set[ChangedEntry]:
    """A metric that is given another direction would have its harms counted as gains."""
    return {
        ChangedEntry("better", "metric", new.metric, in_both=False)
        for new in figures
        if new.formula is None and new.better is not None and old_figures.get(new.key, new).better != new.better
    }


def _items_added(old: Outcomes, new: Outcomes) -> int:
    """Zero unless every older item can be shown, by its key, to be still there."""
    added = 0
    for name, series in old.items():
        new_keys = new[name].keys if name in new else None
        if series.keys is None or new_keys is None or not set(new_keys).issuperset(series.keys):
            return 0
        added = max(added, len(set(map(item_of, new_keys))) - len(set(map(item_of, series.keys))))
    return added
