"""An offered check builds on one of the record's, whatever that one's settings, and a plan accepts it."""

import json

import pytest

from tests import builders
from tests.evidence.pasting import ANSWERS
from trigpoint.evidence.controls import Need
from trigpoint.evidence.known_checks import KnownChecks
from trigpoint.evidence.offers import check_lines
from trigpoint.evidence.recipes import _RECIPES, recipe_for
from trigpoint.plans.document import Document
from trigpoint.plans.reader import parse_plan
from trigpoint.views.handing_on import handed_on

ROWS = {"tool": "fairlearn", "data": "v1.csv", "label": "y", "sensitive": ["sex", "race", "age"], "rationale": "Why."}
TABLE = ROWS | {"prediction": "decided"}
MODEL = {"file": "v1.pkl", "inputs": ["income"]}
TABLES = {"sex": "sex", "race": "race", "source": "Applicants"}
CHAT = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": ["exact_match"]}
IMAGES = {"tool": "robustbench", "threat_model": "L2", "eps": "0.5"}
SOURCES = {
    "weights": TABLE | {"weight": "w"},
    "lowest": TABLE | {"reference": "lowest"},
    "bins": TABLE | {"score": "s", "bins": {"age": [40]}, "reference": {"age": "40 and over"}},
    "amounts": TABLE | {"task": "regression"},
    "scores": ROWS | {"score": "s", "ll144": TABLES},
    "predictor": ROWS | {"predictor": MODEL},
    "threshold": ROWS | {"predictor": MODEL, "threshold": 0.4, "perturb": {"swap": ["sex"]}, "ll144": TABLES},
    "function": CHAT | {"target": {"function": "bot.py:reply"}},
    "endpoint": CHAT | {"target": {"url": "http://127.0.0.1:9/v1", "model": "v1"}},
    "zoo": IMAGES | {"classifier": "zoo:Standard", "dataset": "cifar10"},
    "hub": IMAGES | {"classifier": "timm:resnet18", "revision": "v1", "data": "photos", "classes": ["a", "b"]},
}
KINDS = (*_RECIPES, "fairness_metrics+ll144_selection", "fairness_metrics+ll144_scoring")


def known(settings):
    """The plan has a placeholder wherever the record has its revision."""
    record = builders.record(checks={"lending": builders.check_record(tool=settings["tool"], settings=settings)})
    plan = json.dumps({"checks": {"lending": settings}}).replace('"v1', '"{revision}')
    return KnownChecks(handed_on(record), Document.parse("plan", plan.encode()))


def offered(source, kind):
    return recipe_for(Need(provides=(kind,)), known(SOURCES[source]))


@pytest.mark.parametrize("source", SOURCES)
def test_a_plan_accepts_every_offered_check_together(tmp_path, source):
    plan = "model: {id: loans, revision: v2}\nchecks:\n  lending:\n"
    plan += "".join(f"    {key}: {json.dumps(value)}\n" for key, value in SOURCES[source].items())
    recipes = sorted(filter(None, (offered(source, kind) for kind in KINDS)), key=lambda recipe: recipe.is_new)
    plan += "".join(f"{text}\n" for text in dict.fromkeys(check_lines(recipe).text for recipe in recipes))
    for blank, answer in ANSWERS.items():
        plan = plan.replace(blank, answer)
    checks = parse_plan("trigpoint.yaml", plan.encode(), tmp_path, window="w", revision=None).plan.checks
    assert set(checks) == {"lending", *(recipe.check for recipe in recipes)}


def test_an_offered_check_follows_the_revision_as_its_source_does():
    assert offered("weights", "dataset_bias").settings["data"] == "{revision}.csv"
    assert offered("endpoint", "vuln_scan").settings["target"]["model"] == "{revision}"
    assert offered("hub", "corruption_robustness").settings["revision"] == "{revision}"


def test_an_offered_check_measures_the_same_model_and_leaves_out_what_its_tool_refuses():
    assert offered("zoo", "corruption_robustness").settings["trained_for"] == "L2"
    assert "reference" not in offered("lowest", "dataset_bias").settings
    assert offered("amounts", "dataset_bias").settings["label"] == "YOUR_LABEL"
