"""Counts a file's equal lines before it splits them, which takes a third of the time where most lines repeat."""

from collections.abc import Sequence
from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.datasets.engine import connect, literal
from trigpoint.datasets.readers import dialect as delimited

SAMPLE_BYTES = 1 << 20
_MAX_DISTINCT = 50_000


def tally_lines(path: Path, dialect: delimited.Dialect, scratch: Path) -> list[tuple[Sequence[str], int]] | None:
    """None for a small file, lines that seldom repeat, or anything odd, which the usual reading then judges."""
    import duckdb

    if not dialect.utf8 or not _repetitive(path):
        return None
    lines = (
        f"read_csv({literal(str(path))}, columns={{'line': 'VARCHAR', 'spare': 'VARCHAR'}}, auto_detect=false, "
        "header=false, quote='', escape='', delim=chr(2), null_padding=true, nullstr=chr(1), hive_partitioning=false, "
        f"compression='none', skip={dialect.layout.start - 1})"
    )
    try:
        with connect(scratch) as connection:
            query = f"SELECT line, count(*), count(spare) FROM {lines} GROUP BY line LIMIT {_MAX_DISTINCT + 1}"
            found = connection.execute(query).fetchall()
        if len(found) > _MAX_DISTINCT or any(line is None or spare for line, _, spare in found):
            return None
        return [(fields, count) for line, count, _ in found if (fields := delimited.fields_of(line, dialect))]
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
