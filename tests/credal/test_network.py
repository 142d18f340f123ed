import numpy as np
import pytest
from numpy import nan

from dam_ibp.credal import (
    Categorical,
    Decider,
    Gaussian,
    Histogram,
    Indicator,
    Intervals,
    Network,
    Product,
    Sum,
    Vertices,
    contaminated,
)
from dam_ibp.files.errors import InputError

COIN = Categorical(0, [0.5, 0.5])


def two_classes(first, second, prior=0.5):
    branches = [Product([Indicator(0, 0), *first]), Product([Indicator(0, 1), *second])]
    return Network(Sum(branches, [prior, 1 - prior]))


def nested(depth):
    return COIN if depth == 1 else Sum([nested(depth - 1)], [1])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Sum([COIN, Gaussian(1, 0, 1)], [0.5, 0.5]), r"child 0 lacks \[1\]"),
        (lambda: Sum([COIN, COIN], [0.5, 0.6]), "add up to 1, not 1.1"),
        (lambda: Sum([COIN, COIN], [1]), "2 children and 1 weights"),
        (lambda: Product([COIN, Indicator(0, 1)]), r"\[0\] appear twice"),
        (lambda: Product([]), "one or more nodes"),
        (lambda: Categorical(0, [1.5, -0.5]), "between 0 and 1"),
        (lambda: Categorical(0, [nan, 1]), "between 0 and 1"),
        (lambda: Categorical(-1, [1]), "whole number from 0"),
        (lambda: Gaussian(0, 0, 0), "std > 0"),
        (lambda: Histogram(0, [0, 0, 1], [0.5, 0.5]), "increasing"),
        (lambda: Histogram(0, [0, 1], [0.5, 0.5]), "2 bins need 3 edges"),
        (lambda: Intervals([0.6, 0.6], [0.7, 0.7]), "no weights between"),
        (lambda: Intervals([0.6, 0.3], [0.5, 0.7]), "pair up"),
        (lambda: Vertices([0.5, 0.5]), "2-D"),
        (lambda: contaminated([1], 1.5), "epsilon must be"),
        (lambda: nested(201), "200 nodes deep"),
        (lambda: Network(Sum([COIN, Gaussian(0, 0, 1)], [0.5, 0.5])), "variable 0 disagree"),
        (lambda: Network(Sum([COIN, Indicator(0, 2)], [0.5, 0.5])), "no category 2"),
        (lambda: Network(COIN).log_probability([0]), r"shape \[rows, 1\]"),
        (lambda: Network(COIN).log_probability([[2]]), "below 2, not 2"),
        (lambda: Network(COIN).log_probability([[-1]]), "below 2, not -1"),
        (lambda: Network(COIN).log_probability([[0.5]]), "below 2, not 0.5"),
        (lambda: Network(Gaussian(0, 0, 1)).log_probability([[np.inf]]), "finite"),
        (lambda: Network(COIN).log_probability_bounds([[0]], nan), "epsilon must be"),
        (lambda: Decider(Network(Gaussian(0, 0, 1)), 0), "not a categorical variable"),
        (lambda: Decider(Network(COIN), 0, [1, 5]), "2 by 2"),
    ],
)
def test_invalid(action, message):
    with pytest.raises(InputError, match=message):
        action()


def test_the_deepest_network_fits_the_stack():
    network = Network(nested(200))
    assert np.exp(network.log_probability([[0]])) == pytest.approx([0.5])
    assert Decider(network, 0).robustness([[nan]]) == [0]


def test_densities_may_exceed_one_and_a_missing_value_has_none():
    histogram = Network(Histogram(0, [0, 0.1, 1], [0.5, 0.5]))
    densities = np.exp(histogram.log_probability([[0], [1], [1.1], [nan]]))
    assert densities == pytest.approx([5, 0.5 / 0.9, 0, 1])
    assert np.exp(histogram.log_probability_bounds([[1.1], [nan]], 0.5)).tolist() == [[0, 1]] * 2
    gaussian = Network(Gaussian(0, 3, 0.01))
    assert np.exp(gaussian.log_probability([[3], [nan]])) == pytest.approx([39.894228, 1])


def test_a_leaf_with_one_category_cannot_be_contaminated():
    assert np.ravel(Network(Categorical(0, [1])).log_probability_bounds([[0]], 0.5)).tolist() == [
        0,
        0,
    ]


def test_impossible_evidence_decides_nothing():
    network = two_classes([Histogram(1, [0, 1], [1])], [Histogram(1, [0, 2], [1])])
    row = [[nan, 3]]
    assert np.isnan(network.log_conditional(row, 0)).all()
    assert np.array(network.conditional_bounds(row, 0, 0.1)).tolist() == [[[0, 0]], [[1, 1]]]
    assert Decider(network, 0).robustness(row) == [0]
    assert Decider(network, 0).credal_set(row).all()


def test_a_thousand_columns_do_not_underflow():
    columns = range(1, 1001)
    network = two_classes(*([Categorical(v, [p, 1 - p]) for v in columns] for p in (0.02, 0.01)))
    row = [[nan] + [0] * 1000]

    def margin(e):
        own = np.log((1 - e) * 0.5) + 1000 * np.log((1 - e) * 0.02)
        return own - np.log((1 - e) * 0.5 + e) - 1000 * np.log((1 - e) * 0.01 + e)

    robustness = Decider(network, 0).robustness(row)[0]
    assert margin(robustness) > 0 > margin(robustness + 1e-6)


def test_the_least_child_is_found_beside_one_that_dwarfs_it():
    # At x = 0 the last two children are below the first by a factor that no float can hold.
    children = [
        Product([Indicator(0, label), Gaussian(1, mean, 1)])
        for label, mean in ((0, 0), (0, 50), (1, 50))
    ]
    network = Network(Sum(children, Intervals([0, 0, 0], [1, 1, 0.6])))
    assert Decider(network, 0).credal_set([[nan, 0]]).all()


def test_the_answer_does_not_depend_on_the_batch():
    network = two_classes([Gaussian(1, 0, 1)], [Gaussian(1, 1, 2)], prior=0.3)
    rows = np.column_stack([np.full(9000, nan), np.linspace(-3, 3, 9000)])
    decider = Decider(network, 0)
    assert (decider.robustness(rows)[::1499] == decider.robustness(rows[::1499])).all()
    assert decider.robustness(rows[:0]).shape == (0,)


@pytest.mark.parametrize("share", np.linspace(0.01, 0.99, 15))
def test_a_weight_that_can_be_zero_is_not_left_a_rounding_error(share):
    # Any weight at all on the first child, where the evidence is, would outweigh the others.
    children = [Gaussian(0, mean, 1) for mean in (0, 20, 20)]
    for weights in (
        Intervals([0, 0, 0], [0.3, share, 1 - share + 1e-3]),
        Intervals([0, share / 3, 0], [0.3, 1, 0]),
        Intervals([0, share / 4, 0.1], [0.3, 0.25, 0.75]),
    ):
        assert Network(Sum(children, weights)).log_probability_bounds([[0]]).lower < -200
