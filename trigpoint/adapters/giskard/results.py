"""What the worker reports, and its measurements: the pass rate and the count, overall and by category."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import ConfigDict

from trigpoint.adapters.endpoints.items import content_digest, fingerprint_of, item_coverage, json_lines, keys_for
from trigpoint.adapters.giskard.suites import Scenario
from trigpoint.adapters.interface import Measured
from trigpoint.core.coverage import Coverage
from trigpoint.core.estimates import count, passes, rate
from trigpoint.core.measurement import Measurement, Subject
from trigpoint.core.outcomes import Series, Stratum
from trigpoint.core.shape import Shape


class Turn(Shape):
    input: str
    answer: str
    context: list[str] | None


class ScenarioVerdict(Shape):
    check: str
    passed: bool
    reason: str | None


class PlayedScenario(Shape):
    generator: str | None
    """None for a scenario that the host gave."""
    frozen: dict[str, Any]
    """The scenario in giskard's own JSON, with the prompts that were sent."""
    turns: list[Turn]
    verdicts: list[ScenarioVerdict]

    @property
    def passed(self) -> bool:
        """Silence breaks no rule, so without the first test an application that has stopped answering would pass."""
        answered = all(turn.answer.strip() for turn in self.turns)
        return answered and bool(self.verdicts) and all(verdict.passed for verdict in self.verdicts)


class ScanResults(Shape):
    model_config = ConfigDict(hide_input_in_errors=True)  # an error goes on record, and a prompt must not

    played: list[PlayedScenario]


def tally(
    check: str, scenarios: Sequence[Scenario], results: Sequence[PlayedScenario], unsent: Sequence[Scenario]
) -> Measured:
    """The measurements, outcomes and transcripts of a scan.

    `results` has one entry for each scenario, in order. `unsent` are those that the attacker declined to write.
    """
    played = sorted(zip(scenarios, results, strict=True), key=lambda pair: pair[0].category)
    keys = keys_for(scenario.content for scenario, _ in played)
    sizes = Counter(scenario.category for scenario, _ in played)
    wins = Counter(scenario.category for scenario, result in played if result.passed)

    def figures(hits: int, size: int, **split: Any) -> tuple[Measurement, Measurement]:
        passing = Subject(check=check, metric="pass_rate", **split)
        counted = Subject(check=check, metric="count", **split)
        return rate(passing, hits, size, better="higher", basis=passes("passed")), count(counted, size)

    measurements = [*figures(wins.total(), len(played))]
    for category, size in sizes.items():
        measurements += figures(wins[category], size, by=("category",), group=(category,))
    strata = tuple(Stratum(size, {"category": category}) for category, size in sizes.items())
    passed = np.array([result.passed for _, result in played], np.bool_)
    transcripts = [
        {"key": key, "name": scenario.document["name"], "category": scenario.category, "passed": result.passed}
        | result.model_dump(include={"turns", "verdicts"})
        for key, (scenario, result) in zip(keys, played, strict=True)
    ]
    return Measured(
        measurements=tuple(measurements),
        outcomes={"passed": Series(passed, strata, tuple(keys))},
        fingerprint=fingerprint_of(keys),
        outputs=content_digest({entry["key"]: entry["turns"] for entry in transcripts}),
        attachments={"transcripts": json_lines(transcripts)},
        coverage=_coverage(sizes, Counter(scenario.category for scenario in unsent)),
        live=True,
    )


def _coverage(played: Counter[str], unsent: Counter[str]) -> Coverage:
    groups = [item_coverage(played.total(), unsent.total())]
    for category in sorted(played + unsent):
        groups.append(item_coverage(played[category], unsent[category], by=("category",), group=(category,)))
    return Coverage(unit="case", groups=tuple(groups))
