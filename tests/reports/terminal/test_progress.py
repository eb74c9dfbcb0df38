"""Long work, as a terminal and a log see it."""

import io
import itertools
import json
import re

import pytest
import typer

from tests.probing import write_plan
from trigpoint.cli.commands.copy import copy
from trigpoint.cli.commands.verify import verify
from trigpoint.reports import console

COUNT = "chat[/b]: answers scored: 1 of 4, about 9 s left"
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_a_terminal(monkeypatch, **variables):
    for name in ("CI", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in ({"TERM": "xterm", "COLUMNS": "100"} | variables).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    return screen


@pytest.mark.parametrize(
    "ending",
    [
        lambda: console.progress("chat[/b]: answers scored: 4 of 4, done"),
        lambda: console.progress("chat: failed"),
        lambda: console.show("pass"),
        lambda: console.show_json({}),
    ],
)
def test_a_terminal_gets_a_bar_that_is_gone_before_anything_else_is_printed(monkeypatch, ending):
    screen = on_a_terminal(monkeypatch)
    console.progress(COUNT)
    drawn = screen.getvalue()
    ending()
    assert COUNT in drawn and "━" in drawn and HIDE_CURSOR in drawn
    assert SHOW_CURSOR in screen.getvalue().removeprefix(drawn)


@pytest.mark.parametrize("variables", [{"CI": "true"}, {"TERM": "dumb"}])
def test_a_terminal_that_keeps_all_that_is_drawn_gets_no_bar(monkeypatch, variables):
    screen = on_a_terminal(monkeypatch, **variables)
    for line in (COUNT, "chat[/b]: answers scored: 4 of 4, done", "chat: failed"):
        console.progress(line)
    assert screen.getvalue() == "chat: failed\n"


def test_verify_and_copy_count_in_plain_lines_apart_from_their_json(tmp_path, probe, cli, capsys, monkeypatch):
    write_plan(tmp_path)
    cli("run", "--direct", "--as-baseline", "first", expect=0)
    minutes = itertools.count(step=60)
    monkeypatch.setattr("trigpoint.system.pace.time", type("Clock", (), {"monotonic": lambda: next(minutes)}))
    with pytest.raises(typer.Exit):
        verify(deep=True, registry=tmp_path / "evidence", as_json=True)
    verified = capsys.readouterr()
    copy(str(tmp_path / "evidence"), str(tmp_path / "second"), as_json=True)
    copied = capsys.readouterr()
    assert json.loads(verified.out)["ok"] and json.loads(copied.out)["events"] == 4
    count = r"events verified: \d of 4, about \d+ \w+ left\n"
    assert re.fullmatch(f"({count})+", verified.err)
    assert re.fullmatch(f"(original: {count})+(copy: {count})+", copied.err)
