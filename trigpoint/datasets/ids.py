"""SQL that reads ids and keys. These rules are part of the fingerprint's method: changing one needs a new name."""

from trigpoint.datasets import numbers

_LARGEST_OWN_KEY = 2**32 - 1


def text(column: str) -> str:
    """An id or a key, without its padding or a final .0."""
    return f"CASE WHEN {_is_tidy(column)} THEN {column} ELSE {_tidied(column)} END"


def text_or_null(column: str) -> str:
    """As `text`, with NULL for an empty one."""
    return f"CASE WHEN {_is_tidy(column)} THEN {column} ELSE nullif({_tidied(column)}, '') END"


def hashed(value: str) -> str:
    """The last 8 bytes of its MD5. DuckDB's md5_number_lower gives the same by way of a text, six times as slowly."""
    return f"(md5_number({value}) >> 64)::UBIGINT"


def key(column: str, missing: frozenset[str], typed: str | None = None) -> str:
    """A number that numpy can sort: 0 for no id, one more than a whole number, and the hash of any other id.

    `typed` is the same column as a BIGINT, if it has one.
    """
    # A UUID is longer than any number that is its own key, or any spelling of no value.
    longest = max([len(str(_LARGEST_OWN_KEY)), *(len(spelling.encode()) for spelling in missing)])
    of_tidy = f"CASE WHEN strlen({column}) > {longest} THEN {hashed(column)} ELSE {_key(column, missing)} END"
    of_text = f"CASE WHEN {_is_tidy(column)} THEN {of_tidy} ELSE {_key(_tidied(column), missing)} END"
    if typed is None or any(spelling.isdigit() for spelling in missing):
        return of_text
    return f"CASE WHEN {typed} BETWEEN 0 AND {_LARGEST_OWN_KEY} THEN ({typed} + 1)::UBIGINT ELSE {of_text} END"


def _key(tidy: str, missing: frozenset[str]) -> str:
    number = f"TRY_CAST({tidy} AS UINTEGER)"
    return (
        f"CASE WHEN {numbers.absent(tidy, missing, trim=False)} THEN 0::UBIGINT "
        f"WHEN {number}::VARCHAR = {tidy} THEN {number}::UBIGINT + 1 ELSE {hashed(tidy)} END"
    )


def _tidied(column: str) -> str:
    return f"regexp_replace({numbers.bare(column)}, '^(-?[0-9]+)[.,]0{{1,2}}$', '\\1')"


def _is_tidy(column: str) -> str:
    """True only where `_tidied` would take nothing off. It costs a small part of what trimming or a pattern does."""
    whole_zero = f"suffix({column}, '0') AND NOT contains({column}, '.') AND NOT contains({column}, ',')"
    return f"({column} BETWEEN '!' AND '~' AND ({column}[-1] BETWEEN '1' AND '~' OR ({whole_zero})))"
