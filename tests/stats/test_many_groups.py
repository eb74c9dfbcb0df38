"""The short cuts for many groups give what the long way gives."""

import numpy as np
import pytest

from trigpoint.adapters.fairlearn import worker
from trigpoint.core.intervals import Z95, SampleEstimate
from trigpoint.core.measurement import Formula
from trigpoint.stats import disparities
from trigpoint.stats.contrasts import unpaired
from trigpoint.stats.paired import PairedRate
from trigpoint.stats.significance import HypothesisTest, corrected


def rates(draw, count):
    sizes = draw.choice([1, 3, 20, 50, 4000], count)
    hits = draw.binomial(sizes, draw.uniform(0, 0.8, count))
    return {
        ("rate", (str(group),)): SampleEstimate(hit / size, float(size), can_be_yardstick=size >= 20)
        for group, (hit, size) in enumerate(zip(hits.tolist(), sizes.tolist(), strict=True))
    }


def impact_ratios(old, new, steps=None):
    formula = Formula(op="ratio_to_highest", metrics=("rate",), yardstick="highest")
    sides = [disparities.Disparity(formula, each, independent=True) for each in (old, new)]
    change = disparities.DisparityChange(*sides, steps or {key: unpaired(old[key], new[key]) for key in old})
    return [(*sides[1].bounds(z)[group], *change.bounds(group, z)) for _, group in old for z in (Z95, 4.0)]


@pytest.mark.parametrize("seed", range(5))
def test_impact_ratios_have_the_bounds_of_all_pairs(monkeypatch, seed):
    old = rates(np.random.default_rng(seed), 60)
    new = {key: each._replace(value=round(each.value * 0.9 * each.size) / each.size) for key, each in old.items()}
    monkeypatch.setattr(disparities, "_TERMS_AT_ONCE", 250)
    in_parts = impact_ratios(old, new)
    monkeypatch.setattr(disparities, "_TERMS_AT_ONCE", 10**6)
    monkeypatch.setattr(disparities, "_contenders", lambda operands: np.ones(len(operands.value), dtype=bool))
    assert in_parts == impact_ratios(old, new)


@pytest.mark.parametrize("seed", range(12))
def test_the_search_among_rivals_finds_what_trying_each_finds(monkeypatch, seed):
    draw = np.random.default_rng(seed)
    sizes = draw.choice([[1, 3, 20, 50, 4000], [80, 100, 120], [30_000, 90_000]][seed % 3], 150)
    hits = draw.binomial(sizes, draw.uniform(0.4 * (seed % 2), 0.5, len(sizes)))
    falls = draw.binomial(hits, draw.choice([0, 0.03, 0.5], len(sizes)))
    rises = draw.binomial(sizes - hits, 0.02)
    old, new, steps = {}, {}, {}
    for group, (size, hit, fall, rise) in enumerate(np.column_stack([sizes, hits, falls, rises]).tolist()):
        key = ("rate", (str(group),))
        old[key] = SampleEstimate(hit / size, size, can_be_yardstick=size >= 20 or seed > 8)
        new[key] = old[key]._replace(value=(hit - fall + rise) / size)
        steps[key] = unpaired(old[key], new[key]) if seed % 4 == 0 else PairedRate(old[key], new[key], rise, fall, size)
    expected = impact_ratios(old, new, steps)
    monkeypatch.setattr(disparities, "_ALL_RIVALS_UP_TO", 0)
    monkeypatch.delattr(disparities.DisparityChange, "_furthest_terms")
    assert impact_ratios(old, new, steps) == expected


def test_the_correction_is_holms_with_tarones_saving_step_by_step():
    draw = np.random.default_rng(0)
    tests = [HypothesisTest(n, 10 ** -draw.uniform(0, 7), 10 ** -draw.uniform(7, 9), 1.0) for n in range(100)]
    tests += [HypothesisTest(n, p, p / 3, 0.07) for n, p in enumerate(10 ** -draw.uniform(0, 7, 100), 100)]
    left, highest, expected = sorted(tests, key=lambda test: test.p / test.weight), 0.0, {}
    while left:
        level = left[0].p / left[0].weight
        highest = max(highest, level * sum(test.weight for test in left if test.least / test.weight <= level))
        expected[left.pop(0)] = min(1.0, highest)
    assert corrected(tests) == pytest.approx([expected[test] for test in tests], rel=1e-12)


def test_groups_beyond_the_metric_frame_get_its_rates(monkeypatch):
    cells = [(group, state // 2, state % 2, 1.5 + (group * state) % 5) for group in range(5) for state in range(4)]
    frame = dict(zip(("group", "label", "decision", "weight"), zip(*cells, strict=True), strict=True))
    request = {"frames": [frame | {"metrics": list(worker._RATES)}]}
    (expected,) = worker.work(request, print)["frames"]
    monkeypatch.setattr(worker, "_IN_A_METRIC_FRAME", 1)
    (found,) = worker.work(request, print)["frames"]
    assert len(found) == 11
    assert found == {metric: pytest.approx(by_group) for metric, by_group in expected.items()}
