"""The texts inside a JSON value."""

from collections.abc import Iterator, Mapping


def texts_in(value: object, place: str = "") -> Iterator[tuple[str, str]]:
    """Each text with the keys that lead to it, as in `("target.url", "http://...")`."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from texts_in(item, f"{place}.{key}".removeprefix("."))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item, place)
