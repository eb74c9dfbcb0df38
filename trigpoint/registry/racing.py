"""A storage without locks lets writers race. The loser decides again, from the log as it then is."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec, TypeVar

from trigpoint.registry.storage.interface import Overtaken
from trigpoint.registry.storage.waiting import QUEUE_SECONDS, seconds_to_wait

P = ParamSpec("P")
T = TypeVar("T")


def retried(write: Callable[P, T]) -> Callable[P, T]:
    """For a function that reads and appends under `Registry.writing`. All that it does before may be done again."""

    @wraps(write)
    def until_it_lands(*arguments: P.args, **options: P.kwargs) -> T:
        with suppress(Overtaken):
            return write(*arguments, **options)
        from tenacity import (
            Retrying,
            retry_if_exception_type,
            stop_after_delay,
            wait_random_exponential,
        )  # slow to load

        retrying = Retrying(
            retry=retry_if_exception_type(Overtaken),
            stop=stop_after_delay(seconds_to_wait(QUEUE_SECONDS)),
            wait=wait_random_exponential(multiplier=0.05, max=1.0),
            reraise=True,
        )
        return retrying(write, *arguments, **options)

    return until_it_lands
