"""Times `trigpoint run --direct` against a bare AutoAttack script, on the same MNIST images and certified network.

    python benchmarks/robustness.py FOLDER [--images N] [--ordinary]

FOLDER holds mnist_5k.npz and wong_mnist.npz. With --ordinary, it trains a network of the same shape in the usual way
and measures that instead. Everything runs on one thread, so the ratio is of processor time, which other work on the
machine hardly moves.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from trigpoint.adapters.locks import bundled
from trigpoint.adapters.robustbench.worker_images import arrange, pixel_digest
from trigpoint.adapters.workers.environments import using
from trigpoint.core.outcomes import decode_outcomes
from trigpoint.core.record import Artifact
from trigpoint.registry.store import Registry

TORCH = Path(__file__).with_name("robustness_torch.py").absolute()
TARGET = 1.1


def split_mnist(source, folder, count):
    """Write test.npz, in the order in which a check attacks it, and the other images as train.npz."""
    mnist = np.load(source / "mnist_5k.npz")
    x, y = mnist["x"].transpose(0, 3, 1, 2).astype(np.float32) / 255, mnist["y"]
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [count])
    test = test[arrange([str(label) for label in y[test]], [pixel_digest(image) for image in x[test]])[0]]
    for name, rows in (("test", test), ("train", train)):
        np.savez(folder / f"{name}.npz", x=np.ascontiguousarray(x[rows]), y=y[rows])


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(name, command, folder):
    env = os.environ | {"OMP_NUM_THREADS": "1", "TRIGPOINT_CONFIG": str(folder / "config")}
    began = time.monotonic()
    before = processor_seconds()
    output = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds = time.monotonic() - began
    used = processor_seconds() - before
    print(f"{name}: {seconds:.1f} s, {used:.1f} s of processor time")
    return output, used


def check(folder, weights):
    settings = {"tool": "robustbench", "classifier": f"{TORCH}:build", "weights": str(weights), "data": "test.npz"}
    checks = {"mnist": settings | {"threat_model": "Linf", "eps": 0.1}}
    (folder / "trigpoint.yaml").write_text(json.dumps({"model": {"id": "mnist", "revision": "1"}, "checks": checks}))
    command = [sys.executable, "-m", "trigpoint", "run", "--direct", "--json", "--registry", "evidence"]
    output, seconds = timed("trigpoint run --direct", command, folder)
    artifact = json.loads(output)["record"]["checks"]["mnist"]["artifacts"]["outcomes"]
    outcomes = decode_outcomes(Registry(folder / "evidence").artifact(Artifact(**artifact)))
    clean, robust = outcomes["clean"].values, outcomes["robust"].values
    print(f"of {len(clean)} images, {clean.sum()} are right and {robust.sum()} robust at Linf 0.1")
    return "".join(str(int(each)) for each in robust), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--ordinary", action="store_true")
    options = parser.parse_args()
    with using(bundled("robustbench"), print) as environment, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        certified = options.folder.absolute() / "wong_mnist.npz"
        split_mnist(options.folder, folder, options.images)
        if options.ordinary:
            timed("training", [environment.python, "-I", TORCH, "train", "train.npz", "ordinary.pt"], folder)
            check(folder, "ordinary.pt")
            return 0
        ours, seconds = check(folder, certified)
        theirs, bare = timed("bare script", [environment.python, "-I", TORCH, "attack", "test.npz", certified], folder)
    same = ours == theirs.strip()
    print(f"ratio {seconds / bare:.3f} (target {TARGET}); the same outcome for every image: {same}")
    return 0 if same and seconds <= TARGET * bare else 1


if __name__ == "__main__":
    sys.exit(main())
