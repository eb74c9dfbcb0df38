"""Images in .npz and .npy files: read a few at a time, and brought to float32, channels first, in [0, 1].

The host inspects a file with this module and the worker reads it, so it imports nothing but numpy.
"""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
CHUNK_BYTES = 1 << 24
MAX_IMAGES = 5_000_000
MAX_IMAGE_VALUES = 3 * 4096 * 4096
MAX_FORTRAN_BYTES = 1 << 31
_ROUNDING = 1e-4


class Unfit(Exception):
    """Input that cannot be measured. The message names the cause and the way out."""


@dataclass(frozen=True)
class Stored:
    """One array of an .npz file, or the whole of an .npy file."""

    path: str
    member: str | None = None

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype[Any]]]:
        try:
            with contextlib.ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(Path(self.path).open("rb"))
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    if f"{self.member}.npy" not in archive.namelist():
                        found = ", ".join(name.removesuffix(".npy") for name in archive.namelist()[:10]) or "nothing"
                        raise Unfit(
                            f'it has no array "{self.member}"; it holds {found}. '
                            "Save it with numpy.savez(path, x=images, y=labels)."
                        )
                    stream = stack.enter_context(archive.open(f"{self.member}.npy"))
                old = np.lib.format.read_magic(stream) == (1, 0)
                header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                shape, fortran, dtype = header(stream)
                if dtype.kind not in "biufUS" or not shape or not dtype.itemsize:
                    raise Unfit(
                        f"{self.member or 'it'} is not an array of numbers, and pickled objects are never loaded. "
                        "Stack the items into one array with numpy.stack."
                    )
                yield stream, shape, fortran, dtype
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            saver = "numpy.savez(path, x=images, y=labels)" if self.member else "numpy.save"
            raise Unfit(f"it cannot be read as numpy arrays ({error}). Save it again with {saver}.") from None

    def shape(self) -> tuple[int, ...]:
        with self._open() as (_, shape, _, _):
            return shape

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """The rows from `start` to `stop`, a few megabytes at a time."""
        with self._open() as (stream, shape, fortran, dtype):
            stop = shape[0] if stop is None else stop
            row = math.prod(shape[1:]) * dtype.itemsize
            step = max(1, CHUNK_BYTES // max(1, 4 * math.prod(shape[1:])))
            if fortran:
                if row * shape[0] > MAX_FORTRAN_BYTES:
                    raise Unfit("it is over 2 GiB in Fortran order. Save numpy.ascontiguousarray of it.")
                whole = np.frombuffer(stream.read(), dtype).reshape(shape, order="F")
                yield from (whole[at : min(at + step, stop)] for at in range(start, stop, step))
                return
            stream.seek(start * row, 1)
            for at in range(start, stop, step):
                count = min(step, stop - at)
                yield np.frombuffer(stream.read(count * row), dtype).reshape(count, *shape[1:])


@dataclass(frozen=True)
class PixelFormat:
    """How stored values become pixels. `guessed_scale` marks bytes that were not stored as bytes."""

    count: int
    channels_last: bool
    scale: int
    guessed_scale: bool = False

    def pixels(self, rows: NDArray[Any]) -> Pixels:
        """The stored rows as float32, channels first, from 0 to 1."""
        if rows.ndim == 3:
            rows = rows[:, None]
        elif self.channels_last:
            rows = rows.transpose(0, 3, 1, 2)
        return np.asarray(np.clip(rows.astype(np.float32, order="C") / np.float32(self.scale), 0, 1))


def inspect_images(stored: Stored, *, thorough: bool = True) -> PixelFormat:
    """Unless `thorough`, bytes are taken on trust once one value shows that they run past 1."""
    shape = stored.shape()
    last = _channels_last(shape)
    if not 0 < shape[0] <= MAX_IMAGES or not 0 < math.prod(shape[1:]) <= MAX_IMAGE_VALUES:
        raise Unfit(f"the images have the shape {shape}. Give 1 to {MAX_IMAGES:,} images of up to 4096 x 4096 pixels.")
    low, high = math.inf, -math.inf
    whole = True
    is_bytes = False
    for rows in stored.chunks():
        if rows.dtype.kind in "US":
            raise Unfit("the images hold text. Save them as numbers.")
        if not np.isfinite(rows).all():
            raise Unfit("some pixels are NaN or infinite. Fix or drop those images.")
        low = min(low, float(rows.min()))
        high = max(high, float(rows.max()))
        is_bytes = rows.dtype == np.uint8
        whole = whole and (rows.dtype.kind != "f" or bool((rows == np.round(rows)).all()))
        if is_bytes and high > 1 and not thorough:
            break
    if low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return PixelFormat(shape[0], last, 1)
    # Whole numbers that stay small may be on another scale: scikit-learn's digits run to 16.
    if is_bytes or (whole and low >= 0 and 128 <= high <= 255):
        return PixelFormat(shape[0], last, 255, guessed_scale=not is_bytes)
    way_out = "Divide them by their full scale, and have the model take that."
    if low < 0:
        way_out = "They look normalised: save them as they were before that, and normalise inside the model."
    raise Unfit(f"the pixels run from {low:.4g} to {high:.4g}, but eps and the attacks assume 0 to 1. {way_out}")


def _channels_last(shape: tuple[int, ...]) -> bool:
    if len(shape) == 3:
        return False
    if len(shape) == 4:
        _, first, middle, last = shape
        if (first in (1, 3)) != (last in (1, 3)):
            return last in (1, 3)
        if (first == middle) != (middle == last):
            return first == middle
        if first == last == 1 or first == middle == last:
            return False
        raise Unfit(
            f"in the shape {shape}, either axis could hold the channels. "
            "Save square images, or ones with 1 or 3 channels, as (images, channels, height, width)."
        )
    raise Unfit(f"the images have the shape {shape}. Reshape them to (images, channels, height, width).")


def read_labels(stored: Stored) -> list[str] | list[int]:
    """Class numbers, or class names. One-hot rows become numbers."""
    shape = stored.shape()
    if not 0 < shape[0] <= MAX_IMAGES or len(shape) > 2:
        raise Unfit(f"the labels have the shape {shape}. Give one for each of 1 to {MAX_IMAGES:,} images.")
    labels = np.concatenate([_one_per_image(rows) for rows in stored.chunks()])
    if labels.dtype.kind == "S":
        return [name.decode(errors="replace") for name in labels.tolist()]
    if labels.dtype.kind == "U":
        return list(labels.tolist())
    numbers = labels.astype(np.float64)
    if len(bad := np.flatnonzero(~((numbers >= 0) & (numbers < 2**31) & (numbers == np.round(numbers))))):
        raise Unfit(
            f"the label at index {bad[0]} is {labels[bad[0]]}. "
            "A label is the number of the model's output for the class, from 0: fix it, or drop the image."
        )
    return [int(number) for number in numbers]


def _one_per_image(rows: NDArray[Any]) -> NDArray[Any]:
    if rows.ndim == 1 or rows.shape[1] == 1:
        return rows.reshape(-1)
    if rows.dtype.kind in "US" or not (np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()):
        raise Unfit("the labels have several columns, and are not one-hot. Give one class number for each image.")
    return np.asarray(rows.argmax(axis=1))
