"""Fills a template. Every value is escaped, and a page's policy lets it load nothing and run only our own script."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from trigpoint.core import wording
from trigpoint.core.bidi import RIGHT_TO_LEFT
from trigpoint.core.comparison import Diff
from trigpoint.core.ll144 import FOUR_FIFTHS
from trigpoint.core.record import Record
from trigpoint.core.wording import capital
from trigpoint.evidence.exports.text import one_line
from trigpoint.evidence.wording import HOLDS, VERDICTS, requirement_words
from trigpoint.reports.figures.charts import Chart, Lines
from trigpoint.reports.figures.files import paged
from trigpoint.reports.figures.layout import lay_out
from trigpoint.reports.html.decision import found_words
from trigpoint.reports.wording import value_words
from trigpoint.version import __version__
from trigpoint.views.heading import heading_of
from trigpoint.views.judged import bounds_beside, is_withheld

_SCRIPTS = ("gaps.js", "explorer.js", "page.js")
_LONGEST_DESCRIPTION = 900
# A tag, or an element that can hold no tags; else the text up to the next tag. Values are escaped, so "<" starts one.
_MARKUP_OR_TEXT = re.compile(r"<(script|style|title|option)\b.*?</\1>|<[^>]*>|(?P<text>[^<]+)", re.DOTALL)
_TONES = {
    "good": {"pass", "passed", "better", "evidenced", "verified"},
    "bad": {
        "block-release",
        "incomplete",
        "breached",
        "worse",
        "flagged",
        "failed",
        "failing",
        "not verified",
        "unreadable",
        "missed",
        "override",
        "rejected",
    },
    "warn": {"open-review", "warning", "without evidence", "gone", "superseded", "overdue", "expires soon", "certain"}
    | {"held back", "loosened", "open", "unfinished"},
    "doubt": {"undecided", "partial", "incomparable", "untested", "not measured"},
    "info": {"investigate", "note", "waived", "waiver", "reviewed", "candidate", "baseline", "shifted", "new"},
}


@dataclass(frozen=True)
class Picture:
    source: str
    description: str
    width: int
    height: int
    large: bool


def _picture(chart: Chart) -> Picture:
    from trigpoint.reports.figures.drawing import image

    source = "data:image/svg+xml;base64," + base64.b64encode(image(chart)).decode()
    size = lay_out(chart)
    description = shortened(f"{chart.title}. {chart.facts}", _LONGEST_DESCRIPTION)
    return Picture(source, description, size.width, size.height, isinstance(chart, Lines) and chart.large)


def _tone(word: str) -> str:
    return next((tone for tone, words in _TONES.items() if word in words), "plain")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def as_text(value: object) -> str:
    """A pin or a detail: text as it is, and anything else as JSON."""
    return shortened(value_words(value), 1500)


@cache
def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    return '"use strict";\n' + "\n".join(map(asset, _SCRIPTS))


@cache
def content_policy() -> str:
    """The Content-Security-Policy, which names our one script by its digest."""
    script = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    allowed = f"img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script}'; form-action 'self'"
    return f"default-src 'none'; base-uri 'none'; {allowed}"


def _printable(value: object) -> object:
    """Spell out the characters that cannot be encoded, or that would reorder the text around them."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "\n".join(map(one_line, value.expandtabs(4).splitlines()))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": wording.number,
        "against": wording.number_against,
        "beside": lambda value, subject, rules=(): wording.number_against(value, *bounds_beside(subject, rules)),
        "heading": heading_of,
        "interval": wording.interval_words,
        "plural": wording.plural,
        "metric": wording.metric_words,
        "group": wording.group_words,
        "listed": wording.listed,
        "subject": lambda each: wording.subject_words(each.metric, each.by, each.group, each.of),
        "rule": requirement_words,
        "capital": capital,
        "found": found_words,
        "tone": _tone,
        "pictures": lambda charts: list(map(_picture, paged(charts))),
        "text": as_text,
        "moment": wording.time_words,
        "whole": "{:,}".format,
    }
    environment.tests["withheld"] = is_withheld
    environment.globals |= {
        "stylesheet": Markup(asset("style.css") + asset("explorer.css")),
        "script": Markup(_script()),
        "policy": content_policy(),
        "version": __version__,
        "verdicts": VERDICTS,
        "four_fifths": FOUR_FIFTHS,
        "holds": HOLDS,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(template: str, /, *, served: bool = False, **values: Any) -> str:
    """`served` adds the web view's links, which would lead nowhere from a file."""
    stored = [name for name, value in values.items() if type(value) in (Record, Diff)]
    if stored:  # a template's values have no types for mypy to check
        raise TypeError(f"{template} was given {stored[0]} as it is stored. Pass it through handed_on.")
    return _with_names_isolated(_environment().get_template(template).render(values, served=served))


def _with_names_isolated(page: str) -> str:
    """Names are part of stored sentences, so they are found on the page. Unlike a mark, a tag is never copied."""

    def isolated(part: re.Match[str]) -> str:
        return RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", part[0]) if part["text"] else part[0]

    return _MARKUP_OR_TEXT.sub(isolated, page) if RIGHT_TO_LEFT.search(page) else page
