"""Opens a check's file, and fills in the columns of one that has Aequitas' shape."""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.core.errors import InputError, SettingError
from trigpoint.datasets.reduce import wanted_columns
from trigpoint.datasets.source import TableSource, open_source
from trigpoint.datasets.values import folded

_AEQUITAS = ("score", "label_value")
_NOT_ATTRIBUTES = {*_AEQUITAS, "", "id", "entity_id", "model_id", "as_of_date", "rank_abs", "rank_pct"}


@dataclass
class Opened:
    """`files` has the file's digest once the reading is over."""

    source: TableSource
    settings: FairnessSettings
    files: dict[str, str] = field(default_factory=dict)


def path_of(settings: FairnessSettings, folder: Path) -> Path:
    return folder / settings.path


@contextlib.contextmanager
def opened(settings: FairnessSettings, data: object) -> Iterator[Opened]:
    """`data` is the file's path, or a data frame."""
    wanted = list(wanted_columns(settings))
    if settings.names_no_column:
        wanted += _AEQUITAS
    with open_source(data, settings.path, wanted=wanted, columns=settings.columns, sheet=settings.sheet) as source:
        complete = _in_aequitas_shape(settings, source) if settings.names_no_column else settings
        complete.check()
        yield Opened(source, complete)


@contextlib.contextmanager
def opened_and_hashed(settings: FairnessSettings, data: object) -> Iterator[Opened]:
    """The file is hashed while it is read, and must stay as it is meanwhile."""
    with opened(settings, data) as result, ThreadPoolExecutor(1) as pool:
        if not isinstance(data, Path):
            yield result
            return
        before, abandoned = data.stat(), threading.Event()
        hashing = pool.submit(_sha256, data, abandoned)
        try:
            yield result
            digest = hashing.result()
        finally:
            abandoned.set()
        after = data.stat()
    if (before.st_ino, before.st_size, before.st_mtime_ns) != (after.st_ino, after.st_size, after.st_mtime_ns):
        raise InputError(f"{settings.path} changed while it was read. Run again once it is written.")
    if not isinstance(settings.data, str) and (pinned := settings.data.sha256) and pinned.strip().lower() != digest:
        raise SettingError(
            f"{settings.path} has the SHA-256 {digest}, not the one in the plan. Restore the file, or update sha256.",
            *("data", "sha256"),
        )
    result.files[settings.path] = digest


def _sha256(path: Path, abandoned: threading.Event) -> str:
    """Unlike `file_digest` it can stop early, so that bad input in a large file is reported at once."""
    digest, buffer = hashlib.sha256(), memoryview(bytearray(1 << 22))
    with path.open("rb", buffering=0) as stream:
        while not abandoned.is_set() and (size := stream.readinto(buffer)):
            digest.update(buffer[:size])
    return digest.hexdigest()


def _in_aequitas_shape(settings: FairnessSettings, source: TableSource) -> FairnessSettings:
    if not source.find("score") or not source.find("label_value"):
        raise SettingError(
            f"this check names no column of {source.name} to measure. Give prediction or score, and label if the true "
            f"outcomes are known. The columns are: {', '.join(source.header[:30])}.",
            "data",
        )
    taken = _NOT_ATTRIBUTES | set(map(folded, wanted_columns(settings)))
    attributes = settings.sensitive or tuple(folded(name) for name in source.header if folded(name) not in taken)
    role = "score" if settings.cuts else "prediction"
    return settings.model_copy(update={"label": "label_value", role: "score", "sensitive": attributes})
