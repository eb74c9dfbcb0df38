import pytest
from scipy import stats

from trigpoint.adapters.deepeval.scores import Scores


def test_the_interval_of_a_mean_score_stays_between_0_and_1():
    values, scores = [0.0] * 7 + [1.0], Scores("chat")
    scores.add_mean("bias", list("abcdefgh"), values)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert low < 0
    assert scores.measurements[0].ci == pytest.approx((0, high))
