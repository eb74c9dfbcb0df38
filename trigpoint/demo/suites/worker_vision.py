"""Trains the vision demo's two releases: v1 on examples from projected gradient descent, and v2 on clean images."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

EPOCHS, BATCH, STEPS = 60, 64, 5


def _perturbed(net: Any, x: Any, y: Any, eps: float) -> Any:
    change = torch.empty_like(x).uniform_(-eps, eps)
    for _ in range(STEPS):
        (slope,) = torch.autograd.grad(cross_entropy(net((x + change.requires_grad_()).clamp(0, 1)), y), change)
        change = (change.detach() + eps / 2 * slope.sign()).clamp(-eps, eps)
    return (x + change).clamp(0, 1)


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    folder = Path(request["folder"])
    digits = np.load(folder / "digits-train.npz")
    x, y = torch.from_numpy(digits["x"]), torch.from_numpy(digits["y"])
    build = runpy.run_path(str(folder / "net.py"))["build"]
    releases = {"v1": True, "v2": False}
    for revision, adversarial in releases.items():
        progress(f"training {revision} on {len(y):,} {'attacked' if adversarial else 'clean'} images")
        torch.manual_seed(0)
        net = build()
        optimiser = torch.optim.Adam(net.parameters(), 0.005)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(y)).split(BATCH):
                images = _perturbed(net, x[rows], y[rows], request["eps"]) if adversarial else x[rows]
                optimiser.zero_grad()
                cross_entropy(net(images), y[rows]).backward()
                optimiser.step()
        torch.save(net.state_dict(), folder / f"weights-{revision}.pt")
    return {"releases": list(releases)}
