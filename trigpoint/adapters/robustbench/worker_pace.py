"""Progress, with the time remaining."""

import time
from collections.abc import Callable


class Pace:
    """Work is counted in any unit, and the time remaining follows from the rate so far."""

    def __init__(self, say: Callable[[str], None], every: float = 10, clock: Callable[[], float] = time.monotonic):
        self._say = say
        self._every = every
        self._clock = clock
        self._began = self._reported = clock()
        self._done = self._step = self._later = 0.0
        self._doing = ""

    def begin(self, doing: str, step: float, later: float) -> None:
        """Start a step that takes at most `step` units, with at most `later` after it."""
        self._doing = doing
        self._step = step
        self._later = later

    def advance(self, units: float) -> None:
        """Count work done, and report now and then: less often as the run grows long."""
        self._done += units
        self._step = max(0.0, self._step - units)
        if (now := self._clock()) - self._reported >= self._every:
            left = (self._step + self._later) * (now - self._began) / self._done
            self._say(f"{self._doing}; up to about {_duration(left)} left")
            self._reported = now
            self._every = max(self._every, min(300, (now - self._began) / 10))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
