"""Text comes back as it was saved, however few its accents and however late the first."""

import pytest

from trigpoint.system.text import file_encoding, text_of

WORDS = [
    "Bern",
    "España",
    "Zürich",
    "Straße",
    "Orléans",
    "cœur",
    "Århus",
    "Tromsø",
    "\u201cit\u2019s\u201d",
    "5 €",
    "José",
]
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_a_short_table_with_one_accent_is_read_as_saved(encoding, ending):
    for word in WORDS:
        text = f"y,p,town\n1,0,{word}{ending}"
        assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_only_accent_may_be_in_the_last_row(tmp_path, encoding):
    text = "1,0,Bern\n" * 250_000 + "0,1,Zürich\n"
    (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert path.read_text(encoding=file_encoding(path)).endswith("Bern\n0,1,Zürich\n")
    assert text_of(path.read_bytes()).endswith("Bern\n0,1,Zürich\n")


@pytest.mark.parametrize("before", [(1 << 20) - 1, (2 << 20) - 1])
def test_utf8_is_recognised_when_its_only_accent_spans_two_blocks(tmp_path, before):
    (path := tmp_path / "t.csv").write_bytes(b"a" * before + "é\n".encode())
    assert file_encoding(path) == "utf-8"


def test_no_bytes_are_no_text():
    assert text_of(b"") == ""
