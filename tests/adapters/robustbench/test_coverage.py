"""The host's reading of a worker's result: images that were left out, and warnings that undermine a figure."""

from types import SimpleNamespace

import pytest

from tests.adapters.robustbench.checks import settings_of, write_stripes
from trigpoint.adapters.interface import Context
from trigpoint.adapters.robustbench.adapter import ADAPTER


def measured_from(folder, *, available=4, codes=(), skipped=()):
    write_stripes(folder)
    result = {
        "classes": ["cat", "cat", "dog", "dog"],
        "skipped": skipped,
        "clean": "1111",
        "left": {"apgd-ce": "1010"},
        "fingerprint": "f",
        "outputs": "o",
        "model": {"weights": "w"},
        "details": {"device": "cpu", "images": 4, "available": available, "classes": 3, "input_shape": [1, 6, 6]},
        "warnings": [{"code": code, "message": "Seen."} for code in codes],
    }
    settings, context = settings_of(), Context("vision", folder)
    worker = SimpleNamespace(scratch=folder, run=lambda script, request: result)
    return ADAPTER.measure(settings, ADAPTER.prepare(settings, context).payload, context, worker)


def account(measured):
    return {each.group: (each.counted, each.lost.get("skipped", 0)) for each in measured.coverage.groups}


def test_a_skipped_file_is_lost_to_its_class_even_if_that_has_no_other(tmp_path):
    measured = measured_from(tmp_path, skipped=["dog", "owl", "owl"])
    assert account(measured) == {(): (4, 3), ("cat",): (2, 0), ("dog",): (2, 1), ("owl",): (0, 2)}


def test_a_sample_loses_only_its_share_of_the_skipped_files(tmp_path):
    assert account(measured_from(tmp_path, available=32, skipped=["dog"] * 16))["dog",] == (2, 2)


@pytest.mark.parametrize("code", ["randomised_model", "masked_gradients", "square_beats_gradients", "files_skipped"])
def test_doubt_about_the_attack_undermines_the_figures_and_a_chosen_upper_bound_does_not(tmp_path, code):
    warnings = measured_from(tmp_path, codes=[code, "training_mode", "probabilities"]).warnings
    assert {each.code for each in warnings if each.undermines} == {code}
    assert {each.code for each in warnings if not each.undermines} == {"training_mode", "probabilities", "upper_bound"}
