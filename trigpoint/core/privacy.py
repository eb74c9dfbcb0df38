"""What may go where.

There are four places: the terminal; the transcripts, which `redact` can remove; the signed record; and what is handed
on, such as exports, notifications and Prefect's log. A `str` in a message is our own account, and may go to all four.
`Private` text goes only to the first two, and only through `reveal`.

Workers import this module too, so it needs only the standard library.
"""

from dataclasses import dataclass

_STAND_IN = "[withheld]"


@dataclass(frozen=True, repr=False)
class Private:
    """Text that may hold anything: another program's words, a prompt, a reply, a cell, an id.

    Printed or formatted, it shows its `stand_in`. Adding a `str` on either side gives a Private that shows that `str`
    in both forms, so `"it said " + Private(words)` is a whole message for every place.
    """

    _text: str
    stand_in: str = _STAND_IN

    def __str__(self) -> str:
        return self.stand_in

    def __repr__(self) -> str:
        return f"Private({self.stand_in!r})"

    def __bool__(self) -> bool:
        return bool(self._text)

    def __add__(self, after: "str | Private") -> "Private":
        return Private(self._text + reveal(after), self.stand_in + str(after))

    def __radd__(self, before: str) -> "Private":
        return Private(before + self._text, before + self.stand_in)


Message = str | Private
"""Words that may have private parts. `str(message)` is safe anywhere."""


def reveal(message: Message) -> str:
    """The whole text, for the terminal or a transcript."""
    return message._text if isinstance(message, Private) else message


def followed_by(account: str, words: str) -> Message:
    """Our account, and then another program's words if it had any."""
    return f"{account} " + Private(words) if words else account


@dataclass(frozen=True)
class Place:
    """Where in a user's file a fault is. It holds no value of the file, so it may go anywhere."""

    file: str
    line: int | None = None
    column: str | None = None
    unit: str = "line"
    """What `line` counts: a workbook has rows."""

    def __str__(self) -> str:
        words = self.file
        if self.line is not None:
            words += f" {self.unit} {self.line}"
        if self.column is not None:
            words += f', column "{self.column}"'
        return words
