"""A record's checks as its plan wrote them, for an offered check to build on."""

import json
from dataclasses import dataclass
from typing import Any

from trigpoint.plans.document import Document, Location
from trigpoint.views.handing_on import HandedOn

CheckSettings = dict[str, Any]
_PLACEHOLDERS = ("{revision}", "{window}")


@dataclass(frozen=True)
class KnownChecks:
    record: HandedOn
    plan: Document | None
    """None where the record's copy is withheld."""

    def having(self, *keys: str) -> tuple[str, CheckSettings]:
        """The first check that has these settings, less any that hold a prompt or a secret; else no name or setting."""
        for name, check in sorted(self.record.checks.items()):
            if check.status == "ok" and set(keys) <= check.settings.keys():
                stored = self.record.stored.checks[name].settings
                whole = {key: value for key, value in check.settings.items() if value == stored.get(key)}
                public = {key: value for key, value in whole.items() if '"sha256"' not in json.dumps(value)}
                return name, self._unfilled(public, ("checks", name))
        return "", {}

    def free_name(self, name: str) -> str:
        while name in self.record.checks or name in self.record.out_of_stage:
            name += "-2"
        return name

    def _unfilled(self, value: Any, location: Location) -> Any:
        """A record has its own revision filled in. A check with that would go on measuring the old model."""
        if isinstance(value, dict):
            return {key: self._unfilled(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._unfilled(item, (*location, place)) for place, item in enumerate(value)]
        node = self.plan.nodes.get(location) if self.plan else None
        written = node.value if node else None
        if isinstance(written, str) and any(each in written for each in _PLACEHOLDERS):
            return written
        return value
