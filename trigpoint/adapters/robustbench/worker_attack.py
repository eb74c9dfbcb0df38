"""AutoAttack, one attack and one batch at a time.

Each attack gets the survivors of the last in the batches that AutoAttack itself would form, with the same seed, so the
result is that of one call on all the images. Only one batch is in memory, and each example is checked as it comes.
"""

import logging
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pyautoattack import AutoAttack, checks

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private
from trigpoint.system.pace import Pace

if TYPE_CHECKING:
    from trigpoint.adapters.robustbench import worker_guards, worker_logits, worker_picture
else:
    import worker_guards
    import worker_logits
    import worker_picture

_ATTACKS = {
    "standard": ["apgd-ce", "apgd-t", "fab-t", "square"],
    "apgd": ["apgd-ce", "apgd-t"],
    "apgd-ce": ["apgd-ce"],
    "rand": ["apgd-ce", "apgd-dlr"],
}
_FEWEST_CLASSES = {"apgd-t": 4, "apgd-dlr": 3}
_CODES = {
    "randomized": "randomised_model",
    "zero gradient": "masked_gradients",
    "Square Attack": "square_beats_gradients",
    "dynamic defense": "dynamic_model",
}
_DOUBTS = {
    "randomised_model": "AutoAttack finds that the model's answers are random. Set attack: rand.",
    "masked_gradients": "AutoAttack finds images with a zero gradient, where attacks that follow gradients are blind.",
    "square_beats_gradients": "The Square attack, which needs no gradients, broke images that the other attacks left.",
    "dynamic_model": "AutoAttack finds that the model adapts to its input, so its attacks may be too weak.",
    "autoattack": "AutoAttack logged a doubt about this evaluation. The run printed it with its progress.",
}


@dataclass
class Outcome:
    """`left` marks the images that are still right after each attack."""

    left: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    examples: list[worker_picture.Example] = field(default_factory=list)
    distance: float = 0.0


class _Warnings(logging.Handler):
    """AutoAttack only logs its doubts. Its words go to the terminal, and ours on record."""

    def __init__(self, warn: worker_guards.Warn, say: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._say = say
        self._warn = warn

    def emit(self, record: logging.LogRecord) -> None:
        text = re.sub(r" See \S+ for details\.", "", record.getMessage()).replace('version="rand"', "attack: rand")
        if "the targeted DLR loss" not in text:  # said of three classes even when that loss is not used
            code = next((code for words, code in _CODES.items() if words in text), "autoattack")
            self._say(f"AutoAttack: {text}")
            self._warn(code, _DOUBTS[code])


def _adversary(model: worker_logits.Logits, request: Mapping[str, Any]) -> Any:
    version = "rand" if request["attack"] == "rand" else "standard"
    options = {"norm": request["threat_model"], "eps": request["eps"], "seed": request["seed"]}
    adversary = AutoAttack(model, version=version, device=model.device, **options)
    # As it comes, it aims at nine other classes, and crashes when there are fewer.
    adversary.apgd_targeted.n_target_classes = adversary.fab.n_target_classes = min(9, model.outputs - 1)
    return adversary


def _costs(adversary: Any) -> dict[str, float]:
    """The most that each attack spends on an image, in forward passes."""
    apgd = 2.5 * adversary.apgd.n_iter
    targets = adversary.fab.n_target_classes
    untargeted = dict.fromkeys(("apgd-ce", "apgd-dlr"), apgd * adversary.apgd.eot_iter)
    return untargeted | {"apgd-t": apgd * targets, "fab-t": 1.4 * apgd * targets, "square": adversary.square.n_queries}


def _require_gradients(model: worker_logits.Logits, x: Any, logger: Any) -> None:
    pixels = x.clone().requires_grad_()
    try:
        best = model(pixels).topk(2).values
        (gradient,) = torch.autograd.grad((best[:, 0] - best[:, 1]).sum(), pixels)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise CheckFailed(
            "the model gives no gradient with respect to its input ("
            + Private(str(error).partition(". ")[0][:200])
            + "), which the "
            "attacks need. Remove no_grad, detach and any step outside torch from its forward pass."
        ) from None
    if not gradient.isfinite().all():  # the sign of NaN is 0, so APGD would stand still and call the image robust
        raise CheckFailed(
            "the model's gradients include NaN or infinity, which would leave the attacks blind. "
            "Look in the model for a square root, logarithm or division at zero."
        )
    checks.check_zero_gradients(gradient.contiguous(), logger=logger)  # AutoAttack skips this under four classes


def _rehearse_square(square: Any, x: Any, y: Any) -> None:
    """It runs last, and under L2 it crashes on some sizes."""
    square.n_queries = 2
    try:
        square.perturb(x, y)
    except (RuntimeError, ZeroDivisionError):
        raise CheckFailed(
            f"AutoAttack's Square attack cannot run under {square.norm} on images of {x.shape[2]} x {x.shape[3]} "
            "pixels. Pad them to a square whose side is a multiple of 5, or set attack: apgd."
        ) from None


def attack(
    model: worker_logits.Logits,
    read: Callable[[NDArray[np.intp]], NDArray[np.float32]],
    labels: NDArray[np.int64],
    correct: NDArray[np.bool_],
    request: Mapping[str, Any],
    say: Callable[[str], None],
    warn: worker_guards.Warn,
) -> Outcome:
    """Attack the images that `correct` marks. `read` gives the pixels of some rows."""
    adversary = _adversary(model, request)
    size = request["batch_size"]
    adversary.logger.addHandler(_Warnings(warn, say))
    names = [name for name in _ATTACKS[request["attack"]] if model.outputs >= _FEWEST_CLASSES.get(name, 2)]
    unbroken = correct.copy()
    outcome = Outcome()
    costs = _costs(adversary)
    pace = Pace(say, "attacking", 0, as_share=True, at_most=True)

    def tensors(rows: NDArray[np.intp]) -> tuple[Any, Any]:
        return torch.from_numpy(read(rows)).to(model.device), torch.from_numpy(labels[rows]).to(model.device)

    if "square" in names:
        _rehearse_square(_adversary(model, request).square, *tensors(np.flatnonzero(unbroken)[:1]))
    model.count = pace.advance
    for position, name in enumerate(names):
        adversary.attacks_to_run = [name]
        targets = np.flatnonzero(unbroken)
        later = sum(costs[following] for following in names[position + 1 :])
        for start in range(0, len(targets), size):
            rows = targets[start : start + size]
            doing = f"{name} (attack {position + 1} of {len(names)}), "
            doing += f"batch {start // size + 1} of {math.ceil(len(targets) / size)}"
            pace.turn_to(doing, (len(targets) - start) * costs[name] + int(unbroken.sum()) * later)
            x, y = tensors(rows)
            if position == 0:
                _require_gradients(model, x, adversary.logger)
            found, answers = adversary.run_standard_evaluation(x, y, batch_size=size)
            originals = read(rows)
            found = found.cpu().numpy()
            answers = answers.cpu().numpy()
            distance = worker_guards.largest_distance(originals, found, request["threat_model"], request["eps"], name)
            outcome.distance = max(outcome.distance, distance)
            for index in np.flatnonzero(answers != labels[rows]):
                unbroken[rows[index]] = False
                example = worker_picture.Example(originals[index], found[index], labels[rows[index]], answers[index])
                worker_picture.consider(outcome.examples, example)
        outcome.left[name] = unbroken.copy()
        say(f"{unbroken.sum():,} of {len(unbroken):,} images are still right after {name}")
    accuracies = {name: float(right.mean()) for name, right in {"clean": correct, **outcome.left}.items()}
    checks.check_square_sr(accuracies, logger=adversary.logger)
    return outcome
