"""What a search takes from the record that it answers."""

import pytest

from tests.mitigation.hiring import applicants, scored
from trigpoint.mitigation.problem import read_problem
from trigpoint.mitigation.request import MitigationRequest

PLAN = """\
model: {id: screen, revision: v1}
checks:
  hiring: {tool: fairlearn, data: all.csv, id: person, label: hired, score: risk, top_k: 300, sensitive: [sex],
           where: {part: test}, rationale: Missed talent.}
policy:
  - {check: hiring, metric: tpr, by: [sex], max_regression: 0.05, action: block-release}
"""


@pytest.mark.slow
def test_a_regression_becomes_a_floor_and_the_records_split_and_budget_are_kept(tmp_path, trigpoint):
    table = applicants().assign(risk=lambda rows: scored(rows).risk)
    table.to_csv(tmp_path / "all.csv", index=False)
    (tmp_path / "trigpoint.yaml").write_text(PLAN)
    assert "mitigate" not in trigpoint("run", "--direct", "--as-baseline", "First", "--window", "w1").out
    table.assign(risk=table.risk * table.sex.map({"F": 0.6, "M": 1})).to_csv(tmp_path / "all.csv", index=False)
    assert "mitigate" in trigpoint("run", "--direct", "--revision", "v2", "--window", "w2", expect=1).out

    problem = read_problem(MitigationRequest(tmp_path / "all.csv", tmp_path / "evidence"), tmp_path)
    tested = table[table.part == "test"]
    qualified = tested[(tested.sex == "F") & (tested.hired == "yes")]
    before = qualified.index.isin(tested.nlargest(300, "risk").index).mean()
    rule = problem.spec.goal.rule
    assert (rule.group, rule.floor, rule.ceiling) == (("F",), pytest.approx(before - 0.05, abs=1e-6), None)
    assert problem.partitions.test.rows.keys("person") == list(tested.person)
    assert len(problem.partitions.train) == (table.part == "train").sum()
    assert problem.budget == 300 / len(tested)
    assert [feature.name for feature in problem.recipe.features] == ["skill", "years", "office"]
