"""A group under 20 is judged against the others, and no other is judged against it."""

import pytest

from tests import builders
from tests.tables import Run, write
from trigpoint.core.method import Method
from trigpoint.core.record import Pins
from trigpoint.diff.changes import diff_pair
from trigpoint.diff.pair import MeasurementIndex, RecordPair
from trigpoint.diff.restating import as_recorded
from trigpoint.stats.formulas import derive


def selected(folder, groups, **keys):
    """`groups` has each group's selected rows and all its rows. Every label is negative."""
    g = [name for name, (_, rows) in groups.items() for _ in range(rows)]
    p = [int(row < hits) for hits, rows in groups.values() for row in range(rows)]
    return Run(write(folder / "t.csv", g=g, p=p, y=[0] * len(p)), prediction="p", label="y", sensitive=["g"], **keys)


def test_one_selected_person_is_no_yardstick(tmp_path):
    run = selected(tmp_path, {"A": (1000, 2000), "B": (975, 2000), "C": (1, 1)})
    assert [run("impact_ratio", name) for name in "ABC"] == pytest.approx([1, 0.975, 1])
    for figure in (run.get("impact_ratio", "B"), run.get("demographic_parity_ratio", by="g")):
        assert figure.value == pytest.approx(0.975)
        assert figure.ci[1] > 0.975
    assert run.get("impact_ratio", "B").ci[0] > 0.9


def test_a_small_group_that_is_harmed_stays_in_the_figures(tmp_path):
    run = selected(tmp_path, {"A": (100, 200), "B": (100, 200), "C": (1, 10), "D": (9, 10)})
    assert run("impact_ratio", "C") == run("selection_rate_min_ratio", by="g") == pytest.approx(0.1 / 0.5)
    assert run("fpr_min_ratio", by="g") == pytest.approx(0.5 / 0.9)


def test_the_yardstick_follows_the_favourable_outcome(tmp_path):
    run = selected(tmp_path, {"A": (40, 200), "B": (40, 200), "C": (0, 5), "D": (8, 10)}, favourable="0")
    assert [run("impact_ratio", name) for name in "AD"] == pytest.approx([1, 0.2 / 0.8])
    assert run("demographic_parity_ratio", by="g") == pytest.approx(0.2 / 0.8)


def test_without_two_larger_groups_a_small_one_is_the_yardstick(tmp_path):
    assert selected(tmp_path, {"A": (100, 200), "C": (19, 19)})("impact_ratio", "A") == 0.5


def test_the_lowest_reference_is_a_group_of_20(tmp_path):
    run = selected(tmp_path, {"A": (100, 200), "B": (5, 20), "C": (1, 19)}, reference="lowest")
    assert [run("fpr_ratio", name) for name in "ABC"] == pytest.approx([2, 1, 4 / 19])
    assert "names none" in run.get("disparate_impact", "C").reason


@pytest.mark.parametrize("tool", ["fairlearn", "aif360"])
@pytest.mark.parametrize(("favourable", "ratio"), [("1", 0.85 / 0.7), ("0", 0.15 / 0.3)])
def test_disparate_impact_is_against_the_named_group_in_every_tool(tmp_path, tool, favourable, ratio):
    groups = {"A": (70, 100), "B": (170, 200)}
    run = selected(tmp_path, groups, tool=tool, favourable=favourable, reference={"g": "A"})
    assert run("disparate_impact", "B") == pytest.approx(ratio)


def by_the_first_method(figures):
    index = MeasurementIndex(figures)
    for figure in figures:
        if figure.formula and figure.formula.yardstick:
            formula = figure.formula.model_copy(update={"yardstick": None})
            yield derive(figure, formula, index.operands(figure.key), better=figure.better)
        else:
            yield figure


@pytest.mark.parametrize(("small", "remarks"), [((1, 1), ["method-restated"]), ((0, 30), [])])
def test_an_older_baseline_stays_comparable(tmp_path, small, remarks):
    run = selected(tmp_path, {"A": (100, 200), "B": (90, 200), "C": small})
    figures = run.measured.measurements
    old, new = (
        builders.record(*each, checks={"c": builders.check_record(pins=Pins(method=method), outputs="same")})
        for each, method in ((by_the_first_method(figures), Method()), (figures, run.adapter.method))
    )
    diff = diff_pair(RecordPair(old, new, {}, {}))
    assert {each.change for each in diff.metrics} == {"unchanged"}
    assert (diff.changed, [remark.code for remark in diff.remarks]) == ((), remarks)


def test_a_replay_derives_a_figure_as_its_record_did(tmp_path):
    figures = selected(tmp_path, {"A": (100, 200), "B": (90, 200), "C": (1, 1)}).measured.measurements
    index = MeasurementIndex(figures)
    again = as_recorded(index.measurements, by_the_first_method(figures), index.operands)
    assert {key.group: each.value for key, each in again.items() if key.metric == "impact_ratio"} == {
        ("A",): 0.5,
        ("B",): 0.45,
    }
