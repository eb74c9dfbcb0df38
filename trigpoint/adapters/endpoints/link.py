"""A worker's end of the relay. Workers load it by its path, so it needs only the standard library."""

import json
import urllib.request
from typing import Any

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url: str, route: str, body: Any) -> Any:
    """The host does the timing, the retrying and the explaining; any error here means that the check has failed."""
    with _DIRECT.open(f"{url}/{route}", json.dumps(body).encode()) as response:
        return json.load(response)
