import json
import sys

import pytest

from tests.builders import rate, record
from trigpoint.core import long_arrays
from trigpoint.core.comparison import Diff, MetricChange
from trigpoint.reports.terminal.long_json import show_long_json


@pytest.mark.parametrize("on_a_terminal", [False, True])
def test_a_record_printed_in_batches_is_whole_and_in_ascii(monkeypatch, capsys, on_a_terminal):
    monkeypatch.setattr(long_arrays, "ITEMS_AT_ONCE", 2)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: on_a_terminal)
    figures = [rate("tpr", 1, 3, by=("a",), group=(name,)) for name in ("é", "\U0001f600", '"\n')]
    changes = [MetricChange(check="c", metric="tpr", change="noise", p=1e-9)]
    long = record(*figures, diff=Diff(baseline="b", metrics=changes))

    show_long_json(long.document(lazy=True))

    printed = capsys.readouterr().out
    assert printed.isascii()
    assert json.loads(printed) == long.document()
