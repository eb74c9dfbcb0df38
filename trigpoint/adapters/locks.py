"""Locks: the hashed requirements that an environment is built from.

A lock says all that building needs, so that the copy kept with a baseline is enough years later. Its first line reads
`# trigpoint: name=NAME package=DISTRIBUTION python=SPECIFIER imports=MODULE,MODULE`, as does that of its `.in` file.
The rest is what `uv pip compile --universal --generate-hashes` writes, or nothing for a worker that needs no package.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from trigpoint.core.errors import TrigpointError
from trigpoint.core.shape import digest

LOCKFILES = Path(__file__).parent.parent / "lockfiles"
_HEADER = "# trigpoint:"
_PIN = re.compile(r"^([A-Za-z0-9][\w.-]*)==([^\s;\\]+)", re.MULTILINE)


@dataclass(frozen=True)
class Lock:
    text: str = field(repr=False)

    def _header_field(self, key: str) -> str:
        header = self.text.partition("\n")[0]
        pairs = dict(pair.partition("=")[::2] for pair in header.removeprefix(_HEADER).split())
        if not header.startswith(_HEADER) or key not in pairs:
            raise TrigpointError(f'A lock\'s first line gives no {key}. Start it with "{_HEADER} {key}=...".')
        return pairs[key]

    @property
    def name(self) -> str:
        return self._header_field("name")

    @property
    def python(self) -> str:
        """The versions of Python that the tool works on, as a specifier."""
        return self._header_field("python")

    @property
    def imports(self) -> tuple[str, ...]:
        """The modules that must import before a new environment counts as built."""
        return tuple(self._header_field("imports").split(","))

    @property
    def digest(self) -> str:
        return digest(self.text.encode())

    @property
    def pins(self) -> list[tuple[str, str]]:
        """Each package and version. A package has several when they differ by Python or platform."""
        return [(canonicalize_name(name), version) for name, version in _PIN.findall(self.text)]

    @property
    def version(self) -> str:
        """The tool's own version."""
        return dict(self.pins).get(canonicalize_name(self._header_field("package")), "unpinned")


@cache
def bundled(name: str) -> Lock:
    """A lock that ships in `trigpoint/lockfiles`."""
    return Lock((LOCKFILES / f"{name}.txt").read_text(encoding="utf-8"))
