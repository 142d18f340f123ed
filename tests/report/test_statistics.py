import pytest
from scipy.stats import binomtest

from dam_ibp.report.statistics import wilson


@pytest.mark.parametrize(("successes", "total"), [(0, 1), (1, 1), (3, 10), (6601, 9824)])
def test_wilson_agrees_with_scipy(successes, total):
    expected = binomtest(successes, total).proportion_ci(method="wilson")
    assert wilson(successes, total) == pytest.approx(tuple(expected))


def test_edges():
    assert wilson(0, 0) == (0, 1)
    assert (wilson(0, 7)[0], wilson(7, 7)[1]) == (0, 1)
    with pytest.raises(ValueError, match="got 3"):
        wilson(3, 2)
