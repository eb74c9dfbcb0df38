"""Checks a part of a plan against its JSON Schema and then its model, and puts the first fault into words."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from jsonschema import Draft202012Validator
from jsonschema import ValidationError as SchemaError
from pydantic import BaseModel, ValidationError

from trigpoint.core.errors import InputError, SettingError, suggest
from trigpoint.core.secrets import NO_SECRETS
from trigpoint.plans.document import Document, Location, types_of

M = TypeVar("M", bound=BaseModel)

UNFILLED = "TODO"
"""What `init` writes for a value that only the user knows."""

_KINDS = {
    "string": "text",
    "number": "a number, such as 0.8",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list, such as [a, b]",
    "object": "keys with values",
}
_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "minItems": "a list of at least {}",
    "maxItems": "a list of at most {}",
    "minProperties": "given at least {} entry",
    "minLength": "at least {} characters long",
    "maxLength": "at most {} characters long",
    "pattern": "text of the form {}",
}
_SECRET_KEYS = {"api_key", "apikey", "api-key", "key", "token", "secret", "password"}


class _Fault(NamedTuple):
    place: Location
    message: str
    missing_key: bool = False


def check_schema(document: Document, location: Location, value: Any, schema: Mapping[str, Any]) -> None:
    """Raise InputError for the first fault in the value, which was read at `location`."""
    faults = [_explain(_closest(error), location) for error in Draft202012Validator(schema).iter_errors(value)]
    if faults:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        first = min(faults, key=lambda fault: (fault.missing_key, document.lines.get(fault.place, 0)))
        raise document.error(first.place, first.message)


def build(document: Document, location: Location, validate: Callable[[Any], M], value: Any) -> M:
    """The validated model. A fault becomes an InputError that names its line."""
    try:
        return validate(value)
    except SettingError as error:
        raise document.error((*location, *error.path), str(error)) from None
    except InputError as error:
        raise document.error(location, str(error)) from None
    except ValidationError as errors:
        # Where a value may take several forms, a validator's own words beat "should be text".
        fault = max(errors.errors(), key=lambda error: error["type"] == "value_error")
        place = location
        for part in fault["loc"]:
            if (*place, part) in document.lines:
                place = (*place, part)
        if fault["type"] == "value_error":
            raise document.error(place, fault["msg"].removeprefix("Value error, ")) from None
        raise document.error(place, f"{_name(place)}: {fault['msg']}.") from None


def _closest(error: SchemaError) -> SchemaError:
    """Among the forms that a value may take, the fault in the one that it was evidently meant to be."""
    while error.context:
        mistyped = {fault.schema_path[0] for fault in error.context if fault.validator == "type" and not fault.path}
        meant = [fault for fault in error.context if fault.schema_path[0] not in mistyped]
        if not meant:
            return error
        branches = [fault.schema_path[0] for fault in meant]
        error = min(meant, key=lambda fault: (branches.count(fault.schema_path[0]), fault.validator == "required"))
    return error


def _explain(error: Any, location: Location) -> _Fault:
    place = (*location, *error.absolute_path)
    name = _name(place)
    if error.validator == "additionalProperties":
        known = error.schema.get("properties", {})
        key = next(key for key in error.instance if key not in known)
        return _Fault((*place, key), _unknown_key(name, key, known))
    if error.validator == "required":
        key = next(key for key in error.validator_value if key not in error.instance)
        meaning = error.schema.get("properties", {}).get(key, {}).get("description", "").partition("\n")[0]
        return _Fault(place, f'{name} lacks "{key}". Add it. {meaning}'.strip(), missing_key=True)
    return _Fault(place, _wrong_value(name, error))


def _unknown_key(name: str, key: str, known: Mapping[str, Any]) -> str:
    secret = key.lower() in _SECRET_KEYS or (key == "url" and "url_env" in known)
    if not secret:
        return f'{name} has no key "{key}". {suggest(key, known)}'
    way_out = "Name its environment variable with api_key_env, or its file with api_key_file."
    if "url_env" in known:
        way_out = "Name its environment variable with url_env."
    return f"{NO_SECRETS} {way_out}"


def _wrong_value(name: str, error: Any) -> str:
    shown = _shown(error.instance)
    expected = error.validator_value
    if error.instance == UNFILLED:
        meaning = error.schema.get("description", "").partition("\n")[0]
        return f"{name} is not given yet. Replace {UNFILLED} with the value that you use. {meaning}".strip()
    if error.validator in ("enum", "const"):
        choices = expected if error.validator == "enum" else [expected]
        return f"{name} cannot be {shown}. {suggest(str(error.instance), map(str, choices))}"
    if error.validator in _LIMITS:
        return f"{name} is {shown}; it must be {_LIMITS[error.validator].format(expected)}."
    types = [kind for fault in error.context or [error] if fault.validator == "type" for kind in types_of(fault.schema)]
    kinds = dict.fromkeys(_KINDS[kind] for kind in types if kind in _KINDS)
    if not kinds:
        return f"{name} is not valid: {error.message}."
    message = f"{name} is {shown}; it must be {', or '.join(kinds)}."
    if shown.startswith("{"):
        message += ' Put quotes around a placeholder, such as "{revision}".'
    return message


def _name(location: Location) -> str:
    if location[:1] == ("policy",) and len(location) == 2:
        return f"rule {int(location[1]) + 1}"
    names = [part for part in location if isinstance(part, str)]
    return f'"{names[-1]}"' if names else "the file"


def _shown(value: Any) -> str:
    """URLs and a container's values are left out: they could be secrets."""
    if value is None or value == {}:
        return "empty"
    if isinstance(value, dict):
        return "{" + ", ".join(value)[:60] + "}"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, str) and "://" in value:
        return "a URL"
    return json.dumps(value, ensure_ascii=False)[:80]
