"""AutoAttack through the real tool, on models whose robustness is known."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.adapters.robustbench.checks import codes, figure, hits, measure, stripes, write_net, write_stripes
from trigpoint.adapters.robustbench.worker_images import arrange, pixel_digest
from trigpoint.core.errors import CheckFailed

pytestmark = pytest.mark.slow

LINEAR = "import torch\ndef build():\n    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10))\n"
WONG = """\
from torch import nn
def build():
    return nn.Sequential(
        nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU(), nn.Flatten(),
        nn.Linear(1568, 100), nn.ReLU(), nn.Linear(100, 10),
    )
"""


def linear_digits(shared, folder, **changes):
    """The check's result, and the reference arrays in the order of its outcomes."""
    path = shared / "data/digits_linear.npz"
    known = dict(np.load(path))
    np.savez(folder / "weights.npz", **{"1.weight": known["W"], "1.bias": known["b"]})
    (folder / "net.py").write_text(LINEAR)
    order, _ = arrange(list(map(str, known["y"])), list(map(pixel_digest, known["x"])))
    measured = measure(folder, **{"data": str(path), "weights": "weights.npz", "attack": None} | changes)
    return measured, {name: values[order] for name, values in known.items() if len(values) == 200}


@pytest.fixture(scope="module")
def linf(shared, tmp_path_factory):
    return linear_digits(shared, tmp_path_factory.mktemp("linf"), batch_size=200)


def test_linf_finds_exactly_the_images_that_are_not_provably_robust(linf):
    measured, known = linf
    assert (hits(measured, "clean_accuracy"), hits(measured, "robust_accuracy")) == (177, 115)
    assert (measured.outcomes["robust"].values == known["robust_linf_0p1"]).all()
    for digit in range(10):
        assert hits(measured, "robust_accuracy", str(digit)) == known["robust_linf_0p1"][known["y"] == digit].sum()
    assert measured.provides == ("adversarial_robustness",)
    assert not measured.warnings
    assert 0.099 < measured.details["largest_perturbation"] < 0.100001


def test_the_accuracy_left_after_each_attack_is_reported(linf):
    measured, _ = linf
    assert measured.pins.instrument["attacks"] == ["apgd-ce", "apgd-t", "fab-t", "square"]
    left = [hits(measured, "accuracy_after_attack", attack=name) for name in measured.pins.instrument["attacks"]]
    assert 115 < left[0] < 130
    assert left[1:] == [115, 115, 115]
    assert figure(measured, "robust_accuracy").ci == pytest.approx((0.5057, 0.6415), abs=1e-4)


def test_examples_are_kept_as_a_picture(linf):
    picture = linf[0].attachments["examples"]
    assert (picture.media_type, picture.transcript) == ("image/png", True)
    pixels = np.asarray(Image.open(io.BytesIO(picture.content)), dtype=int)
    original, attacked = pixels[12:172, 104:264], pixels[206:366, 104:264]
    assert original.max() > 200
    assert np.abs(original - attacked).max() in (25, 26)


def test_l2_breaks_no_image_that_is_provably_robust(shared, tmp_path):
    measured, known = linear_digits(shared, tmp_path, threat_model="L2", eps=0.5, batch_size=200)
    assert hits(measured, "robust_accuracy") in (112, 113)
    assert measured.outcomes["robust"].values[known["robust_l2_0p5"]].all()
    assert measured.pins.instrument["input_shape"] == [1, 8, 8]


def test_the_same_seed_gives_the_same_outcomes_however_the_images_are_stored(shared, tmp_path):
    first, known = linear_digits(shared, tmp_path, attack="apgd-ce", limit=120, seed=3, batch_size=50)
    shuffled = np.random.default_rng(0).permutation(200)
    x = known["x"][shuffled].transpose(0, 2, 3, 1).astype(np.float64)
    np.savez_compressed(tmp_path / "other.npz", x=x, y=known["y"][shuffled])
    second = measure(tmp_path, data="other.npz", weights="weights.npz", limit=120, seed=3, batch_size=50)
    assert figure(first, "robust_accuracy").n == 120
    assert (first.fingerprint, first.outputs) == (second.fingerprint, second.outputs)
    assert (first.outcomes["robust"].values == second.outcomes["robust"].values).all()
    assert first.attachments["examples"] == second.attachments["examples"]
    assert (codes(first), first.details["upper_bound"]) == ({"upper_bound"}, True)


def test_a_certified_net_keeps_its_certificate(shared, tmp_path):
    (tmp_path / "net.py").write_text(WONG)
    data = {"data": str(shared / "data/mnist_5k.npz"), "weights": str(shared / "data/wong_mnist.npz")}
    measured = measure(tmp_path, **data, limit=100)
    assert hits(measured, "robust_accuracy") >= 90


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_standard_attack_runs_on_few_classes(tmp_path, classes):
    write_stripes(tmp_path, classes)
    measured = measure(tmp_path, attack=None)
    assert hits(measured, "robust_accuracy") == (stripes(classes)[2] > 0.2).sum() == 6 * classes
    assert ("apgd-t" in measured.pins.instrument["attacks"]) == (classes > 3)
    assert not measured.warnings


def test_masked_gradients_are_reported_and_square_sees_through_them(tmp_path):
    write_stripes(tmp_path, 2, each=4)
    write_net(tmp_path, 2, before="x = (x * 255).round() / 255")
    measured = measure(tmp_path, attack=None, eps=0.22)
    assert codes(measured) == {"masked_gradients", "square_beats_gradients"}
    assert all(warning.undermines for warning in measured.warnings)
    assert hits(measured, "accuracy_after_attack", attack="fab-t") > hits(measured, "robust_accuracy")


def test_a_random_model_is_reported_and_has_an_attack_of_its_own(tmp_path):
    write_stripes(tmp_path)
    write_net(tmp_path, before="x = x + 0.001 * torch.randn_like(x)")
    (warning,) = [each for each in measure(tmp_path).warnings if each.code == "randomised_model"]
    assert "attack: rand" in warning.message
    assert warning.undermines
    measured = measure(tmp_path, attack="rand")
    assert (codes(measured), hits(measured, "robust_accuracy")) == ({"other_attack"}, 18)


def test_a_size_on_which_square_would_crash_is_refused_before_the_other_attacks_run(tmp_path):
    write_stripes(tmp_path, side=14)
    said = []
    with pytest.raises(CheckFailed, match="Square attack cannot run under L2 on images of 14 x 14"):
        measure(tmp_path, threat_model="L2", attack=None, said=said)
    assert not any("apgd" in line for line in said)
