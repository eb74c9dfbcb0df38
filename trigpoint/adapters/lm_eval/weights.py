"""Tells a folder of weights from a name on the hub, and pins the folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from trigpoint.adapters.lm_eval.settings import LmEvalSettings
from trigpoint.core.errors import SettingError, suggest
from trigpoint.core.shape import digest_of
from trigpoint.system.files import file_digest

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
# What a trainer leaves in_a_folder the weights. It can be larger than they are, and is never loaded.
_NOT_LOADED = re.compile(r"\..*|(optimizer|scheduler|rng_state|scaler|trainer_state|training_args)\b.*|rng_state_.*")


@dataclass(frozen=True)
class ModelFolder:
    """For each file that is loaded, `files` has its digest, and `stamps` its size and time of change."""

    path: Path
    files: dict[str, str]
    stamps: dict[str, tuple[int, int]]

    @property
    def digest(self) -> str:
        return digest_of(self.files)

    def changed(self) -> bool:
        """A trainer may save again between the pinning and the loading."""
        return _stamps(self.path) != self.stamps


def model_folder(settings: LmEvalSettings, plan_folder: Path) -> ModelFolder | None:
    """None for a model on the hub."""
    name = settings.pretrained or ""
    path = plan_folder / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        in_a_folder = "/" in name and os.path.isdir(path.parent)  # noqa: PTH112
        if _HUB_NAME.fullmatch(name) and not in_a_folder and not os.path.exists(path):  # noqa: PTH110
            return None
        way_out = "Give a model's folder, or a name such as openai-community/gpt2."
        if in_a_folder:
            near = suggest(path.name, [each.name for each in path.parent.iterdir() if each.is_dir()])
            if near.startswith("Did"):
                way_out = near
        raise SettingError(f"there is no folder {name}. {way_out}", "pretrained")
    if settings.revision != "main":
        raise SettingError(f"{name} is a folder, which has no revisions. Remove revision.", "revision")
    if not (path / "config.json").is_file():
        adapter = (path / "adapter_config.json").exists()
        way_out = "Merge the adapter into its base model first." if adapter else "Save it with save_pretrained()."
        raise SettingError(f"{name} holds no config.json, so it is not a whole model. {way_out}", "pretrained")
    try:
        stamps = _stamps(path)
        return ModelFolder(path, {file: file_digest(path / file) for file in stamps}, stamps)
    except OSError as error:
        raise SettingError(f"{name} cannot be read: {error.strerror}. Check its permissions.", "pretrained") from None


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    paths = sorted([*folder.iterdir(), *folder.glob("additional_chat_templates/*")])
    loaded = {path: path.stat() for path in paths if path.is_file() and not _NOT_LOADED.fullmatch(path.name)}
    return {str(path.relative_to(folder)): (stat.st_size, stat.st_mtime_ns) for path, stat in loaded.items()}
