"""What the threshold explorer is given: a check's binned counts, and no rows."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from trigpoint.adapters.tabular.cautions import FEW, MOST, SMALL_GAP
from trigpoint.core.measurement import Group
from trigpoint.core.scores import ScoreCounts, ScoreHistogram
from trigpoint.core.wording import group_words
from trigpoint.datasets.values import folded, plain
from trigpoint.evidence.exports.text import one_line
from trigpoint.reports.figures.results import THIN, CheckMeasurements

_LABELS = {0: "negative", 1: "positive", None: "unlabelled"}
_ERRORS = {
    True: (("fn", "Qualified and denied"), ("fp", "Unqualified and accepted")),
    False: (("fp", "Wrongly flagged"), ("fn", "Missed")),
}
_DECIDERS = ("prediction", "threshold", "thresholds", "top_k", "top_percent", "ties")


def explorer_data(results: CheckMeasurements) -> dict[str, Any] | None:
    """Thresholds are given as places among the edges."""
    scores = results.scores
    if scores is None or len(scores.edges) < 2:
        return None
    pins: Mapping[str, Any] = results.check.pins.model
    start = _place(scores, pins["threshold"]) if "threshold" in pins else _middle(scores)
    selective = any(warning.code == "selective_labels" for warning in results.check.warnings)
    labelled = not selective and any(each.label is not None for each in scores.groups)
    splits: dict[tuple[str, ...], dict[Group, list[ScoreCounts]]] = {}
    for each in scores.groups:
        splits.setdefault(each.by, {}).setdefault(each.group, []).append(each)
    if len(splits) > 1:
        splits.pop((), None)
    calibration = {each.by: each for each in results.measurements if each.metric == "calibration_gap"}
    separate: dict[tuple[str, ...], Any] = {
        (folded(name),): given for name, given in pins.get("thresholds", {}).items()
    }
    attributes = []
    for by, groups in splits.items():
        own = separate.get(tuple(map(folded, by)), {})
        gap = calibration.get(by)
        attributes.append(
            {
                "name": by[0] if by else None,
                "separate": bool(own),
                "calibration": gap and gap.model_dump(include={"value", "ci", "certain", "reason"}),
                "groups": [
                    _group(group, parts, labelled=labelled) | {"start": _own_start(scores, group, own, start)}
                    for group, parts in groups.items()
                ],
            }
        )
    caveats = [
        "The decisions settled who got a label, so only selection can be explored." * selective,
        "No row has a label, so only selection can be explored." * (not labelled and not selective),
        "Rates are weighted, and counts are of rows." * any(each.weights for each in scores.groups),
        "The check has a threshold for each group of the first attribute; the others start from a single one."
        * (bool(separate) and len(splits) > 1),
    ]
    return {
        "edges": scores.edges,
        "start": start,
        "measured": "threshold" in pins or bool(separate),
        "labelled": labelled,
        "errors": _ERRORS[scores.positive_is_favourable],
        "limits": {"few": FEW, "most": MOST, "small": SMALL_GAP, "thin": THIN},
        "replaces": [key for key in _DECIDERS if key in pins],
        "caveat": " ".join(filter(None, caveats)),
        "attributes": sorted(attributes, key=lambda attribute: not attribute["separate"]),
    }


def _place(scores: ScoreHistogram, threshold: float) -> int:
    return min(bisect_left(scores.edges, threshold), len(scores.edges) - 1)


def _middle(scores: ScoreHistogram) -> int:
    if scores.probabilities and scores.edges[0] < 0.5 < scores.edges[-1]:
        return _place(scores, 0.5)
    below = list(accumulate(scores.totals()))
    return bisect_left(below, below[-1] / 2)


def _own_start(scores: ScoreHistogram, group: Group, given: Mapping[str, float], otherwise: int) -> int:
    """A plan may spell a group's name in another case, as `datasets.decisions` allows."""
    if not group or group[0] is None:
        return otherwise
    loosely = {plain(name).casefold(): threshold for name, threshold in given.items()}
    threshold = given.get(group[0], loosely.get(plain(group[0]).casefold()))
    return otherwise if threshold is None else _place(scores, threshold)


def _group(group: Group, parts: Sequence[ScoreCounts], *, labelled: bool) -> dict[str, Any]:
    bins: dict[str, list[tuple[float, ...]]] = {}
    for part in parts:
        bins.setdefault(_LABELS[part.label if labelled else None], []).extend(_sparse(part))
    rows = sum(sum(part.counts) for part in parts)
    label = one_line(group_words(group)) if group else "everyone"
    return {"name": group[0] if group else None, "label": label, "rows": rows, **bins}


def _sparse(counts: ScoreCounts) -> list[tuple[float, ...]]:
    """Each bin that holds a row: its index, its count and, with weights, their sum and sum of squares."""
    weighted = [counts.weights, counts.squares] if counts.weights and counts.squares else []
    return [row for row in zip(range(len(counts.counts)), counts.counts, *weighted, strict=True) if row[1]]
