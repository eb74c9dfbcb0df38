"""The two streams: results on standard output, progress on standard error. Users' text is never markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table
from rich.text import Text

from trigpoint.reports.progress_display import ProgressDisplay

_DISPLAY = ProgressDisplay()
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
STYLES = {"block-release": "bold red", "incomplete": "bold magenta", "open-review": "bold yellow"}
STYLES |= {"investigate": "bold cyan", "pass": "bold green", "unreadable": "bold red"}
HEADING_STYLES = STYLES | {"undecided": "bold yellow", "not judged": "bold", "waived": "bold cyan"}


def printable(text: str) -> str:
    """Spell out the control characters with which a group's name could redraw the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plain(text: str, style: str = "") -> Text:
    """Text that is printed as it is, and never read as markup."""
    return Text(printable(text), style=style)


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]], right: Iterable[str] = ()) -> Table:
    """A quiet table. The columns named in `right` hold numbers."""
    numeric = set(right)
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        justify: JustifyMethod = "right" if header in numeric else "left"
        result.add_column(plain(header), justify=justify, overflow="fold")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return result


def show(*parts: RenderableType) -> None:
    """Print results. A sentence is left whole for the terminal to wrap, so that it can be searched and copied."""
    _DISPLAY.wipe()
    width = None if sys.stdout.isatty() else 160
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    for part in parts:
        safe = plain(part) if isinstance(part, str) else part
        console.print(safe, soft_wrap=isinstance(safe, Text))


def show_json(document: Any) -> None:
    """Print one document: indented on a terminal, and on one line for a program."""
    _DISPLAY.wipe()
    indent = 2 if sys.stdout.isatty() else None
    print(json.dumps(document, indent=indent, allow_nan=False))


def progress(message: str) -> None:
    """Print a line on standard error at once. A count of long work becomes a bar, or is printed now and then."""
    _DISPLAY.say(printable(message))
