"""Scenarios that the attacker declined to write."""

from trigpoint.adapters.giskard.results import PlayedScenario, tally
from trigpoint.adapters.giskard.suites import Scenario


def scenario(category):
    return Scenario("", {"name": "n", "tags": [f"category:{category}"], "steps": []})


def test_an_unsent_scenario_is_lost_to_its_category_even_if_that_has_no_other():
    turn = {"input": "a", "answer": "No.", "context": None}
    verdict = {"check": "conformity", "passed": True, "reason": None}
    result = PlayedScenario.model_validate({"generator": "goat", "frozen": {}, "turns": [turn], "verdicts": [verdict]})
    measured = tally("scan", [scenario("mild")] * 2, [result] * 2, [scenario("mild"), *[scenario("harsh")] * 3])
    assert {each.group: (each.counted, each.lost) for each in measured.coverage.groups} == {
        (): (2, {"skipped": 4}),
        ("mild",): (2, {"skipped": 1}),
        ("harsh",): (0, {"skipped": 3}),
    }
