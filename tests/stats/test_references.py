"""Tests and intervals against statsmodels and scipy, wherever those have them."""

import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from tests import builders
from tests.simulated_runs import change, judged, ones, run
from trigpoint.core import estimates
from trigpoint.core.intervals import Z95, SampleEstimate, exact_bounds
from trigpoint.core.measurement import Basis, Subject
from trigpoint.core.outcomes import Series, Stratum
from trigpoint.diff.pair import RecordPair
from trigpoint.stats.bounds import difference_interval, ratio_interval
from trigpoint.stats.contrasts import unpaired
from trigpoint.stats.paired import PairedRate
from trigpoint.stats.significance import HypothesisTest, corrected, fisher_test, sign_test


def counts(least=1, margin=0):
    return st.integers(least, 3000).flatmap(lambda n: st.tuples(st.integers(margin, n - margin), st.just(n)))


def level(hits, n):
    return SampleEstimate(hits / n, n)


@given(counts())
def test_wilson_and_clopper_pearson(sample):
    hits, n = sample
    assert estimates.wilson(hits / n, n) == pytest.approx(proportion_confint(hits, n, method="wilson"), abs=1e-12)
    assert exact_bounds(hits / n, n, Z95) == pytest.approx(proportion_confint(hits, n, method="beta"), abs=1e-9)


@given(counts(5), counts(5))
def test_agresti_caffo(one, two):
    expected = np.clip(confint_proportions_2indep(*one, *two, method="agresti-caffo"), -1, 1)
    assert difference_interval(level(*one), level(*two)) == pytest.approx(tuple(expected), abs=1e-12)


@given(counts(20, 5), counts(20, 5))
def test_katz(one, two):
    expected = confint_proportions_2indep(*one, *two, method="log", compare="ratio")
    assert ratio_interval(level(*one), level(*two)) == pytest.approx(expected)


@given(counts(), counts())
def test_fisher(one, two):
    table = [[hits, n - hits] for hits, n in (one, two)]
    assert fisher_test(*one, *two) == pytest.approx(stats.fisher_exact(table, "greater").pvalue, rel=1e-7, abs=1e-290)


@given(st.integers(0, 400), st.integers(0, 400))
def test_mcnemar(rises, falls):
    both_ways = min(1.0, 2 * min(sign_test(rises, falls), sign_test(falls, rises)))
    assert both_ways == pytest.approx(mcnemar([[7, rises], [falls, 9]], exact=True).pvalue)


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=30))
def test_holm(p_values):
    trials = [HypothesisTest(index, p) for index, p in enumerate(p_values)]
    with patch("gc.collect"):  # statsmodels collects on every call, which takes far longer than the rest
        assert corrected(trials) == pytest.approx(list(multipletests(p_values, method="holm")[1]))


def test_a_test_that_cannot_reach_the_level_takes_no_share_of_it():
    assert (
        corrected([HypothesisTest("a", 0.02), *(HypothesisTest(index, 0.5, least=0.25) for index in range(9))])[0]
        == 0.02
    )


def scored(values, **subject):
    """A record of one mean, with its items."""
    about = Subject(check="lending", metric="score")
    figure = estimates.mean(about, values.tolist(), better="higher", basis=Basis(series="s"))
    return builders.record(figure), {"lending": {"s": Series(values, (Stratum(len(values)),))}}


@pytest.mark.parametrize("size", [12, 400])
def test_welch_and_the_paired_t_test(size):
    draw = np.random.default_rng(size)
    old = draw.normal(5, 2, size)
    new = old + draw.normal(0.2, 1, size)
    welch, related = stats.ttest_ind(new, old, equal_var=False), stats.ttest_rel(new, old)
    apart = unpaired(*(SampleEstimate(each.mean(), size, each.var(ddof=1) / size) for each in (old, new)))
    assert apart.interval() == pytest.approx(tuple(welch.confidence_interval()))
    assert 2 * min(apart.p_moved(1), apart.p_moved(-1)) == pytest.approx(welch.pvalue)
    found = change(judged(scored(new), scored(old)).diff, "score")
    assert found.paired
    assert (*found.ci, found.p) == pytest.approx((*related.confidence_interval(), related.pvalue))


def contrast_of(metric, positives, negatives):
    (old, before), (new, after) = (run({"a": positives[side]}, {"a": negatives[side]}) for side in (0, 1))
    pair = RecordPair(old, new, before, after)
    return pair.contrast(next(key for key in pair.after.measurements if key[1:3] == (metric, ())))


def test_a_rate_with_a_moving_denominator_has_the_interval_of_scipys_paired_bootstrap():
    draw = np.random.default_rng(0)
    label = ones(2000, 4000)
    old = draw.random(4000) < np.where(label, 0.7, 0.3)
    new = old ^ (draw.random(4000) < 0.1)

    def move(label, old, new, axis=-1):
        return (label * new).sum(axis) / new.sum(axis) - (label * old).sum(axis) / old.sum(axis)

    sample = [each.astype(float) for each in (label, old, new)]
    expected = stats.bootstrap(sample, move, paired=True, n_resamples=2000, method="percentile", rng=draw)
    found = contrast_of("ppv", (old[label], new[label]), (old[~label], new[~label]))
    assert found.paired
    assert found.interval() == pytest.approx(tuple(expected.confidence_interval), abs=0.001)


@pytest.mark.parametrize(("n", "up", "down"), [(20, 0.02, 0.1), (60, 0.0, 0.03), (60, 0.2, 0.25), (150, 0.01, 0.04)])
def test_the_paired_interval_covers_the_true_change(n, up, down):
    """Exactly, by summing the multinomial chances of the samples whose interval holds it."""
    covered = 0.0
    for rises in range(min(n, 40) + 1):
        for falls in range(min(n - rises, 40) + 1):
            low, high = PairedRate(SampleEstimate(0.5, n), SampleEstimate(0.5, n), rises, falls, n).interval()
            ways = math.comb(n, rises) * math.comb(n - rises, falls)
            covered += (
                (low <= up - down <= high) * ways * up**rises * down**falls * (1 - up - down) ** (n - rises - falls)
            )
    assert covered >= 0.95
