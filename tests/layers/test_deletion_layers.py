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


@settings(max_examples=80)
@given(nonnegative=st.booleans(), **sentences)
def test_sum_is_the_exact_range(nonnegative, protected, null, budget, seed):
    values, rules, kept, words = setting(protected, null, budget, seed)
    values = abs(values) if nonnegative else values
    box = layers.DeletionSum(null, nonnegative, dtype="float64")(values[None], **rules)
    sums = [values[rows].sum(0) for rows in kept or [range(words)]]
    assert_allclose(
        np.array(box)[:, 0], [values[:words].sum(0), np.min(sums, 0), np.max(sums, 0)], atol=1e-10
    )


@settings(max_examples=80)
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
        assert_allclose([lower, upper], [each.min(0), each.max(0)], atol=1e-10)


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


@settings(max_examples=80)
@given(**sentences)
def test_max_is_the_exact_range(protected, null, budget, seed):
    values, rules, kept, words = setting(protected, null, budget, seed)
    box = layers.DeletionMax(null, dtype="float64")(values[None], **rules)
    each = [values[rows].max(0) for rows in kept or [range(words)]]
    wanted = [values[:words].max(0), np.min(each, 0), np.max(each, 0)]
    np.testing.assert_array_equal(np.array(box)[:, 0], wanted)


def test_max_of_padding_alone():
    assert not np.any(layers.DeletionMax()(tf.ones([1, 2, 3]), tf.zeros([1, 2])))


def pools():
    """Each deletion layer with its plain counterpart, as functions of `[words, units]`."""
    attention = layers.DeletionAttention(dtype="float64")

    def attend(values, mask, **rules):
        box = attention(np.zeros((1, 1, values.shape[1])), values, mask, **rules)
        return [end[:, 0] for end in box]

    return [
        (layers.DeletionSum(dtype="float64"), np.sum),
        (layers.DeletionMax(dtype="float64"), np.max),
        (attend, np.mean),
    ]


@pytest.mark.parametrize("budget", [None, 1, 2])
def test_no_huge_value_hides_the_small_ones(budget):
    columns = [[1e20, 1, 2], [-1e20, 1, 2], [1e20, -1, -2], [1, 2, -1e20], [-1e308, -3e307, -4e307]]
    values = np.array([[*column, 1.7e308] for column in columns]).T
    for layer, plain in pools():
        box = layer(values[None], np.array([[1, 1, 1, 0]]), max_deletions=budget)
        _, lower, upper = np.array(box)[:, 0]
        for gone in reference.deletions([False] * 3, budget):
            value = plain(np.delete(values[:3], gone, 0), 0)
            assert (lower <= value).all() and (value <= upper).all(), (plain, gone)


def test_a_huge_score_on_padding_draws_no_attention():
    scores, values = tf.constant([[[-3e38, -3e38, 3e38]]]), tf.constant([[[1.0], [3.0], [100.0]]])
    box = layers.DeletionAttention()(scores, values, tf.constant([[1, 1, 0]]), max_deletions=1)
    assert np.ravel(box).tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("budget", "same"),
    [
        (2**32, None),
        (10**30, None),
        (np.int64(2**32 + 1), None),
        (np.uint64(2**64 - 1), None),
        (np.int64(1), 1),
        (np.int8(2), 2),
    ],
)
def test_a_budget_of_any_size_and_type(budget, same):
    values, mask = np.random.default_rng(0).normal(size=(1, 4, 3)), np.ones((1, 4), bool)
    for layer, _ in pools():
        got, wanted = (layer(values, mask, max_deletions=k) for k in (budget, same))
        assert_allclose(got, wanted, atol=1e-10)


def test_copies_of_a_word_share_the_gradient_of_a_limited_sum():
    values = tf.constant([[[3.0], [2.0], [2.0], [-1.0]]])
    with tf.GradientTape() as tape:
        tape.watch(values)
        box = layers.DeletionSum()(values, tf.ones([1, 4], tf.bool), max_deletions=2)
    assert float(box.lower[0, 0]) == 1
    assert tape.gradient(box.lower, values).numpy().ravel().tolist() == [0, 0.5, 0.5, 1]


def test_a_broken_promise_gives_no_box():
    box = layers.DeletionSum(nonnegative=True)(tf.constant([[[1.0, 1], [-1, 2]]]), tf.ones([1, 2]))
    np.testing.assert_array_equal(np.array(box)[1:, 0], [[np.nan, 1], [np.nan, 2]])
