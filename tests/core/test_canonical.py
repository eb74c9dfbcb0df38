import json
import math
import random
import struct

import pytest
import rfc8785

from tests.builders import rate, record
from trigpoint.core import long_arrays
from trigpoint.core.canonical import canonical_dump, written
from trigpoint.core.comparison import Diff, MetricChange

NUMBERS = [0, -0.0, 1.0, -10.0, 1.05, 0.01, 1e-5, 1.5e-7, 1e15, 1e16, 1e21, 5e-324, 2**53 - 1, 123456789012345.6]
TEXTS = ["1.0", '"1e-07', "\\", '\\"-0.0', "\x00\x1f\x7f\n\u2028", "é", "e", ""]


def test_it_writes_what_the_reference_writes():
    draw = random.Random(0)
    doubles = [each for each in struct.unpack("2000d", draw.randbytes(16_000)) if math.isfinite(each)]
    rounded = [round(draw.uniform(-1, 1) * 10 ** draw.randint(-9, 22), draw.randint(0, 12)) for _ in range(2000)]
    document = {text: [text, *NUMBERS, True, False, None, {}, [], {text: 2.0}] for text in TEXTS}
    for each in (document, doubles, rounded, *NUMBERS, *TEXTS):
        assert canonical_dump(each) == rfc8785.dumps(each)


def test_keys_are_in_the_order_of_utf16():
    assert canonical_dump({"\ufb33": 1, "\U0001f600": 2}) == '{"\U0001f600":2,"\ufb33":1}'.encode()


@pytest.mark.parametrize("value", [math.nan, math.inf, 2**53, -(2**53), "\ud800"], ids=ascii)
def test_what_has_no_canonical_form_is_refused(value):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical_dump({"a": [value]})


def test_a_record_written_in_batches_is_the_record_written_whole(monkeypatch):
    monkeypatch.setattr(long_arrays, "ITEMS_AT_ONCE", 2)
    figures = [rate("tpr", hits, 4, by=("a",), group=(TEXTS[hits],)) for hits in range(5)]
    figures[0] = figures[0].model_copy(update={"of": {"z": "1", "a": "2"}})
    changes = [MetricChange(check="c", metric="tpr", change="noise", p=p) for p in (1.0, 1e-9, 0.5)]
    long = record(*figures, diff=Diff(baseline="b", metrics=changes), challenge=Diff(baseline="c"))

    content, document = written(long.to_lazy_json())

    assert content == rfc8785.dumps(long.to_json())
    assert json.dumps(document, default=list) == json.dumps(json.loads(content))
