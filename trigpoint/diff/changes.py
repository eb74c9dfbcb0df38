"""A record against an older one: what moved, whether by more than chance, and what else changed between the runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from trigpoint.core.comparison import Cause, Change, Diff, MetricChange, Remark
from trigpoint.core.intervals import as_interval
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.record import Record
from trigpoint.core.running_costs import TIMINGS
from trigpoint.diff.attribution import pin_changes, remarks_on
from trigpoint.diff.budgets import alpha_of
from trigpoint.diff.mix import mix_splits
from trigpoint.diff.pair import RecordPair
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.direction import direction
from trigpoint.stats.significance import HypothesisTest, corrected
from trigpoint.stats.worsening import Worsening

DERIVED_SHARE = 0.1
"""The share of the error that goes to differences, ratios and gaps. They are many, and move only if an operand does."""


def diff_records(
    old: Record, new: Record, old_outcomes: Mapping[str, Outcomes], new_outcomes: Mapping[str, Outcomes]
) -> Diff:
    """`diff_pair`, for a caller that has no further use for the pair. Outcomes are by check."""
    return diff_pair(RecordPair(old, new, old_outcomes, new_outcomes))


def diff_pair(pair: RecordPair) -> Diff:
    """Every measurement of either record, with the tests of change corrected as one family."""
    before, after = pair.before.measurements, pair.after.measurements
    keys = list({**after, **before})
    evident = {key: _evident_change(pair, before.get(key), after.get(key)) for key in keys}
    contrasts = {key: contrast for key in keys if evident[key] is None and (contrast := pair.contrast(key))}
    p_values = _corrected_p_values(contrasts, after)
    alphas = {check: alpha_of(pair, check) for check in {key.check for key in contrasts}}

    metrics = []
    for key in keys:
        if key in contrasts:
            metrics.append(_tested(after[key], contrasts[key], p_values[key], alphas[key.check]))
        else:
            compared = pair.on_common_rows(key)
            old, new = compared.before.measurements.get(key), compared.after.measurements.get(key)
            metrics.append(_untested(key, old, new, evident[key] or "untested"))

    pins = tuple(pin_changes(pair))
    causes = {pin.cause for pin in pins}
    return Diff(
        baseline=pair.old.id,
        changed=tuple(cause for cause in get_args(Cause) if cause in causes),
        pins=pins,
        incomparable=tuple(name for name, comparability in pair.comparability.items() if comparability.obstacles),
        remarks=tuple(_remarks(pair, contrasts)),
        mix=tuple(mix_splits(pair)),
        metrics=tuple(_without_reflected_gains(metrics, after)),
    )


def _without_reflected_gains(
    moves: Sequence[MetricChange], measurements: Mapping[Key, Measurement]
) -> Iterator[MetricChange]:
    """A group's ratio or difference also nears parity when somebody is harmed. It has then only shifted."""
    own_gains = {move.key for move in moves if move.change in ("better", "shifted")}
    unsettled = {move.key._replace(group=()) for move in moves if move.group and move.change in ("worse", "shifted")}
    for move in moves:
        formula = measurements[move.key].formula if move.change == "better" and move.group else None
        if formula is None or formula.op == "mean":
            yield move
            continue
        operands = [move.key._replace(metric=metric) for metric in formula.metrics]
        others_moved = any(key._replace(group=()) in unsettled for key in (move.key, *operands))
        if others_moved and own_gains.isdisjoint(operands):
            yield move.model_copy(update={"change": "shifted"})
        else:
            yield move


def _evident_change(pair: RecordPair, old: Measurement | None, new: Measurement | None) -> Change | None:
    """What became of a measurement, where it takes no test to tell."""
    if old is None:
        return "new"
    if new is None:
        return "gone"
    if not pair.is_comparable(new):
        return "incomparable"
    if new.metric in TIMINGS:
        return "untested"
    if pair.unchanged(old, new):
        return "unchanged"
    if old.value is None:
        return "untested" if new.value is None else "new"
    return "gone" if new.value is None else None


def _corrected_p_values(contrasts: Mapping[Key, Contrast], measurements: Mapping[Key, Measurement]) -> dict[Key, float]:
    derived = len({contrast.hypothesis for key, contrast in contrasts.items() if measurements[key].formula})
    direct = len({contrast.hypothesis for contrast in contrasts.values()}) - derived
    derived_weight = 1.0
    if derived and direct:
        derived_weight = min(1.0, DERIVED_SHARE / (1 - DERIVED_SHARE) * direct / derived)

    tests = []
    for key, contrast in contrasts.items():
        weight = derived_weight if measurements[key].formula else 1.0
        tests.append(HypothesisTest(contrast.hypothesis, _two_sided_p(contrast), 2 * contrast.least_p, weight))
    return dict(zip(contrasts, corrected(tests), strict=True))


def _two_sided_p(contrast: Contrast) -> float:
    if abs(contrast.delta) > 1e-15:
        sign = 1 if contrast.delta > 0 else -1
        return min(1.0, 2 * contrast.p_moved(sign))
    return 1.0


def _tested(new: Measurement, contrast: Contrast, p: float, alpha: float) -> MetricChange:
    change: Change = "noise"
    if p <= alpha:
        change = _real_change(Worsening(contrast, direction(new)))
    return MetricChange(
        check=new.check,
        metric=new.metric,
        by=new.by,
        group=new.group,
        of=new.of,
        old=contrast.old.value,
        new=contrast.new.value,
        delta=contrast.delta,
        ci=as_interval(contrast.interval()),
        paired=contrast.paired,
        change=change,
        p=p,
        method=contrast.method,
    )


def _real_change(worsening: Worsening) -> Change:
    """What a real move amounts to. One that crosses its target may end no nearer to it and no further."""
    better, contrast = worsening.better, worsening.contrast
    if better is None:
        return "shifted"
    crossed = not isinstance(better, str) and (contrast.old.value - better) * (contrast.new.value - better) < 0
    if crossed and min(worsening.p_over(0.0), worsening.p_within(0.0)) > 0.05:
        return "shifted"
    return "worse" if worsening.amount > 0 else "better"


def _untested(key: Key, before: Measurement | None, after: Measurement | None, change: Change) -> MetricChange:
    old = before.value if before else None
    new = after.value if after else None
    delta = None
    if old is not None and new is not None and change != "incomparable":
        delta = new - old
    return MetricChange(
        check=key.check,
        metric=key.metric,
        by=key.by,
        group=key.group,
        of=dict(key.of),
        old=old,
        new=new,
        delta=delta,
        change=change,
    )


def _remarks(pair: RecordPair, contrasts: Mapping[Key, Contrast]) -> Iterator[Remark]:
    tested = {key.check for key in contrasts}
    paired = {key.check for key, contrast in contrasts.items() if contrast.paired}
    for side, record in (("older", pair.old), ("newer", pair.new)):
        for name in (name for name, check in record.checks.items() if check.status == "failed"):
            message = f'The check "{name}" failed in the {side} record, so none of its figures can be compared.'
            yield Remark(code="failed", check=name, message=message)
    for name, comparability in pair.comparability.items():
        yield from remarks_on(pair, name)
        if comparability.same_items and name in tested - paired:
            yield Remark(
                code="unpaired",
                check=name,
                message=f'"{name}" is compared unpaired, because the two records do not hold outcomes for the same '
                "items; for a table, an id column lets much smaller changes be seen.",
            )
