"""Standard output that is written whole or says why not, and that outlives a reader who has seen enough."""

import io
import os
import select
import sys
from contextlib import suppress
from typing import Any, TextIO

from trigpoint.core.errors import TrigpointError


class _Results(io.FileIO):
    """Python's own unbuffered stream drops the rest of a short write, and its buffered one may fail only at exit."""

    def write(self, content: Any, /) -> int:
        whole = memoryview(content).cast("B")
        rest = whole
        try:
            while rest:
                written = super().write(rest)
                if written is None:  # a full pipe that another program has made non-blocking
                    select.select([], [self], [])
                rest = rest[written or 0 :]
        except BrokenPipeError:
            pass  # as in `trigpoint gate | head`, where the exit code must still be the decision's
        except OSError as error:
            raise TrigpointError(
                f"Standard output ({os.path.realpath(f'/dev/fd/{self.fileno()}')}) could not be written whole: "
                f"{error.strerror}. Do not use what it holds; put that right and run again."
            ) from None
        return len(whole)


class _Messages(_Results):
    """A message that cannot be shown must change neither the work nor the exit code."""

    def write(self, content: Any, /) -> int:
        with suppress(TrigpointError):
            super().write(content)
        return len(content)


def guard_streams() -> None:
    """Replace the process's own two streams. One that a caller has already replaced is left alone."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        sys.stdout = _over(sys.__stdout__, _Results)
    if sys.__stderr__ and sys.stderr is sys.__stderr__:
        sys.stderr = _over(sys.__stderr__, _Messages)


def _over(stream: TextIO, kind: type[_Results]) -> TextIO:
    # A name that the terminal's encoding lacks must not turn a finished run into a failure.
    errors = "backslashreplace" if stream.errors in ("strict", "surrogateescape") else stream.errors
    return io.TextIOWrapper(kind(stream.fileno(), "w", closefd=False), stream.encoding, errors, write_through=True)
