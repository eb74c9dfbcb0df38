"""Finds the records that hold something like a secret. The log cannot be edited, so the secret must be changed."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from trigpoint.core.secrets import holds_secret, json_holds_secret
from trigpoint.system.text import text_of

_PARTS = {"prepared_by": "prepare command", "settings": "settings", "error": "error"}


class SecretSearch:
    """Most records repeat the plan and settings of the one before, so each different text is searched once."""

    def __init__(self) -> None:
        self._searched: dict[bytes, bool] = {}
        self._plans: dict[str, list[str]] = {}
        self._found: dict[str, list[str]] = {}

    def take(self, document: dict[str, Any]) -> None:
        """A record is named by its id alone, since the secret may be in any other name."""
        record = document["id"]
        for key, words in _PARTS.items():
            if any(self._holds(check.get(key)) for check in document["checks"].values()):
                self._found.setdefault(record, []).append(words)
        if plan := document.get("artifacts", {}).get("plan"):
            self._plans.setdefault(plan["sha256"], []).append(record)

    def search_plans(self, read: Callable[[str], bytes | None]) -> None:
        """`read` gives an artifact by its digest, or None if it is withheld."""
        for sha256, records in self._plans.items():
            if holds_secret(text_of(read(sha256) or b"")):
                for record in records:
                    self._found.setdefault(record, []).append("plan")

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"Record {record} holds something like a secret, in its {' and '.join(parts)}. Change that secret."
            for record, parts in self._found.items()
        )

    def _holds(self, value: Any) -> bool:
        text = to_json(value)
        if text not in self._searched:
            self._searched[text] = json_holds_secret(value)
        return self._searched[text]
