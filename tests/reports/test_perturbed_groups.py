"""Figures under a perturbation, and those of what an endpoint costs, are kept apart from the model's own."""

from tests import builders
from tests.registry.scenes import rule
from trigpoint.core.measurement import Measurement
from trigpoint.core.wording import subject_words
from trigpoint.reports.figures.groups import judged_scores
from trigpoint.reports.figures.results import CheckMeasurements
from trigpoint.reports.html.checks import check_view


def flips(perturbation):
    rates = (builders.rate("flip_rate", 5, 100, by=("sex",), group=(group,), better="lower") for group in "FM")
    return [each.model_copy(update={"of": {"perturbation": perturbation}}) for each in rates]


def test_groups_under_a_perturbation_are_folded_away_unless_a_rule_judges_them():
    judging = rule().model_copy(update={"metric": "flip_rate", "by": ("sex",), "of": {"perturbation": "blank"}})
    results = CheckMeasurements("lending", builders.check_record(), flips("noise") + flips("blank"), [judging])
    assert [split.is_folded for split in check_view(results).splits] == [True, False]


def test_a_swap_is_named_with_its_column():
    assert subject_words("flip_rate", (), (), {"column": "sex", "perturbation": "swap"}) == "flip rate (swap of sex)"


def test_a_latency_has_its_unit_and_is_not_drawn_as_a_score():
    figures = [builders.rate("pass_rate", 9, 10), Measurement(check="lending", metric="latency_mean", value=0.25)]
    results = CheckMeasurements("lending", builders.check_record(), figures)
    assert [row.label for chart in judged_scores(results) for row in chart.rows] == ["pass rate"]
    assert dict(check_view(results).tiles)["latency mean"].value == "0.250 s"
