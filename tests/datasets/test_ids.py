"""The quick ways to read an id give what the rule gives, which is worked out here in Python."""

import hashlib
import re
from itertools import product

import duckdb
import pyarrow
import pytest

from trigpoint.datasets import ids, numbers
from trigpoint.datasets.values import BLANKS

STARTS = ("", " ", "\u00a0", "\ufeff", "-", "0", "é", "~")
MIDDLES = ("", "0", "7", "10", "4294967295", "4294967296", "NA", "a.b@c.example", "5f0e-41d2-a716-446655440000")
ENDS = ("", " ", "\t", "\u200b", "\u3000", ".0", ",00", ".000", ".0 ", ".", "é")
TEXTS = sorted({"".join(parts) for parts in product(STARTS, MIDDLES, ENDS)})
MISSING = [frozenset({""}), frozenset({"", "NA", "7", "a.b@c.example"})]


def tidied(text):
    return re.sub(r"^(-?[0-9]+)[.,]00?$", r"\1", text.strip(BLANKS))


def key(text, missing):
    text = tidied(text)
    if text in missing:
        return 0
    if re.fullmatch("0|[1-9][0-9]*", text) and int(text) < 2**32:
        return int(text) + 1
    return int.from_bytes(hashlib.md5(text.encode()).digest()[8:], "little")


def selected(sql, **columns):
    return [value for (value,) in duckdb.from_arrow(pyarrow.table(columns)).select(sql).fetchall()]


def test_padding_and_a_final_zero_are_taken_off_and_nothing_else():
    assert selected(numbers.bare("c"), c=TEXTS) == [text.strip(BLANKS) for text in TEXTS]
    assert selected(ids.text("c"), c=TEXTS) == [tidied(text) for text in TEXTS]
    assert selected(ids.text_or_null("c"), c=TEXTS) == [tidied(text) or None for text in TEXTS]


@pytest.mark.parametrize("missing", MISSING)
def test_the_key_of_a_text(missing):
    assert selected(ids.key("c", missing), c=TEXTS) == [key(text, missing) for text in TEXTS]


@pytest.mark.parametrize("missing", MISSING)
def test_a_typed_number_has_the_key_of_its_text(missing):
    typed = [None, -1, 0, 7, 2**32 - 1, 2**32, 2**63 - 1]
    texts = ["" if number is None else str(number) for number in typed]
    assert selected(ids.key("c", missing, "t"), c=texts, t=typed) == [key(text, missing) for text in texts]
