import json
import pickle

import pytest

from trigpoint.core.errors import CheckFailed, EvidenceError, InputError, SettingError, TrigpointError, describe
from trigpoint.core.privacy import Place, Private, reveal

PERSON = "ana@example.org"


def test_private_text_cannot_be_formatted_into_a_message():
    text = Private(PERSON)
    assert PERSON not in f"{text} {text!r} {[text]} {ValueError(text)}"
    for careless in (json.dumps, lambda each: " ".join([each])):
        with pytest.raises(TypeError):
            careless(text)


def test_a_message_keeps_our_words_round_its_private_parts():
    message = "it said " + Private(PERSON) + " at " + Private("row 7", "a row") + "."
    assert (str(message), reveal(message)) == ("it said [withheld] at a row.", f"it said {PERSON} at row 7.")


@pytest.mark.parametrize(
    ("error", "handed_on"),
    [
        (InputError(PERSON), "Bad input."),
        (InputError(PERSON, place=Place("a.csv", 3, "id")), 'Bad input in a.csv line 3, column "id".'),
        (SettingError(PERSON, "data"), "Bad input."),
        (EvidenceError(PERSON), "The stored evidence does not hold."),
        (TrigpointError(PERSON), "Trigpoint could not do its work."),
        (ValueError(PERSON), "ValueError: [withheld]"),
        (CheckFailed("it said " + Private(PERSON)), "it said [withheld]"),
    ],
)
def test_an_error_is_whole_only_when_revealed_even_from_another_machine(error, handed_on):
    described = describe(pickle.loads(pickle.dumps(error)))
    assert str(described) == handed_on
    assert PERSON in reveal(described)
    assert PERSON in str(error)
