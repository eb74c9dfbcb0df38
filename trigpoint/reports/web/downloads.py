"""The files that a record's page offers. None needs the signing key, and none holds transcripts."""

from pathlib import Path

from trigpoint.core.errors import InputError, suggest
from trigpoint.core.record import Record
from trigpoint.evidence.exports.formats import deliver_bundle, export
from trigpoint.evidence.exports.signer import Evidence
from trigpoint.evidence.exports.text import json_bytes
from trigpoint.reports.html.output import as_pdf, find_browser
from trigpoint.reports.html.report import report_page
from trigpoint.system.scratch import scratch_folder
from trigpoint.views.handing_on import handed_on

_EXPORTS = {
    "measurements.csv": "csv",
    "summary.json": "summary",
    "report.md": "markdown",
    "oscal.json": "oscal",
    "cyclonedx.json": "cyclonedx",
    "junit.xml": "junit",
}


def offered(evidence: Path, record: Record) -> list[str]:
    """The names of the files that can be made of this record, on this machine."""
    possible = {"report.pdf": find_browser(), "bundle.zip": evidence.is_dir(), "oscal.json": record.evidence_ref}
    names = ("report.html", "report.pdf", "bundle.zip", "record.json", *_EXPORTS)
    return [name for name in names if possible.get(name, True)]


def download(reader: Evidence, evidence: Path, record: Record, name: str) -> bytes:
    """The content of one of the offered files."""
    if name not in (names := offered(evidence, record)):
        raise InputError(f'this record has no download "{name}". {suggest(name, names)}')
    if name in _EXPORTS:
        return export(reader, record, _EXPORTS[name])
    if name == "record.json":
        return json_bytes(handed_on(record, reader).document())
    if name == "bundle.zip":
        with scratch_folder() as scratch:
            deliver_bundle(evidence, record, Path(scratch, name), history=False, transcripts=False)
            return Path(scratch, name).read_bytes()
    page = report_page(reader, record)
    return as_pdf(page) if name == "report.pdf" else page.encode()
