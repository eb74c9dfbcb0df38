"""A task's documents in the user's files.

Left to itself, the datasets library reads "NA" as nothing, 007 as 7 and a date as a timestamp, and knows only UTF-8. So
a file given under `data` is read here, and the worker gets its rows.
"""

import contextlib
import glob
import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from trigpoint.adapters.lm_eval.definitions import Definition
from trigpoint.core.errors import InputError, SettingError
from trigpoint.datasets.readers.json_rows import json_items
from trigpoint.datasets.source import open_source
from trigpoint.system.text import text_of

MAX_BYTES = 1 << 28


@dataclass(frozen=True)
class DocumentSplit:
    format: Literal["json", "parquet"]
    content: bytes = field(repr=False)


def read_split(path: Path, name: str, *setting: str | int) -> DocumentSplit:
    """Parquet as it is, and any other table as JSON rows. `setting` leads to the plan's key, for messages."""
    if not path.is_file():
        raise SettingError(f"there is no file {name}. Check the path; it was looked for at {path}.", *setting)
    if path.stat().st_size > MAX_BYTES:
        raise SettingError(f"{name} is over {MAX_BYTES >> 20} MiB. Keep only the documents to be scored.", *setting)
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        return DocumentSplit("parquet", content)
    if content.startswith((b"\x1f\x8b", b"BZh9", b"\xfd7zX")):
        raise SettingError(f"{name} is compressed. Unpack it.", *setting)
    is_workbook = content.startswith((b"PK", b"\xd0\xcf"))
    if not is_workbook and (opening := text_of(content).lstrip()[:1]) in ("{", "["):
        rows = list(_objects(path, name, array=opening == "["))
    else:
        rows = _table(path, name)
    if not rows:
        raise InputError(f"{name} holds no documents. Add at least one.")
    return DocumentSplit("json", json.dumps(rows).encode())


def _objects(path: Path, name: str, *, array: bool) -> Iterator[dict[str, Any]]:
    kinds: dict[str, str] = {}
    unit = "item" if array else "line"
    for number, item in json_items(path, name, array):
        place = f"{name} {unit} {number}"
        if not isinstance(item, dict):
            raise InputError(f'{place}: this is not an object. Write each document as {{"field": value}}.')
        for key, value in item.items():
            kind = {str: "text", list: "a list", dict: "an object", bool: "true or false"}.get(type(value), "a number")
            if value is not None and kinds.setdefault(key, kind) != kind:
                raise InputError(f'{place}: "{key}" is {kind} here and {kinds[key]} above. Give a field one type.')
        if item:
            yield item


def _table(path: Path, name: str) -> list[dict[str, Any]]:
    with open_source(path, name) as source:
        header = source.header
        rows = [fields for _, fields in source.lines()]
    if repeated := next((title for title in header if title and header.count(title) > 1), None):
        raise InputError(f'{name} has two columns named "{repeated}". Rename one.')
    columns = {title: _typed([row[index] for row in rows]) for index, title in enumerate(header) if title}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _typed(texts: list[str]) -> list[Any]:
    """Numbers, such as the index of the right choice, only if each reads back just as it was typed."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            numbers = [kind(text) for text in texts]
            if list(map(str, numbers)) == texts and all(abs(each) < 2**63 and math.isfinite(each) for each in numbers):
                return numbers
    return texts


def own_data_files(task: Definition, folder: Path) -> dict[str, list[str]]:
    """The files that a user's task names, split by split: beside the plan, or else beside the task's own file."""
    splits = task.data_files if isinstance(task.data_files, dict) else {"train": task.data_files}

    def matches(pattern: str) -> list[str]:
        if re.match(r"\w+://", pattern):
            return [pattern]
        for base in (folder, Path(task.path).parent):
            if (base / pattern).is_file():
                return [os.path.normpath(base / pattern)]
            if found := sorted(glob.glob(pattern, root_dir=base, recursive=True)):  # noqa: PTH207 (may be absolute)
                return [os.path.normpath(base / each) for each in found if (base / each).is_file()]
        shown = os.path.relpath(task.path, folder)
        raise InputError(f"{shown} names the file {pattern}, which is neither beside it nor beside the plan. Fix it.")

    files = {}
    for split, given in splits.items():
        patterns = given if isinstance(given, list) else [given]
        files[str(split)] = [path for pattern in patterns for path in matches(str(pattern))]
    return files
