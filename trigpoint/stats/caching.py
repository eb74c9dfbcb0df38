"""A cache for methods that is freed with its object.

`functools.cache` on a bound method makes a cycle, which keeps every group's bounds until the next full collection.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def cached_method(method: Method) -> Method:
    """For a method that is called with positional arguments only."""
    name = f"_results_of_{method.__name__}"

    @wraps(method)
    def cached(self: object, *arguments: Hashable) -> Any:
        results = vars(self).setdefault(name, {})
        if arguments not in results:
            results[arguments] = method(self, *arguments)
        return results[arguments]

    return cast(Method, cached)
