import json

import pytest
from jsonschema import Draft202012Validator

from tests.conftest import ROOT
from trigpoint.schemas.generate import schemas

FOLDER = ROOT / "trigpoint" / "schemas"


def test_the_committed_schemas_are_those_of_the_models():
    committed = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert committed == schemas(), "run `make schemas`"
    for text in committed.values():
        Draft202012Validator.check_schema(json.loads(text))


@pytest.mark.parametrize(("key", "valid"), [("label", True), ("lable", False)])
def test_the_published_plan_schema_holds_a_check_to_its_tools_keys(key, valid):
    check = {"tool": "fairlearn", "data": "p.csv", "prediction": "p", "positive": 1, key: "y"}
    validator = Draft202012Validator(json.loads((FOLDER / "plan.schema.json").read_text()))
    assert validator.is_valid({"model": {"id": "m", "revision": 7}, "checks": {"a": check}}) is valid
