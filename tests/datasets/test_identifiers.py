import pytest

from trigpoint.adapters.catalog import adapter_for
from trigpoint.adapters.interface import Context
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.core.policy import Rule
from trigpoint.datasets.groups import why_identifier

PLAN = "model: {id: m, revision: v1}\nchecks:\n  a: {tool: fairlearn, data: t.csv, rationale: r}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "run --direct",
        "audit t.csv --prediction score --sensitive email",
        "audit t.csv --label email --prediction email2 --task multiclass",
        "init t.csv --out new.yaml --sensitive email",
        "init t.csv --out new.yaml --sensitive phone",
    ],
)
def test_an_identifier_is_refused_by_its_column_and_no_value(trigpoint, tmp_path, arguments):
    rows = [
        f"{at % 2},{at // 2 % 2},{'AB'[at % 3 % 2]},zed{at}@x.example,zed{at}@x.example,7770{at}" for at in range(60)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["score,label_value,race,email,email2,phone", *rows]))
    (tmp_path / "trigpoint.yaml").write_text(PLAN)
    result = trigpoint(*arguments.split(), expect=2)
    said = " ".join(result.err.split())
    column = "phone" if "phone" in arguments else "email"
    assert f'"{column}" of t.csv looks like an identifier' in said
    assert "zed" not in said and "7770" not in said
    assert not (tmp_path / "new.yaml").exists()


@pytest.mark.parametrize(
    ("sizes", "refused"),
    [
        ([1] * 60, True),
        ([1] * 40 + [2] * 20, True),
        ([900] + [1] * 60, True),
        ([1] * 6, False),
        ([2] * 30, False),
        ([500, 200, 50, 9, 6, 3, 2, 2] + [1] * 12, False),
    ],
)
def test_tiny_tables_and_long_tails_are_not_identifiers(sizes, refused):
    assert bool(why_identifier({f"g{at}": size for at, size in enumerate(sizes)})) == refused


@pytest.mark.parametrize(
    ("more", "metric", "undermines"),
    [({}, "impact_ratio", [True]), ({}, "selection_rate", [False]), ({"favourable": 0}, "impact_ratio", [])],
)
def test_a_plan_that_takes_a_harm_for_the_wanted_outcome_is_warned(tmp_path, more, metric, undermines):
    (tmp_path / "t.csv").write_text("denied,race\n" + "1,A\n0,A\n1,B\n0,B\n" * 20)
    given = {"tool": "fairlearn", "data": "t.csv", "prediction": "denied", "sensitive": ["race"], "rationale": "r"}
    settings = FairnessSettings.model_validate(given | more)
    rule = Rule.model_validate({"check": "a", "metric": metric, "by": ["race"], "floor": 0.1, "action": "investigate"})
    adapter, context = adapter_for("fairlearn"), Context("a", tmp_path, rules=(rule,))
    measured = adapter.preview(settings, adapter.prepare(settings, context).payload, context)
    assert [each.undermines for each in measured.warnings if each.code == "unwanted_positive"] == undermines
