"""What a reader of a table's figures should be warned of. Each warning's code is stable."""

import math
from collections.abc import Iterator, Mapping, Sequence

from trigpoint.adapters.interface import Context
from trigpoint.adapters.tabular.conflicts import conflicting_rules
from trigpoint.adapters.tabular.pinning import Frozen
from trigpoint.adapters.tabular.tallies import Tallies
from trigpoint.core.measurement import Key, Measurement
from trigpoint.core.record import CheckWarning
from trigpoint.core.wording import plural, subject_words
from trigpoint.datasets.table import RowCounts

THIN = 20
SMALL_GAP = 0.05
FEW, MOST = 0.15, 0.85
UNREVIEWED = "Not written yet. These are the default rules of trigpoint init."
_SHOWN = 5


def cautions(
    figures: Sequence[Measurement], tallies: Sequence[Tallies], rows: RowCounts, rationale: str | None, context: Context
) -> Iterator[CheckWarning]:
    by_key = {figure.key: figure for figure in figures}
    found = {
        "default_rationale": _unreviewed(rationale),
        "dropped_rows": _dropped(rows),
        "selective_labels": _selective(tallies),
        **_trivial_parity(by_key, context.check),
        "base_rate_shift": _shift(by_key.get(Key(context.check, "base_rate", (), (), ())), context),
        "conflicting_rules": conflicting_rules(figures, context.rules),
        "thin_groups": _thin(figures),
        "undefined_rates": _undefined(figures),
        "single_group": _single(figures),
    }
    return (CheckWarning(code=code, message=message) for code, message in found.items() if message)


def _named(figure: Measurement) -> str:
    if len(figure.by) == 1:
        return subject_words("", figure.by, figure.group, figure.of).removeprefix(" for ")
    return " x ".join(filter(None, figure.group)) + subject_words("", (), (), figure.of) or "all rows"


def _some(items: Sequence[str]) -> str:
    shown = "; ".join(items[:_SHOWN])
    if len(items) > _SHOWN:
        shown += f"; and {len(items) - _SHOWN:,} more"
    return shown


def _unreviewed(rationale: str | None) -> str | None:
    if rationale != UNREVIEWED:
        return None
    return "The rationale is the placeholder that init wrote. Say in the plan which harm the rules guard against."


def _dropped(rows: RowCounts) -> str | None:
    causes = [f"{plural(count, 'row')} with no {key}" for key, count in rows.dropped.items()]
    if not causes:
        return None
    return f"Left out: {' and '.join(causes)}. The figures hold for the other {rows.used:,}."


def _selective(tallies: Sequence[Tallies]) -> str | None:
    if not tallies or tallies[0].of:
        return None
    reason = tallies[0].groups[()].selective
    return reason and f"{reason.capitalize()}, so the error rates cannot be told. Judge the selection metrics instead."


def _trivial_parity(figures: Mapping[Key, Measurement], check: str) -> dict[str, str]:
    """Gaps close by themselves as a model selects nobody, or everybody."""
    overall = figures.get(Key(check, "selection_rate", (), (), ()))
    if overall is None or overall.value is None or FEW <= overall.value <= MOST:
        return {}
    gaps = [gap for key, gap in figures.items() if key.metric == "demographic_parity_difference" and not key.of]
    close = [gap.by[0] for gap in gaps if len(gap.by) == 1 and gap.value is not None and gap.value < SMALL_GAP]
    if not close and overall.value not in (0, 1):
        return {}
    who = "nobody" if overall.value < FEW else "everybody"
    subject = who.capitalize() if overall.value in (0, 1) else f"Almost {who}"
    message = f"{subject} is selected ({overall.value:.1%})"
    if close:
        message += f", which by itself keeps the gaps by {' and '.join(close)} small. They do not show a fair model"
    return {f"{who}_selected": f"{message}."}


def _shift(base_rate: Measurement | None, context: Context) -> str | None:
    """A move of three standard errors that is also of 5 points, or of a fifth of the rarer class's share."""
    earlier = Frozen.of(context.baseline).base_rate
    if earlier is None or base_rate is None or base_rate.value is None:
        return None
    old, old_n = earlier
    new, new_n = base_rate.value, base_rate.size
    pooled = (old * old_n + new * new_n) / (old_n + new_n)
    noise = 3 * math.sqrt(pooled * (1 - pooled) * (1 / old_n + 1 / new_n))
    if abs(new - old) <= max(noise, min(0.05, min(old, 1 - old) / 5)):
        return None
    return (
        f"The base rate is {new:.1%}, and was {old:.1%} in the baseline. That often means labels that have not "
        "matured, which move every error rate; check them before blaming the model."
    )


def _thin(figures: Sequence[Measurement]) -> str | None:
    counts = [each for each in figures if each.metric == "count" and None not in each.group]
    thin = [f"{_named(each)} ({each.n})" for each in counts if (each.n or 0) < THIN]
    return f"Under {THIN} rows, so the figures are mostly noise: {_some(thin)}." if thin else None


def _undefined(figures: Sequence[Measurement]) -> str | None:
    rates = [each for each in figures if each.metric in ("tpr", "fpr", "ppv", "npv") and each.group]
    undefined = [f"{each.metric} for {_named(each)}" for each in rates if each.value is None and None not in each.group]
    return f"Undefined, and so no part of a gap: {_some(undefined)}." if undefined else None


def _single(figures: Sequence[Measurement]) -> str | None:
    alone = [each.by[0] for each in figures if each.metric == "count_gap" and len(each.by) == 1 and each.value is None]
    if not alone:
        return None
    return f"There are fewer than two groups of {' and of '.join(alone)}, so nothing is compared."
