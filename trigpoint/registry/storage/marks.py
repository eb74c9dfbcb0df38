"""The mark on a registry that is not in service. Its log may be behind, so nothing is decided or logged there.

A mark is beside the log and is not signed, so that a copy has its source's root and needs no key. It guards against
a mistake, and not against someone who may write to the storage.
"""

import shlex
from typing import Literal

from trigpoint.core.errors import InputError
from trigpoint.core.shape import Shape

LIFTED = b"null"
"""Stored in place of a mark where nothing can be deleted."""


class NotInService(InputError):
    """A decision or a write was asked of a copy, or of a registry that has been moved."""


class ServiceMark(Shape):
    kind: Literal["copy", "moved"]
    place: str
    """Where it was copied from, or moved to."""

    def remark(self, own: object) -> str:
        """For someone who reads the registry at `own`."""
        what = "is a copy of" if self.kind == "copy" else "was moved to"
        return f"{own} {what} {self.place}, and does not know what has been decided there since."

    def refusal(self, own: object) -> NotInService:
        words = f"{self.remark(own)} It answers no gate and takes no writes: give --registry the one in service."
        if self.kind == "copy":
            here, there = shlex.quote(str(own)), shlex.quote(self.place)
            words += (
                f" To use this one from now on, run `trigpoint copy {there} {here} --move`, or if the original is "
                f"lost, `trigpoint copy {here} {here} --restore`."
            )
        return NotInService(words)


def parsed_mark(content: bytes) -> ServiceMark | None:
    """One that is damaged still keeps its registry out of service."""
    if content == LIFTED:
        return None
    try:
        return ServiceMark.model_validate_json(content)
    except ValueError:
        return ServiceMark(kind="copy", place="ORIGINAL")
