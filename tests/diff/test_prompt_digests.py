"""A record holds digests of prompts, and compares with one of release 0.1.0, which holds their text."""

import hashlib

import pytest

from tests import builders
from trigpoint.core.comparison import Diff, PinChange
from trigpoint.core.prompts import holds_prompts, without_prompts
from trigpoint.core.record import Pins
from trigpoint.diff.changes import diff_records

PLACES = [
    ("model", lambda text: {"target": {"model": "bot", "system": text}}),
    ("model", lambda text: {"target": {"request": {"ask": text + " {input}"}}}),
    ("model", lambda text: {"target": {"parameters": {"extra": [{"system": text}]}}}),
    ("instrument", lambda text: {"judge": {"parameters": {"guide": text + " always"}}}),
    ("instrument", lambda text: {"metrics": {"tact": {"metric": "geval", "steps": [text]}}}),
    ("instrument", lambda text: {"metrics": ["bias", {"metric": "geval", "steps": [text]}]}),
    ("instrument", lambda text: {"system_instruction": text}),
    ("data", lambda text: {"description": text}),
]


def holding(role, settings, **changes):
    check = builders.check_record(tool="giskard", outputs="same", settings=settings, pins=Pins(**{role: settings}))
    return builders.record(checks={"lending": check}, **changes)


@pytest.mark.parametrize(("role", "place"), PLACES)
def test_only_a_changed_prompt_is_a_change_and_no_text_is_kept(role, place):
    old = holding(role, place("MARKER"))
    same, other = (without_prompts(holding(role, place(text))) for text in ("MARKER", "MARKER2"))
    assert without_prompts(same) == same
    assert not diff_records(old, same, {}, {}).pins
    assert not diff_records(old, same, {}, {}).incomparable
    changed = diff_records(old, other, {}, {})
    assert [change.pin for change in changed.pins] == list(place(""))
    assert bool(changed.incomparable) == (role != "model")
    assert "MARKER" not in same.model_dump_json() + changed.model_dump_json()


def test_the_stored_diff_of_an_older_record_is_handed_on_with_digests():
    change = PinChange(cause="settings", check="lending", pin="system_instruction", old=None, new="Be brief")
    record = without_prompts(holding("model", {}, diff=Diff(baseline="0" * 32, pins=(change,))))
    assert (record.diff.pins[0].old, record.diff.pins[0].new) == (
        None,
        {"sha256": hashlib.sha256(b'"Be brief"').hexdigest()},
    )


def test_ordinary_settings_are_no_prompts():
    parameters = {"temperature": 0, "reasoning_effort": "low", "stop": ["\n\n"]}
    assert not holds_prompts("deepeval", {"target": {"model": "bot", "parameters": parameters}, "metrics": ["bias"]})
