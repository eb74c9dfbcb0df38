"""Asks a hub, or a command of the user's, which revision of a model is current."""

import os
import tempfile
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired
from urllib.parse import quote

import httpx

from trigpoint.core.errors import TrigpointError
from trigpoint.core.plan import Watch
from trigpoint.plans.reader import check_label
from trigpoint.system.processes import spawn, users_variables

_SECONDS = 120


def current_revision(watch: Watch, folder: Path) -> str:
    revision = _from_hub(watch) if watch.hub else _from_command(watch, folder)
    return check_label("the watched revision", revision)


def _from_hub(watch: Watch) -> str:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    headers = {"Authorization": f"Bearer {token.strip()}"} if (token := os.environ.get("HF_TOKEN")) else {}
    url = f"{hub}/api/models/{quote(str(watch.hub))}/revision/{quote(watch.branch, safe='')}"
    try:
        response = httpx.get(url, headers=headers, timeout=_SECONDS, follow_redirects=True)
        return str(response.raise_for_status().json()["sha"])
    except (httpx.HTTPError, ValueError, KeyError) as error:
        cause = type(error).__name__
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"status {error.response.status_code}"
        way_out = "Check its name and the network, and set HF_TOKEN for a private model."
        raise TrigpointError(f"The hub gave no revision of {watch.hub} ({cause}). {way_out}") from None


def _from_command(watch: Watch, folder: Path) -> str:
    """The last line of its standard output; a warning on standard error is no revision."""
    name = f'The watch command "{watch.command[0]}"'
    with tempfile.TemporaryFile() as printed:
        try:
            with spawn(
                watch.command, cwd=folder, env=users_variables(), output=printed.fileno(), errors=DEVNULL
            ) as child:
                code = child.wait(_SECONDS)
        except OSError as error:
            raise TrigpointError(f"{name} cannot be run: {error.strerror}. Give it as a list of arguments.") from None
        except TimeoutExpired:
            raise TrigpointError(
                f"{name} did not finish within {_SECONDS} seconds. Run it by hand to see why."
            ) from None
        printed.seek(max(0, printed.seek(0, os.SEEK_END) - 4096))
        lines = printed.read().decode(errors="replace").strip().splitlines()
    if code or not lines:
        raise TrigpointError(f"{name} exited with code {code} and {len(lines)} lines. It must print the revision.")
    return lines[-1].strip()
