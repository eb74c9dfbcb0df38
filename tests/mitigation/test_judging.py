"""A candidate is judged as the gate would judge it after the unmitigated model."""

import pandas as pd
import pytest

from tests.mitigation.hiring import applicants
from trigpoint.mitigation.problem import read_problem
from trigpoint.mitigation.request import MitigationRequest


@pytest.mark.parametrize(
    "rule", [{"metric": "predictive_parity_difference", "ceiling": 0.05}, {"metric": "ppv", "floor": 0.9}]
)
def test_selecting_nobody_in_a_group_does_not_meet_a_rule_on_precision(tmp_path, rule):
    applicants().to_csv(tmp_path / "all.csv", index=False)
    settings = {"label": "hired", "sensitive": ["office"]}
    problem = read_problem(MitigationRequest(tmp_path / "all.csv", tmp_path / "evidence", settings, **rule), tmp_path)
    judge, rows = problem.judge, problem.partitions.validation
    perfect = rows.labels == 1
    shut_out = perfect & [office != "north" for office in rows.groups["office"]]

    assert judge.performance(perfect, judge.measure(perfect)).meets
    performance = judge.performance(shut_out, judge.measure(perfect))
    assert (performance.meets, performance.disparity.value) == (False, None)
    assert judge.performance(shut_out, judge.measure(shut_out)).meets


def judged(folder, table, **settings):
    table.to_csv(folder / "all.csv", index=False)
    settings |= {"label": "hired", "sensitive": ["office"]}
    request = MitigationRequest(folder / "all.csv", folder / "evidence", settings, metric="ppv", floor=0.5)
    problem = read_problem(request, folder)
    return problem.judge, problem.partitions.validation


def test_a_tiny_group_may_not_be_shut_out_either(tmp_path):
    table = applicants()
    table.loc[table.index[table.hired == "yes"][:25], "office"] = "west"
    judge, rows = judged(tmp_path, table)
    perfect = rows.labels == 1
    assert not judge.performance(perfect & (rows.groups["office"] != "west"), judge.measure(perfect)).meets


def test_ten_copies_of_a_person_give_the_interval_of_one(tmp_path):
    judge, rows = judged(tmp_path, pd.concat([applicants(2000)] * 10), cluster="person")
    quality = judge.performance(rows.groups["office"] == "north").quality
    width = 2 * 1.96 * (quality.value * (1 - quality.value) / (len(rows) / 10)) ** 0.5
    assert quality.ci[1] - quality.ci[0] == pytest.approx(width, rel=0.05)
