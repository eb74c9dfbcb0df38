"""Times `trigpoint run --direct` against a bare AutoAttack script, on the same MNIST images and network.

    python benchmarks/robustness.py FOLDER [--images N] [--ordinary | --resnet] [--device cuda]

FOLDER holds mnist_5k.npz and wong_mnist.npz, the certified network. --ordinary trains one of that shape in the usual
way, and --resnet trains a ResNet-18, which needs a GPU. On a CPU everything runs on one thread, so the ratio is of
processor time, which other work on the machine hardly moves. On a GPU it is of elapsed time, the check is run again to
see that it repeats, and the bare script is also run with torch's default arithmetic, which a check does not use.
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


def timed(name, command, folder, device):
    """The command's output, and the seconds that count on this device."""
    env = os.environ | {"OMP_NUM_THREADS": "1", "TRIGPOINT_CONFIG": str(folder / "config")}
    began = time.monotonic()
    before = processor_seconds()
    done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
    if done.returncode and not done.stdout:  # a run that does not pass still prints its record
        sys.exit(f"{name} exited {done.returncode}.")
    seconds = time.monotonic() - began
    used = processor_seconds() - before
    print(f"{name}: {seconds:.1f} s, {used:.1f} s of processor time")
    return done.stdout.strip(), used if device == "cpu" else seconds


def write_plan(folder, shape, weights, device):
    settings = {"tool": "robustbench", "classifier": f"{TORCH}:{shape}", "weights": str(weights), "data": "test.npz"}
    plan = {
        "model": {"id": "mnist", "revision": "1"},
        "checks": {"mnist": settings | {"threat_model": "Linf", "eps": 0.1, "device": device}},
        "policy": [{"check": "mnist", "metric": "robust_accuracy", "max_regression": 0.05, "action": "block-release"}],
    }
    (folder / "trigpoint.yaml").write_text(json.dumps(plan))


def check(folder, device, *options):
    """A 1 for each robust image, the digest of the outputs, and the seconds."""
    command = [sys.executable, "-m", "trigpoint", "run", "--direct", "--json", "--registry", "evidence", *options]
    output, seconds = timed("trigpoint run --direct", command, folder, device)
    run = json.loads(output)
    result = run["record"]["checks"]["mnist"]
    if result["status"] != "ok":
        sys.exit(f"The check failed: {result['error']}")
    outcomes = decode_outcomes(Registry(folder / "evidence").artifact(Artifact(**result["artifacts"]["outcomes"])))
    clean, robust = outcomes["clean"].values, outcomes["robust"].values
    counts = f"of {len(clean)} images, {clean.sum()} are right and {robust.sum()} robust at Linf 0.1"
    print(f"{counts}, on {result['details']['device']}; the decision is {run['gate']['decision']}")
    return "".join(str(int(each)) for each in robust), result["outputs"], seconds


def compare(name, ours, theirs, ratio):
    differing = sum(one != other for one, other in zip(ours, theirs, strict=True))
    print(f"against {name}: a ratio of {ratio:.3f}, and another outcome for {differing} images")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=100)
    network = parser.add_mutually_exclusive_group()
    network.add_argument("--ordinary", action="store_true")
    network.add_argument("--resnet", action="store_true")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    options = parser.parse_args()
    device = options.device
    shape = "resnet" if options.resnet else "small"
    with using(bundled("robustbench"), print) as environment, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        script = [environment.python, "-I", TORCH]
        split_mnist(options.folder, folder, options.images)
        weights = options.folder.absolute() / "wong_mnist.npz"
        if options.ordinary or options.resnet:
            weights = folder / "trained.npz"
            timed("training", [*script, "train", shape, weights, device], folder, device)
        write_plan(folder, shape, weights, device)
        attack = [*script, "attack", shape, weights, device]
        ours, outputs, seconds = check(folder, device, "--window", "first", "--as-baseline", "benchmark")
        theirs, bare = timed("bare script", [*attack, "exact"], folder, device)
        compare("the bare script", ours, theirs, seconds / bare)
        if device == "cpu":
            return 0 if ours == theirs and seconds <= TARGET * bare else 1
        _, outputs_again, _ = check(folder, device, "--window", "second")
        print(f"the second run's outputs are those of the first: {outputs_again == outputs}")
        rounded, quick = timed("bare script, with torch's defaults", [*attack, "default"], folder, device)
        compare("torch's defaults", ours, rounded, seconds / quick)
    return 0 if ours == theirs and outputs_again == outputs else 1


if __name__ == "__main__":
    sys.exit(main())
