"""Two releases of a digit classifier: one trained against attacks, and one that clean accuracy alone would let by."""

from pathlib import Path

from trigpoint.adapters.locks import bundled
from trigpoint.core.record import Record
from trigpoint.core.wording import number
from trigpoint.demo.tour import Tour
from trigpoint.registry.store import Registry
from trigpoint.reports.console import show

CREDIT = "Data: handwritten digits (Alpaydin and Kaynak 1998, UCI Machine Learning Repository), from scikit-learn."
EPS = 0.125
NET = '''\
import torch
from torch import nn

torch.set_num_threads(1)  # the network is too small to gain from more


def build():
    """Takes pixels from 0 to 1, and returns logits."""
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
'''
PLAN = f"""\
model: {{id: digit-reader, revision: v2}}
checks:
  digits:
    tool: robustbench
    classifier: net.py:build
    weights: "weights-{{revision}}.pt"
    data: digits-test.npz
    threat_model: Linf
    eps: {EPS}
    batch_size: 500
    rationale: The scanner has 16 shades of grey, and a forger can move any pixel by two of them unnoticed.
policy:
  - {{check: digits, metric: clean_accuracy, floor: 0.95, action: block-release}}
  - {{check: digits, metric: robust_accuracy, max_regression: 0.05, action: block-release}}
evidence:
  - {{standard: aisvs, level: 2}}
"""


def run(tour: Tour) -> None:
    tour.step("Train two releases with PyTorch", f"{CREDIT}\nThe first run installs PyTorch, which takes about 6 GB.")
    tour.write("net.py", NET)
    tour.write("trigpoint.yaml", PLAN)
    tour.work(bundled("fairlearn"), Path(__file__).with_name("worker_vision_digits.py"), {})
    tour.work(bundled("robustbench"), Path(__file__).with_name("worker_vision.py"), {"eps": EPS})

    tour.step("Make v1 the baseline", "Trained on adversarial examples, and now attacked with the full AutoAttack.")
    first = tour.run("v1", "release-1", as_baseline="First audit")
    tour.step("Check v2", "The same network, after someone sped up training by dropping the adversarial examples.")
    second = tour.run("v2", "release-2")

    def move(metric: str) -> str:
        return " to ".join(number(_overall(record, metric)) for record in (first, second))

    show("", f"From v1 to v2, clean accuracy went from {move('clean_accuracy')},")
    show(f"and accuracy under attack from {move('robust_accuracy')}.")
    if examples := Registry(tour.registry).artifact(second.checks["digits"].artifacts["examples"]):
        picture = tour.folder / "fooled-v2.png"
        picture.write_bytes(examples)
        show(f"{picture} shows some of the images that fooled v2.")
    tour.close(
        first,
        {
            "trigpoint show": "the figures behind the last decision",
            "trigpoint diff": "what moved since the baseline, digit by digit",
            "trigpoint run --direct": "change eps in trigpoint.yaml first: an easier attack earns no pass",
        },
    )


def _overall(record: Record, metric: str) -> float | None:
    return next(each.value for each in record.measurements if each.metric == metric and not each.by)
