"""The `trigpoint` command: gathers the commands, and turns every error into one message and an exit code."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from trigpoint.cli import commands
from trigpoint.cli.options import RegistryOption
from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.system.scratch import sweep_scratch
from trigpoint.system.streams import guard_streams
from trigpoint.version import __version__


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"trigpoint {__version__}")
        raise typer.Exit


def _root(
    registry: RegistryOption = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Measure a model, keep the numbers as signed evidence, and gate each release against a baseline.

    New here? Try `trigpoint demo`, then `trigpoint init YOUR_PREDICTIONS.csv`.
    """
    from trigpoint.system.processes import stop_on_signals

    stop_on_signals()
    sweep_scratch()


def build(arguments: Sequence[str] = ()) -> typer.Typer:
    """The command line, with one command for each module of `cli/commands`.

    If the arguments begin with a command's name, the others are left out, since making them all takes time.
    """
    app = typer.Typer(
        name="trigpoint",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    named = [module for module in modules if module.removesuffix("_") in arguments[:1]]
    for module in named or modules:
        importlib.import_module(f"{commands.__name__}.{module}").register(app)
    return app


def main() -> None:
    # Imports leave no garbage, and searching them for it, once more at exit, costs a third of a second.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
    guard_streams()
    try:
        build(sys.argv[1:])(prog_name="trigpoint")
    except Exception as error:
        # Python's own exit code for a crash is 1, which would read as a blocked release.
        sys.exit(_report(error))


def _report(error: Exception) -> int:
    """Print the error as one message, and return the exit code."""
    from trigpoint.reports.console import progress

    if os.environ.get("TRIGPOINT_DEBUG"):
        traceback.print_exc()
    if isinstance(error, TrigpointError):
        message = str(error)
    elif isinstance(error, MemoryError):
        message = "This machine ran out of memory. Free some, lower --jobs, or use a larger machine."
    elif isinstance(error, OSError):
        place = error.filename or "A system call failed"
        message = f"{place}: {error.strerror or error}. Put that right and run again."
    else:
        message = f"Trigpoint failed: {type(error).__name__}: {error}. Set TRIGPOINT_DEBUG=1 to see where."
    progress(f"error: {message}")
    return 2 if isinstance(error, InputError) else 4
