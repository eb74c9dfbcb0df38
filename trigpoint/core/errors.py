"""The errors that a user can act on. Each message names the place, the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class TrigpointError(Exception):
    """The program could not do its work, through no fault of the input: a full disk, a locked registry."""


class InputError(TrigpointError):
    """A bad plan, input file or usage, found before anything is measured."""


class SettingError(InputError):
    """A bad setting of a check. `path` leads from the check to its key, so that the plan's line can be named."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class CheckFailed(TrigpointError):
    """A check that began to measure and has no result to be trusted. `transient` asks for another attempt."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class EvidenceError(TrigpointError):
    """Stored evidence does not hold."""


def describe(error: BaseException) -> str:
    """Our own errors speak for themselves; any other needs its kind named."""
    return str(error) if isinstance(error, TrigpointError) else f"{type(error).__name__}: {error}"


def suggest(name: str, known: Iterable[str]) -> str:
    """The way out for an unknown name: the nearest known one, or else what there is to choose from."""
    names = list(dict.fromkeys(known))
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), folded, n=1, cutoff=0.6):
        return f'Did you mean "{folded[nearest[0]]}"?'
    if not names:
        return "There is none to choose from."
    more = f" and {len(names) - 15} more" if len(names) > 15 else ""
    return f"Choose from: {', '.join(names[:15])}{more}."
