"""Splits scikit-learn's 8 x 8 digits for the vision demo. PyTorch's environment has no copy of them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

TEST_IMAGES = 400


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    digits = load_digits()
    x, y = (digits.images[:, None] / 16).astype(np.float32), digits.target
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [TEST_IMAGES])
    for name, rows in (("train", train), ("test", test)):
        np.savez(Path(request["folder"], f"digits-{name}.npz"), x=x[rows], y=y[rows])
    return {"images": len(y)}
