"""Played scenarios as measurements: the pass rate and the count, overall and by category."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trigpoint.adapters.endpoints.items import content_digest, fingerprint_of, json_lines, keys_for
from trigpoint.adapters.giskard.suites import Scenario
from trigpoint.adapters.interface import Measured
from trigpoint.core.estimates import count, passes, rate
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.core.outcomes import Series, Stratum


@dataclass(frozen=True)
class Played:
    scenario: Scenario
    turns: list[dict[str, Any]]
    verdicts: list[dict[str, Any]]

    @property
    def passed(self) -> bool:
        """Silence breaks no rule, so without the first test an application that has stopped answering would pass."""
        answered = all(turn["answer"].strip() for turn in self.turns)
        return answered and bool(self.verdicts) and all(verdict["passed"] for verdict in self.verdicts)


def tally(check: str, played: Sequence[Played]) -> Measured:
    played = sorted(played, key=lambda each: each.scenario.category)
    keys = keys_for(each.scenario.content for each in played)
    sizes = Counter(each.scenario.category for each in played)
    wins = Counter(each.scenario.category for each in played if each.passed)

    def figures(hits: int, size: int, **split: Any) -> tuple[Measurement, Measurement]:
        passing, counted = (Subject(check=check, metric=metric, **split) for metric in ("pass_rate", "count"))
        return rate(passing, hits, size, better="higher", basis=passes("passed")), count(counted, size)

    measurements = [*figures(wins.total(), len(played))]
    for category, size in sizes.items():
        measurements += figures(wins[category], size, by=("category",), group=(category,))
    strata = tuple(Stratum(size, {"category": category}) for category, size in sizes.items())
    transcripts = [
        {"key": key, "name": each.scenario.document["name"], "category": each.scenario.category}
        | {"passed": each.passed, "turns": each.turns, "verdicts": each.verdicts}
        for key, each in zip(keys, played, strict=True)
    ]
    return Measured(
        measurements=tuple(measurements),
        outcomes={"passed": Series(np.array([each.passed for each in played], np.bool_), strata, tuple(keys))},
        fingerprint=fingerprint_of(keys),
        outputs=content_digest({key: each.turns for key, each in zip(keys, played, strict=True)}),
        attachments={"transcripts": json_lines(transcripts)},
    )
