import pytest

from dam_ibp.report.statistics import wilson


def test_wilson_on_figures_from_the_formula():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)
    assert wilson(1 / 29 * 29, 29) == pytest.approx((0.0061, 0.1718), abs=5e-5)


def test_edges():
    assert wilson(0, 0) == (0, 1)
    assert (wilson(0, 7)[0], wilson(7, 7)[1]) == (0, 1)
    with pytest.raises(ValueError, match="got 3"):
        wilson(3, 2)
