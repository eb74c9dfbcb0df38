import pytest

from tests.gate.windows import BY_GROUP, GOOD, codes, gate_of, said, window
from tests.simulated_runs import rule

SHRUNK = GOOD | {"b": (4800, 6000)}


def test_a_group_that_shrank_with_a_new_revision_is_held():
    gate = gate_of(window(SHRUNK, BY_GROUP, revision="v2"), window(GOOD, BY_GROUP))
    assert gate.decision == "open-review"
    assert "6,000 rows of g = b, where the baseline's mix of groups would give 8,000" in said(gate, "coverage-loss")
    assert "could be 0.600 and not 0.800" in said(gate, "coverage-loss")  # 4,800 of 8,000


def test_the_mix_may_change_under_the_baselines_own_revision():
    assert codes(gate_of(window(SHRUNK, BY_GROUP), window(GOOD, BY_GROUP))) == []


@pytest.mark.parametrize(
    ("before", "after", "policy"),
    [
        (GOOD, GOOD | {"b": (5760, 7200)}, BY_GROUP),
        ({"a": (160, 200), "b": (160, 200)}, {"a": (160, 200), "b": (120, 150)}, BY_GROUP),
        (GOOD, SHRUNK, rule(by=["g"], floor=0.5)),
        (GOOD, GOOD | {"c": (6400, 8000)}, BY_GROUP),
        (GOOD, {"a": (3200, 4000), "b": (3200, 4000)}, BY_GROUP),
    ],
    ids=["a tenth", "chance", "no breach to hide", "a new group", "a smaller window"],
)
def test_other_changes_of_mix_raise_nothing(before, after, policy):
    assert codes(gate_of(window(after, policy, revision="v2"), window(before, policy))) == []
