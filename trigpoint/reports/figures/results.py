"""One check's measurements, arranged for the figures and tables that show them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from trigpoint.core.decision import RuleResult
from trigpoint.core.details import Details
from trigpoint.core.errors import InputError, suggest
from trigpoint.core.measurement import Group, Key, Measurement
from trigpoint.core.record import CheckRecord
from trigpoint.core.scores import ScoreHistogram
from trigpoint.core.wording import group_words, qualifiers
from trigpoint.views.drift import moved_inputs
from trigpoint.views.handing_on import HandedOn, handed_on_check
from trigpoint.views.judged import as_judged, left_unjudged, retaken

THIN = 20
_USUAL = ("selection_rate", "tpr", "fpr", "mae", "mean_error", "mean_prediction", "accuracy", "base_rate")


class Breakdown(NamedTuple):
    """The attributes that part the items, and the class or filter that is counted."""

    by: tuple[str, ...]
    of: tuple[tuple[str, str], ...] = ()

    @property
    def words(self) -> str:
        return " and ".join(self.by) + qualifiers(dict(self.of))

    @property
    def name(self) -> tuple[str, ...]:
        return (*self.by, *(value for _, value in self.of))


def is_thin(figure: Measurement) -> bool:
    """Whether the figure rests on too few items to be read without a warning."""
    return figure.kind != "count" and figure.value is not None and 0 < figure.size < THIN


def is_reference(figure: Measurement) -> bool:
    """Whether this is the reference group's comparison with itself."""
    return figure.formula is not None and bool(figure.group) and figure.formula.reference == figure.group


@dataclass(frozen=True)
class CheckMeasurements:
    name: str
    check: CheckRecord
    measurements: Sequence[Measurement]
    rules: Sequence[RuleResult] = ()
    asked: Sequence[str] = ()
    """The metrics that the reader chose."""
    reduced: Collection[Key] = ()
    """The figures that are given as the gate judged them, without the groups that are too small."""
    moved: Collection[str] = ()
    """The inputs that moved from the baseline by more than chance."""

    def __post_init__(self) -> None:
        """Every figure and page of a check is made from this, so an audit is handed on here as a record would be."""
        check, measurements = handed_on_check(self.name, self.check, self.measurements)
        vars(self).update(check=check, measurements=measurements)

    @classmethod
    def in_record(cls, record: HandedOn, asked: Sequence[str] = ()) -> list["CheckMeasurements"]:
        check_metrics(asked, record.measurements)
        figures = as_judged(record.measurements, record.gate.rules)
        reduced = retaken(record.measurements, record.gate.rules)
        moved = moved_inputs(record)
        return [
            cls(
                name,
                check,
                [each for each in figures if each.check == name],
                [rule for rule in record.gate.rules if rule.check == name],
                asked,
                reduced.keys(),
                [each.feature for each in moved if each.check == name],
            )
            for name, check in record.checks.items()
        ]

    @cached_property
    def keyed(self) -> dict[Key, Measurement]:
        return {each.key: each for each in self.measurements}

    @cached_property
    def grouped(self) -> dict[Breakdown, dict[str, dict[Group, Measurement]]]:
        """The figures of single groups: by split, metric and group."""
        found: dict[Breakdown, dict[str, dict[Group, Measurement]]] = {}
        for key, each in self.keyed.items():
            if each.group:
                found.setdefault(Breakdown(key.by, key.of), {}).setdefault(each.metric, {})[each.group] = each
        return dict(sorted(found.items(), key=lambda item: (bool(item[0].of), len(item[0].by))))

    @cached_property
    def unjudged(self) -> set[Key]:
        return left_unjudged(self.rules)

    @cached_property
    def scores(self) -> ScoreHistogram | None:
        return ScoreHistogram.of(self.check)

    def overall(self, metric: str, split: Breakdown) -> Measurement | None:
        return self.keyed.get(Key(self.name, metric, (), (), split.of))

    def chosen(self, split: Breakdown) -> list[str]:
        """The metrics to draw for a split: those asked for, else those that rules rest on, then the usual ones."""
        metrics = self.grouped[split]
        plain = [name for name, groups in metrics.items() if not any(map(_is_derived_or_count, groups.values()))]
        if asked := [name for name in self._operands(self.asked) if name in plain]:
            return asked
        ruled = [name for name in self._operands(rule.metric for rule in self.rules if rule.by) if name in plain]
        usual = [name for name in _USUAL if name in plain] or plain
        return list(dict.fromkeys([*ruled, *usual]))[: max(3, len(ruled))]

    def _operands(self, metrics: Iterable[str]) -> list[str]:
        formulas = {
            each.metric: each.formula for each in self.measurements if each.formula and each.formula.op != "mean"
        }
        names: list[str] = []
        for name in metrics:
            names += formulas[name].metrics if name in formulas else [name]
        return list(dict.fromkeys(names))

    @cached_property
    def breached(self) -> set[Key]:
        """The figures that breach a rule, by their level or by their change."""
        return {rule.key_of(each) for rule in self.rules for each in rule.findings if each.verdict == "breach"}

    def breaches(self, figure: Measurement) -> bool:
        return figure.key in self.breached

    @cached_property
    def class_names(self) -> Mapping[str, str]:
        return Details.of(self.check).class_names or {}

    def label(self, group: Group) -> str:
        """A group's name. A class that is known by a code has its words too."""
        code = group_words(group)
        return f"{self.class_names[code]} ({code})" if code in self.class_names else code


def _is_derived_or_count(figure: Measurement) -> bool:
    return figure.kind == "count" or (figure.formula is not None and figure.formula.op != "mean")


def check_metrics(asked: Iterable[str], measurements: Iterable[Measurement]) -> None:
    """Refuse a metric that was asked for and not measured."""
    known = list(dict.fromkeys(each.metric for each in measurements))
    for metric in asked:
        if metric not in known:
            raise InputError(f'no metric "{metric}" was measured. {suggest(metric, known)}')
