"""Picks the exporter for a format, and puts its bytes where the user asked."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trigpoint.core.errors import EvidenceError, InputError, suggest
from trigpoint.core.record import Record
from trigpoint.evidence.exports.cyclonedx import cyclonedx
from trigpoint.evidence.exports.in_toto import in_toto
from trigpoint.evidence.exports.junit import junit
from trigpoint.evidence.exports.markdown import markdown_report
from trigpoint.evidence.exports.oscal import oscal
from trigpoint.evidence.exports.summary import summary
from trigpoint.evidence.exports.table import table
from trigpoint.evidence.matrix import matrices
from trigpoint.registry.interface import Reader
from trigpoint.registry.log.keys import signing_key
from trigpoint.system.files import write_whole

FORMATS = ("oscal", "cyclonedx", "in-toto", "junit", "csv", "markdown", "summary")
BUNDLE = "bundle"
STANDARD_OUTPUT = Path("-")
_WITH_CONTROLS = {"oscal": oscal, "markdown": markdown_report}
_RECORD_ALONE = {"junit": junit, "csv": table, "summary": summary}


def check_request(name: str, *, about_standards: bool, about_bundles: bool) -> None:
    """Refuse an unknown format, and options that the format has no use for."""
    if name not in (*FORMATS, BUNDLE):
        raise InputError(f'there is no format "{name}". {suggest(name, (*FORMATS, BUNDLE))}')
    if about_standards and name not in _WITH_CONTROLS:
        raise InputError(
            f"--standard and --level are for oscal and markdown; {name} lists no controls. Leave them out."
        )
    if about_bundles and name != BUNDLE:
        raise InputError(f"--history and --transcripts are for --format bundle, not {name}. Leave them out.")


def export(reader: Reader, record: Record, name: str, standard: str | None = None, level: int | None = None) -> bytes:
    """The record in the format `name`, which is any but a bundle."""
    if name in _WITH_CONTROLS:
        return _WITH_CONTROLS[name](record, matrices(reader, record, standard, level))
    if name == "cyclonedx":
        return cyclonedx(reader, record)
    if name == "in-toto":
        # A signature would make an edited record look sound to someone who never sees the registry.
        if not (found := reader.verify()).ok:
            raise EvidenceError(
                f"Nothing was signed, as the log does not verify: {found.problem} Run `trigpoint verify`."
            )
        return in_toto(record, signing_key())
    return _RECORD_ALONE[name](record)


def check_destination(out: Path, evidence: Path) -> None:
    """An export must never replace the evidence that it is made from."""
    if out == STANDARD_OUTPUT:
        return
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as {out / 'export.json'}.")
    target, registry = out.resolve(), evidence.resolve()
    if not target.is_relative_to(registry):
        return
    inside = target.relative_to(registry).parts
    if not inside or inside[0].startswith("registry.") or inside[0] in ("artifacts", "records", "spool"):
        raise InputError(f"--out {out} is part of the stored evidence. Write the export somewhere else.")


def deliver(content: bytes, out: Path) -> None:
    """Write to a file, whole or not at all, or to standard output."""
    if out == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with _writing(out):
        if out.is_symlink() or _is_special(out):
            out.write_bytes(content)  # a link, a pipe or a device is written through, not replaced
        else:
            write_whole(out, content)


def deliver_bundle(folder: Path, record: Record, out: Path, *, history: bool, transcripts: bool) -> None:
    """Write a bundle of the record, from the registry in `folder`."""
    from trigpoint.registry.bundles.writing import write_bundle

    if out == STANDARD_OUTPUT or _is_special(out):
        raise InputError("a bundle is an archive, and needs a file. Name one, as in --out bundle.zip.")
    with _writing(out):
        write_bundle(folder, record.id, out.resolve(), history=history, transcripts=transcripts)


def _is_special(out: Path) -> bool:
    return out.exists() and not out.is_file()


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}. Choose another place.") from None
