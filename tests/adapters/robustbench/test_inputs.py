"""What is corrected or refused before the tool runs."""

import numpy as np
import pytest

from tests.adapters.robustbench.checks import prepare, settings_of, stripes, write_stripes
from tests.builders import check_record
from trigpoint.adapters.interface import Context
from trigpoint.adapters.robustbench import worker_arrays
from trigpoint.adapters.robustbench.adapter import ADAPTER
from trigpoint.adapters.robustbench.worker_arrays import Stored, inspect_images, read_labels
from trigpoint.core.errors import CheckFailed, SettingError
from trigpoint.core.record import Pins

X, Y, _ = stripes()
X[0, 0, 5, 5] = 255
RGB = X.repeat(3, axis=1)
CORRUPTIONS = {"threat_model": "corruptions", "eps": None, "attack": None, "data": "c"}


@pytest.fixture
def folder(tmp_path):
    write_stripes(tmp_path)
    return tmp_path


def comparable_pins(folder, **changes):
    pins = settings_of(**changes).pins(prepare(folder, **changes).pins)
    return pins.data, pins.instrument


def test_one_eps_has_one_pin_however_it_is_written_and_wherever_the_files_are(folder):
    (folder / "moved.npz").write_bytes((folder / "images.npz").read_bytes())
    first = comparable_pins(folder, eps="8/255", dataset="cifar10")
    for same in ({"eps": 8 / 255}, {"eps": "0.031372549"}, {"eps": None}, {"eps": None, "data": "moved.npz"}):
        assert comparable_pins(folder, dataset="cifar10", **same) == first
    for other in ({"eps": "0.031"}, {"attack": None}, {"threat_model": "L2"}, {"seed": 1}, {"batch_size": 5}):
        assert comparable_pins(folder, **{"eps": "8/255", "dataset": "cifar10"} | other) != first


@pytest.mark.parametrize(
    ("dataset", "norm", "eps"),
    [
        ("cifar10", "Linf", 8 / 255),
        ("cifar10", "L2", 0.5),
        ("cifar100", "Linf", 8 / 255),
        ("imagenet", "Linf", 4 / 255),
    ],
)
def test_eps_defaults_to_the_leaderboards(dataset, norm, eps):
    assert settings_of(dataset=dataset, threat_model=norm, eps=None).radius == eps


@pytest.mark.parametrize(
    ("changes", "key", "message"),
    [
        ({"eps": None}, "threat_model", "needs eps"),
        ({"eps": None, "dataset": "imagenet", "threat_model": "L2"}, "threat_model", "needs eps"),
        ({"eps": 8}, "eps", "write 8/255"),
        *(
            ({"eps": text}, "eps", "positive number or fraction")
            for text in ("0", "-0.1", "1/0", "nan", "inf", "x", "")
        ),
        ({"threat_model": "corruptions"}, "eps", "only for the threat models"),
        ({"severities": [1]}, "severities", "only for threat_model: corruptions"),
        ({"revision": "main"}, "revision", "only for"),
        ({"classifier": "zoo:Standard"}, "classifier", "Add dataset"),
        ({"classifier": "zoo:../x", "dataset": "cifar10"}, "classifier", "names no model"),
        ({"classifier": "resnet18"}, "classifier", "names no model"),
        ({"classifier": "other.py:build"}, "classifier", "other.py cannot be read"),
        ({"weights": "none.pt"}, "weights", "none.pt cannot be read"),
        ({"data": "image.npz"}, "data", 'Did you mean "images.npz"'),
        ({"data": "net.py"}, "data", "cannot be read as numpy arrays"),
        ({"data": "."}, "data", "a folder of images for each class"),
        ({"input_size": [3, 8, 8]}, "input_size", "for image files"),
        ({"input_size": [8, 8]}, "input_size", "channels, height, width"),
        ({"classes": ["a", "a"]}, "classes", "twice"),
    ],
)
def test_a_bad_setting_is_refused_at_its_key(folder, changes, key, message):
    with pytest.raises(SettingError, match=message) as refusal:
        prepare(folder, **changes)
    assert refusal.value.path == (key,)


@pytest.mark.parametrize(
    ("x", "warnings"),
    [
        (RGB, set()),
        (RGB / 255, set()),
        (np.asfortranarray(RGB), set()),
        ((RGB / 255).astype(">f4"), set()),
        (RGB.astype(np.float32), {"pixels_rescaled"}),
        (RGB.transpose(0, 2, 3, 1), {"channels_moved"}),
        (RGB.transpose(0, 2, 3, 1).astype(int), {"channels_moved", "pixels_rescaled"}),
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_images_as_people_save_them_become_the_same_pixels(folder, monkeypatch, save, x, warnings):
    monkeypatch.setattr(worker_arrays, "CHUNK_BYTES", 3000)
    save(folder / "images.npz", x=x, y=Y)
    stored = Stored(str(folder / "images.npz"), "x")
    chunks = list(map(inspect_images(stored).pixels, stored.chunks(5, 25)))
    assert max(map(len, chunks)) == 6
    np.testing.assert_allclose(np.concatenate(chunks), RGB[5:25] / 255, atol=1e-7)
    assert {warning.code for warning in prepare(folder).payload.images.warnings} == warnings


@pytest.mark.parametrize("y", [Y, Y[:, None], Y.astype(float), np.eye(3)[Y]])
def test_labels_as_people_save_them_become_the_same_numbers(tmp_path, y):
    np.save(tmp_path / "y.npy", y)
    assert read_labels(Stored(str(tmp_path / "y.npy"))) == Y.tolist()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": (X / 255 - 0.5) / 0.2, "y": Y}, "They look normalised"),
        ({"x": X // 16 * 1.0, "y": Y}, "pixels run from 6 to 15"),
        ({"x": X * 0.9, "y": Y}, "pixels run from 91.8 to 229.5"),
        ({"x": np.where(X == 255, np.nan, 0.5), "y": Y}, "NaN or infinite"),
        ({"x": X.reshape(30, -1), "y": Y}, "Reshape them"),
        ({"x": np.zeros((30, 3, 8, 3)), "y": Y}, "either axis could hold the channels"),
        ({"x": X[:0], "y": Y[:0]}, "Give 1 to"),
        ({"x": X, "y": Y[1:]}, "30 images and y 29 labels"),
        ({"x": X, "y": Y - 1}, "label at index 0 is -1"),
        ({"x": X, "y": Y / 2}, "label at index 10 is 0.5"),
        ({"x": X, "y": np.ones((30, 3))}, "not one-hot"),
        ({"x": X.astype(object), "y": Y}, "pickled objects are never loaded"),
        ({"images": X, "y": Y}, 'no array "x"; it holds images, y'),
    ],
)
def test_arrays_that_would_give_nonsense_are_refused(folder, arrays, message):
    np.savez(folder / "images.npz", **arrays)
    with pytest.raises(SettingError, match=f"^images.npz: .*{message}"):
        prepare(folder)


def write_corruptions(root, *names):
    root.mkdir()
    np.save(root / "labels.npy", np.tile(Y, 5))
    for name in names:
        np.save(root / f"{name}.npy", np.concatenate([RGB.transpose(0, 2, 3, 1)] * 5))


def test_a_set_that_lacks_a_standard_corruption_does_not_pass_for_the_standard_one(folder):
    write_corruptions(folder / "CIFAR-10-C", "fog", "snow")
    standard = CORRUPTIONS | {"dataset": "cifar10", "data": "."}
    with pytest.raises(SettingError, match="standard corruption brightness is missing"):
        prepare(folder, **standard)
    with pytest.raises(SettingError, match='Did you mean "snow"'):
        prepare(folder, **standard, corruptions=["snowy"])
    pins = prepare(folder, **standard, corruptions=["snow", "fog"]).pins.instrument
    assert (pins["corruptions"], pins["severities"]) == (["fog", "snow"], [1, 2, 3, 4, 5])


def test_corrupted_arrays_must_hold_five_severities_of_the_same_images(folder):
    write_corruptions(folder / "c", "fog")
    np.save(folder / "c/labels.npy", np.repeat(Y, 5))
    with pytest.raises(SettingError, match=r"c/fog\.npy: .* not the same images five times over"):
        prepare(folder, **CORRUPTIONS)


def test_only_a_model_that_cannot_move_is_resumable_and_a_replay_takes_the_recorded_commit(folder):
    hub = {"classifier": "timm:resnet18.a1_in1k"}
    assert prepare(folder, **hub, revision="a" * 40).resumable
    assert not prepare(folder, **hub, revision="main").resumable
    assert not prepare(folder).resumable
    context = Context("vision", folder, replaying=check_record(pins=Pins(model={"revision": "b" * 40})))
    assert ADAPTER.prepare(settings_of(**hub, revision="main"), context).payload.classifier.spec["revision"] == "b" * 40


def test_a_file_that_changes_after_it_was_pinned_fails_the_check(folder):
    class Idle:
        scratch = folder

    payload = prepare(folder).payload
    np.savez(folder / "images.npz", x=X[1:], y=Y[1:])
    with pytest.raises(CheckFailed, match=r"images\.npz changed after the run began"):
        ADAPTER.measure(settings_of(), payload, Context("vision", folder), Idle())
