"""Locked environments: built on first use, in the user's cache folder, keyed by the lock's digest.

An environment counts as built only once its marker is written, which is after the smoke import. A builder holds an
exclusive lock on it and every user a shared one, so two builders cannot collide and pruning spares what is in use.
"""

import contextlib
import fcntl
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trigpoint.adapters.locks import Lock
from trigpoint.adapters.workers.interpreters import interpreter_for
from trigpoint.adapters.workers.variables import worker_variables
from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private
from trigpoint.core.progress import Progress
from trigpoint.system.files import write_whole
from trigpoint.system.folders import cache_folder
from trigpoint.system.processes import execute

_MARKER = "trigpoint-environment.json"
_BUILD_SECONDS = 3600


@dataclass(frozen=True)
class Environment:
    folder: Path

    @classmethod
    def of(cls, lock: Lock) -> "Environment":
        return cls(cache_folder() / "environments" / f"{lock.name}-{lock.digest[:16]}")

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def built(self) -> bool:
        # `exists` follows the link, so an environment whose interpreter was uninstalled is built again.
        return (self.folder / _MARKER).exists() and self.python.exists()

    @property
    def python_version(self) -> str:
        return str(json.loads((self.folder / _MARKER).read_text())["python"])

    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.folder.rglob("*"))


@contextlib.contextmanager
def _held(environment: Environment, purpose: str, mode: int) -> Iterator[None]:
    environment.folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{environment.folder}.{purpose}").open("a") as guard:
        fcntl.flock(guard, mode)
        yield


@contextlib.contextmanager
def using(lock: Lock, progress: Progress) -> Iterator[Environment]:
    """The lock's environment, built if need be, and safe from pruning meanwhile."""
    environment = Environment.of(lock)
    with _held(environment, "use", fcntl.LOCK_SH):
        if not environment.built:
            progress(f"building the environment for {lock.name} {lock.version}, which happens once")
            with _held(environment, "build", fcntl.LOCK_EX):
                if not environment.built:
                    _build(lock, environment)
        yield environment


def run_uv(*arguments: str | Path, purpose: str, way_out: str, cwd: Path) -> None:
    """If uv fails, the check does, saying that it could not do `purpose`."""
    from uv import find_uv_bin

    ended = execute([find_uv_bin(), "--quiet", *arguments], deadline=_BUILD_SECONDS, cwd=cwd)
    if ended.code != 0:
        account = f"could not {purpose}: uv {ended.describe(_BUILD_SECONDS)}: "
        raise CheckFailed(account + Private(ended.last_words(6)) + f" {way_out}")


def _build(lock: Lock, environment: Environment) -> None:
    folder = environment.folder
    shutil.rmtree(folder, ignore_errors=True)
    purpose = f"build the environment for {lock.name}"
    run_uv(
        *("venv", "--no-project", "--python", interpreter_for(lock.python), folder),
        purpose=purpose,
        way_out=f"Install Python {lock.python} and run again.",
        cwd=folder.parent,
    )
    requirements = folder / "requirements.txt"
    requirements.write_text(lock.text, encoding="utf-8")
    run_uv(
        *("pip", "sync", "--require-hashes", "--allow-empty-requirements"),
        *("--python", environment.python, requirements),
        purpose=purpose,
        way_out="Check the network and the free disk space; `trigpoint tools install` builds ahead of time.",
        cwd=folder,
    )
    # The import also compiles the bytecode that a worker needs, which is far less than all of it.
    smoke = "import importlib, platform, sys; [importlib.import_module(name) for name in sys.argv[1:]]; "
    smoke += "print(); print(platform.python_version())"
    command: list[str | Path] = [environment.python, "-I", "-c", smoke, *lock.imports]
    ended = execute(command, deadline=_BUILD_SECONDS, cwd=folder, env=worker_variables())
    if ended.code != 0:
        raise CheckFailed(f"could not {purpose}: it was installed but does not import: " + Private(ended.last_words()))
    version = next(line for line in reversed(ended.output.splitlines()) if line.startswith("3."))
    write_whole(folder / _MARKER, json.dumps({"lock": lock.digest, "python": version}).encode())


def environments() -> list[Environment]:
    return [Environment(path) for path in sorted((cache_folder() / "environments").glob("*")) if path.is_dir()]


def remove(environment: Environment) -> bool:
    """Delete an environment, unless it is in use."""
    try:
        with _held(environment, "use", fcntl.LOCK_EX | fcntl.LOCK_NB):
            (environment.folder / _MARKER).unlink(missing_ok=True)
            shutil.rmtree(environment.folder)
    except BlockingIOError:
        return False
    return True
