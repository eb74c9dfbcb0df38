import json

import pytest

from trigpoint.registry.store import Registry


@pytest.mark.slow
def test_the_demo_goes_from_a_breach_to_a_passing_baseline(tmp_path, cli):
    cli("demo", "--suite", "mitigation", "--direct", expect=0)
    registry = Registry(tmp_path / "trigpoint-demo/evidence")
    breach, mended = registry.records("income-screen")
    assert (breach.gate.decision, mended.gate.decision) == ("block-release", "pass")
    assert [rule.id for rule in mended.gate.rules] == [rule.id for rule in breach.gate.rules]
    assert registry.baseline("income-screen").id == mended.id
    (link,) = json.loads(cli("query", "FROM experiments", "--json", "--registry", registry.folder).stdout)
    assert (link["record_id"], link["new_revision"]) == (breach.id, mended.model.revision)
