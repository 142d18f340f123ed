"""The compiled kernel's parts. `test_relaxation.py` holds the whole to the plain reference."""

import dataclasses
import itertools
import math

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

from dam_ibp.data.examples import Example
from dam_ibp.models.dam.kernel import forward
from dam_ibp.models.dam.kernel.arrays import Node, largest_sum, product
from dam_ibp.models.dam.kernel.directions import reach
from dam_ibp.models.dam.kernel.elementary import entropy, larger, sigmoid, smaller, softplus
from dam_ibp.models.dam.kernel.free_words import free_words
from dam_ibp.verify.bounds import Nodes
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.options import Options
from tests import toy
from tests.interpreted import interpret_the_kernel

ROUNDING = 2.0**-53


@numba.njit
def elementary(inputs, shares):
    found = np.empty((5, len(inputs)))
    found[0] = softplus(inputs.reshape(1, -1))[0]
    for at, x in enumerate(inputs):
        found[1, at], found[2, at] = sigmoid(x), entropy(shares[at])
        found[3, at], found[4, at] = larger(x, shares[at]), smaller(x, shares[at])
    return found


@numba.njit
def greatest(terms, copies, least, most):
    return largest_sum(terms, copies, Node(terms, terms, least, most))


def reach_of(directions, scores, node):
    return reach.py_func(directions, free_words.py_func(scores, node, 0.0), 0)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a float wider than 64 bits")
def test_the_functions_err_by_half_of_the_roundings_that_are_spare():
    random = np.random.default_rng(0)
    x = np.concatenate([random.normal(0, 2, 100_000), random.uniform(-199, 199, 100_000), [0]])
    shares = (1 / (1 + np.exp(-x / 7))).clip(1e-12, 1 - 1e-12)
    found, wide, p = elementary(x, shares), x.astype(np.longdouble), shares.astype(np.longdouble)
    assert np.abs(found[0] / np.logaddexp(0, wide) - 1).max() < 8 * ROUNDING
    assert np.abs(found[1] * (1 + np.exp(-wide)) - 1).max() < 8 * ROUNDING
    assert np.abs(found[2] + p * np.log(p) + (1 - p) * np.log1p(-p)).max() < 8 * ROUNDING


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_the_product_is_numpys_for_any_sizes(kind):
    random, compiled = np.random.default_rng(0), numba.njit(lambda a, b: product(a, b))
    for rows, terms, width in random.integers(1, 60, (60, 3)):
        left, right = (random.integers(-9, 9, size) for size in ((rows, terms), (terms, width)))
        assert np.array_equal(compiled(left.astype(kind), right.astype(kind)), left @ right)


def test_huge_inputs_saturate_and_nan_is_never_dropped():
    x = np.array([-np.inf, -1e300, -800, 800, 1e300, np.inf, np.nan, 1])
    found = elementary(x, np.array([0.5] * 7 + [np.nan]))
    assert_allclose(found[0, :7], [0, 0, 0, 800, 1e300, np.inf, np.nan], atol=1e-80)
    assert_allclose(found[1, :6], [0, 0, 0, 1, 1, 1], atol=1e-80)
    assert np.isnan(found[3:, 6:]).all()


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=7), st.data())
def test_the_largest_sum_is_that_of_enumeration(terms, data):
    least, most = sorted(data.draw(st.integers(1, len(terms))) for _ in range(2))
    choices = (itertools.combinations(terms, size) for size in range(least, most + 1))
    expected = max(map(sum, itertools.chain(*choices)))
    distinct, copies = np.array(np.unique(terms, return_counts=True), float)
    assert greatest(distinct, copies, least, most) == expected
    assert math.isnan(greatest(np.append(distinct, np.nan), np.append(copies, 1), least, most))


@pytest.mark.parametrize("sharpness", [0.1, 2, 30])
def test_the_reach_holds_every_mean_and_is_inside_the_hull(sharpness, monkeypatch):
    interpret_the_kernel(monkeypatch)
    random, free, widths = np.random.default_rng(0), np.arange(10) > 1, []
    for least, most in ((1, 1), (1, 3), (3, 5), (4, 7), (1, 8)):
        scores, directions = random.normal(0, sharpness, 10), random.normal(1, 2, (8, 40))
        node = Node(np.ones(10), free.astype(float), least, most)
        lower, upper = reach_of(directions.astype(np.float32), scores[None], node)
        for size in range(least, most + 1):
            for gone in itertools.combinations(range(2, 10), size):
                weights = softmax(np.where(np.isin(range(10), gone), -np.inf, scores))
                mean = weights[free] @ directions
                assert (lower - 1e-5 <= mean).all() and (mean <= upper + 1e-5).all()
        widths.append(np.mean((upper - lower) / np.ptp(directions, axis=0)))
    assert sharpness > 1 or widths[2] < 0.6
    directions[5, 3] = np.nan
    ends = reach_of(directions.astype(np.float32), scores[None], node)
    assert np.isnan(ends).nonzero()[1].tolist() == [3, 3]


@pytest.mark.parametrize("seed", range(4))
def test_a_node_holds_whatever_the_scores_are_within_their_error(seed):
    """With one free word, the bound is so close that it fails without the allowance."""
    example, error = Example((" ".join(toy.WORDS[:6]), " ".join(toy.WORDS[3:7]))), 0.05
    [[encoded]] = toy.classifier(seed, attention=0.1).encode([example], Options("none"))
    # No bound gets below this limit, so the kernel never stops early.
    goal, random = no_rise(encoded.full, allowed_rise=-1e9), np.random.default_rng(seed)
    bounder, free, ones = encoded.node_bounder(goal), np.eye(6, dtype=bool), np.ones(6, int)
    merged, values = bounder.merged(), []
    for _ in range(50):
        scores = merged.pair.scores + random.choice([-error, error], merged.pair.scores.shape)
        moved = merged._replace(pair=merged.pair._replace(scores=scores))
        values.append(goal.values(forward.score(bounder.tail, moved, ~free)[0]))

    def holds(share):
        told = merged._replace(rounding=merged.rounding._replace(most_moved=np.array([share])))
        nodes = Nodes(np.ones_like(free), free, ones, ones)
        upper, constant, gains, _ = dataclasses.replace(bounder, merged=lambda: told)(nodes)
        return [(bound >= values).all() for bound in (upper, constant + gains.diagonal())]

    assert holds(2 * error) == [True, True]
    assert not holds(0.0)[1]


def test_machine_code_gives_what_the_source_does(monkeypatch):
    example = Example((" ".join(toy.WORDS[:6]), " ".join(toy.WORDS[3:7])))
    [[encoded]] = toy.classifier(1).encode([example], Options("none"))
    bounder = encoded.node_bounder(no_rise(encoded.full))
    keep, free = np.array([[[1] * 6, [1, 0, 1, 1, 1, 1]], [[1] * 6, [0, 0, 1, 1, 0, 1]]], bool)
    nodes = Nodes(keep, free, np.array([1, 2]), np.array([5, 2]))
    compiled = bounder(nodes)
    interpret_the_kernel(monkeypatch)
    for fast, slow in zip(compiled, bounder(nodes), strict=True):
        assert_allclose(fast, slow, rtol=1e-4, atol=1e-7)
