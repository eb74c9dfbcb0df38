"""What a mitigation is asked to do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trigpoint.core.errors import InputError, suggest
from trigpoint.mitigation.experiment import FLAGS

SIZES = {"test": 1, "small": 10, "medium": 50, "large": 100}
QUALITIES = ("accuracy", "balanced_accuracy", "f1")
BALANCED = ("selection_rate", "tpr", "fpr", "fnr", "tnr", "ppv", "npv", "fdr", "for")


@dataclass(frozen=True)
class MitigationRequest:
    """The flags of `trigpoint mitigate`. `settings` holds those that are keys of a fairness check."""

    table: Path
    registry: Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    split: str | None = None
    validation: Path | None = None
    test: Path | None = None
    record: str | None = None
    model: str | None = None
    rule: str | None = None
    metric: str | None = None
    by: Sequence[str] = ()
    group: Sequence[str] = ()
    floor: float | None = None
    ceiling: float | None = None
    methods: Sequence[str] = ()
    learner: str = "lightgbm"
    requirements: Sequence[str] = ()
    size: str = "small"
    seed: int = 0
    quality: str = "accuracy"
    caution: float = 5.0
    balance: str | None = None
    avoid: Sequence[str] = ()
    timeout: int = 3600
    out: Path | None = None
    jobs: int = 1
    direct: bool = False

    def __post_init__(self) -> None:
        choices = {"--size": (self.size, SIZES), "--quality": (self.quality, QUALITIES)}
        for flag, (given, known) in (choices | {"--balance": (self.balance or BALANCED[0], BALANCED)}).items():
            if given not in known:
                raise InputError(f'{flag} is "{given}". {suggest(given, known)}')
        if unknown := next((flag for flag in self.avoid if flag not in FLAGS), None):
            raise InputError(f'--avoid is "{unknown}". {suggest(unknown, FLAGS)}')
        bounds = [bound for bound in (self.floor, self.ceiling) if bound is not None]
        faults = {
            "--metric needs a bound. Add --ceiling or --floor.": self.metric and not bounds,
            "A bound must be a finite number.": not all(map(math.isfinite, bounds)),
            "--floor is above --ceiling. Swap them.": len(bounds) == 2 and bounds[0] > bounds[1],
            "--by and --group belong to a rule of your own. Add --metric.": not self.metric and (self.by or self.group),
            "--rule and --metric each name the rule. Keep one.": self.rule and self.metric,
            "--split and --validation or --test each part the rows. Keep one way.": self.split
            and (self.validation or self.test),
            "--features and --drop each choose the features. Keep one.": self.features and self.drop,
            "With --score nothing is trained, so there are no features. Drop --features.": self.features
            and "score" in self.settings,
            "--seed must be from 0 to 2,147,483,647.": not 0 <= self.seed < 2**31,
            "--timeout must be from 1 to 1,000,000 seconds.": not 1 <= self.timeout <= 1_000_000,
            "--caution must be from 0 to 100 points.": not 0 <= self.caution <= 100,
        }
        for message, present in faults.items():
            if present:
                raise InputError(message)
