"""Folders of images, the sample, and the figures over corrupted copies."""

import numpy as np
import pytest
from PIL import Image
from statsmodels.stats.proportion import proportion_confint

from trigpoint.adapters.robustbench.results import AccuracyMeasurements, RobustbenchResult
from trigpoint.adapters.robustbench.worker_images import Arrays, as_pixels, batches, open_source, sample
from trigpoint.core.errors import CheckFailed

PHOTO = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)


def read(root):
    warnings = {}
    source = open_source({"kind": "folder", "root": str(root)}, as_pixels, root, warnings.setdefault)
    return source, list(batches(source, range(len(source.labels)), 10)), warnings


@pytest.fixture
def cats(tmp_path):
    (tmp_path / "cat").mkdir()
    Image.fromarray(PHOTO).save(tmp_path / "cat/plain.png")
    return tmp_path / "cat"


def test_a_photo_is_the_same_however_it_was_saved_and_clutter_is_passed_over(cats):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(cats / "turned.png", exif=turned)
    Image.fromarray(PHOTO).convert("RGBA").save(cats / "alpha.PNG")
    (cats / "more").mkdir()
    Image.fromarray(PHOTO).save(cats / "more/nested.bmp")
    (cats / "more/loop").symlink_to(cats)
    for name in (".DS_Store", "._plain.png", "Thumbs.db", "phone.heic", "labels.txt"):
        (cats / name).write_bytes(b"?")
    source, [(pixels, digests)], warnings = read(cats.parent)
    assert (source.labels, len(set(digests))) == (["cat"] * 4, 1)
    np.testing.assert_allclose(pixels[0], PHOTO.transpose(2, 0, 1) / 255, atol=1e-7)
    assert warnings["files_skipped"].endswith("1, such as a .heic file.")
    assert source.skipped == ["cat"]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b"\x89PNG"), r"cat/x\.png cannot be read as an image"),
        (lambda path: Image.fromarray(PHOTO[:2]).save(path), r"such as input_size: \[3, 4, 6\]"),
        (lambda path: Image.fromarray(np.full((4, 6), 4000, np.uint16)).save(path), "more than 8 bits"),
    ],
)
def test_an_image_that_does_not_fit_is_named(cats, write, message):
    write(cats / "x.png")
    with pytest.raises(CheckFailed, match=message):
        read(cats.parent)


def test_the_sample_follows_the_seed_and_not_the_order():
    x = np.random.default_rng(0).random((200, 1, 2, 2), np.float32)
    labels = np.repeat([0, 1], 100)

    def drawn(order, limit, seed):
        return set(order[sample(Arrays(labels[order].tolist(), lambda: iter([x[order]])), limit, seed)])

    forward = np.arange(200)
    first = drawn(forward, 40, 0)
    assert len(first) == 40
    assert 10 < labels[list(first)].sum() < 30
    assert first == drawn(forward[::-1], 40, 0) != drawn(forward, 40, 1)
    assert first < drawn(forward, 80, 0)


@pytest.mark.parametrize("right", [14, 20])
def test_copies_of_an_image_that_all_agree_count_as_one(right):
    figures = AccuracyMeasurements("vision", ["a"] * 20)
    cells = [{"corruption": name, "severity": severity} for name in "xy" for severity in "12345"]
    figures.corrupted(cells, np.tile(np.arange(20) < right, (10, 1)))
    overall = figures.measurements[0]
    assert (overall.by, overall.value, overall.n) == ((), right / 20, 20)
    assert overall.ci == pytest.approx(proportion_confint(right, 20, method="wilson"))


def test_outcomes_from_the_worker_must_be_zeros_and_ones():
    details = {"device": "cpu", "images": 3, "available": 3, "classes": 2, "input_shape": [1, 6, 6]}
    result = {"classes": ["a", "a", "b"], "fingerprint": "f", "outputs": "o", "model": {"weights": "w"}}
    result |= {"details": details, "warnings": [], "clean": "101"}
    assert RobustbenchResult.model_validate(result).clean.tolist() == [True, False, True]
    with pytest.raises(ValueError, match="0 and 1"):
        RobustbenchResult.model_validate(result | {"left": {"apgd-ce": "1?1"}})
