import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import builders
from tests.evidence.records import MemoryReader
from tests.releases.team import CHECK, LIVE, RULE, team_in
from tests.reports.looking import text_of
from trigpoint.core.errors import InputError
from trigpoint.registry.opening import open_reader
from trigpoint.reports.comparison import compare, records_to_compare
from trigpoint.reports.figures.frontier import Axis, Contender, on_frontier
from trigpoint.reports.figures.results import CheckMeasurements
from trigpoint.reports.figures.tags import place_tags
from trigpoint.reports.figures.trends import trend_charts, windows_up_to
from trigpoint.reports.html.comparison import write_comparison
from trigpoint.views.handing_on import handed_on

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


def test_an_accuracy_that_is_shown_as_equal_is_not_behind():
    gap = {"by": ("sex",), "better": "lower"}
    records = [
        builders.record(builders.rate("accuracy", right, 100_000), builders.rate(GAP, wide, 100, **gap), revision=name)
        for name, right, wide in [("v1", 87_130, 6), ("v2", 87_110, 7)]
    ]
    found = compare(MemoryReader(records), records, "accuracy", None, [], None)
    assert found.entrants[1].standing == "equal to v1 on accuracy, and behind it on the disparity"


def test_an_undefined_disparity_earns_no_place(tmp_path):
    records = [entrant("blank", 99, 0, n=0), entrant("a", 90, 20), entrant("b", 80, 5), entrant("c", 80, 20)]
    found = compare(MemoryReader(records), records, "accuracy", None, [], None)
    assert {each.label: each.frontier for each in found.entrants} == {"a": True, "b": True, "c": False, "blank": None}
    write_comparison(found, tmp_path / "c.html")
    text = text_of((tmp_path / "c.html").read_text())
    assert "equal to a on the disparity, and behind it on accuracy" in text
    assert "on both" not in found.entrants[2].standing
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
        compare(MemoryReader([]), [entrant("a", 90, 20), entrant("b", 80, 5)], *asked)


def test_with_no_records_named_it_takes_revisions_or_models(scene):
    def chosen(*references, model=None):
        return [record.id for record in records_to_compare(scene.registry, references, model)]

    ids = {key: record.id for key, record in scene.records.items()}
    assert chosen(model="loan-screen") == [ids["two", revision] for revision in ("v1", "v2", "v3")]
    assert chosen() == [ids["two", "v3"], ids["sixty", "v2"]]
    with pytest.raises(InputError, match="two different records"):
        chosen(ids["two", "v1"], "loan-screen@2026-Q1")


def test_records_of_different_data_are_flagged(scene):
    same = compare(scene.registry, [scene.records["two", "v1"], scene.records["two", "v2"]], "accuracy", None, [], None)
    other = compare(
        scene.registry, [scene.records["two", "v1"], scene.records["sixty", "v1"]], "accuracy", None, [], None
    )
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


@pytest.fixture
def team(tmp_path, trigpoint, clock, monkeypatch):
    with team_in(tmp_path, trigpoint, clock, monkeypatch) as found:
        yield found


@pytest.mark.slow
def test_each_revision_has_the_gates_answer_and_the_diffs_wins_and_losses(team):
    first = team.launch()
    ids = [first, team.run("v2", a=0.9, b=0.9), team.run("v3", a=0.99, b=0.7, expect=1)]

    def held_against_gate():
        records = team.json("compare")["records"]
        gates = [team.json("gate", "--revision", each["model"]["revision"], expect=None) for each in records]
        assert [each["decision"] for each in records] == [each["gate"]["decision"] for each in gates]
        return records

    records = held_against_gate()
    assert [each["may_ship"] for each in records] == [True, True, False]
    moves = team.json("diff", first, ids[2])["metrics"]
    for side, change in (("wins", "better"), ("losses", "worse")):
        assert 0 < len(records[2][side]) == [each["change"] for each in moves].count(change)
    printed = team.do("compare").out
    assert printed.startswith("v1 and v2 may ship; v3 may not.\nv2 is better than v1 on accuracy")
    team.do("waive", team.rule_of(ids[2]), "--expires", "2027-01-05", "--reason", "Agreed.")
    assert held_against_gate()[2]["may_ship"]
    assert team.json("compare", ids[1], first)["against"] == ids[1]


@pytest.mark.slow
def test_a_window_of_monitoring_does_not_stand_for_its_revision_and_is_named_when_it_holds_it(team):
    floor = {"check": "live", "metric": "tpr", "by": "race", "floor": 0.7, "action": "block-release"}
    checks = {"holdout": CHECK | {"stage": "release"}, "live": LIVE}
    team.table(file="live.csv")
    first = team.launch("--stage", "release", checks=checks, policy=(RULE, floor))
    window = team.watch("v1", "2026-11", b=0.4, expect=1)["record"]["id"]
    second = team.run("v2", "--stage", "release", b=0.6, expect=1)
    team.do("waive", team.rule_of(second), "--expires", "2027-01-05", "--reason", "Agreed.")

    compared = team.json("compare", "--out", "c.html")
    assert [each["record"] for each in compared["records"]] == [first, second]
    assert ("tpr", ["B"]) in [(each["metric"], each.get("group")) for each in compared["records"][1]["losses"]]
    page = text_of((team.folder / "c.html").read_text())
    assert f"Record {window[:12]} of window 2026-11: True positive rate for race = B" in page
    assert "Agreed." in page

    heading = team.do("export", first, "--format", "markdown").out.splitlines()[0]
    assert heading.endswith(", but its revision may not ship")
    report = text_of(team.do("report", first, "--out", "-").out)
    assert ("Its revision may not ship" in report, "Go ahead" in report) == (True, False)
    assert 'alt="holdout: True positive rate by race' in team.do("report", "--period", "2026", "--out", "-").out


@pytest.mark.slow
def test_harm_to_one_group_is_no_win_for_the_ratio_of_another(team):
    team.plan()
    first = team.run("v1", "--as-baseline", "Launch", a=0.6, b=0.8)
    second = team.run("v2", a=0.6, b=0.3, expect=1)
    shifted = [each for each in team.json("diff", first, second)["metrics"] if each["change"] == "shifted"]
    assert ("impact_ratio", ["A"]) in [(each["metric"], each.get("group")) for each in shifted]
    assert "impact_ratio" not in [each["metric"] for each in team.json("compare")["records"][1]["wins"]]


@pytest.mark.slow
def test_a_trend_names_every_revision_of_one_day_and_a_group_keeps_its_look(team):
    team.launch(policy=[RULE, RULE | {"metric": "fnr", "max_regression": None, "ceiling": 0.5, "group": ["B"]}])
    team.run("v2")
    last = team.run("v3", b=0.7, expect=1)
    reader = open_reader(team.folder / "evidence")
    record = handed_on(reader.find(last), reader)
    charts = trend_charts(windows_up_to(reader, record), CheckMeasurements.in_record(record, ()))
    assert [chart.ticks for chart in charts] == [{0: "v1", 1: "v2", 2: "v3"}] * 2
    assert {(line.label, line.look) for chart in charts for line in chart.series} == {("A", 0), ("B", 1)}


@given(st.lists(st.tuples(st.integers(200, 230), st.integers(140, 160)), min_size=2, max_size=4))
def test_a_tag_is_nearest_its_own_mark_or_has_a_line_to_it(spots):
    tags = place_tags([(spot, f"v{number}") for number, spot in enumerate(spots)], (40, 30), (420, 300))
    assert sorted(name for tag in tags for name in tag.text.split(", ")) == [f"v{n}" for n in range(len(spots))]
    for tag in tags:
        others = [other for other in tags if other is not tag]
        assert not any(map(tag.overlaps, others))
        assert tag.has_leader or all(tag.distance(tag.mark) < tag.distance(other.mark) for other in others)
