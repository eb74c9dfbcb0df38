"""SQL that reads numbers as people write them: with a decimal point or comma, separated thousands, a percent sign."""

from trigpoint.datasets.engine import literal
from trigpoint.datasets.values import BLANKS

ABSENT = "'nan'::DOUBLE"
UNREADABLE = "'inf'::DOUBLE"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_SPACERS = " '\u2019\u00a0\u202f"


def bare(column: str) -> str:
    """Without its padding. Trimming is slow, so a value that starts and ends with visible ASCII is spared it."""
    is_bare = f"{column} BETWEEN '!' AND '~' AND {column}[-1] BETWEEN '!' AND '~'"
    return f"CASE WHEN {is_bare} THEN {column} ELSE trim({column}, {literal(BLANKS)}) END"


def pattern(style: str) -> str:
    """A regular expression, for DuckDB and Python alike, of a number whose decimal mark is "point" or "comma"."""
    decimal, thousands = _MARKS[style]
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+)"
    return f"[-+\u2212]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}}|[ \u00a0\u202f]?%)?"


def fits(column: str, style: str) -> str:
    return f"regexp_full_match({bare(column)}, {literal(pattern(style))})"


def absent(column: str, missing: frozenset[str], *, trim: bool = True) -> str:
    """SQL that is true where the column spells no value."""
    text = bare(column) if trim else column
    return f"{text} IN ({', '.join(map(literal, sorted(missing)))})"


def value(column: str, style: str | None, missing: frozenset[str]) -> str:
    """NaN where there is no value, and infinity where it is no number. With no style, only plain numbers are read."""
    text = column
    if style is not None:
        decimal, thousands = _MARKS[style]
        digits = f"translate({bare(column)}, {literal(decimal + chr(0x2212) + thousands + _SPACERS)}, '.-')"
        text = f"CASE WHEN {fits(column, style)} THEN replace({digits}, '%', 'e-2') END"
    number = f"coalesce(nullif(TRY_CAST({text} AS DOUBLE), 'nan'::DOUBLE), {UNREADABLE})"
    return f"CASE WHEN {absent(column, missing, trim=style is not None)} THEN {ABSENT} ELSE {number} END"
