"""`{env:NAME}` in a prepare or watch command: filled only as the command starts, and blanked in what it prints."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote, quote_plus, unquote

from trigpoint.core.errors import SettingError
from trigpoint.core.secrets import BLANK, secret_spans, without_secrets

REFERENCE = re.compile(r"\{env:([^{}]*)\}")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def reference_fault(argument: str) -> str | None:
    """Why a reference in the argument can never be filled. A bad name is not quoted: it may be the value."""
    for name in REFERENCE.findall(argument):
        if name == "TRIGPOINT_SIGNING_KEY":
            return f"{name} signs the log, and no command is given it. Name another variable."
        if not _NAME.fullmatch(name):
            return "{env:NAME} takes the name of an environment variable, such as MY_TOKEN, and not its value."
    return None


def read_variables(command: Sequence[str]) -> dict[str, str]:
    """The value of each reference, by its placeholder's name, such as `env:TOKEN`. SettingError if one is unset."""
    values = {}
    for position, argument in enumerate(command):
        if fault := reference_fault(argument):
            raise SettingError(fault, position)
        for name in REFERENCE.findall(argument):
            if not os.environ.get(name, "").strip():
                message = f"the environment variable {name} is not set, or is empty. Set it and run again."
                raise SettingError(message, position)
            values[f"env:{name}"] = os.environ[name]
    return values


def spellings(values: Iterable[str]) -> list[str]:
    """How a program may print these values, longest first: whole, by the line, escaped, or a URL's password alone."""
    parts = set()
    for value in values:
        parts |= {value, *map(str.strip, value.splitlines())}
        parts |= {value[start:end] for start, end in secret_spans(value)}
    forms = set()
    for part in parts:
        forms |= {part, unquote(part), quote(part), quote_plus(part), json.dumps(part)[1:-1], repr(part)[1:-1]}
    return sorted(filter(None, forms), key=len, reverse=True)


def blanked(printed: str, variables: Mapping[str, str]) -> str:
    """What a command printed, less the variables' values and whatever else looks like a secret."""
    if variables:
        printed = re.sub("|".join(map(re.escape, spellings(variables.values()))), BLANK, printed)
    return without_secrets(printed)
