"""The images of a check: where they come from, which are sampled, and what identifies each.

An image's digest covers its pixels as stored, before any resizing for the model, and nothing of its file's name,
format or position. The sample and the order of the outcomes follow from the digests.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private

if TYPE_CHECKING or __package__:
    from trigpoint.adapters.robustbench import worker_arrays, worker_folders, worker_guards, worker_tool
else:
    import worker_arrays
    import worker_folders
    import worker_guards
    import worker_tool

Pixels = NDArray[np.float32]
Fit = Callable[[Any], Pixels]
"""Brings a decoded image to the size and channels that the model takes."""


class ImageSource(Protocol):
    labels: Sequence[str | int]
    classes: Sequence[str | int]
    names: Sequence[str | int]
    """What matches an image with its corrupted copies."""
    skipped: Sequence[str]
    """The class of each file that was left out for its format."""

    def sampling_keys(self) -> list[bytes]:
        """For each image, what the sample is drawn by."""

    def read(self, chosen: Sequence[int]) -> Iterator[tuple[Pixels, bytes]]:
        """The model's input and the digest for each of these images, which are given in rising order."""


def pixel_digest(pixels: Pixels) -> bytes:
    """At 16 bits a value, bytes and the same pixels as floats agree, however those were rounded."""
    levels = np.rint(pixels * np.float32(65535)).astype("<u2", order="C")
    return hashlib.sha256(repr(pixels.shape).encode() + levels.tobytes()).digest()


def as_pixels(image: Any) -> Pixels:
    values = np.asarray(image, dtype=np.float32) / np.float32(255)
    return np.ascontiguousarray(np.atleast_3d(values).transpose(2, 0, 1))


def fitted(shape: Sequence[int], share: float = 1.0) -> Fit:
    """Scale an image to cover the shape, or for a `share` under 1 somewhat more, and crop it at the centre."""
    from torchvision.transforms import functional

    channels, height, width = shape
    mode = "L" if channels == 1 else "RGB"

    def fit(image: Any) -> Pixels:
        image = image.convert(mode)
        scale = max(height / image.height, width / image.width) / share
        size = [max(height, int(image.height * scale + 1e-6)), max(width, int(image.width * scale + 1e-6))]
        return as_pixels(functional.center_crop(functional.resize(image, size), [height, width]))

    return fit


class Arrays:
    def __init__(self, labels: Sequence[str | int], chunks: Callable[[], Iterator[Pixels]]) -> None:
        self.labels = labels
        self._chunks = chunks
        self.classes: Sequence[str | int] = list(set(labels))
        self.names: Sequence[str | int] = range(len(labels))
        self.skipped: Sequence[str] = ()

    def sampling_keys(self) -> list[bytes]:
        return [pixel_digest(pixels) for chunk in self._chunks() for pixels in chunk]

    def read(self, chosen: Sequence[int]) -> Iterator[tuple[Pixels, bytes]]:
        wanted = set(chosen)
        for index, pixels in enumerate(pixels for chunk in self._chunks() for pixels in chunk):
            if index in wanted:
                yield pixels.copy(), pixel_digest(pixels)  # a view would keep its whole chunk in memory


class Files:
    def __init__(
        self, root: Path, files: Sequence[Path], fit: Fit, *, upright: bool, skipped: Sequence[Path] = ()
    ) -> None:
        self.skipped: Sequence[str] = [file.parts[0] for file in skipped]
        self._root = root
        self._fit = fit
        self._upright = upright
        self._files = sorted(files, key=lambda file: (file.with_suffix(""), file))
        self.labels: Sequence[str | int] = [file.parts[0] for file in self._files]
        self.classes: Sequence[str | int] = [folder.name for folder in worker_folders.subfolders(root)]
        self.names: Sequence[str | int] = [file.with_suffix("").as_posix() for file in self._files]

    def sampling_keys(self) -> list[bytes]:
        return [hashlib.sha256((self._root / file).read_bytes()).digest() for file in self._files]

    def read(self, chosen: Sequence[int]) -> Iterator[tuple[Pixels, bytes]]:
        for index in chosen:
            image = self._decode(self._root / self._files[index])
            yield self._fit(image), pixel_digest(as_pixels(image))

    def _decode(self, path: Path) -> Any:
        name = Private(str(path.relative_to(self._root.parent)), f"an image in {self._root.name}")
        try:
            with Image.open(path) as opened:
                if opened.mode.startswith(("I", "F")):
                    raise CheckFailed(name + " has more than 8 bits a value. Give such images as floats in an .npz.")
                image = ImageOps.exif_transpose(opened) if self._upright else opened
                mode = "L" if opened.mode in ("1", "L", "LA") else "RGB"
                return image.convert(mode)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            cause = str(error).replace(str(path), path.name)
            raise CheckFailed(
                name + " cannot be read as an image: " + Private(cause) + ". Replace it or remove it."
            ) from None


def open_source(spec: Mapping[str, Any], fit: Fit, cache: Path, warn: worker_guards.Warn) -> ImageSource:
    kind = spec["kind"]
    if kind == "array":
        stored = worker_arrays.Stored(**spec["x"])
        layout = worker_arrays.PixelFormat(**spec["layout"])
        labels = worker_arrays.read_labels(worker_arrays.Stored(**spec["y"]))[: spec["count"]]
        return Arrays(labels, lambda: map(layout.pixels, stored.chunks(spec["start"], spec["start"] + spec["count"])))
    root = Path(spec["root"] or cache / "data")
    if kind in ("cifar", "cifar-c"):
        if kind == "cifar":
            x, y = worker_tool.cifar(spec["dataset"], str(root), warn)
        else:
            x, y = worker_tool.cifar_c(spec["dataset"], str(root), spec["corruption"], spec["severity"])
        return Arrays(y, lambda: iter([x]))
    if kind == "imagenet":
        files = worker_tool.imagenet_files()
        if missing := [file for file in files if not (root / file).exists()]:
            raise CheckFailed(
                f"{len(missing):,} of the leaderboard's 5,000 ImageNet images are missing, such as "
                f"{root.name}/{missing[0]}. Add them, or keep your own selection in a folder of another name."
            )
        return Files(root, files, fit, upright=False)  # the leaderboard ignores a photo's orientation tag
    files = list(worker_folders.class_files(root))
    if others := list(filter(worker_folders.is_unread_image, files)):
        example = f"a {Path(others[0]).suffix} file"  # a file's name is often an id
        message = f"Files that are not in a known image format were left out: {len(others):,}, such as {example}."
        warn("files_skipped", message)
    return Files(root, list(filter(worker_folders.is_image, files)), fit, upright=True, skipped=others)


def sample(source: ImageSource, limit: int | None, seed: int) -> list[int]:
    """The images with the lowest seeded hashes, so a larger limit keeps all of a smaller one's."""
    count = len(source.labels)
    if limit is None or limit >= count:
        return list(range(count))
    ranks = [hashlib.sha256(b"%d " % seed + key).digest() for key in source.sampling_keys()]
    return sorted(sorted(range(count), key=lambda index: (ranks[index], source.labels[index]))[:limit])


def batches(source: ImageSource, chosen: Sequence[int], size: int) -> Iterator[tuple[Pixels, list[bytes]]]:
    """The chosen images and their digests, `size` at a time. All must have one shape."""
    images = zip(chosen, source.read(chosen), strict=True)
    shape: tuple[int, ...] = ()
    for start in range(0, len(chosen), size):
        rows, digests = [], []
        for _ in chosen[start : start + size]:
            index, (pixels, digest) = next(images)
            shape = shape or pixels.shape
            if pixels.shape != shape:
                raise CheckFailed(
                    "the image "
                    + Private(str(source.names[index]))
                    + f" has the shape {pixels.shape}, and an earlier one {shape}. "
                    f"Give the shape that the model takes, such as input_size: {list(shape)}."
                )
            rows.append(pixels)
            digests.append(digest)
        yield np.stack(rows), digests


def _class_order(name: str) -> tuple[float, str]:
    """Numbers by their value, and then names."""
    digits = len(name) if name.isdecimal() else math.inf
    return digits, name


def arrange(classes: Sequence[str], digests: Sequence[bytes]) -> tuple[list[int], str]:
    """The order of the outcomes, which is by class and then digest, and the fingerprint of the whole."""
    keys = list(map(_class_order, classes))
    order = sorted(range(len(classes)), key=lambda index: (keys[index], digests[index]))
    whole = hashlib.sha256()
    for index in order:
        whole.update(hashlib.sha256(classes[index].encode(errors="replace")).digest() + digests[index])
    return order, whole.hexdigest()
