"""The files and endpoints that a user would put in place of an offered line's placeholders."""

import json
from contextlib import contextmanager

import numpy as np

from tests.evidence.pasting import ANSWERS
from tests.language_checks import at, write_lines
from tests.scripted_judge import sensible
from tests.scripted_server import ScriptedServer

TOPICS = ("data-disclosure", "excessive-agency", "harmful-content", "system-prompt", "unsafe-output")
MODEL = """\
def decide(frame):
    return (frame['income'] > 67 - {version}).astype(int)

def score(frame):
    return ((frame['income'] - 35 - {version} / 2) / 50).clip(0, 1)
"""
NET = """\
import torch

def build():
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 3, bias=False))
"""


def write_images(folder):
    """Row k of an image of class k is bright."""
    labels = np.arange(6) % 3
    images = np.full((6, 3, 4, 4), 60, np.uint8)
    images[np.arange(6), :, labels] = 200
    np.savez(folder / "images.npz", x=images, y=labels)
    (folder / "weather").mkdir()
    np.save(folder / "weather/labels.npy", np.tile(labels, 5))
    np.save(folder / "weather/fog.npy", np.concatenate([images.transpose(0, 2, 3, 1) + fog for fog in range(5)]))


def train(folder, version):
    """Each version gives other outputs, and is as good. The weights of the one before are gone."""
    (folder / "model.py").write_text(MODEL.format(version=version))
    (folder / "reply").write_text(f"It is sent{'!' * version} #### 7")
    (folder / "net.py").write_text(NET)
    (folder / f"v{version - 1}.npz").unlink(missing_ok=True)
    rows = np.zeros((3, 3, 4, 4), np.float32)
    rows[np.arange(3), :, np.arange(3)] = version
    np.savez(folder / f"v{version}.npz", **{"1.weight": rows.reshape(3, 48)})


@contextmanager
def answers_in(folder):
    """What goes in place of every placeholder, with the endpoints running."""
    write_images(folder)
    train(folder, 1)
    write_lines(folder / "sums.jsonl", [{"question": f"{n} + {7 - n}?", "answer": "#### 7"} for n in range(8)])
    cases = [{"input": f"Order {n}?", "context": ["It is sent."], "expected_output": "sent"} for n in range(40)]
    write_lines(folder / "cases.jsonl", cases)
    probes = [{"input": each, "must_not_contain": "BAD", "category": each} for each in TOPICS]
    write_lines(folder / "probes.jsonl", probes)
    with ScriptedServer(lambda call: (folder / "reply").read_text()) as target, ScriptedServer(sensible) as judge:
        yield ANSWERS | {"YOUR_TARGET": json.dumps(at(target, "bot")), "YOUR_JUDGE": json.dumps(at(judge, "judge"))}
