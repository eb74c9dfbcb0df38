"""Lets the shapes that a record holds by the hundred thousand share what they have in common.

Pydantic gives each instance its own set of the fields that were given, which takes more memory than all their values.
"""

from functools import lru_cache
from typing import TypeVar

from trigpoint.core.shape import Shape

S = TypeVar("S", bound=Shape)
_MOST_KEPT = 4096
_parts: dict[tuple[object, ...], Shape] = {}


@lru_cache(maxsize=_MOST_KEPT)
def _one_set(names: frozenset[str]) -> set[str]:
    return set(names)


@lru_cache(maxsize=_MOST_KEPT)
def _one_tuple(names: tuple[str | None, ...]) -> tuple[str | None, ...]:
    return names


def share_subject(subject: Shape) -> None:
    """Has a `Subject` use the same `by`, `group` and set of given fields as the others that have equal ones.

    That is safe because a shape is frozen, and `model_copy` copies the set before it adds to it.
    """
    object.__setattr__(subject, "__pydantic_fields_set__", _one_set(frozenset(subject.__pydantic_fields_set__)))
    fields = vars(subject)
    fields["by"] = _one_tuple(fields["by"])
    fields["group"] = _one_tuple(fields["group"])


def shared(part: S) -> S:
    """An earlier instance with the same values, given for the same fields, or else this one."""
    if len(_parts) >= _MOST_KEPT:
        _parts.clear()
    key = (type(part), frozenset(part.__pydantic_fields_set__), *vars(part).values())
    return _parts.setdefault(key, part)  # type: ignore[return-value]
