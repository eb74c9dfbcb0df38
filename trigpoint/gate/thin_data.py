"""The notice `nothing-decided`: a new revision's data are too thin to rule out even a gross harm."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from trigpoint.core.decision import Notice
from trigpoint.core.intervals import as_bounds
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.record import Record
from trigpoint.core.wording import number, plural, subject_words
from trigpoint.diff.comparability import pins_to_compare
from trigpoint.diff.pair import RecordPair
from trigpoint.gate.findings import PASS_LEVEL
from trigpoint.gate.notices import notice, sentences
from trigpoint.gate.stakes import Stake, in_baseline, parts_of
from trigpoint.gate.thresholds import gross_harm, runs_from_0_to_1
from trigpoint.stats.direction import direction
from trigpoint.stats.worsening import Worsening

THIN_SHARE = 1 / 3
"""A rule has decided nothing when the groups that may be grossly harmed hold this share of its samples."""
AMPLE = 100
"""From this size on, a mean has a wide interval for a heavy tail, so its estimate must show the gross harm too."""


def nothing_decided(record: Record, pair: RecordPair | None, stakes: Sequence[Stake]) -> Iterator[Notice]:
    """At most one for each check."""
    for name, check in record.checks.items():
        if not is_new_revision(record, pair, name):
            continue
        by_bound: dict[tuple[str, str], list[Stake]] = defaultdict(list)
        without_a_rule = []
        for stake in stakes:
            if stake.figure.check == name and stake.rule_id:
                by_bound[stake.rule_id, stake.bound].append(stake)
            elif stake.figure.check == name and not stake.figure.by:
                without_a_rule.append(stake)

        clauses = [_too_thin(same_bound, pair, rolling=check.rolling) for same_bound in by_bound.values()]
        if check.rolling and not by_bound:
            overall = [_too_thin([stake], pair, rolling=True) for stake in without_a_rule]
            if all(overall):
                clauses += overall[:1]
        if told := [clause for clause in clauses if clause]:
            message = (
                f'"{name}" has too little data to rule out even a gross harm by revision {record.model.revision}. '
                f"{sentences(told)} Measure it on more data, or accept the review."
            )
            yield notice("nothing-decided", name, "open-review", message)


def is_new_revision(record: Record, pair: RecordPair | None, name: str) -> bool:
    """Only the baseline makes a revision known. An earlier attempt does not, nor does a name that other pins share."""
    if record.as_baseline:
        return False
    if pair is None or name not in pair.old.checks or record.model.revision != pair.old.model.revision:
        return True
    return pins_to_compare(record.checks[name]).model != pins_to_compare(pair.old.checks[name]).model


def _too_thin(stakes: Sequence[Stake], pair: RecordPair | None, *, rolling: bool) -> str | None:
    """The stakes are those of one bound of one rule. A gap is judged by its groups, or a tiny one would decide it."""
    parts = {part.key: part for part in parts_of(stakes)}
    thin: dict[Key, float] = {}
    for stake in _unlike_each_other(stakes):
        for part in stake.parts:
            gross = gross_harm(in_baseline(part, pair) or part)
            if stake.bound == "max_regression":
                if stake.rule and stake.figure.formula is None:
                    gross = max(gross, 2 * stake.limit)
                may_be_harmed = not stake.decided and _may_have_worsened(part, gross, pair)
            else:
                # A bound on the value of fixed items is decided by that value, however few they are.
                may_be_harmed = (rolling or not stake.decided) and _may_be_past_limit(stake, part, gross)
            if may_be_harmed:
                thin[part.key] = gross

    samples = sum(parts[key].n or 0 for key in thin)
    if not thin or samples < THIN_SHARE * sum(part.n or 0 for part in parts.values()):
        return None
    largest = max((parts[key] for key in thin), key=lambda part: part.n or 0)
    subject = subject_words(largest.metric, largest.by, largest.group, largest.of)
    return f"on {plural(largest.n or 0, 'sample')}, the {subject} could be worse by {number(thin[largest.key])} or more"


def _unlike_each_other(stakes: Sequence[Stake]) -> list[Stake]:
    """Stakes with the same parts, as all the impact ratios have, say the same of them if they stand alike."""
    distinct = {}
    for stake in stakes:
        reaches_past = stake.bound != "max_regression" and _overshoot_of_interval(stake) > 0
        distinct[id(stake.parts), stake.decided, reaches_past] = stake
    return list(distinct.values())


def _overshoot_of_interval(stake: Stake) -> float:
    low, high = as_bounds(stake.figure.ci)
    return stake.overshoot(low if stake.bound == "floor" else high) or 0.0


def _may_have_worsened(part: Measurement, gross: float, pair: RecordPair | None) -> bool:
    old = in_baseline(part, pair)
    if pair is None or old is None or pair.unchanged(old, part):
        return False
    contrast = pair.contrast(part.key)
    if contrast is None:
        return part.basis is not None and part.size < 2
    worsening = Worsening(contrast, direction(part))
    if not runs_from_0_to_1(part) and min(old.size, part.size) >= AMPLE and worsening.amount <= gross:
        return False
    return worsening.p_within(gross) > PASS_LEVEL


def _may_be_past_limit(stake: Stake, part: Measurement, gross: float) -> bool:
    if part.ci is None:
        return part.basis is not None and part.size < 2
    overshoot = _overshoot_of_interval(stake)
    if stake.figure.formula is None:
        is_breach = stake.decided and (stake.overshoot(part.value or 0.0) or 0.0) > 0
        return overshoot > gross and not is_breach
    part_low, part_high = as_bounds(part.ci)
    value = part.value or 0.0
    return overshoot > 0 and max(value - part_low, part_high - value) > gross
