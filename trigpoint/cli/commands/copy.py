"""`trigpoint copy`."""

from typing import Annotated

import typer

from trigpoint.cli.options import OPERATE, JsonOption
from trigpoint.system.places import registry_place


def register(app: typer.Typer) -> None:
    app.command("copy", rich_help_panel=OPERATE)(copy)


def copy(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A registry's folder, or its bucket's URL.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="A new folder or prefix, or an earlier copy.")],
    key: Annotated[
        str | None, typer.Option(metavar="PUBLIC_KEY", help="A key that must vouch for the log, or its fingerprint.")
    ] = None,
    move: Annotated[
        bool, typer.Option("--move", help="Put TO in service, and take FROM out of it. Without this, TO is a backup.")
    ] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="FROM is a backup of a lost registry. Put TO in service; it may be FROM.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Copy a registry, whole and verified, between folders and buckets. Run it again to catch up."""
    from trigpoint.core.errors import InputError
    from trigpoint.core.wording import plural
    from trigpoint.registry.copying import copy_registry
    from trigpoint.registry.log.keys import fingerprint
    from trigpoint.registry.moving import move_registry, restore_registry
    from trigpoint.reports.console import progress, show, show_json

    if not (source and target):
        raise InputError("FROM or TO is empty, as when a variable is not set. Name both.")
    if move and restore:
        raise InputError("--move and --restore exclude each other. Give one.")
    places = registry_place(source), registry_place(target)
    key_id = None if key is None else fingerprint(key)
    if move:
        done = move_registry(*places, key_id, progress)
        outcome = f"It is now the registry in service, and {places[0]} can only be read."
    elif restore:
        done = restore_registry(*places, key_id, progress)
        outcome = (
            f"It is now the registry in service. Its log ends at {done.checkpoint.time}: before you gate, repeat any "
            "later run, rejection, revocation or withdrawal of a waiver."
        )
    else:
        done = copy_registry(*places, key_id, progress)
        outcome = "It is a backup, which can only be read. To gate and log there from now on, copy again with --move."
        if done.in_service:
            outcome = "It is still the registry in service."
    if as_json:
        show_json(done.to_json())
        return
    show(
        f"Copied {plural(done.events, 'event')} and {plural(done.artifacts, 'artifact')} to {places[1]}.",
        f"It is verified, and has {plural(done.checkpoint.size, 'event')} under the root {done.checkpoint.root}.",
        *done.notes,
        outcome,
    )
