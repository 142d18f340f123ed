import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

from dam_ibp import layers
from tests import reference

sentences = {
    "protected": st.lists(st.sampled_from([False, False, True]), min_size=1, max_size=6),
    "null": st.booleans(),
    "budget": st.sampled_from([None, 1, 2, 3, 48]),
    "seed": st.integers(0, 1000),
}


def setting(protected, null, budget, seed):
    """Values with two huge padding rows, the layers' arguments, and the rows of each reduction."""
    words = null + len(protected)
    values = np.random.default_rng(seed).normal(size=(words + 2, 5))
    values[words:] = [[1e6], [-1e6]]
    rules = {
        "mask": tf.constant([[True] * words + [False] * 2]),
        "protected": tf.constant([[False] * null + protected + [False] * 2]),
        "max_deletions": budget,
    }
    kept = [
        [at for at in range(words) if at - null not in gone]
        for gone in reference.deletions(protected, budget)
    ]
    return values, rules, kept, words


@settings(max_examples=120)
@given(nonnegative=st.booleans(), **sentences)
def test_sum_is_the_exact_range(nonnegative, protected, null, budget, seed):
    values, rules, kept, words = setting(protected, null, budget, seed)
    values = abs(values) if nonnegative else values
    box = layers.DeletionSum(null, nonnegative, dtype="float64")(values[None], **rules)
    sums = [values[rows].sum(0) for rows in kept or [range(words)]]
    assert_allclose(
        np.array(box)[:, 0], [values[:words].sum(0), np.min(sums, 0), np.max(sums, 0)], atol=1e-12
    )


@settings(max_examples=120)
@given(sharpness=st.sampled_from([0, 1, 30, 1e4]), **sentences)
def test_attention_holds_every_reduction(sharpness, protected, null, budget, seed):
    values, rules, kept, words = setting(protected, null, budget, seed)
    scores = sharpness * np.random.default_rng(seed + 1).normal(size=(3, len(values)))
    layer = layers.DeletionAttention(null, dtype="float64")
    nominal, lower, upper = (end[0].numpy() for end in layer(scores[None], values[None], **rules))
    assert_allclose(nominal, softmax(scores[:, :words], 1) @ values[:words], atol=1e-12)
    each = np.array([softmax(scores[:, rows], 1) @ values[rows] for rows in kept]).reshape(-1, 3, 5)
    assert (lower - 1e-12 <= each).all() and (each <= upper + 1e-12).all()
    assert abs(np.array([lower, upper])).max() < 10
    if budget == 1 and kept:
        assert_allclose([lower, upper], [each.min(0), each.max(0)], atol=1e-12)


def test_the_designs_bounds_by_hand():
    g, mask = tf.constant([[[10.0], [1], [2], [4]]]), tf.ones([1, 4], tf.bool)
    pool = layers.DeletionSum(null=True, nonnegative=True)
    assert np.ravel(pool(g, mask)).tolist() == [17, 11, 16]
    assert np.ravel(pool(g, mask, max_deletions=1)).tolist() == [17, 13, 16]
    beta = layers.DeletionAttention(null=True)(tf.zeros([1, 1, 4]), g, mask)
    assert np.ravel(beta).tolist() == [4.25, 1, 10]


@pytest.mark.parametrize("budget", [1, 2])
def test_a_budget_may_be_a_tensor(budget):
    values, rules, _, _ = setting([False] * 4, True, budget, 0)
    scores, values = tf.ones([1, 2, 7]), tf.constant(values[None], tf.float32)
    attention = layers.DeletionAttention(True)
    compiled = tf.function(lambda k: attention(scores, values, rules["mask"], max_deletions=k))
    for got, wanted in zip(
        compiled(tf.constant(budget)), attention(scores, values, **rules), strict=True
    ):
        assert_allclose(got, np.broadcast_to(wanted, got.shape), atol=1e-6)
