"""Takes secrets, prompts and other programs' words out of a record's text. Release 0.1.0 stored all three."""

import re
from typing import Any

from trigpoint.core.comparison import Diff
from trigpoint.core.record import CheckRecord, CheckWarning
from trigpoint.core.secrets import command_without_secrets, json_without_secrets, without_secrets
from trigpoint.core.shape import digest

_STORED_FOREIGN_ERRORS = "0.1.0"
_PROMPTS = {"system", "system_instruction", "description", "steps"}
_MAY_HOLD_PROMPTS = {"request", "parameters", "gen_kwargs"}
"""Under these, text of several words is a prompt, and a single word is an option or a placeholder."""
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_STATUS = re.compile(r"\banswered ([45]\d\d)\b")


def check_without_private_text(check: CheckRecord, written_by: str, *, transcripts: bool) -> CheckRecord:
    """`written_by` is the version of Trigpoint that wrote the check's record."""
    pins = {role: _cleaned(values, transcripts) for role, values in check.pins.by_role().items()}
    trusted = transcripts or written_by != _STORED_FOREIGN_ERRORS
    parts = {
        "error": check.error and _error(check.error, trusted),
        "warnings": tuple(_warning(each, trusted) for each in check.warnings),
        "settings": _cleaned(check.settings, transcripts),
        "rationale": check.rationale and without_secrets(check.rationale),
        "pins": check.pins.model_copy(update=pins),
        "frozen": json_without_secrets(check.frozen),
        "prepared_by": command_without_secrets(check.prepared_by),
    }
    if check.conditions:
        parts["details"] = check.details | {"conditions": without_secrets(check.conditions)}
    return check.model_copy(update=parts)


def diff_without_private_text(diff: Diff, *, transcripts: bool) -> Diff:
    """A changed pin holds both records' text."""
    pins = []
    for change in diff.pins:
        old, new = (_cleaned({change.pin: value}, transcripts).popitem()[1] for value in (change.old, change.new))
        pins.append(change.model_copy(update={"old": old, "new": new}))
    return diff.model_copy(update={"pins": tuple(pins)})


def _warning(warning: CheckWarning, trusted: bool) -> CheckWarning:
    message = without_secrets(warning.message)
    if message.startswith("AutoAttack:") and not trusted:
        message = f"AutoAttack warned ({warning.code}). Its words are withheld, and `trigpoint show` prints them."
    return warning.model_copy(update={"message": message})


def _error(error: str, trusted: bool) -> str:
    if trusted:
        return without_secrets(error)
    words = "The cause is withheld, as it may quote private text. `trigpoint show` prints it."
    if status := _STATUS.search(error):
        return f"A server answered {status[1]}. {words}"
    return words


def _cleaned(values: dict[str, Any], transcripts: bool) -> dict[str, Any]:
    cleaned: dict[str, Any] = json_without_secrets(values if transcripts else _with_digests(values, ()))
    return cleaned


def _with_digests(value: Any, keys: tuple[str, ...]) -> Any:
    """`keys` lead to the value."""
    if isinstance(value, dict):
        return {key: _with_digests(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_digests(item, keys) for item in value]
    if isinstance(value, str) and _is_prompt(value, keys) and not _DIGEST.fullmatch(value):
        return f"sha256:{digest(value.encode(errors='replace'))}"
    return value


def _is_prompt(text: str, keys: tuple[str, ...]) -> bool:
    if keys[0] in ("where", "reference", "thresholds", "bins"):  # these are keyed by the names of a table's columns
        return False
    if keys[-1] in _PROMPTS:
        return True
    is_one_word = text.isascii() and len(text.split()) < 2
    return not is_one_word and not _MAY_HOLD_PROMPTS.isdisjoint(keys)
