"""The network of de Wit et al.'s slides, whose values were worked out beforehand."""

import numpy as np
import pytest
from numpy import nan

from dam_ibp.credal import Decider, Network
from tests.credal.reference import build, joint, least_expectation, precise, spec

YES, NO = 0, 1


def slides(shared=True):
    def leaf(variable, p):
        return spec("categorical", variable=variable, **precise(p, 1 - p))

    a1, a2, b1, b2 = leaf(0, 0.6), leaf(0, 0.1), leaf(1, 0.3), leaf(1, 0.8)
    pairs = [(a1, b1), (a1, b2) if shared else (leaf(0, 0.6), leaf(1, 0.8)), (a2, b2)]
    products = [spec("product", children=pair) for pair in pairs]
    return spec("sum", children=products, **precise(0.2, 0.5, 0.3))


@pytest.fixture(params=[True, False], ids=["shared", "tree"])
def network(request):
    network = Network(build(slides(request.param)))
    assert network.exact != request.param
    return network


def test_joint_marginal_and_conditional(network):
    rows = [[YES, YES], [YES, NO], [NO, YES], [NO, NO], [YES, nan], [nan, nan]]
    assert np.exp(network.log_probability(rows)) == pytest.approx([0.3, 0.15, 0.4, 0.15, 0.45, 1])
    assert np.exp(network.log_conditional([[nan, YES]], 0)[0]) == pytest.approx([3 / 7, 4 / 7])
    assert np.exp(network.log_conditional([[YES, NO]], 1)[0]) == pytest.approx([2 / 3, 1 / 3])


def test_joint_bounds(network):
    bounds = network.log_probability_bounds([[YES, YES]], 0.1)
    assert np.exp(bounds).ravel() == pytest.approx([0.22518, 0.37333], abs=1e-12)


def test_least_difference(network):
    least = least_expectation(network, [[nan, YES]], 0, [-1, 1], 0.1)
    assert least == pytest.approx([-0.0244], abs=1e-12)


@pytest.mark.parametrize(("shared", "least"), [(False, -0.0244), (True, -0.009)])
def test_enumeration_gives_the_known_values(shared, least):
    values = joint(slides(shared), [nan, YES], 2, 0.1)
    assert (values[NO] - values[YES]).min() == pytest.approx(least, abs=1e-12)


def test_robustness(network):
    decider = Decider(network, 0)
    assert decider.decide([[nan, YES]]) == [NO]
    assert 0.079698968 - 1e-6 < decider.robustness([[nan, YES]])[0] < 0.079698969
    assert decider.credal_set([[nan, YES]], 0.079).tolist() == [[False, True]]
    assert decider.credal_set([[nan, YES]], 0.080).tolist() == [[True, True]]


def test_a_tie_has_no_robustness_and_no_dominance(network):
    decider = Decider(network, 0)
    assert decider.robustness([[nan, NO]]) == [0]
    assert not decider.dominance([[nan, NO]]).any()
