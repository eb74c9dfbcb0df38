"""A record against an older one: what moved, whether by more than chance, and what else changed between the runs."""

from collections.abc import Iterator, Mapping
from typing import get_args

from trigpoint.core.comparison import Cause, Change, Diff, MetricChange, Remark
from trigpoint.core.intervals import as_interval
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.record import Record
from trigpoint.diff.attribution import pin_changes, remarks_on
from trigpoint.diff.mix import mix_splits
from trigpoint.diff.pair import RecordPair
from trigpoint.stats.contrasts import Contrast
from trigpoint.stats.significance import HypothesisTest, corrected
from trigpoint.stats.worsening import Worsening, direction

DERIVED_SHARE = 0.1
"""The share of the error that goes to differences, ratios and gaps. They are many, and move only if an operand does."""


def diff_records(
    old: Record, new: Record, old_outcomes: Mapping[str, Outcomes], new_outcomes: Mapping[str, Outcomes]
) -> Diff:
    return diff_pair(RecordPair(old, new, old_outcomes, new_outcomes))


def diff_pair(pair: RecordPair) -> Diff:
    before, after = pair.before.measurements, pair.after.measurements
    settled = {key: _without_a_test(pair, before.get(key), after.get(key)) for key in {**after, **before}}
    contrasts = {key: found for key, change in settled.items() if change is None and (found := pair.contrast(key))}
    p_values = _corrected(contrasts, after)
    metrics = []
    for key, change in settled.items():
        old, new = before.get(key), after.get(key)
        if key in contrasts:
            metrics.append(_tested(after[key], contrasts[key], p_values[key], pair.alpha))
        else:
            metrics.append(_untested(key, old.value if old else None, new.value if new else None, change or "untested"))
    pins = tuple(pin_changes(pair.old, pair.new, pair.comparability))
    return Diff(
        baseline=pair.old.id,
        changed=tuple(cause for cause in get_args(Cause) if any(pin.cause == cause for pin in pins)),
        pins=pins,
        incomparable=tuple(name for name, stand in pair.comparability.items() if stand.obstacles),
        remarks=tuple(_remarks(pair, contrasts)),
        mix=tuple(mix_splits(pair)),
        metrics=tuple(metrics),
    )


def _without_a_test(pair: RecordPair, old: Measurement | None, new: Measurement | None) -> Change | None:
    if old is None or new is None:
        return "new" if old is None else "gone"
    if pair.comparability[new.check].obstacles or pair.method_moved(new):
        return "incomparable"
    if pair.unchanged(old, new):
        return "unchanged"
    if old.value is None:
        return "untested" if new.value is None else "new"
    return "gone" if new.value is None else None


def _corrected(contrasts: Mapping[Key, Contrast], measurements: Mapping[Key, Measurement]) -> dict[Key, float]:
    derived = {contrast.hypothesis for key, contrast in contrasts.items() if measurements[key].formula}
    direct = len({contrast.hypothesis for contrast in contrasts.values()}) - len(derived)
    weight = min(1.0, DERIVED_SHARE / (1 - DERIVED_SHARE) * direct / len(derived)) if derived and direct else 1.0
    trials = [
        HypothesisTest(
            contrast.hypothesis,
            min(1.0, 2 * contrast.p_moved(1 if contrast.delta > 0 else -1)) if abs(contrast.delta) > 1e-15 else 1.0,
            2 * contrast.least_p,
            weight if measurements[key].formula else 1.0,
        )
        for key, contrast in contrasts.items()
    ]
    return dict(zip(contrasts, corrected(trials), strict=True))


def _tested(new: Measurement, contrast: Contrast, p: float, alpha: float) -> MetricChange:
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
        change=_named(Worsening(contrast, direction(new))) if p <= alpha else "noise",
        p=p,
        method=contrast.method,
    )


def _named(worsening: Worsening) -> Change:
    """What a real move amounts to. One that crosses its target may end no nearer to it and no further."""
    better, contrast = worsening.better, worsening.contrast
    if better is None:
        return "shifted"
    crossed = not isinstance(better, str) and (contrast.old.value - better) * (contrast.new.value - better) < 0
    if crossed and min(worsening.p_over(0.0), worsening.p_within(0.0)) > 0.05:
        return "shifted"
    return "worse" if worsening.amount > 0 else "better"


def _untested(key: Key, old: float | None, new: float | None, change: Change) -> MetricChange:
    delta = None if old is None or new is None or change == "incomparable" else new - old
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
    tested, paired = {key.check for key in contrasts}, {key.check for key, each in contrasts.items() if each.paired}
    for name, stand in pair.comparability.items():
        yield from remarks_on(name, pair.old, pair.new, stand)
        if stand.same_items and name in tested - paired:
            yield Remark(
                code="unpaired",
                check=name,
                message=f'"{name}" is compared unpaired, because the two records do not hold outcomes for the same '
                "items; for a table, an id column lets much smaller changes be seen.",
            )
