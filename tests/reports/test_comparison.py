import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import builders
from tests.reports.looking import text_of
from trigpoint.core.errors import InputError
from trigpoint.reports.comparison import compare, records_to_compare
from trigpoint.reports.figures.frontier import Axis, Contender, on_frontier
from trigpoint.reports.html.comparison import write_comparison

GAP = "equalized_odds_difference"


def entrant(revision, correct, gap, n=100, check="lending"):
    disparity = builders.rate(GAP, gap, n, by=("sex",), better="lower", check=check)
    return builders.record(builders.rate("accuracy", correct, 100, check=check), disparity, revision=revision)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12))
def test_the_frontier_is_the_staircase_of_best_qualities(points):
    staircase, best = set(), -1
    for gap in sorted({gap for _, gap in points}):
        if (top := max(quality for quality, own in points if own == gap)) > best:
            staircase.add((best := top, gap))
    found = on_frontier([Contender("", *point) for point in points], Axis("q", "higher"), Axis("d", "lower"))
    assert found == [point in staircase for point in points]


def test_a_ratio_is_better_the_nearer_it_is_to_parity():
    contenders = [Contender("", 0.9, ratio) for ratio in (0.7, 1.1, 1.4)]
    assert on_frontier(contenders, Axis("q", "higher"), Axis("d", 1.0)) == [False, True, False]


def test_an_undefined_disparity_earns_no_place(tmp_path):
    records = [entrant("blank", 99, 0, n=0), entrant("a", 90, 20), entrant("b", 80, 5), entrant("c", 80, 20)]
    found = compare(records, "accuracy", None, [], None)
    assert {each.label: each.frontier for each in found.entrants} == {"a": True, "b": True, "c": False, "blank": None}
    write_comparison(found, tmp_path / "c.html")
    text = text_of((tmp_path / "c.html").read_text())
    assert "a and b are on the frontier" in text
    assert "undefined or was not measured: blank." in text


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (("acuracy", None, [], None), '"accuracy"'),
        (("accuracy", "equalised_odds_difference", [], None), f'"{GAP}"'),
        (("accuracy", None, ["sec"], None), '"sex"'),
        (("accuracy", None, [], "lendin"), '"lending"'),
    ],
)
def test_a_misspelt_name_is_answered_with_the_nearest(asked, words):
    with pytest.raises(InputError, match=words):
        compare([entrant("a", 90, 20), entrant("b", 80, 5)], *asked)


def test_with_no_records_named_it_takes_revisions_or_models(scene):
    def chosen(*references, model=None):
        return [record.id for record in records_to_compare(scene.registry, references, model)]

    ids = {key: record.id for key, record in scene.records.items()}
    assert chosen(model="loan-screen") == [ids["two", revision] for revision in ("v1", "v2", "v3")]
    assert chosen() == [ids["two", "v3"], ids["sixty", "v2"]]
    with pytest.raises(InputError, match="two different records"):
        chosen(ids["two", "v1"], "loan-screen@2026-Q1")


def test_records_of_different_data_are_flagged(scene):
    same = compare([scene.records["two", "v1"], scene.records["two", "v2"]], "accuracy", None, [], None)
    other = compare([scene.records["two", "v1"], scene.records["sixty", "v1"]], "accuracy", None, [], None)
    assert same.notes == []
    assert "not all measured on the same data" in other.notes[0]


def test_the_command_draws_the_worst_group_of_the_ruled_disparity(scene, cli, tmp_path):
    options = ["--model", "loan-screen", "--registry", scene.registry.folder, "--json", "--out", "c.png"]
    records = json.loads(cli("compare", *options, expect=0).stdout)["records"]
    assert [each["frontier"] for each in records] == [True, True, False]
    assert {(each["disparity"]["metric"], *each["disparity"]["group"]) for each in records} == {
        ("impact_ratio", "Women")
    }
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
