"""Every bound against vertex enumeration: equal on trees, and on the safe side with sharing."""

import numpy as np
import pytest

from dam_ibp.credal import Decider
from tests.credal.reference import CLASS, joint, least_expectation, random_case


def extremes(values):
    return np.array([values.min(axis=-1), values.max(axis=-1)])


def check(bounds, truth, exact):
    if exact:
        np.testing.assert_allclose(bounds, truth, rtol=0, atol=1e-9)
    assert (bounds[0] <= truth[0] + 1e-13).all() and (bounds[1] >= truth[1] - 1e-13).all()


def least_savings(values, costs):
    """Returns `[a, b]`: the least that choosing a saves over choosing b."""
    expected = costs.T @ values
    return (expected[None] - expected[:, None]).min(axis=-1)


# Seed 234 has a weight that can be exactly 0, and then makes the evidence impossible.
CASES = [(seed, False) for seed in (*range(60), 234)] + [(seed, True) for seed in range(20)]


@pytest.mark.parametrize(("seed", "share"), CASES)
def test_bounds(seed, share):
    root, network, classes, rows = random_case(seed, share)
    random = np.random.default_rng(seed)
    epsilon, utility = [0, 0.03, 0.3, 1][seed % 4], random.normal(size=classes)
    rows[:, CLASS] = random.integers(classes, size=len(rows))
    unlabelled = np.where(np.arange(rows.shape[1]) == CLASS, np.nan, rows)
    joints = np.exp(network.log_probability_bounds(rows, epsilon))
    marginals = np.exp(network.log_probability_bounds(unlabelled, epsilon))
    expectations = np.array(
        [
            sign * least_expectation(network, rows, CLASS, sign * utility, epsilon)
            for sign in (1, -1)
        ]
    )
    conditionals = np.array(network.conditional_bounds(rows, CLASS, epsilon))
    for index, row in enumerate(rows):
        values = joint(root, row, classes, epsilon)
        check(joints[:, index], extremes(values[int(row[CLASS])]), network.exact)
        check(marginals[:, index], extremes(values.sum(axis=0)), network.exact)
        check(expectations[:, index], extremes(utility @ values), network.exact)
        possible = values[:, values.sum(axis=0) > 0]
        if possible.size:
            check(conditionals[:, index], extremes(possible / possible.sum(axis=0)), network.exact)


@pytest.mark.parametrize(("seed", "share"), CASES)
def test_dominance_and_robustness(seed, share):
    root, network, classes, rows = random_case(seed, share)
    costs = 1 - np.eye(classes)
    if seed % 2:
        costs *= np.random.default_rng(seed).uniform(1, 5, costs.shape)
    decider = Decider(network, CLASS, costs)
    answers = decider.decide(rows), decider.robustness(rows), decider.dominance(rows, 0.05)
    for row, choice, robustness, dominance in zip(rows, *answers, strict=True):

        def dominates(epsilon, row=row, choice=choice):
            savings = least_savings(joint(root, row, classes, epsilon), costs)
            return np.delete(savings[choice], choice).min() > 0

        truth = least_savings(joint(root, row, classes, 0.05), costs) > 0
        assert not (dominance & ~truth).any()
        assert robustness == 0 or dominates(robustness)
        if network.exact:
            assert (dominance == truth).all()
            assert robustness > 1 - 1e-6 or not dominates(robustness + 1e-6)


def test_the_cases_are_not_trivial():
    cases = [random_case(seed)[1::2] for seed in range(30)]
    robustness = np.concatenate([Decider(net, CLASS).robustness(rows) for net, rows in cases])
    assert ((robustness > 0.001) & (robustness < 0.9)).mean() > 0.5
