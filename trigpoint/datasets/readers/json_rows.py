"""JSON Lines, and a JSON array of objects, as rows of text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trigpoint.core.errors import InputError
from trigpoint.datasets.readers.dialect import encoding_of
from trigpoint.datasets.values import BLANKS, quoted

MAX_ARRAY_BYTES = 1 << 28


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = [key for key, _ in pairs]
        raise _RepeatedKey(next(key for key in keys if keys.count(key) > 1))
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # a lone surrogate is valid JSON
    if value is None or value != value:
        return ""
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)


def _decoded(text: str, name: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"{name} line {line + error.lineno - 1}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg}). Write one whole object a line.") from None
    except _RepeatedKey as error:
        raise InputError(f"{name} line {line}: the key {quoted(error.args[0])} appears twice. Remove one.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} line {line}: a value is nested too deeply, or too long. Flatten it.") from None


def objects(path: Path, name: str, *, array: bool) -> Iterator[tuple[int, dict[str, str]]]:
    """Each object after its line, or its position in an array. A nested value stays JSON text."""
    for number, item in json_items(path, name, array):
        if not isinstance(item, dict):
            unit = "item" if array else "line"
            raise InputError(f'{name} {unit} {number}: this is not an object. Write each row as {{"column": value}}.')
        if item:
            yield number, {_text(key): _text(value) for key, value in item.items()}


def json_items(path: Path, name: str, array: bool) -> Iterator[tuple[int, Any]]:
    if array and path.stat().st_size > MAX_ARRAY_BYTES:
        raise InputError(f"{name} is a JSON array of over {MAX_ARRAY_BYTES >> 20} MiB. Save it as JSON Lines.")
    with path.open(encoding=encoding_of(path, name)) as stream:
        if array:
            yield from enumerate(_decoded(stream.read(), name, 1), 1)
            return
        for number, line in enumerate(stream, 1):
            if text := line.strip(BLANKS + "\x1a"):
                yield number, _decoded(text, name, number)
