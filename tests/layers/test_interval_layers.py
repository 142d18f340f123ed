import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dam_ibp import layers
from dam_ibp.layers import Interval


def box(*ends):
    return Interval(*(tf.constant(end, tf.float32) for end in ends))


def test_dense_by_hand():
    dense = layers.IntervalDense(1)
    dense.build((None, 2))
    dense.set_weights([np.array([[2.0], [-3.0]]), np.array([1.0])])
    assert_allclose(np.ravel(dense(box([[1, 1]], [[0, -1]], [[1, 2]]))), [0, -5, 6])
    assert_allclose(dense(tf.constant([[1.0, 1.0]])), [[0]])


@pytest.mark.parametrize(("dtype", "error"), [("float32", 3e-7), ("float64", 1e-15)])
def test_softplus_and_its_gradient_over_the_whole_line(dtype, error):
    points = np.array([-1e4, -100, -20, -1, -1e-3, 0, 1e-3, 1, 20, 39.9, 40.1, 100, 1e4], dtype)
    x = tf.constant(points)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layers.IntervalSoftplus(dtype=dtype)(x)
    assert_allclose(y, np.logaddexp(0, points.astype(float)), rtol=error, atol=error)
    assert_allclose(tape.gradient(y, x), (1 + np.tanh(points / 2)) / 2, atol=1e-6)


def test_softplus_does_not_hide_nan():
    assert np.isnan(layers.IntervalSoftplus()(tf.constant([np.nan] * 20))).all()


def test_a_value_and_its_bounds_share_one_dropout_mask():
    ones = np.ones((4, 3, 50))
    dropout = layers.IntervalDropout(0.5, shared_axes=[1], seed=0)
    nominal, lower, upper = np.array(dropout(box(2 * ones, ones, 3 * ones), training=True))
    assert set(np.unique(nominal)) == {0, 4}
    assert_allclose([2 * lower, upper * 2 / 3], [nominal, nominal])
    assert (nominal == nominal[:, :1]).all()
    assert_allclose(dropout(tf.constant(ones)), ones)


def test_sum_skips_padding_and_widens_shared_bounds():
    values = box([[[1], [2], [9]]], [[[0.5]]], [[[3]]])
    assert_allclose(np.ravel(layers.IntervalSum()(values, tf.constant([[1, 1, 0]]))), [3, 1, 6])


def test_any_mask_is_read_as_true_or_false():
    values, mask = tf.constant([[[1.0], [2], [4], [8]]]), tf.constant([[7.0, 0.5, -3, 0]])
    assert np.ravel(layers.DeletionSum()(values, mask)).tolist() == [7, 1, 6]
    assert np.ravel(layers.DeletionSum()(values, mask, max_deletions=1)).tolist() == [7, 3, 6]
    summed = layers.IntervalSum()(Interval(values, values - 1, values + 1), mask)
    assert np.ravel(summed).tolist() == [7, 4, 10]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: layers.IntervalDense(0), "Received: 0"),
        (lambda: layers.IntervalDense(1, "gelu"), "never decreases"),
        (lambda: layers.IntervalDense(1, False), "Received: False"),
        (
            lambda: layers.DeletionMax()(
                tf.ones([1, 2, 1]), tf.ones([1, 2]), max_deletions=np.int64(-1)
            ),
            "1 or more",
        ),
        (lambda: layers.IntervalDropout(1.0), "Received: 1.0"),
        (lambda: layers.DeletionSum()(box(*[[[[1]]]] * 3), tf.ones([1, 1])), "an Interval"),
        (
            lambda: layers.DeletionSum()(tf.ones([1, 2, 1]), tf.ones([1, 2]), max_deletions=0),
            "1 or more",
        ),
    ],
)
def test_bad_input(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_someone_elses_model_saves_and_loads(tmp_path):
    words, query = keras.Input((5, 4)), keras.Input((2, 5))
    mask = keras.Input((5,), dtype="bool")
    attended = layers.DeletionAttention(null=True)(query, words, mask, max_deletions=1)
    attended = layers.IntervalDropout(0.1, [1], seed=1)(layers.IntervalDense(3)(attended))
    summed = layers.IntervalSum()(
        layers.IntervalSoftplus()(attended), keras.ops.ones_like(mask[:, :2])
    )
    pooled = layers.IntervalDense(2, use_bias=False)(layers.DeletionSum(null=True)(words, mask))
    model = keras.Model([words, query, mask], [*summed, *pooled])
    model.save(tmp_path / "own.keras")
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(3, 5, 4)), random.normal(size=(3, 2, 5)), np.ones((3, 5), bool)]
    loaded = keras.models.load_model(tmp_path / "own.keras")
    for before, after in zip(model(inputs), loaded(inputs), strict=True):
        assert_allclose(before, after)
    assert (model(inputs)[1].numpy() < model(inputs)[2].numpy()).all()
