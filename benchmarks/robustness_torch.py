"""The parts of the robustness benchmark that need torch: the networks, their training, and a bare AutoAttack."""

import sys

import numpy as np
import torch
from torch import nn

EPS = 0.1


def small():
    """The shape of Wong and Kolter's provably robust MNIST network."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(1568, 100), nn.ReLU(), nn.Linear(100, 10)),
    )


def resnet():
    """ResNet-18 as it is used on small images, with a first layer that keeps their size."""
    from torchvision.models import resnet18

    net = resnet18(num_classes=10)
    net.conv1 = nn.Conv2d(1, 64, 3, padding=1, bias=False)
    net.maxpool = nn.Identity()
    return net


SHAPES = {"small": small, "resnet": resnet}


def load(path, device):
    images = np.load(path)
    return torch.from_numpy(images["x"]).to(device), torch.from_numpy(images["y"]).to(device)


def perturbed(net, x, y):
    """Two signed steps from a random start."""
    noise = torch.empty_like(x).uniform_(-EPS, EPS)
    for _ in range(2):
        images = (x + noise).clamp(0, 1).requires_grad_()
        (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(net(images), y), images)
        noise = (noise + EPS * gradient.sign()).clamp(-EPS, EPS)
    return (x + noise).clamp(0, 1)


def train(shape, weights, device):
    """The ResNet is trained on perturbed images, so that some withstand all four attacks."""
    torch.manual_seed(0)
    x, y = load("train.npz", device)
    net = SHAPES[shape]().to(device)
    optimiser = torch.optim.Adam(net.parameters(), 0.002)
    for _ in range(5):
        for rows in torch.randperm(len(y)).split(50):
            images = perturbed(net, x[rows], y[rows]) if shape == "resnet" else x[rows]
            optimiser.zero_grad()
            nn.functional.cross_entropy(net(images), y[rows]).backward()
            optimiser.step()
    np.savez(weights, **{name: values.cpu().numpy() for name, values in net.state_dict().items()})


def attack(shape, weights, device, arithmetic):
    """Prints a 1 for each image that withstands the attack. The weights are frozen, as they are in a check."""
    from pyautoattack import AutoAttack

    if arithmetic == "exact" and device != "cpu":
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.allow_tf32 = False
    x, y = load("test.npz", device)
    net = SHAPES[shape]().eval().requires_grad_(False)
    net.load_state_dict({name: torch.from_numpy(values) for name, values in np.load(weights).items()})
    adversary = AutoAttack(net.to(device), norm="Linf", eps=EPS, seed=0, device=device)
    _, answers = adversary.run_standard_evaluation(x, y, batch_size=128)
    print("".join(str(int(each)) for each in answers == y))


if __name__ == "__main__":
    {"train": train, "attack": attack}[sys.argv[1]](*sys.argv[2:])
