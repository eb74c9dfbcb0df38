import pytest

from trigpoint.core.wording import number_against


@pytest.mark.parametrize(
    ("value", "bounds", "shown"),
    [
        (0.7996, [0.8], "0.7996"),
        (0.80004, [0.8], "0.80004"),
        (0.8, [0.8], "0.800"),
        (0.6 / 0.75, [0.8], "0.800"),
        (0.39, [0.8], "0.390"),
        (0.79951, [0.7996], "0.7995"),
        (0.8004, [0.8004], "0.8004"),
        (1.2504, [0.8, None, 1.25], "1.2504"),
        (1999.7, [2000], "1,999.7"),
        (0.7996, [], "0.800"),
        (None, [0.8], "undefined"),
    ],
)
def test_a_figure_is_never_rounded_onto_or_across_a_bound(value, bounds, shown):
    assert number_against(value, *bounds) == shown
