"""What must hold of a model's outputs, its labels and its adversarial examples. Only numpy is needed."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private

Array = NDArray[Any]
Warn = Callable[[str, str], None]
"""Takes a warning's code and message."""
_Z99 = 2.326
_NORM_ORDERS = {"Linf": math.inf, "L2": 2}


def are_probabilities(outputs: Array) -> bool:
    """Whether these are a softmax's outputs, whose logarithms serve as logits. What cannot be undone is refused."""
    if not np.isfinite(outputs).all():
        raise CheckFailed("the model's outputs include NaN or infinity. Check its weights and its normalisation.")
    if outputs.min() < 0 or outputs.max() > 1:
        return False
    if outputs.shape[1] < 2 or not np.allclose(outputs.sum(axis=1), 1, atol=1e-3):
        raise CheckFailed(
            "every output of the model lies between 0 and 1, as after a sigmoid, which hides the gradients that the "
            "attacks need. Return the logits from before it."
        )
    if outputs.min() < 1e-30:
        raise CheckFailed(
            "the model returns probabilities, and some are zero, so its logits cannot be recovered and the attacks "
            "would be blind. Remove the final softmax."
        )
    return True


def output_numbers(
    labels: Sequence[str | int],
    all_labels: Sequence[str | int],
    outputs: int,
    classes: Sequence[str],
    known: Mapping[str, int],
) -> list[int]:
    """The model's output for each label. `all_labels` also has the classes that are empty or that the sample missed."""
    if classes and len(classes) != outputs:
        raise CheckFailed(
            f"classes lists {len(classes)} names, but the model has {outputs} outputs. List one for each."
        )
    names = sorted({label for label in all_labels if isinstance(label, str)})
    numbers: Mapping[str, int]
    if classes:
        numbers = {name: number for number, name in enumerate(classes)}
        if missing := [name for name in names if name not in numbers]:
            raise CheckFailed(
                'the data has the class "' + Private(missing[0]) + '", which classes does not list. Add or rename it.'
            )
    elif all(name in known for name in names):
        numbers = known
    elif all(name.isdecimal() for name in names):
        numbers = {name: int(name) for name in names}
    elif len(names) == outputs:
        numbers = {name: number for number, name in enumerate(names)}
    else:
        raise CheckFailed(
            f"the data names {len(names)} classes and the model has {outputs} outputs, so they cannot be matched in "
            "alphabetical order. List the names in the order of the outputs under classes."
        )

    def output_of(label: str | int) -> int:
        return numbers[label] if isinstance(label, str) else label

    used = list(map(output_of, all_labels))
    if max(used) >= outputs:
        way_out = "Check that the data belongs to this model."
        if min(used) == 1 and max(used) == outputs:
            way_out = "They seem to count from 1: subtract 1."
        raise CheckFailed(
            f"the labels run from {min(used)} to {max(used)}, but the model has {outputs} outputs, numbered 0 to "
            f"{outputs - 1}. {way_out}"
        )
    return list(map(output_of, labels))


def at_chance(predicted: Array, labels: Array, outputs: int) -> float | None:
    """The accuracy of guessing, if these predictions are no better.

    Guessing means giving the same answers in a random order, so a model that always names the commonest class is at
    chance however common that is: no attack can move it, and it would look perfectly robust. A sample too small for
    a test passes if it gets more than halfway from chance to perfect.
    """
    truth = np.bincount(labels, minlength=outputs) / len(labels)
    answers = np.bincount(predicted, minlength=outputs) / len(labels)
    if truth.max() == 1:
        chance = 1 / outputs
        spread = chance * (1 - chance)
    else:
        chance = float(truth @ answers)
        spread = chance + chance**2 - float(truth * answers @ (truth + answers))  # as for Cohen's kappa
    gain = float(np.mean(predicted == labels)) - chance
    better = gain > max(_Z99 * math.sqrt(max(spread, 0) / len(labels)), 1e-9) or gain > (1 - chance) / 2
    return None if better else chance


def require_better_than_chance(predictions: Sequence[Array], labels: Array, outputs: int, what: str) -> None:
    """Fail unless the best of these sets of predictions beats guessing. `what` names its accuracy."""
    best = max(predictions, key=lambda predicted: int((predicted == labels).sum()))
    if (chance := at_chance(best, labels, outputs)) is not None:
        raise CheckFailed(
            f"{what} is {np.mean(best == labels):.1%} on {len(labels):,} images, no better than chance ({chance:.1%}), "
            "so robustness would mean nothing. Check that the weights are loaded, that the model takes pixels from "
            "0 to 1 and normalises them itself, and that the labels follow the order of its outputs."
        )


def largest_distance(originals: Array, examples: Array, norm: str, eps: float, attack: str) -> float:
    """An example outside the threat model proves nothing either way, so it fails the check."""
    if not np.isfinite(examples).all():
        raise CheckFailed(
            f"{attack} produced pixels that are NaN, so the model's gradients are not finite. "
            "Look in the model for a square root, logarithm or division at zero."
        )
    change = (examples.astype(np.float64) - originals).reshape(len(examples), -1)
    distance = float(np.linalg.norm(change, ord=_NORM_ORDERS[norm], axis=1).max())
    rounding = 1e-6
    if norm == "L2":
        rounding += eps * 1e-4
    if distance > eps + rounding or examples.min() < 0 or examples.max() > 1:
        raise CheckFailed(
            f"{attack} left the threat model: it moved an image by {distance:.6g} in {norm}, for eps {eps:g}, "
            f"with pixels from {examples.min():.6g} to {examples.max():.6g}. This is a fault in the attack; report it."
        )
    return distance
