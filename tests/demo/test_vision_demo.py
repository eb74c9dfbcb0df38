import pytest
from PIL import Image

from trigpoint.registry.store import Registry

pytestmark = pytest.mark.slow


def test_the_demo_blocks_a_release_that_keeps_its_clean_accuracy_and_loses_its_robustness(tmp_path, cli):
    printed = cli("demo", "--suite", "vision", "--direct", expect=0).stdout
    first, second = Registry(tmp_path / "trigpoint-demo/evidence").records("digit-reader")
    assert (first.gate.decision, second.gate.decision) == ("pass", "block-release")
    verdicts = {rule.metric: rule.verdict for rule in second.gate.rules}
    assert verdicts == {"clean_accuracy": "pass", "robust_accuracy": "breach"}
    assert "standard AutoAttack): robust accuracy" in " ".join(printed.split())  # though a rule judged the clean one
    assert "fooled-v2.png" in printed
    assert Image.open(tmp_path / "trigpoint-demo/fooled-v2.png").format == "PNG"
