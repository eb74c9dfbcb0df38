"""Per-case scores as measurements and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trigpoint.core.estimates import mean, passes, rate
from trigpoint.core.measurement import Basis, Better, Measurement, Subject
from trigpoint.core.outcomes import Series, Stratum


@dataclass
class Scores:
    check: str
    measurements: list[Measurement] = field(default_factory=list)
    outcomes: dict[str, Series] = field(default_factory=dict)

    def add_mean(self, name: str, keys: Sequence[str], values: Sequence[float], better: Better = "higher") -> None:
        """Add the mean of the scores, and the scores themselves for pairing."""
        self.outcomes[name] = Series(np.array(values, np.float64), (Stratum(len(keys)),), tuple(keys))
        found = mean(Subject(check=self.check, metric=name), values, better=better, basis=Basis(series=name))
        if found.ci is not None and all(0 <= value <= 1 for value in values):
            # deepeval's scores lie between 0 and 1, which Student's interval does not know.
            found = found.model_copy(update={"ci": (max(0.0, found.ci[0] or 0.0), min(1.0, found.ci[1] or 1.0))})
        self.measurements.append(found)

    def add_rate(self, name: str, keys: Sequence[str], passed: Sequence[bool]) -> None:
        """Add the share that passed, and the verdicts themselves for pairing."""
        self.outcomes[name] = Series(np.array(passed, np.bool_), (Stratum(len(keys)),), tuple(keys))
        subject = Subject(check=self.check, metric=name)
        self.measurements.append(rate(subject, sum(passed), len(passed), better="higher", basis=passes(name)))
