from tests.language_checks import plan_text
from trigpoint.adapters.deepeval.adapter import ADAPTER
from trigpoint.plans.reader import parse_plan


def method_of(folder, *metrics):
    judge = {"url": "http://127.0.0.1:9/v1", "model": "judge"}
    text = plan_text(chat={"tool": "deepeval", "cases": "cases.jsonl", "judge": judge, "metrics": list(metrics)})
    plan = parse_plan("trigpoint.yaml", text.encode(), folder, window="w", revision=None)
    return ADAPTER.method_for(plan.plan.checks["chat"])


def test_a_correction_follows_a_metric_that_the_plan_renamed(tmp_path):
    method = method_of(tmp_path, {"metric": "bias", "name": "strict_bias"}, {"metric": "exact_match", "name": "bias"})
    names = ("strict_bias", "strict_bias_pass_rate", "bias", "bias_pass_rate")
    assert [method.version_of(name) for name in names] == [2, 2, 1, 1]
