"""Rules on every group's impact ratio, each of which rests on all the groups."""

import numpy as np

from tests.builders import check_record, rate, record
from trigpoint.adapters.tabular.definitions import DisparitySpec
from trigpoint.adapters.tabular.disparities import compare_groups
from trigpoint.core.intervals import SampleEstimate
from trigpoint.core.measurement import Subject
from trigpoint.core.policy import Rule
from trigpoint.gate.power import power_of_baseline
from trigpoint.gate.rules import assess

IMPACT_RATIO = DisparitySpec("impact_ratio", "ratio_to_highest", ("selection_rate",), yardstick="highest")
RULES = [
    Rule(check="lending", metric="impact_ratio", by=("area",), action="investigate", **bound)
    for bound in ({"floor": 0.8}, {"floor": 0.7, "min_n": 30}, {"max_regression": 0.1, "min_n": 30})
]


def window(groups, seed, **more):
    draw = np.random.default_rng(seed)
    sizes = [5, 40, 400] * (groups // 3)
    rates = [
        rate("selection_rate", int(draw.binomial(size, 0.4)), size, by=("area",), group=(str(place),), better=None)
        for place, size in enumerate(sizes)
    ]
    figures = [*rates, *compare_groups(rates, [IMPACT_RATIO], {})]
    return record(*figures, revision=f"v{seed}", policy=RULES, checks={"lending": check_record(**more)})


def judged(old, new):
    return assess(new, baseline=old, outcomes={}, baseline_outcomes={}, earlier=[]), power_of_baseline(old)


def test_twice_the_groups_take_about_twice_the_steps(monkeypatch):
    steps = []
    key, bounds = Subject.key.fget, SampleEstimate.bounds
    monkeypatch.setattr(Subject, "key", property(lambda self: steps.append("key") or key(self)))
    monkeypatch.setattr(SampleEstimate, "bounds", lambda self, z: steps.append("bounds") or bounds(self, z))

    def steps_for(groups):
        old, new = window(groups, 1), window(groups, 2)
        steps.clear()
        assessed, _ = judged(old, new)
        assert len(assessed.gate.rules[0].findings) == groups
        return len(steps)

    assert steps_for(120) < 2.4 * steps_for(60)
