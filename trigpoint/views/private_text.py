"""Takes secrets and other programs' words out of a record's text. Release 0.1.0 stored both."""

import re

from trigpoint.core.comparison import Diff
from trigpoint.core.errors import EvidenceError, InputError
from trigpoint.core.record import CheckRecord, CheckWarning
from trigpoint.core.secrets import command_without_secrets, json_without_secrets, without_secrets

_STORED_FOREIGN_ERRORS = "0.1.0"
_STATUS = re.compile(r"\banswered ([45]\d\d)\b")


def check_without_private_text(check: CheckRecord, written_by: str, *, transcripts: bool) -> CheckRecord:
    """`written_by` is the version of Trigpoint that wrote the check's record."""
    pins = {role: json_without_secrets(values) for role, values in check.pins.by_role().items()}
    trusted = transcripts or written_by != _STORED_FOREIGN_ERRORS
    parts = {
        "error": check.error and _error(check.error, trusted),
        "warnings": tuple(_warning(each, trusted) for each in check.warnings),
        "settings": json_without_secrets(check.settings),
        "rationale": check.rationale and without_secrets(check.rationale),
        "pins": check.pins.model_copy(update=pins),
        "frozen": json_without_secrets(check.frozen),
        "prepared_by": command_without_secrets(check.prepared_by),
    }
    if check.conditions:
        parts["details"] = check.details | {"conditions": without_secrets(check.conditions)}
    return check.model_copy(update=parts)


def diff_without_secrets(diff: Diff) -> Diff:
    """A changed pin holds both records' text."""
    pins = []
    for change in diff.pins:
        old, new = (json_without_secrets({change.pin: value}).popitem()[1] for value in (change.old, change.new))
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


def error_words(error: Exception) -> str:
    """For a page. Our own readers name only what is on the log; any other error may quote a database or a browser."""
    if isinstance(error, InputError | EvidenceError):
        return without_secrets(str(error))
    return "That cannot be read or made now. Try again, or run the matching command in a terminal to see why."
