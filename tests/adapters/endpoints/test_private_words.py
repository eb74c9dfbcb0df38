"""What a server or a function says is shown whole to the user, and is no part of our own account."""

import sys

import pytest

from tests.scripted_server import Raw, ScriptedServer
from trigpoint.adapters.endpoints.asking import open_target
from trigpoint.adapters.endpoints.served_models import recorded_name
from trigpoint.adapters.endpoints.target import Target
from trigpoint.core.errors import CheckFailed

PERSON = "ana@example.org"


def account_of(target, folder):
    with pytest.raises(CheckFailed, match=PERSON) as raised, open_target(target, folder, folder) as opened:  # noqa: SIM117
        with opened.client.calling_for("cases.jsonl line 3"):
            opened.ask([{"role": "user", "content": PERSON}], "1")
    account = str(raised.value.message)
    assert PERSON not in account
    return account


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        (Raw(400, {"error": {"message": f"cannot take {PERSON}"}}), "answered 400"),
        (Raw(404, PERSON.encode()), "answered 404"),
        (Raw(500, PERSON.encode()), "answered 500"),
        (Raw(200, {"echo": PERSON}), "OpenAI-compatible"),
    ],
)
def test_a_servers_body_gives_way_to_its_status_and_the_cases_place(tmp_path, reply, kept):
    with ScriptedServer(lambda call: reply) as server:
        account = account_of(Target(url=server.url, model="bot", retries=0), tmp_path)
    assert kept in account
    assert "cases.jsonl line 3" in account


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        ("def answer(prompt):\n    raise KeyError(prompt)", "raised KeyError at bot.py line 2"),
        ("import os\ndef answer(prompt):\n    print(prompt, flush=True)\n    os._exit(3)", "exited with code 3"),
        (f"raise ValueError('{PERSON}')", "could not be loaded"),
    ],
)
def test_a_functions_words_give_way_to_how_it_ended(tmp_path, code, kept):
    (tmp_path / "bot.py").write_text(code)
    assert kept in account_of(Target(function="bot.py:answer", interpreter=sys.executable), tmp_path)


@pytest.mark.parametrize("name", ["gpt-4o-2024-08-06", "org/Model-7B:Q4_K_M", "claude@20240620", "/models/a.gguf"])
def test_a_models_name_is_recorded_as_it_is(name):
    assert recorded_name(name, "asked") == name


def test_other_text_in_place_of_a_models_name_is_recorded_as_a_digest():
    names = {recorded_name(text, "asked") for text in (PERSON, "Ana of 12 High Street")}
    assert [name[:7] for name in names] == ["sha256:", "sha256:"]
    assert recorded_name("my model", "my model") == "my model"
