"""Locked environments: built on first use, in the user's cache folder, keyed by the lock's digest.

An environment counts as built only once its marker is written, which is after the smoke import. A builder holds an
exclusive lock on it and every user a shared one, so two builders cannot collide and pruning spares what is in use.
"""

import contextlib
import fcntl
import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from trigpoint.adapters.locks import Lock
from trigpoint.adapters.workers.download_pace import DownloadPace
from trigpoint.adapters.workers.interpreters import interpreter_for
from trigpoint.adapters.workers.package_sources import PackageSources
from trigpoint.adapters.workers.platforms import check_platform, python_for
from trigpoint.adapters.workers.variables import inherited_secrets, worker_variables
from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private
from trigpoint.core.progress import Progress, silent
from trigpoint.system.files import write_whole
from trigpoint.system.folders import cache_folder
from trigpoint.system.processes import Exit, execute

_MARKER = "trigpoint-environment.json"
BUILD_SECONDS = 3600
_OPTIONAL_IMPORTS = {("mitigation", "lightgbm")}
"""LightGBM needs the system's OpenMP library, and the other learners must work where there is none."""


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
def using(lock: Lock, progress: Progress, packages: Path | None = None) -> Iterator[Environment]:
    """The lock's environment, built if need be, and safe from pruning meanwhile.

    `packages` is a folder of downloaded packages to build it from, in place of any index.
    """
    environment = Environment.of(lock)
    with _held(environment, "use", fcntl.LOCK_SH):
        if not environment.built:
            progress(f"building the environment for {lock.name} {lock.version}, which happens once")
            with _held(environment, "build", fcntl.LOCK_EX):
                if not environment.built:
                    _build(lock, environment, packages, progress)
        yield environment


def run_uv(
    *arguments: str | Path,
    purpose: str,
    way_out: str,
    cwd: Path,
    sources: PackageSources | None = None,
    progress: Progress | None = None,
) -> None:
    """If uv fails, the check does, saying that it could not do `purpose`. `sources` are the user's by default."""
    from uv import find_uv_bin

    sources = sources or PackageSources.configured()
    command: list[str | Path] = [find_uv_bin(), "--color=never", "--no-progress" if progress else "--quiet", *arguments]
    if sources.no_index:
        command.append("--no-index")
    downloads = DownloadPace(progress or silent)
    ended = execute(command, deadline=BUILD_SECONDS, cwd=cwd, env=sources.uv_variables(), on_line=downloads.hear)
    if ended.code != 0:
        raise installer_failure("uv", ended, sources, purpose, way_out)


def installer_failure(program: str, ended: Exit, sources: PackageSources, purpose: str, way_out: str) -> CheckFailed:
    """The installer's last words are private, and hold no password."""
    said = ended.output
    for password in [*sources.passwords(), *inherited_secrets()]:
        said = said.replace(password, "[secret]") if len(password) >= 8 else said
    if re.search("invalid peer certificate|CERTIFICATE_VERIFY_FAILED", said):
        way_out = "If your company has its own certificate authority, name its PEM file in SSL_CERT_FILE."
    account = f"could not {purpose}: {program} {ended.describe(BUILD_SECONDS)}: "
    return CheckFailed(account + Private(Exit(ended.code, said).last_words(6)) + f" {way_out}")


def make_venv(lock: Lock, folder: Path) -> Path:
    """An empty environment for the lock, if this machine can run it at all. Gives its interpreter."""
    check_platform(lock)
    wanted = python_for(lock)
    run_uv(
        *("venv", "--no-project", "--python", interpreter_for(wanted), folder),
        purpose=f"build the environment for {lock.name}",
        way_out=f"Install Python {wanted} and run again.",
        cwd=folder.parent,
    )
    return Environment(folder).python


def _install(lock: Lock, environment: Environment, packages: Path | None, progress: Progress) -> None:
    requirements = environment.folder / "requirements.txt"
    requirements.write_text(lock.text, encoding="utf-8")
    if packages:
        sources = PackageSources.only(packages)
        way_out = "Fill that folder with `trigpoint tools download`, on the same system, processor and Python."
    else:
        sources = PackageSources.configured()
        way_out = (
            "Check the network, the package index and the free disk space. "
            "`trigpoint tools download` prepares a machine that has no network."
        )
    sync = partial(
        run_uv,
        *("pip", "sync", "--require-hashes", "--allow-empty-requirements"),
        *("--python", environment.python, requirements),
        purpose=f"build the environment for {lock.name}",
        way_out=way_out,
        cwd=environment.folder,
        progress=progress,
    )
    try:
        sync(sources=sources)
    except CheckFailed as failure:
        if not (alone := sources.index_alone()):
            raise
        try:
            sync(sources=alone)  # the hashes make any source as good as another
        except CheckFailed:
            raise failure from None


def _build(lock: Lock, environment: Environment, packages: Path | None, progress: Progress) -> None:
    folder = environment.folder
    shutil.rmtree(folder, ignore_errors=True)
    purpose = f"build the environment for {lock.name}"
    make_venv(lock, folder)
    _install(lock, environment, packages, progress)
    # The import also compiles the bytecode that a worker needs, which is far less than all of it.
    smoke = "import importlib, platform, sys; [importlib.import_module(name) for name in sys.argv[1:]]; "
    smoke += "print(); print(platform.python_version())"
    needed = [name for name in lock.imports if (lock.name, name) not in _OPTIONAL_IMPORTS]
    command: list[str | Path] = [environment.python, "-I", "-c", smoke, *needed]
    ended = execute(command, deadline=BUILD_SECONDS, cwd=folder, env=worker_variables())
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
