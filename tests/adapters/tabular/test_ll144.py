"""The tables of Local Law 144, on data that would turn them upside down or flatten them."""

import pandas as pd
import pytest
from pytest import approx
from rich.console import Console

from tests.tables import Run, refusal
from trigpoint.adapters.tabular.ll144 import means_unknown
from trigpoint.core.ll144 import BiasAudit
from trigpoint.reports.terminal.ll144 import render_ll144


@pytest.fixture
def run(tmp_path):
    def measured(frame, **settings):
        frame.to_csv(tmp_path / "t.csv", index=False)
        asked = {"sensitive": ["sex", "race"], "ll144": {"sex": "sex", "race": "race"}}
        return Run(tmp_path / "t.csv", **asked, **settings)

    return measured


def applicants(**hired):
    """By sex, how many of how many have p = 1."""
    rows = [(sex, int(at < count)) for sex, (count, size) in hired.items() for at in range(size)]
    return pd.DataFrame(rows, columns=["sex", "p"]).assign(race="Asian")


def ratios(found, kind):
    table = next(each for each in BiasAudit.of(found.record).tables if each.kind == kind)
    return {row.group[0]: row.impact_ratio for row in table.rows}


def printed(found):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(*render_ll144(BiasAudit.of(found.record), date="today", source="t.csv"), sep="\n")
    return captured.get()


def test_scoring_table_of_a_risk_follows_the_favourable_outcome(run):
    found = run(applicants(Male=(20, 100), Female=(80, 100)), score="p", threshold=0.5, favourable="0")
    assert ratios(found, "scoring") == ratios(found, "selection") == {"Male": 1, "Female": 0.25}
    assert "Below the median" in printed(found)


def test_weights_are_refused(run):
    assert "cannot take weight" in refusal(run, applicants(Male=(1, 2)).assign(w=80), prediction="p", weight="w")


@pytest.mark.parametrize("outputs", [{"prediction": "p"}, {"score": "s", "threshold": 0.5}])
def test_dropping_unlabelled_rows_changes_no_table(run, outputs):
    frame = applicants(Male=(600, 1000), Female=(300, 1000), Other=(0, 10))
    frame["s"] = frame.p * 0.5 + frame.index / 10_000
    frame["y"] = (frame.index % 2).where((frame.p == 1) | (frame.index % 50 == 49))
    dropped = run(frame, label="y", unlabelled="drop", **outputs)
    assert ratios(dropped, "selection") == {"Male": 1, "Female": 0.5, "Other": 0}
    assert BiasAudit.of(dropped.record) == BiasAudit.of(run(frame, **outputs).record)


def test_people_who_gave_no_answer_are_unknown_and_no_yardstick(run):
    answers = {"Male": (350, 1000), "Female": (340, 1000), "Decline to self identify": (30, 60), "Unknown": (9, 40)}
    found = run(applicants(**answers), prediction="p")
    assert ratios(found, "selection") == {"Male": 1, "Female": approx(34 / 35)}
    assert [table.unknown for table in BiasAudit.of(found.record).tables] == [100, 0, 100]
    assert '"Decline to self identify", "Unknown"' in found.warnings["unknown_categories"]


def test_no_answer_is_told_from_a_category():
    no_answers = ["Prefer not to say", "I don't wish to answer", "NOT_SPECIFIED", "N/A", "?", "Undisclosed"]
    answers = ["White (Not Hispanic or Latino)", "Two or More Races", "Non-binary", "Other", "X", "F", "女", "2"]
    assert list(filter(means_unknown, no_answers + answers)) == no_answers


def test_ratio_is_not_rounded_across_four_fifths(run):
    assert "0.7996" in printed(run(applicants(Male=(2500, 5000), Female=(1999, 5000)), prediction="p"))


def test_ties_at_the_top_are_named_and_are_no_evidence(run):
    found = run(applicants(Male=(70, 100), Female=(50, 100)), score="p")
    assert "120 of 200 scores (60%) tie at the top" in printed(found)
    assert "tie at the top" in found.warnings["ties_at_median"]
    assert "ll144_scoring" not in found.measured.provides
