"""Counts a file's equal lines before it splits them, which takes a third of the time where most lines repeat."""

from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.datasets.engine import connect, read_csv
from trigpoint.datasets.readers.dialect import Dialect, fields_of
from trigpoint.datasets.readers.interface import Tally

SAMPLE_BYTES = 1 << 20
_MAX_DISTINCT = 50_000


def tally_lines(path: Path, dialect: Dialect, scratch: Path) -> Tally | None:
    """None for a small file, lines that seldom repeat, or anything odd, which the usual reading then judges."""
    import duckdb

    if not dialect.utf8 or not _repetitive(path):
        return None
    options = f"delim=chr(2), null_padding=true, nullstr=chr(1), skip={dialect.layout.start - 1}"
    lines = read_csv(path, ["line", "spare"], options, quote="")
    try:
        with connect(scratch) as connection:
            query = f"SELECT line, count(*), count(spare) FROM {lines} GROUP BY line LIMIT {_MAX_DISTINCT + 1}"
            found = connection.execute(query).fetchall()
        if len(found) > _MAX_DISTINCT or any(line is None or spare for line, _, spare in found):
            return None
        return [(fields, count) for line, count, _ in found if (fields := fields_of(line, dialect))]
    except (duckdb.Error, InputError):
        return None


def _repetitive(path: Path) -> bool:
    size = path.stat().st_size
    if size < 2 * SAMPLE_BYTES:
        return False
    with path.open("rb") as stream:
        sample = stream.read(SAMPLE_BYTES).splitlines()
        stream.seek(size - SAMPLE_BYTES)
        sample += stream.read().splitlines()
    return len(set(sample)) < len(sample) / 5
