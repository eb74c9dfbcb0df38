"""Runs the checks' `prepare` commands: the user's own steps that make the data."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from trigpoint.core.errors import SettingError
from trigpoint.core.progress import Progress
from trigpoint.core.schedule import Period
from trigpoint.core.settings import Settings
from trigpoint.plans.placeholders import fill
from trigpoint.plans.reader import PlanFile
from trigpoint.plans.variables import blanked, read_variables
from trigpoint.system.processes import execute, interruptible, users_variables


@dataclass(frozen=True)
class Command:
    """The arguments as typed, and the values of their placeholders but for those of the environment."""

    typed: tuple[str, ...]
    values: Mapping[str, str]

    @property
    def stored(self) -> tuple[str, ...]:
        """With each `{env:NAME}` left as it is."""
        return self.filled({})

    def filled(self, variables: Mapping[str, str]) -> tuple[str, ...]:
        """Always from what was typed, so a revision that reads `{env:NAME}` stays text."""
        return tuple(fill(argument, {**self.values, **variables}) for argument in self.typed)


class MadeData(NamedTuple):
    """How a check's data came to be."""

    command: tuple[str, ...] = ()
    failure: str | None = None


def prepare_commands(source: PlanFile, window: str, period: Period | None) -> dict[str, Command]:
    """The command of each check that has one. Refuses a placeholder that has no value, before any command runs."""
    values = {"revision": str(source.plan.model.revision), "window": window}
    if period:
        values |= {"period_start": period.start, "period_end": period.end}
    commands = {}
    for name, settings in source.plan.checks.items():
        with source.blaming("checks", name, "prepare"):
            if settings.prepare:
                commands[name] = _command(settings, values)
    return commands


def awaiting_data(source: PlanFile, commands: Mapping[str, Command]) -> list[str]:
    """The checks that read what a prepare command makes, their own or another check's."""
    outs = {_out(source, name) for name in commands} - {None}
    return [name for name in source.plan.checks if name in commands or _out(source, name) in outs]


def make_data(source: PlanFile, commands: Mapping[str, Command], jobs: int, progress: Progress) -> dict[str, MadeData]:
    """Run each distinct command once. One that fails makes a failed check of every check that reads its file."""
    first_check: dict[tuple[str, ...], str] = {}
    for name, command in commands.items():
        first_check.setdefault(command.stored, name)
    with interruptible(ThreadPoolExecutor(jobs)) as pool:
        causes = pool.map(lambda name: _run(source, name, commands[name], progress), first_check.values())
        failures = dict(zip(first_check, causes, strict=True))
    made = {name: MadeData(command.stored, failures[command.stored]) for name, command in commands.items()}
    by_file = {_out(source, name): data for name, data in made.items()}
    return {name: made.get(name) or by_file[_out(source, name)] for name in awaiting_data(source, commands)}


def _command(settings: Settings, values: dict[str, str]) -> Command:
    out = settings.data_path()
    for position, argument in enumerate(settings.prepare):
        if "period_start" not in values and ("{period_start}" in argument or "{period_end}" in argument):
            way_out = "Give the plan a schedule, or pass a --window such as 2026-11 or 2026-Q3."
            raise SettingError(f"this run has no period to fill in. {way_out}", position)
        if not out and "{out}" in argument:
            raise SettingError("this check has no data path for {out}. Name the file itself.", position)
    read_variables(settings.prepare)
    return Command(settings.prepare, values | {"out": out or ""})


def _out(source: PlanFile, name: str) -> Path | None:
    path = source.plan.checks[name].data_path()
    return source.folder / path if path else None


def _run(source: PlanFile, name: str, command: Command, progress: Progress) -> str | None:
    """Gives the cause of a failure. The command's output is shown then, but never stored: it could hold anything."""
    settings, out = source.plan.checks[name], _out(source, name)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    before = _written(out)
    program = command.stored[0]
    variables = read_variables(command.typed)
    progress(f"{name}: preparing its data with {program}")
    try:
        ended = execute(command.filled(variables), deadline=settings.timeout, cwd=source.folder, env=users_variables())
    except OSError as error:
        way_out = "Give the command as a list, such as [python, score.py]: it runs with no shell."
        message = f'"{program}" cannot be run: {error.strerror}. {way_out}'
        raise source.document.error(("checks", name, "prepare"), message) from None
    if ended.code != 0:
        # Blanked before it is cut short, which could leave half of a secret.
        said = replace(ended, output=blanked(ended.output, variables)).last_words()
        progress(f"{name}: its prepare command said: {said or 'nothing'}")
        return f"its prepare command {ended.describe(settings.timeout)}. Run it by hand to see why."
    # A command that quietly writes nothing would have the last release's file measured as this one's.
    if out and _written(out) in (None, before):
        return f"its prepare command did not write {settings.data_path()}. Have it write to {{out}} on every run."
    return None


def _written(path: Path | None) -> int | None:
    """When the file, or anything in the folder, last changed."""
    if path is None or not path.exists():
        return None
    inside = path.rglob("*") if path.is_dir() else ()
    return max(entry.lstat().st_ctime_ns for entry in (path, path.resolve(), *inside))
