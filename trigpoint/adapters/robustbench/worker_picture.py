"""A picture of a few adversarial examples, each under its original and above the change."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

MOST = 6
_SIDE = 160
_GAP = 12
_CAPTION = 22
_MARGIN = 104


class Example(NamedTuple):
    original: NDArray[np.float32]
    attacked: NDArray[np.float32]
    label: int
    answer: int


def consider(examples: list[Example], example: Example) -> None:
    """Keep a few, from as many classes as possible."""
    counts = Counter(other.label for other in examples)
    if len(examples) == MOST:
        commonest, count = counts.most_common(1)[0]
        if count <= counts[example.label] + 1:
            return
        del examples[max(index for index, other in enumerate(examples) if other.label == commonest)]
    examples.append(example._replace(original=example.original.copy(), attacked=example.attacked.copy()))


def _tile(pixels: NDArray[Any]) -> Any:
    planes = pixels if len(pixels) == 3 else pixels.mean(axis=0, keepdims=True).repeat(3, axis=0)
    image = Image.fromarray(np.rint(planes.transpose(1, 2, 0) * 255).astype(np.uint8))
    scale = _SIDE / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    resampling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX
    return image.resize(size, resampling)


def draw(examples: Sequence[Example], name: Callable[[int], str], path: Path) -> None:
    step = _SIDE + _CAPTION + _GAP
    canvas = Image.new("RGB", (_MARGIN + len(examples) * (_SIDE + _GAP), _GAP + 3 * step), "white")
    pen = ImageDraw.Draw(canvas)
    font = ImageFont.load_default(15)
    for row, title in enumerate(("original", "adversarial", "change")):
        pen.text((_GAP, _GAP + row * step + _SIDE // 2), title, "black", font, "lm")
    for column, example in enumerate(sorted(examples, key=lambda example: example.label)):
        change = example.attacked - example.original
        largest = float(np.abs(change).max())
        tiles: tuple[tuple[NDArray[Any], str], ...] = (
            (example.original, f"is {name(example.label)}"),
            (example.attacked, f"taken for {name(example.answer)}"),
            (0.5 + change / (2 * largest or 1), f"at most {largest:.3g} a pixel"),
        )
        for row, (pixels, caption) in enumerate(tiles):
            left = _MARGIN + column * (_SIDE + _GAP)
            top = _GAP + row * step
            canvas.paste(_tile(pixels), (left, top))
            caption = " ".join(caption.split())[:60]
            while pen.textlength(caption, font) > _SIDE:
                caption = caption[:-4] + "..."
            pen.text((left, top + _SIDE + 3), caption, "black", font)
    canvas.save(path, "PNG")
