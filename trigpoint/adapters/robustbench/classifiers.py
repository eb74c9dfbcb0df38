"""Finds a check's model, as far as the host can without running it, and describes it to the worker."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trigpoint.adapters.interface import Context
from trigpoint.adapters.robustbench.settings import RobustbenchSettings
from trigpoint.core.errors import SettingError
from trigpoint.system.files import file_digest

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_FORMS = "Write FILE.py:FUNCTION, zoo:Wong2020Fast, timm:resnet18.a1_in1k or hf:microsoft/resnet-50."


@dataclass(frozen=True)
class Classifier:
    """`pinned` is true only when the spec and `files` settle what the model is. A user's code can read anything."""

    spec: dict[str, Any]
    files: dict[str, str] = field(default_factory=dict)
    pinned: bool = False
    zoo_entry: str | None = None
    """DATASET/THREAT_MODEL/NAME, under which the baseline freezes the digest of a zoo model's weights."""


def find_classifier(settings: RobustbenchSettings, context: Context) -> Classifier:
    if settings.family == "own":
        return _own(settings, context.folder.absolute())
    name = settings.classifier.partition(":")[2]
    if settings.family == "hf" and name.startswith(("./", "../", "/")):
        return _saved(settings, name, context.folder.absolute())
    if not _HUB_NAME.fullmatch(name) or (settings.family == "zoo" and "/" in name):
        raise SettingError(f'"{settings.classifier}" names no model. {_FORMS}', "classifier")
    if settings.family == "zoo":
        return _zoo(settings, name, context)
    revision = context.replaying.pins.model.get("revision") if context.replaying else settings.revision
    spec = {"family": settings.family, "name": name, "revision": revision}
    return Classifier(spec, pinned=bool(_COMMIT.fullmatch(str(revision))))


def _digest(folder: Path, name: str, key: str) -> str:
    try:
        return file_digest(folder / name)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise SettingError(f"{name} cannot be read: {cause}. Give its path from the plan's folder.", key) from None


def _own(settings: RobustbenchSettings, folder: Path) -> Classifier:
    name, _, function = settings.classifier.rpartition(":")
    if not name.endswith(".py") or not function.isidentifier():
        raise SettingError(f'"{settings.classifier}" names no model. {_FORMS}', "classifier")
    files = {name: _digest(folder, name, "classifier")}
    spec = {"family": "own", "folder": str(folder), "file": name, "function": function, "weights": settings.weights}
    if settings.weights:
        files[settings.weights] = _digest(folder, settings.weights, "weights")
    return Classifier(spec, files)


def _saved(settings: RobustbenchSettings, name: str, folder: Path) -> Classifier:
    if settings.revision:
        raise SettingError("a folder has no revisions. Remove revision.", "revision")
    config = f"{name.rstrip('/')}/config.json"
    files = {config: _digest(folder, config, "classifier")}
    return Classifier({"family": "hf", "name": str(folder / name), "revision": None}, files)


def _zoo(settings: RobustbenchSettings, name: str, context: Context) -> Classifier:
    threat_model = settings.trained_for or settings.threat_model
    entry = f"{settings.dataset}/{threat_model}/{name}"
    known = context.baseline.frozen.get("zoo") if context.baseline else None
    spec = {"family": "zoo", "name": name, "dataset": settings.dataset, "threat_model": threat_model, "entry": entry}
    spec |= {"root": settings.model_dir and str(context.folder.absolute() / settings.model_dir)}
    expected = known.get(entry) if isinstance(known, dict) else None
    checkpoint = f"{settings.model_dir}/{entry}.pt"
    files = {}
    if settings.model_dir and (context.folder / checkpoint).exists():
        files[checkpoint] = _digest(context.folder, checkpoint, "model_dir")
    return Classifier(spec | {"expected": expected}, files, pinned=bool(files), zoo_entry=entry)
