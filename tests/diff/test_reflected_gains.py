"""Harm to one group is no gain for another."""

import pytest

from tests.simulated_runs import change, judged, ones, run


@pytest.mark.parametrize(("a", "b", "named"), [(600, 750, "shifted"), (900, 900, "better")])
def test_a_ratio_is_better_only_for_a_group_that_gained(a, b, named):
    old = run({"a": ones(900, 1000), "b": ones(750, 1000)})
    diff = judged(run({"a": ones(a, 1000), "b": ones(b, 1000)}, revision="v2"), old).diff
    assert change(diff, "impact_ratio", "b").change == named


def test_a_ratio_that_reaches_parity_as_the_reference_is_harmed_is_no_better():
    old = run({"a": ones(900, 1000), "b": ones(750, 1000)})
    diff = judged(run({"a": ones(760, 1000), "b": ones(750, 1000)}, revision="v2"), old).diff
    assert [change(diff, metric, "b").change for metric in ("tpr_ratio", "tpr_difference")] == ["shifted"] * 2
    assert (change(diff, "tpr", "a").change, change(diff, "tpr_gap").change) == ("worse", "better")
