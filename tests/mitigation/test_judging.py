"""A candidate is judged as the gate would judge it after the unmitigated model."""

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
