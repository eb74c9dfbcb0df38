"""How far long work has got, and the time left. Workers import this too, so it needs only the standard library.

A count is a line of text like any other, so it passes through workers' pipes and gets its check's name in front.
"""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN = 0.5
_COUNT = re.compile(
    r"(?P<work>.+?): (?:.+: )?(?P<done>[\d,]+)(?:%| of (?P<total>[\d,]+)), (?:done|(?:up to )?about [\d.]+ \w+ left)"
)


class Pace:
    """Counts work towards a total, and says how far it has got. Work that ends within two seconds says nothing.

    `doing` is shown in logs, so it must hold nothing from the data. Give `as_share` for units that mean nothing to
    the user, and `at_most` where the total is an upper bound.
    """

    def __init__(
        self, say: Callable[[str], None], doing: str, total: float, *, as_share: bool = False, at_most: bool = False
    ) -> None:
        self._say = say
        self._doing = doing
        self._total = total
        self._as_share = as_share
        self._at_most = at_most
        self._done = 0.0
        self._began = time.monotonic()
        self._due = self._began + _QUIET_SECONDS
        self._is_shown = False

    def turn_to(self, doing: str, left: float) -> None:
        """Go on with another step, with `left` units to do in it and after it."""
        self._doing = doing
        self._total = self._done + left

    def advance(self, units: float = 1) -> None:
        self._done += units
        if self._done >= self._total:
            if self._is_shown:
                self._say(f"{self._doing}: {self._count()}, done")
            self._is_shown = False
        elif self._done and (now := time.monotonic()) >= self._due:
            self._due = now + _SECONDS_BETWEEN
            self._is_shown = True
            left = time_left(self._done, self._total, now - self._began)
            if self._at_most:
                left = f"up to {left}"
            self._say(f"{self._doing}: {self._count()}, {left}")

    def _count(self) -> str:
        done = min(self._done, self._total)
        if self._as_share:
            return f"{int(100 * done / self._total)}%"
        return f"{done:,.0f} of {self._total:,.0f}"


def time_left(done: float, total: float, seconds: float) -> str:
    """At the rate so far, such as "about 3 min left"."""
    left = (total - done) * seconds / done
    if left < 90:
        return f"about {max(1, round(left))} s left"
    if left < 5400:
        return f"about {left / 60:.0f} min left"
    return f"about {left / 3600:.1f} h left"


class Headway(NamedTuple):
    """What a line of a `Pace` says. `work` is its first part, which is the check's name if it has one."""

    work: str
    share: float


def headway_in(line: str) -> Headway | None:
    """None for a line that no `Pace` said."""
    if not (found := _COUNT.fullmatch(line)):
        return None
    done, total = (int(number.replace(",", "")) for number in (found["done"], found["total"] or "100"))
    return Headway(found["work"], done / max(1, total))


class SparseLines:
    """Progress for a log. Other lines pass. Counts come every ten seconds at first, slowing to every five minutes."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._began: dict[str, float] = {}
        self._due: dict[str, float] = {}

    def __call__(self, line: str) -> None:
        if not (headway := headway_in(line)):
            self._write(line)
            return
        if headway.share >= 1:
            self._began.pop(headway.work, None)
            self._due.pop(headway.work, None)
            return
        now = time.monotonic()
        began = self._began.setdefault(headway.work, now)
        if now >= self._due.setdefault(headway.work, now + 10 - _QUIET_SECONDS):
            self._due[headway.work] = now + min(300, max(10, (now - began) / 4))
            self._write(line)
