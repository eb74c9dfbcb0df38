"""Both layouts of corrupted images through the real tool, with answers that are known by construction."""

import numpy as np
import pytest
from PIL import Image

from tests.adapters.robustbench.checks import figure, hits, measure, stripes, write_net
from trigpoint.core.errors import CheckFailed

pytestmark = pytest.mark.slow

CORRUPTIONS = {"threat_model": "corruptions", "eps": None, "attack": None}


def spoiled(x, share):
    """Move the bright row of the first so many images in each ten, so that they are misclassified."""
    x = x.copy()
    chosen = np.arange(len(x)) % 10 < share
    x[chosen, :, :3] = np.roll(x[chosen, :, :3], 1, axis=2)
    return x.repeat(3, axis=1).transpose(0, 2, 3, 1)


def test_arrays_and_folders_give_the_known_answer_and_one_fingerprint(tmp_path):
    x, y, _ = stripes()
    write_net(tmp_path)
    sets = {f"{name}/{s}": spoiled(x, s * step) for name, step in (("fog", 1), ("snow", 2)) for s in range(1, 6)}
    (tmp_path / "arrays").mkdir()
    for name in ("fog", "snow"):
        np.save(tmp_path / f"arrays/{name}.npy", np.concatenate([sets[f"{name}/{s}"] for s in range(1, 6)]))
    np.save(tmp_path / "arrays/labels.npy", np.tile(y, 5))
    np.savez(tmp_path / "clean.npz", x=spoiled(x, 0), y=y)
    for place, images in ({f"files/{key}": value for key, value in sets.items()} | {"clean": spoiled(x, 0)}).items():
        for index, (image, label) in enumerate(zip(images, y, strict=True)):
            (tmp_path / place / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / place / f"{label}/{index}.png")

    measured = measure(tmp_path, **CORRUPTIONS, data="arrays", clean_data="clean.npz", batch_size=7)
    assert figure(measured, "clean_accuracy").value == 1
    assert figure(measured, "robust_accuracy").value == pytest.approx(0.55)
    assert figure(measured, "robust_accuracy").n == 30
    assert figure(measured, "robust_accuracy", "snow", by=("corruption",)).value == pytest.approx(0.4)
    assert figure(measured, "robust_accuracy", "4", by=("severity",)).value == pytest.approx(0.4)
    assert hits(measured, "robust_accuracy", "fog", "3", by=("corruption", "severity")) == 21
    assert measured.provides == ("corruption_robustness",)

    from_files = measure(tmp_path, **CORRUPTIONS, data="files", clean_data="clean")
    assert (from_files.fingerprint, from_files.measurements) == (measured.fingerprint, measured.measurements)

    (tmp_path / "files/snow/2/1/12.png").unlink()
    with pytest.raises(CheckFailed, match="snow at severity 2 does not hold the same images"):
        measure(tmp_path, **CORRUPTIONS, data="files")


def test_cifar_10_c_is_read_by_its_own_loader_with_no_download(tmp_path):
    x, y, _ = stripes(each=10)
    x, y = np.resize(x, (10_000, 1, 6, 6)), np.resize(y, 10_000)
    write_net(tmp_path)
    (tmp_path / "CIFAR-10-C").mkdir()
    np.save(tmp_path / "CIFAR-10-C/fog.npy", np.concatenate([spoiled(x, s) for s in range(1, 6)]))
    np.save(tmp_path / "CIFAR-10-C/labels.npy", np.tile(y, 5).astype(np.uint8))
    measured = measure(tmp_path, **CORRUPTIONS, dataset="cifar10", data=".", corruptions=["fog"], severities=[5, 2])
    assert [hits(measured, "robust_accuracy", s, by=("severity",)) for s in "25"] == [8000, 5000]
    assert figure(measured, "clean_accuracy").value is None
    assert measured.details["dataset"] == "CIFAR-10-C"
