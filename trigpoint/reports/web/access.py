"""The token that opens the web view, which travels in each address.

A cookie would not do: a browser sends it to every port of a host, so to any other user's server on this machine.
"""

import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlencode

from markupsafe import Markup

# Only a template can write these, since a "<" in a value is escaped.
_OWN_LINK = re.compile(r'(<a [^<>]*?\bhref=")(/(?!/)[^"#]*)')
_FORM = re.compile(r"<form [^<>]*>")


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)

    def matches(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(), self.secret.encode())

    @property
    def query(self) -> str:
        return urlencode({"token": self.secret})

    def carried_by(self, page: str) -> str:
        """The page, with the token in its forms and in its links to this site."""
        hidden = str(Markup('<input type="hidden" name="token" value="{}">').format(self.secret))
        page = _FORM.sub(lambda form: form[0] + hidden, page)
        return _OWN_LINK.sub(self._link, page)

    def _link(self, link: re.Match[str]) -> str:
        separator = "&amp;" if "?" in link[2] else "?"
        return link[0] + separator + self.query
