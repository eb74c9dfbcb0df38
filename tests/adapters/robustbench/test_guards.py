"""The guards on outputs, labels and adversarial examples, which need no torch."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

from trigpoint.adapters.robustbench.worker_guards import are_probabilities, at_chance, largest_distance, output_numbers
from trigpoint.core.errors import CheckFailed

LOGITS = np.random.default_rng(0).normal(size=(20, 4)) * 3


def test_probabilities_are_told_from_logits():
    assert are_probabilities(softmax(LOGITS, axis=1))
    assert not are_probabilities(LOGITS)
    assert not are_probabilities(log_softmax(LOGITS, axis=1))


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (expit(LOGITS), "as after a sigmoid"),
        (expit(LOGITS[:, :1]), "as after a sigmoid"),
        (softmax(LOGITS.astype(np.float32) * 100, axis=1), "cannot be recovered"),
        (LOGITS * np.nan, "NaN"),
    ],
)
def test_outputs_that_hide_the_logits_are_refused(outputs, message):
    with pytest.raises(CheckFailed, match=message):
        are_probabilities(outputs)


@pytest.mark.parametrize(
    ("every", "outputs", "classes", "known", "expected"),
    [
        ([2, 0], 3, [], {}, [2, 0]),
        (["dog", "cat"], 2, [], {}, [1, 0]),
        (["10", "2"], 11, [], {}, [10, 2]),
        (["dog", "cat"], 3, ["dog", "owl", "cat"], {"dog": 1, "cat": 0}, [0, 2]),
        (["dog", "cat"], 9, [], {"dog": 7, "cat": 8}, [7, 8]),
    ],
)
def test_classes_are_matched_with_outputs(every, outputs, classes, known, expected):
    assert output_numbers(every, every, outputs, classes, known) == expected


@pytest.mark.parametrize(
    ("every", "classes", "message"),
    [
        ([1, 2, 3], [], "seem to count from 1"),
        ([1, 7], [], "labels run from 1 to 7, but the model has 3 outputs"),
        (["cat", "dog"], [], "cannot be matched in alphabetical order"),
        (["cat", "dog"], ["cat", "dog"], "lists 2 names, but the model has 3"),
        (["cat", "emu"], ["cat", "dog", "owl"], 'class "emu"'),
    ],
)
def test_labels_that_do_not_fit_are_refused_even_when_the_sample_misses_them(every, classes, message):
    with pytest.raises(CheckFailed, match=message):
        output_numbers(every[:1], every, 3, classes, {})


def test_always_naming_the_commonest_class_is_chance_however_accurate():
    labels = np.array([0] * 95 + [1] * 5)
    assert at_chance(np.zeros(100, int), labels, 2) == pytest.approx(0.95)
    assert at_chance(np.array([0] * 97 + [1] * 3), labels, 2) is None


def test_guessing_is_caught_and_a_weak_model_or_a_small_sample_is_not():
    random = np.random.default_rng(0)
    labels = random.integers(10, size=200)
    assert np.mean([at_chance(random.integers(10, size=200), labels, 10) is None for _ in range(500)]) < 0.03
    assert at_chance(np.where(random.random(200) < 0.2, labels, random.integers(10, size=200)), labels, 10) is None
    assert at_chance(np.array([0, 1]), np.array([0, 1]), 2) is None
    assert at_chance(np.array([4, 4, 4]), np.array([4, 4, 4]), 10) is None


@pytest.mark.parametrize(
    ("norm", "example", "message"),
    [
        ("Linf", [0.95, 0.601], "left the threat model"),
        ("L2", [0.87, 0.58], "left the threat model"),
        ("Linf", [1.01, 0.5], "left the threat model"),
        ("Linf", [np.nan, 0.5], "NaN"),
    ],
)
def test_an_example_outside_the_threat_model_fails_the_check(norm, example, message):
    original = np.array([[0.95, 0.5]], np.float32)
    assert largest_distance(original, np.array([[0.89, 0.58]], np.float32), norm, 0.1, "fab-t") <= 0.100001
    with pytest.raises(CheckFailed, match=message):
        largest_distance(original, np.array([example], np.float32), norm, 0.1, "fab-t")
