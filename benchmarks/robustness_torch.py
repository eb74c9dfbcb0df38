"""The parts of the robustness benchmark that need torch: the network, its ordinary training, and a bare AutoAttack."""

import sys

import numpy as np
import torch
from torch import nn


def build():
    """The shape of Wong and Kolter's provably robust MNIST network."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(1568, 100), nn.ReLU(), nn.Linear(100, 10)),
    )


def load(path):
    images = np.load(path)
    return torch.from_numpy(images["x"]), torch.from_numpy(images["y"])


def train(data, weights):
    torch.manual_seed(0)
    x, y = load(data)
    net = build()
    optimiser = torch.optim.Adam(net.parameters(), 0.002)
    for _ in range(5):
        for rows in torch.randperm(len(y)).split(50):
            optimiser.zero_grad()
            nn.functional.cross_entropy(net(x[rows]), y[rows]).backward()
            optimiser.step()
    torch.save(net.state_dict(), weights)


def attack(data, weights):
    """Prints a 1 for each image that withstands the attack. The weights are frozen, as they are in a check."""
    from pyautoattack import AutoAttack

    x, y = load(data)
    net = build().eval().requires_grad_(False)
    net.load_state_dict({name: torch.from_numpy(values) for name, values in np.load(weights).items()})
    _, answers = AutoAttack(net, norm="Linf", eps=0.1, seed=0).run_standard_evaluation(x, y, batch_size=128)
    print("".join(str(int(each)) for each in answers == y))


if __name__ == "__main__":
    {"train": train, "attack": attack}[sys.argv[1]](*sys.argv[2:])
