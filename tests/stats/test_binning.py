import numpy as np
import pytest

from trigpoint.stats.binning import bins_of


@pytest.mark.parametrize("count", [0, 1, 9, 128, 129, 300])
def test_a_value_on_a_cut_is_in_the_bin_that_it_starts(count):
    cuts = np.arange(count) / 100
    values = np.random.default_rng(0).integers(-10, 400, 70_000) / 100
    assert (bins_of(values, cuts) == np.digitize(values, cuts)).all()
