"""Finds a check's images, and refuses what can be seen to be wrong without the model.

The result describes them to the worker: a `clean` set, and under corruptions one set for each corruption and severity.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from trigpoint.adapters.robustbench.settings import RobustbenchSettings
from trigpoint.adapters.robustbench.worker_arrays import PixelFormat, Stored, Unfit, inspect_images, read_labels
from trigpoint.adapters.robustbench.worker_folders import class_files, is_image, subfolders, visible
from trigpoint.core.errors import SettingError, suggest
from trigpoint.core.record import CheckWarning
from trigpoint.system.files import file_digest

STANDARD_CORRUPTIONS = (
    *("brightness", "contrast", "defocus_blur", "elastic_transform", "fog", "frost", "gaussian_noise", "glass_blur"),
    *("impulse_noise", "jpeg_compression", "motion_blur", "pixelate", "shot_noise", "snow", "zoom_blur"),
)
SEVERITIES = (1, 2, 3, 4, 5)
_CLEAN = {"cifar10": "cifar-10-batches-py/test_batch", "cifar100": "cifar-100-python/test", "imagenet": "val"}
_CORRUPTED = {"cifar10": "CIFAR-10-C", "cifar100": "CIFAR-100-C", "imagenet": "ImageNet-C"}
_CIFAR_C_ROWS = 50_000

Spec = dict[str, Any]


@dataclass(frozen=True)
class CorruptedSet:
    """The images under one corruption at one severity. `spec` tells the worker where they are."""

    corruption: str
    severity: int
    spec: Spec

    def to_json(self) -> Spec:
        return self.spec | {"corruption": self.corruption, "severity": self.severity}


@dataclass
class Images:
    """`pinned` is false when `files` does not cover all that will be read."""

    label: str
    clean: Spec | None = None
    cells: list[CorruptedSet] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    warnings: list[CheckWarning] = field(default_factory=list)
    pinned: bool = True

    @property
    def corruptions(self) -> list[str]:
        return sorted({cell.corruption for cell in self.cells})

    @property
    def severities(self) -> list[int]:
        return sorted({cell.severity for cell in self.cells})


def find_images(settings: RobustbenchSettings, folder: Path) -> Images:
    finder = _Finder(settings, folder)
    if settings.data is None:
        finder.downloads()
    elif settings.adversarial:
        finder.clean("data", settings.data)
    else:
        finder.corrupted(settings.data)
    if settings.clean_data:
        finder.clean("clean_data", settings.clean_data)
    images = finder.images
    kinds = {spec["kind"] for spec in [images.clean, *(cell.spec for cell in images.cells)] if spec}
    decoded = kinds & {"folder", "imagenet"}
    if decoded and kinds - decoded:
        message = "the clean and corrupted images must both be arrays or both be folders, so that they can be matched."
        raise SettingError(message, "clean_data")
    if settings.input_size and not decoded:
        message = "input_size is for image files; arrays reach the model as they are. Remove it, or resize the arrays."
        raise SettingError(message, "input_size")
    return images


class _Finder:
    def __init__(self, settings: RobustbenchSettings, folder: Path) -> None:
        self.settings = settings
        self.folder = folder
        self.images = Images(Path(settings.data or "").stem or settings.dataset or "images")

    @contextlib.contextmanager
    def _reading(self, key: str, name: str) -> Iterator[Path]:
        try:
            path = (self.folder / name).absolute()
            if not path.exists():
                near = [entry.name for entry in visible(path.parent)] if path.parent.is_dir() else []
                raise Unfit(f"there is no such file or folder beside the plan. {suggest(path.name, near)}")
            yield path
        except Unfit as error:
            raise SettingError(f"{name}: {error}", key) from None
        except (OSError, ValueError) as error:
            raise SettingError(f"{name} cannot be read: {error}. Check its path and permissions.", key) from None

    def downloads(self) -> None:
        """robustbench fetches a CIFAR set into the cache of the machine that measures."""
        dataset = str(self.settings.dataset)
        self.images.label = dataset
        self.images.pinned = False
        self.images.clean = {"kind": "cifar", "dataset": dataset, "root": None}
        if not self.settings.adversarial:
            for name in self._chosen(list(STANDARD_CORRUPTIONS), standard=True):
                self._cells(name, {"kind": "cifar-c", "dataset": dataset, "root": None})

    def clean(self, key: str, name: str) -> None:
        with self._reading(key, name) as path:
            if path.is_dir():
                self.images.clean = self._standard_clean(path, name) or self._folder(path)
                return
            x, y = Stored(str(path), "x"), Stored(str(path), "y")
            layout = inspect_images(x)
            labels = read_labels(y)
            if len(labels) != layout.count:
                raise Unfit(f"x holds {layout.count:,} images and y {len(labels):,} labels. Give one label for each.")
            self._warn_of_conversion(name, layout)
            self.images.files[name] = file_digest(path)
            self.images.clean = {"kind": "array", "x": asdict(x), "y": asdict(y), "layout": asdict(layout)}
            self.images.clean |= {"start": 0, "count": layout.count}

    def _standard_clean(self, root: Path, name: str) -> Spec | None:
        dataset = self.settings.dataset
        if dataset is None or not (root / _CLEAN[dataset]).exists():
            return None
        if self.settings.adversarial:
            self.images.label = dataset
        if dataset == "imagenet":
            self.images.pinned = False
            return {"kind": "imagenet", "root": str(root / "val")}
        self.images.files[f"{name}/{_CLEAN[dataset]}"] = file_digest(root / _CLEAN[dataset])
        return {"kind": "cifar", "dataset": dataset, "root": str(root)}

    def _folder(self, root: Path) -> Spec:
        if not any(map(is_image, class_files(root))):
            standard = f", or {_CLEAN[self.settings.dataset]}" if self.settings.dataset else ""
            raise Unfit(f"{root.name} must hold a folder of images for each class, such as cat/1.png{standard}.")
        self.images.pinned = False
        return {"kind": "folder", "root": str(root)}

    def corrupted(self, name: str) -> None:
        dataset = self.settings.dataset
        with self._reading("data", name) as path:
            if not path.is_dir():
                raise Unfit("under corruptions, data is the folder of corrupted images. Name this one as clean_data.")
            if dataset and (path / _CORRUPTED[dataset]).is_dir():
                self.images.clean = self._standard_clean(path, name)
                path = path / _CORRUPTED[dataset]
                name = f"{name}/{_CORRUPTED[dataset]}"
            standard = dataset is not None and path.name == _CORRUPTED[dataset]
            self.images.label = path.name
            arrays = [file.stem for file in visible(path) if file.suffix == ".npy" and file.stem != "labels"]
            folders = [sub.name for sub in subfolders(path) if any((sub / str(s)).is_dir() for s in SEVERITIES)]
            if not arrays and not folders:
                raise Unfit(
                    "it holds no corruptions. Lay them out as CIFAR-10-C does (fog.npy beside labels.npy), "
                    "or as ImageNet-C does (fog/SEVERITY/CLASS/IMAGE)."
                )
        for corruption in self._chosen(arrays or folders, standard=standard):
            if arrays:
                self._arrays(name, corruption, standard=standard)
                continue
            for severity in self._severities():
                with self._reading("data", f"{name}/{corruption}/{severity}") as root:
                    spec = self._folder(root)
                if standard:
                    spec["kind"] = "imagenet"
                self.images.cells.append(CorruptedSet(corruption, severity, spec))

    def _chosen(self, found: list[str], *, standard: bool) -> list[str]:
        usual = STANDARD_CORRUPTIONS if standard or set(found) >= set(STANDARD_CORRUPTIONS) else found
        chosen = self.settings.corruptions or usual
        for position, name in enumerate(chosen):
            if name in found:
                continue
            if self.settings.corruptions:
                raise SettingError(f'there is no corruption "{name}". {suggest(name, found)}', "corruptions", position)
            message = f"the standard corruption {name} is missing. Add it, or list those to measure under corruptions."
            raise SettingError(message, "data")
        return sorted(chosen)

    def _severities(self) -> list[int]:
        return sorted(self.settings.severities or SEVERITIES)

    def _cells(self, corruption: str, spec: Spec) -> None:
        for severity in self._severities():
            start = (severity - 1) * spec.get("count", 0)
            self.images.cells.append(CorruptedSet(corruption, severity, spec | {"start": start}))

    def _arrays(self, name: str, corruption: str, *, standard: bool) -> None:
        with self._reading("data", f"{name}/labels.npy") as path:
            y = Stored(str(path))
            labels = read_labels(y)
            self.images.files[f"{name}/labels.npy"] = file_digest(path)
        with self._reading("data", f"{name}/{corruption}.npy") as path:
            x = Stored(str(path))
            layout = inspect_images(x, thorough=False)
            count, extra = divmod(layout.count, len(SEVERITIES))
            if extra or labels not in (labels[:count], labels[:count] * len(SEVERITIES)) or len(labels) < count:
                raise Unfit(
                    f"it holds {layout.count:,} images and labels.npy {len(labels):,} labels, which are not the same "
                    "images five times over. Stack severities 1 to 5, each in the same order."
                )
            self.images.files[f"{name}/{corruption}.npy"] = file_digest(path)
        if layout.guessed_scale:
            self._warn_of_conversion(f"{name}/{corruption}.npy", layout)
        # robustbench's loader takes each severity to be 10,000 rows of bytes, channels last, whatever the file holds.
        if standard and layout == PixelFormat(_CIFAR_C_ROWS, True, 255) and self.settings.dataset != "imagenet":
            self._cells(corruption, {"kind": "cifar-c", "dataset": self.settings.dataset, "root": str(path.parents[1])})
        else:
            spec = {"kind": "array", "x": asdict(x), "y": asdict(y), "layout": asdict(layout), "count": count}
            self._cells(corruption, spec)

    def _warn_of_conversion(self, name: str, layout: PixelFormat) -> None:
        if layout.guessed_scale:
            message = f"The pixels of {name} are whole numbers up to 255, and were divided by 255. "
            message += "The model must take pixels from 0 to 1."
            self.images.warnings.append(CheckWarning(code="pixels_rescaled", message=message))
        if layout.channels_last:
            message = f"The images of {name} have their channels last. The model was given them channels first."
            self.images.warnings.append(CheckWarning(code="channels_moved", message=message))
