"""Follows uv's downloads, which are most of the time that an environment takes to build."""

import re

from trigpoint.core.progress import Progress
from trigpoint.system.pace import Pace

_DOING = "downloading its packages"
_BEGUN = re.compile(r"Downloading (\S+) \(([\d.]+)([KMG])iB\)")
_ENDED = re.compile(r" ?Download(?:ed|ing) (\S+)")
_OTHER_NEWS = re.compile(r"(Using|Resolved|Prepared|Installed|Audited|Checked|warning:| [-+~]| *Building| *Built) .*")
_KIBIBYTES = {"K": 1, "M": 1 << 10, "G": 1 << 20}


class DownloadPace:
    """uv names each large download as it begins and ends. Small ones end first, so the time left is an upper bound."""

    def __init__(self, progress: Progress) -> None:
        self._pace = Pace(progress, _DOING, 0, as_share=True, at_most=True)
        self._sizes: dict[str, int] = {}

    def hear(self, line: str) -> bool:
        """Whether this line of uv's is mere news, and so no part of the cause if it fails. None is passed on."""
        line = line.rstrip()
        if begun := _BEGUN.fullmatch(line):
            self._sizes[begun[1]] = round(float(begun[2]) * _KIBIBYTES[begun[3]])
            self._pace.turn_to(_DOING, sum(self._sizes.values()))
        elif ended := _ENDED.fullmatch(line):
            self._pace.advance(self._sizes.pop(ended[1], 0))
        return bool(begun or _ENDED.fullmatch(line) or _OTHER_NEWS.fullmatch(line))
